//! Runs one dispatch under changed conditions, on the device in question and on the recorded one.

use std::borrow::Cow;
use std::ops::Range;

use anyhow::{Result, bail};
use indicatif::ProgressBar;
use itertools::Itertools;
use trace_format::{Hash, Trace};

use super::diagnosis::Diagnosis;
use super::program::Program;
use crate::analysis::build_options::OptionEdit;
use crate::analysis::compare::{Comparison, Criteria, Difference, Side};
use crate::analysis::element::ElementType;
use crate::analysis::launch::Launch;
use crate::analysis::trial::Trial;
use crate::analysis::typedefs;
use crate::analysis::variation::{RangeEdit, Variation};
use crate::analysis::verdict::{Class, Judgement, Verdict};
use crate::pool::{Answer, Device, Pool};
use crate::views::difference;
use crate::worker::protocol::{Outputs, Wanted};

/// As floats these are 0, NaN, and a huge number of each sign: a product keeps the first two, and a
/// minimum or a maximum drops some.
pub const FILLS: [u8; 4] = [0x00, 0xff, 0x5a, 0xda];
pub const NO_SOURCE: &str = "the program was not built from source alone";
/// Each source of a linked program gets a prelude of its own. OpenCL C 1.1 has neither linking nor `static`.
const LINKAGE: &str = "#if __OPENCL_C_VERSION__ >= 120
#define CLREPLAY_STATIC static __attribute__((unused))
#else
#define CLREPLAY_STATIC
#endif
";

/// What an experiment changes.
#[derive(Clone, Default)]
pub struct Setup {
    pub trial: Trial,
    pub options: OptionEdit,
    pub range: RangeEdit,
}

pub struct Outcome {
    pub judgement: Judgement,
    /// If it ran to its end.
    pub outputs: Option<Outputs>,
}

/// A device, and what the unchanged dispatch does on it.
pub struct Subject {
    pub device: Device,
    pub baseline: Outcome,
}

pub struct Lab<'a> {
    pub trace: &'a Trace,
    pub launch: &'a Launch,
    pub pool: &'a mut Pool,
    pub criteria: &'a Criteria,
    pub progress: &'a ProgressBar,
    pub program: Program,
    /// The device in question, and then the recorded one if that is another and is present.
    pub subjects: &'a [Subject],
    /// Holds still what earlier experiments varied, so that later ones change one thing.
    pub pinned: Setup,
    pub types: Option<Vec<ElementType>>,
    pub diagnosis: Diagnosis,
}

impl Setup {
    pub fn with_prelude(mut self, text: &str) -> Self {
        let prelude = &mut self.trial.rewrite.prelude;
        if prelude.is_empty() && !text.is_empty() {
            *prelude += LINKAGE;
        }
        *prelude += text;
        self
    }

    pub fn with_option(mut self, option: &str) -> Self {
        self.options.added = format!("{} {option}", self.options.added);
        self
    }
}

impl Outcome {
    pub fn of(answer: Answer) -> Result<Self> {
        match answer {
            Answer::Judged(judgement, outputs) => Ok(Self { judgement, outputs }),
            Answer::PassedOver => bail!("the recorded driver rejected the launch"),
            Answer::Unreadable(error) => bail!("the trace cannot be read: {error}"),
        }
    }

    pub fn result(&self) -> Option<&[Hash]> {
        self.outputs.as_ref().map(|outputs| &outputs.hashes[..])
    }

    pub fn is_as_recorded(&self) -> bool {
        self.judgement.verdict.class() == Class::Agrees
    }

    pub fn died(&self) -> bool {
        matches!(self.judgement.verdict, Verdict::Crashed | Verdict::Timeout)
    }

    /// Whether both ran to their ends, with different results.
    pub fn parts_from(&self, other: &Self) -> bool {
        self.result().zip(other.result()).is_some_and(|(this, other)| this != other)
    }

    /// Why there is no result.
    pub fn excuse(&self) -> String {
        let Judgement { verdict, reason, log, .. } = &self.judgement;
        let error = log.iter().flat_map(|log| log.lines()).find(|line| line.contains("error"));
        format!("{}: {:.200}", verdict.name(), error.or(reason.as_deref()).unwrap_or_default())
    }
}

impl<'a> Lab<'a> {
    pub fn begin(&self, experiment: &str) {
        self.progress.inc(1);
        self.progress.set_message(format!("dispatch {}: {experiment}", self.launch.dispatch().id));
    }

    pub fn variation(&self, launch: &Launch, setup: Setup) -> Variation {
        Variation {
            options: setup.options,
            range: setup.range,
            trial: Some(setup.trial),
            programs: launch.function.iter().map(|function| function.recipe).collect(),
            dispatches: [launch.dispatch().id].into_iter().collect(),
            criteria: self.criteria.clone(),
            ..Variation::default()
        }
    }

    fn submit(&mut self, subject: &Subject, launch: &Launch, setup: Setup) {
        let (id, variation) = (launch.dispatch().id, self.variation(launch, setup).into());
        self.pool.submit(&subject.device, id, true, Wanted { bytes: true, ..Wanted::VERDICT }, &variation);
    }

