//! Builds a program from its recipe, with the changes that a variation asks for.

use itertools::Itertools;
use opencl_sys::{CL_DEVICE_BUILT_IN_KERNELS, CL_DEVICE_IL_VERSION};
use trace_format::model::{Binary, Compilation, Id, Recipe};
use trace_format::opencl::options::ARGUMENT_INFO;

use super::cl::{self, Context, Program};
use super::failure::{Attempt, Failure, unsupported};
use super::mirror::{self, Overlay};
use super::station::Station;
use crate::analysis::build_options::{OptionEdit, StepKind};
use crate::analysis::damaged;
use crate::analysis::device::{DeviceInfo, Likeness};
use crate::analysis::includes::Redirection;
use crate::analysis::launch::Launch;
use crate::analysis::recipe;
use crate::analysis::trial::Rewrite;
use crate::analysis::verdict::Verdict;
use crate::os;

/// Far more than any real chain of compiles, links and cached binaries, and safe for the stack.
const DEEPEST_RECIPE: usize = 200;

/// A recipe, and the step in it that the edited source replaces.
pub type Key = (Id<Recipe>, Option<Id<Recipe>>);

pub fn build(station: &Station, context: &Context, launch: &Launch, (recipe, edited): Key) -> Attempt<Program> {
    let recorded = if station.is_elsewhere(launch)? { launch.device } else { None };
    let elsewhere = recorded.map(|device| DeviceInfo::recorded(station.trace, device)).transpose()?;
    let options =
        if station.variation.edits(recipe) { station.variation.options.clone() } else { OptionEdit::default() };
    let trial = station.variation.trial.as_ref().filter(|_| station.variation.edits(recipe));
    let rewrite = trial.map(|trial| trial.rewrite.clone()).unwrap_or_default();
    Builder { station, context, edited, options, rewrite, elsewhere }.make(recipe, 0)
}

struct Builder<'a> {
    station: &'a Station<'a>,
    context: &'a Context,
    edited: Option<Id<Recipe>>,
    options: OptionEdit,
    rewrite: Rewrite,
    /// The recorded device, if this is another.
    elsewhere: Option<DeviceInfo>,
}

