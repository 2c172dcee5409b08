//! Finds the types of a dispatch's arguments, asking this device's compiler about typedefs.

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use trace_format::model::{DispatchId, Id, Recipe};

use super::bench::Bench;
use super::cl::Context;
use super::failure::Failure;
use super::programs::Programs;
use crate::analysis::argument::Argument;
use crate::analysis::device::DeviceInfo;
use crate::analysis::element::ElementType;
use crate::analysis::launch::Launch;
use crate::analysis::recipe;
pub use crate::analysis::typedefs::Probed;
use crate::analysis::typedefs::{self, Typedef};
use crate::analysis::variation::{Edit, Variation};

/// A program, a kernel of it, and a name in the source of that.
type Question = (Id<Recipe>, String, Typedef);

/// The answers so far.
#[derive(Default)]
pub struct Probes(RefCell<FxHashMap<Question, Probed>>);

impl Bench<'_> {
    /// One for each argument. Typedefs are resolved only for those that lie in `region`.
    pub fn types(&self, launch: &Launch, region: usize) -> Vec<ElementType> {
        let element_type = |argument: &Argument| {
            let is_needed = argument.window.is_some_and(|window| window.region == region);
            let resolve = |typedef: &Typedef| is_needed.then(|| self.probe(launch, typedef))??;
            typedefs::element_type(argument, &self.variation.criteria.casts, resolve)
        };
        launch.arguments.iter().map(element_type).collect()
    }

    pub fn probe_argument(&self, dispatch: DispatchId, index: usize) -> Probed {
        let launch = Launch::new(self.trace, self.trace.dispatch(dispatch).ok()??).ok()?;
        self.probe(&launch, &Typedef::of(launch.arguments.get(index)?)?)
    }

    fn probe(&self, launch: &Launch, typedef: &Typedef) -> Probed {
        let function = launch.function.as_ref()?;
        let key = (function.recipe, function.name.clone(), typedef.clone());
        *self.probes.0.borrow_mut().entry(key).or_insert_with(|| self.resolve(launch, typedef))
    }

    fn resolve(&self, launch: &Launch, typedef: &Typedef) -> Probed {
        let (trace, function) = (self.trace, launch.function.as_ref()?);
        let unit = recipe::unit_of(trace, &recipe::steps(trace, function.recipe).ok()?, &function.name).ok()??;
        let Recipe::Source(source) = *trace.get(unit).ok()? else { return None };
        let recorded = DeviceInfo::recorded(trace, launch.device?).ok()?;
        typedef.resolve(&trace.read(&source).ok()?, &recorded, |text| self.log_of(launch, text))
    }

    /// The log of the recorded build, with `text` in place of the source that holds the kernel.
    fn log_of(&self, launch: &Launch, text: Vec<u8>) -> Option<String> {
        let (trace, function) = (self.trace, launch.function.as_ref()?);
        let variation = Variation {
            source: Some(Edit { name: "probe".into(), text, folder: None }),
            programs: vec![function.recipe],
            ..Variation::default()
        };
        let bench = Bench::new(trace, self.folder, self.beacon, self.printout, self.device, variation);
        let context = Context::new(self.device, false).ok()?;
        match Programs::default().entry(&bench, &context, launch, function) {
            Err(Failure::Verdict(judgement)) => judgement.log,
            Ok(_) | Err(Failure::Unreadable(_) | Failure::DeviceLost(_)) => None,
        }
    }
}