    /// Runs any dispatch of the trace.
    pub fn run_launch(&mut self, subject: &Subject, launch: &Launch, setup: Setup) -> Result<Outcome> {
        self.submit(subject, launch, setup);
        Outcome::of(self.pool.answer(&subject.device)?)
    }

    pub fn run(&mut self, subject: &Subject, setup: &Setup) -> Result<Outcome> {
        self.run_launch(subject, self.launch, setup.clone())
    }

    /// Runs on several devices at once.
    pub fn run_on(&mut self, subjects: &[Subject], setup: impl Fn(&Subject) -> Setup) -> Result<Vec<Outcome>> {
        subjects.iter().for_each(|subject| self.submit(subject, self.launch, setup(subject)));
        subjects.iter().map(|subject| Outcome::of(self.pool.answer(&subject.device)?)).collect()
    }

    /// Whether each setup gives its outcome's result again, which neither chance nor a rhythm would do.
    pub fn repeats(&mut self, subject: &Subject, runs: [(&Setup, &Outcome); 2]) -> Result<bool> {
        for (setup, outcome) in [1, 0, 0, 1].map(|which| runs[which]) {
            if self.run(subject, setup)?.result() != outcome.result() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// A region as a run of `launch` left it.
    pub fn bytes<'o>(&self, launch: &Launch, outcome: &'o Outcome, region: usize) -> Result<Cow<'o, [u8]>> {
        if let Some(bytes) = outcome.outputs.as_ref().and_then(|outputs| outputs.bytes.get(&region)) {
            return Ok(bytes.into());
        }
        let unchanged = launch.reference().or_else(|_| launch.inputs()).map_err(anyhow::Error::msg)?;
        Ok(self.trace.read(&unchanged[region])?.into())
    }

    /// How two results differ.
    pub fn contrast(&mut self, a: &Outcome, b: &Outcome) -> Result<Vec<Difference>> {
        self.contrast_except(a, b, |_, _| Vec::new())
    }

    /// `ignored` is given a region's position and its bytes in both.
    pub fn contrast_except(
        &mut self,
        a: &Outcome,
        b: &Outcome,
        ignored: impl Fn(usize, [&[u8]; 2]) -> Vec<Range<u64>>,
    ) -> Result<Vec<Difference>> {
        let mut differences = Vec::new();
        let pairs = a.result().unwrap_or_default().iter().zip(b.result().unwrap_or_default());
        for region in pairs.positions(|(a, b)| a != b) {
            let (a, b) = (self.bytes(self.launch, a, region)?, self.bytes(self.launch, b, region)?);
            let (launch, tolerance) = (self.launch, self.criteria.tolerance);
            let comparison = Comparison { launch, types: self.types(), tolerance };
            differences.extend(comparison.region(
                region,
                Side::Bytes(&a),
                Side::Bytes(&b),
                &ignored(region, [&a, &b]),
            )?);
        }
        differences.retain(|difference| !difference.is_tolerated());
        Ok(differences)
    }

    fn types(&mut self) -> &[ElementType] {
        self.types.get_or_insert_with(|| {
            let (device, id) = (&self.subjects[0].device, self.launch.dispatch().id);
            let arguments = self.launch.arguments.iter();
            let typed = arguments.map(|argument| {
                let probe =
                    |_: &_| argument.window.and_then(|_| self.pool.probe(device, id, argument.index).ok()??);
                typedefs::element_type(argument, &self.criteria.casts, probe)
            });
            typed.collect()
        })
    }

    /// Whether the dispatch, unchanged, differs, varies or dies anywhere.
    pub fn has_symptom(&self) -> bool {
        let is_bad = |subject: &Subject| {
            subject.baseline.died() || subject.baseline.judgement.verdict.class() == Class::Disagrees
        };
        self.subjects.iter().any(is_bad)
            || matches!(self.subjects, [a, b] if self.launch.reference().is_err() && a.baseline.parts_from(&b.baseline))
    }

    /// The linear numbers of the work-items that may have written the first values that differ.
    pub fn suspect_items(&self) -> Vec<u64> {
        let differences = self.subjects.iter().flat_map(|subject| &subject.baseline.judgement.differences);
        let items = |difference: &Difference| {
            let lanes = ElementType::parse(&difference.element_type).map_or(1, |element| element.lanes);
            let elements = u128::from((difference.total / u64::from(lanes)).max(1));
            let item = |index: u64| (u128::from(index) * u128::from(self.launch.work_items()) / elements) as u64;
            [item(difference.first_index), item(difference.last_index)]
        };
        differences.flat_map(items).filter(|&item| item < self.launch.work_items()).unique().take(4).collect()
    }
}

/// Whether differences are more than a compiler may cause by generating other code for the same arithmetic.
pub fn exceeds_rounding(differences: &[Difference]) -> bool {
    let is_real = |name: &str| ["half", "float", "double"].iter().any(|real| name.starts_with(real));
    differences.iter().any(|difference| difference.is_large() || !is_real(&difference.element_type))
}

pub fn describe(differences: &[Difference]) -> String {
    differences.iter().take(2).map(difference::headline).join("; ")
}