impl Builder<'_> {
    fn make(&self, id: Id<Recipe>, depth: usize) -> Attempt<Program> {
        if depth > DEEPEST_RECIPE {
            return Err(damaged(format!("recipe {id} is more than {DEEPEST_RECIPE} steps deep")).into());
        }
        let (trace, context, info) = (self.station.trace, self.context, &self.station.features.info);
        let failed = |error: cl::Error| Failure::from(Verdict::BuildFailed.because(error.to_string()));
        let (id, step) = recipe::past_binaries(trace, id, |binaries| self.origin(binaries))?;
        match &*step {
            _ if self.edited == Some(id) => self.compile(id, &recipe::bare(id), depth > 0, depth),
            Recipe::BuiltIn(_) if !self.options.is_empty() => {
                Err(unsupported("a built-in kernel has no build options"))
            }
            Recipe::Source(text) => context.program_from_source(&trace.read(text)?).map_err(failed),
            Recipe::Il(_) if info.device.text(CL_DEVICE_IL_VERSION).trim().is_empty() => {
                Err(unsupported("the program is SPIR-V, and the device takes no IL"))
            }
            Recipe::Il(il) => context.program_from_il(&trace.read(il)?).map_err(failed),
            Recipe::BuiltIn(names) => {
                let offered = info.device.text(CL_DEVICE_BUILT_IN_KERNELS);
                let is_offered = |name: &&str| offered.split(';').any(|offered| offered.trim() == *name);
                match names.split(';').map(str::trim).filter(|name| !name.is_empty()).filter(is_offered).join(";") {
                    present if present.is_empty() => {
                        Err(unsupported(format!("the device lacks the built-in kernel {names}")))
                    }
                    present => context.program_from_built_ins(&present).map_err(failed),
                }
            }
            Recipe::Binaries(binaries) => {
                context.program_from_binary(&trace.read(&self.binary(binaries)?.bytes)?).map_err(failed)
            }
            Recipe::Build(compilation) => self.compile(id, compilation, false, depth),
            Recipe::Compile(compilation) => self.compile(id, compilation, true, depth),
            Recipe::Link { inputs, options } => {
                let inputs: Vec<_> = inputs.iter().map(|&input| self.make(input, depth + 1)).try_collect()?;
                let options = self.options_for(options, StepKind::Link);
                context.link(&inputs, &options).map_err(|(error, log)| self.failure(error, &options, &log, &[]))
            }
        }
    }

    fn options_for(&self, recorded: &[u8], step: StepKind) -> Vec<u8> {
        self.options.apply(recorded, step, self.elsewhere.as_ref().map(|_| &self.station.features.info))
    }

    /// A binary is used on the very device that it was made for, unless its source or options are being edited.
    fn origin(&self, binaries: &[Binary]) -> Attempt<Option<Id<Recipe>>> {
        if let Some(edited) = self.edited {
            for origin in binaries.iter().filter_map(|binary| binary.origin) {
                if recipe::steps(self.station.trace, origin)?.iter().any(|(step, _)| *step == edited) {
                    return Ok(Some(origin));
                }
            }
        }
        let serves = self.options.is_empty() && self.rewrite.is_empty() && self.nearest(binaries)?.0 == Likeness::Same;
        Ok(recipe::origin(binaries).filter(|_| !serves))
    }

    /// The one to load, of binaries that are not made anew.
    fn binary<'b>(&self, binaries: &'b [Binary]) -> Attempt<&'b Binary> {
        let problem = match self.nearest(binaries)? {
            _ if !self.options.is_empty() => ", which other options cannot change",
            (_, Some(binary)) => return Ok(binary),
            (_, None) => " for another device, and its source was never seen",
        };
        Err(unsupported(format!(
            "the program was loaded as a binary{problem}; clear the program's kernel cache and record again"
        )))
    }

    fn nearest<'b>(&self, binaries: &'b [Binary]) -> Attempt<(Likeness, Option<&'b Binary>)> {
        let mut nearest = (Likeness::Other, None);
        for binary in binaries {
            let likeness = self.station.likeness(binary.device)?;
            if likeness > nearest.0 {
                nearest = (likeness, Some(binary));
            }
        }
        Ok(nearest)
    }

    fn compile(&self, id: Id<Recipe>, compilation: &Compilation, compile_only: bool, depth: usize) -> Attempt<Program> {
        let (trace, context) = (self.station.trace, self.context);
        let input = trace.get(compilation.input)?;
        let edit = self.station.variation.source.as_ref().filter(|_| self.edited == Some(compilation.input));
        let root = self.station.folder.join(format!("headers{id}"));
        let beside = edit.and_then(|edit| edit.folder.as_deref());
        let overlay = beside.map(|folder| Overlay::new(folder, self.station.folder.join("edit"))).transpose()?;
        let options = self.options_for(&compilation.options, StepKind::Compile);
        let compilation = &Compilation { options, ..compilation.clone() };
        let redirection = mirror::enter(trace, &root, compilation, overlay.as_ref())?;
        let mut options = redirection.options(&compilation.options);
        if let Some(overlay) = &overlay {
            options = [b"-I ", overlay.link.as_os_str().as_encoded_bytes(), b" ", &options].concat();
        }
        let source = match (edit, &*input) {
            (Some(edit), _) => Some(edit.named_text()),
            (None, Recipe::Source(text)) => Some(self.rewrite.apply(compilation.input, trace.read(text)?)),
            (None, _) => None,
        };
        let program = match &source {
            Some(text) => {
                options.extend(format!(" {ARGUMENT_INFO}").bytes());
                self.source(&redirection, text)?
            }
            None => self.make(compilation.input, depth + 1)?,
        };
        let mut constants = compilation.constants.iter().filter(|_| source.is_none());
        let built = constants.try_for_each(|(id, value)| program.specialize(*id, value));
        let mut headers = Vec::new();
        for header in &compilation.embedded {
            let stand_in = overlay.as_ref().and_then(|overlay| overlay.stand_in(os::path_from_bytes(&header.path)));
            let text = stand_in.map_or_else(|| trace.read(&header.text), Ok)?;
            headers.push((&*header.path, self.source(&redirection, &text)?));
        }
        let built = built.and_then(|()| {
            if compile_only { context.compile(&program, &options, &headers) } else { context.build(&program, &options) }
        });
        match built {
            Ok(()) => Ok(program),
            Err(error) => {
                let mut log = context.build_log(&program).replace(&*root.to_string_lossy(), "");
                if let (Some(overlay), Some(folder)) = (&overlay, beside) {
                    log = log.replace(&*overlay.link.to_string_lossy(), &folder.to_string_lossy());
                }
                Err(self.failure(error, &compilation.options, &log, &compilation.includes.unresolved))
            }
        }
    }

    fn source(&self, redirection: &Redirection, text: &[u8]) -> Attempt<Program> {
        Ok(self.context.program_from_source(&redirection.source(text))?)
    }

    fn failure(&self, error: cl::Error, options: &[u8], log: &str, unresolved: &[String]) -> Failure {
        let lack =
            self.elsewhere.as_ref().and_then(|recorded| self.station.features.explain_build(recorded, options, log));
        let judgement = match lack {
            Some(lack) => Verdict::Unsupported.because(lack),
            None if !unresolved.is_empty() && log.contains("not found") => Verdict::BuildFailed
                .because(format!("{error}; the recorder found no file for {}", unresolved.join(", "))),
            None => Verdict::BuildFailed.because(error.to_string()),
        };
        judgement.with_log(log).into()
    }
}
