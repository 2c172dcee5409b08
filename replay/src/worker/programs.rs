//! The programs and kernels that one context keeps.

use std::rc::Rc;

use opencl_sys::CL_INVALID_KERNEL_NAME;
use rustc_hash::{FxHashMap, FxHashSet};
use trace_format::model::{Function, Id, NdRange, Recipe};

use super::beacon::Stage;
use super::builder::{Key, build};
use super::cl::{self, Context, Kernel, Program};
use super::failure::{Attempt, Failure};
use super::station::Station;
use crate::analysis::launch::Launch;
use crate::analysis::recipe;
use crate::analysis::verdict::{Judgement, Verdict};

#[derive(Default)]
pub struct Programs {
    /// Failures are kept too: a build that failed once is not tried for each dispatch.
    built: FxHashMap<Key, Result<Rc<Program>, Judgement>>,
    entries: FxHashMap<Id<Recipe>, FxHashMap<String, Entry>>,
}

/// A kernel function of a built program.
pub struct Entry {
    program: Rc<Program>,
    pub kernel: Kernel,
    /// The ranges that it has been launched with.
    pub ranges: FxHashSet<NdRange>,
}

impl Entry {
    /// A kernel that remembers no arguments.
    pub fn blank_kernel(&self, launch: &Launch) -> cl::Result<Kernel> {
        self.program.kernel(launch.kernel())
    }
}

impl Programs {
    pub fn count(&self) -> usize {
        self.built.len()
    }

    /// The next use builds it again, with its variables as new.
    pub fn forget(&mut self, build: Id<Recipe>) {
        self.built.retain(|(recipe, _), _| *recipe != build);
        self.entries.remove(&build);
    }

    pub fn entry(
        &mut self,
        station: &Station,
        context: &Context,
        launch: &Launch,
        function: &Function,
    ) -> Attempt<&mut Entry> {
        let is_varied = station.variation.edits(function.recipe);
        let edited = is_varied && station.variation.source.is_some();
        let entries = self.entries.entry(function.recipe).or_default();
        if !entries.contains_key(&function.name) {
            station.beacon.go_on(Stage::Building);
            let key = (function.recipe, edited.then(|| edited_unit(station, function)).transpose()?);
            let program = match self.built.get(&key) {
                Some(built) => built.clone(),
                None => {
                    let built = match build(station, context, launch, key) {
                        Ok(program) => Ok(Rc::new(program)),
                        Err(Failure::Verdict(judgement)) => Err(*judgement),
                        Err(failure) => return Err(failure),
                    };
                    self.built.entry(key).or_insert(built).clone()
                }
            }?;
            let kernel = program.kernel(&function.name).map_err(|error| match error.code {
                CL_INVALID_KERNEL_NAME => {
                    let whose = if edited { "the edited source" } else { "the program, as this device builds it," };
                    Verdict::LaunchFailed.because(format!("{whose} has no kernel `{}`: {error}", function.name)).into()
                }
                _ => Failure::from(error),
            })?;
            if is_varied {
                check_parameters(&kernel, launch)?;
            }
            entries.insert(function.name.clone(), Entry { program, kernel, ranges: FxHashSet::default() });
            station.beacon.go_on(Stage::Preparing);
        }
        Ok(entries.get_mut(&function.name).expect("it was just put there"))
    }
}

fn edited_unit(station: &Station, function: &Function) -> Attempt<Id<Recipe>> {
    let unit = recipe::unit_of(station.trace, &recipe::steps(station.trace, function.recipe)?, &function.name)?;
    let reason = || format!("none of the linked sources names `{}`, so there is none to replace", function.name);
    unit.ok_or_else(|| Verdict::BuildFailed.because(reason()).into())
}

/// Drivers take whatever has the right size, and crash on a number that stands where a buffer should.
fn check_parameters(kernel: &Kernel, launch: &Launch) -> Attempt<()> {
    let (edited, recorded) = (kernel.parameters()?, &launch.arguments);
    let misfit = if edited.len() == recorded.len() {
        recorded.iter().zip(&edited).find_map(|(argument, edited)| argument.misfit(edited.as_ref()?))
    } else {
        Some(format!(
            "the edited kernel has {} parameters, and {} arguments were recorded",
            edited.len(),
            recorded.len()
        ))
    };
    misfit.map_or(Ok(()), |reason| Err(Verdict::LaunchFailed.because(reason).into()))
}
