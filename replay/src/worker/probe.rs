//! Finds the types of a dispatch's arguments, asking this device's compiler about typedefs.

use std::cell::{OnceCell, RefCell};
use std::fs;

use rustc_hash::FxHashMap;
use trace_format::model::{DispatchId, Id, Recipe};

use super::cl::Context;
use super::failure::Failure;
use super::programs::Programs;
use super::station::Station;
use crate::analysis::argument::Argument;
use crate::analysis::device::DeviceInfo;
use crate::analysis::element::ElementType;
use crate::analysis::launch::Launch;
use crate::analysis::named_headers::NamedHeaders;
use crate::analysis::recipe;
use crate::analysis::sealed::Sealed;
pub use crate::analysis::typedefs::Probed;
use crate::analysis::typedefs::{self, Typedef};
use crate::analysis::variation::{Edit, Variation};
use crate::text::without_byte_order_mark;

/// A program, a kernel of it, and a name in the source of that.
type Question = (Id<Recipe>, String, Typedef);

/// A replay runs the trace's code in any case, so it builds as the recorded program did.
#[derive(Clone, Copy)]
enum Purpose {
    Replay,
    Reading,
}

/// The answers so far.
#[derive(Default)]
pub struct Probes(RefCell<FxHashMap<Question, Probed>>);

impl Station<'_> {
    /// One for each argument. Typedefs are resolved only for those that lie in `region`.
    pub fn types(&self, launch: &Launch, region: usize) -> Vec<ElementType> {
        let element_type = |argument: &Argument| {
            let is_needed = argument.window.is_some_and(|window| window.region == region);
            let resolve = |typedef: &Typedef| is_needed.then(|| self.probe(launch, typedef, Purpose::Replay))??;
            typedefs::element_type(argument, &self.variation.criteria.casts, resolve)
        };
        launch.arguments.iter().map(element_type).collect()
    }

    /// For the commands that only read a trace.
    pub fn probe_argument(&self, dispatch: DispatchId, index: usize) -> Probed {
        let launch = Launch::new(self.trace, self.trace.dispatch(dispatch).ok()??).ok()?;
        self.probe(&launch, &Typedef::of(launch.arguments.get(index)?)?, Purpose::Reading)
    }

    fn probe(&self, launch: &Launch, typedef: &Typedef, purpose: Purpose) -> Probed {
        let function = launch.function.as_ref()?;
        let key = (function.recipe, function.name.clone(), typedef.clone());
        *self.probes.0.borrow_mut().entry(key).or_insert_with(|| self.resolve(launch, typedef, purpose))
    }

    fn resolve(&self, launch: &Launch, typedef: &Typedef, purpose: Purpose) -> Probed {
        let (trace, function) = (self.trace, launch.function.as_ref()?);
        let steps = recipe::steps(trace, function.recipe).ok()?;
        let unit = recipe::unit_of(trace, &steps, &function.name).ok()??;
        let Recipe::Source(source) = *trace.get(unit).ok()? else { return None };
        let recorded = DeviceInfo::recorded(trace, launch.device?).ok()?;
        let compilation = steps.iter().rev().find_map(|(_, step)| match &**step {
            Recipe::Build(step) | Recipe::Compile(step) if step.input == unit => Some(step),
            _ => None,
        });
        let source = without_byte_order_mark(trace.read(&source).ok()?);
        let sealed = compilation.map(|compilation| Sealed::new(compilation, self.folder));
        let headers = sealed.iter().flat_map(Sealed::headers).map(|(header, _)| trace.read(&header.text).ok());
        let mut others: Vec<_> = headers.collect::<Option<_>>()?;
        others.extend(sealed.iter().map(|sealed| sealed.source(b"")));
        let named = OnceCell::new();
        typedef.resolve(&source, &others, &recorded, |text| match purpose {
            Purpose::Replay => self.log_of(launch, text),
            Purpose::Reading => {
                let log = |named: &NamedHeaders| self.sealed_log_of(sealed.as_ref()?, &others, named, &text);
                let files = others.iter().map(Vec::as_slice).chain([&source[..]]);
                log(named.get_or_init(|| NamedHeaders::learn(files, log)).as_ref()?)
            }
        })
    }

    /// The log of compiling `text` alone. Nothing is linked or loaded, so there is nothing that could run.
    fn sealed_log_of(&self, sealed: &Sealed, headers: &[Vec<u8>], named: &NamedHeaders, text: &[u8]) -> Option<String> {
        for (((header, copy), text), number) in sealed.headers().zip(headers).zip(1..) {
            fs::write(copy, sealed.text(&named.rewrite(number, text), Some(header))).ok()?;
        }
        let context = Context::new(self.device, false).ok()?;
        let program = context.program_from_source(&sealed.source(&named.rewrite(0, text))).ok()?;
        context.compile(&program, &sealed.options(), &[]).err().map(|_| context.build_log(&program))
    }

    /// The log of the recorded build, with `text` in place of the source that holds the kernel.
    fn log_of(&self, launch: &Launch, text: Vec<u8>) -> Option<String> {
        let (trace, function) = (self.trace, launch.function.as_ref()?);
        let variation = Variation {
            source: Some(Edit { name: "probe".into(), text, folder: None }),
            programs: vec![function.recipe],
            ..Variation::default()
        };
        let station = Station::new(trace, self.folder, self.beacon, self.printout, self.device, variation);
        let context = Context::new(self.device, false).ok()?;
        match Programs::default().entry(&station, &context, launch, function) {
            Err(Failure::Verdict(judgement)) => judgement.log,
            Ok(_) | Err(Failure::Unreadable(_) | Failure::DeviceLost(_)) => None,
        }
    }
}
