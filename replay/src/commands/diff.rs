//! `clreplay diff A B`: where two runs first part, and whether it is a kernel or its inputs.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use itertools::{EitherOrBoth, Itertools};
use trace_format::model::{Dispatch, DispatchId, Fact, Queue};
use trace_format::selection::{Selection, Term};
use trace_format::{Sequence, Step};

use crate::analysis::align::{Alignment, Mark};
use crate::analysis::compare::{Criteria, Difference};
use crate::analysis::device::DeviceInfo;
use crate::analysis::diff::{Depth, Finding, Judge, RUN_NAMES, Run};
use crate::analysis::launch::Launch;
use crate::analysis::verdict::{Class, Tally, Verdict};
use crate::input::{Input, parse_selection};
use crate::types::{self, Types};
use crate::views::report::ReportFiles;
use crate::views::terminal;

const UNMATCHED_KEPT: usize = 4;

#[derive(clap::Args)]
pub struct Options {
    /// The trace of one run, whose values count as the expected ones
    #[arg(value_name = "A")]
    pub first: PathBuf,
    /// The trace of the other run
    #[arg(value_name = "B")]
    pub second: PathBuf,
    /// The dispatches to compare, by their numbers in A or their names [default: all]
    #[arg(short, long, value_name = "SEL", value_parser = parse_selection)]
    kernel: Option<Selection>,
    #[command(flatten)]
    criteria: Criteria,
    #[command(flatten)]
    pub report: ReportFiles,
    /// Print JSON Lines
    #[arg(long)]
    pub json: bool,
}

/// A pair of dispatches, or one that has no partner.
#[derive(Clone)]
pub struct Row {
    /// Its number in each run.
    pub numbers: [Option<DispatchId>; 2],
    pub kernel: String,
    pub finding: Finding,
}

impl Row {
    fn has_other_results(&self) -> bool {
        matches!(self.finding.verdict, Verdict::Differs | Verdict::InputsDiffer)
    }
}

/// How many rows are of some kind, and the first of them.
#[derive(Default)]
pub struct Group {
    pub count: u64,
    pub first: Vec<Row>,
}

impl Group {
    fn add(&mut self, row: &Row, kept: usize) {
        self.count += 1;
        if self.first.len() < kept {
            self.first.push(row.clone());
        }
    }
}

#[derive(Default)]
pub struct Summary {
    pub tally: Tally,
    pub first: Option<Row>,
    pub first_large: Option<Row>,
    /// Some difference was found whose size is not known.
    pub unmeasured: bool,
    /// The first with the verdict `differs`.
    pub first_of_kernel: Option<Row>,
    pub tolerated: Group,
    /// Pairs to which the host gave other work, and pairs that it set up otherwise.
    pub other_work: Group,
    pub other_setup: Group,
    pub unmatched: [Group; 2],
    pub not_compared: Group,
    /// Those that agree, and may have effects which were not compared.
    pub partly_compared: Group,
}

impl Summary {
    /// The places that `row` is the first to fill, of those that are shown with all their evidence.
    fn vacancies(&mut self, row: &Row) -> impl Iterator<Item = &mut Option<Row>> {
        let is_large = row.has_other_results() && row.finding.differences.iter().any(Difference::is_large);
        let places = [
            (&mut self.first, row.has_other_results()),
            (&mut self.first_large, is_large),
            (&mut self.first_of_kernel, row.finding.verdict == Verdict::Differs),
        ];
        places.into_iter().filter_map(|(place, fits)| (fits && place.is_none()).then_some(place))
    }

    fn add(&mut self, row: &Row) {
        let Finding { verdict, reason, differences, host, .. } = &row.finding;
        self.tally.add(*verdict);
        self.vacancies(row).for_each(|place| *place = Some(row.clone()));
        self.unmeasured |= row.has_other_results() && differences.is_empty();
        if *verdict == Verdict::Unmatched {
            self.unmatched[usize::from(row.numbers[0].is_none())].add(row, UNMATCHED_KEPT);
        }
        let groups = [
            (&mut self.tolerated, *verdict == Verdict::WithinTolerance),
            (&mut self.other_work, !host.inputs.is_empty()),
            (&mut self.other_setup, !host.setup.is_empty()),
            (&mut self.not_compared, verdict.class() == Class::NotCompared),
            (&mut self.partly_compared, verdict.class() == Class::Agrees && reason.is_some()),
        ];
        groups.into_iter().filter(|(_, fits)| *fits).for_each(|(group, _)| group.add(row, 1));
    }
}

/// The devices that a run had queues on.
pub fn devices(input: &Input) -> Result<Vec<DeviceInfo>> {
    let used = || -> trace_format::Result<_> {
        let queues = input.trace.all::<Queue>()?;
        queues.iter().map(|(_, queue)| queue.device).unique().map(|id| DeviceInfo::recorded(&input.trace, id)).collect()
    };
    used().map_err(|error| unreadable(input, error))
}

/// As text, since `Input::read` would take an error of the format for one of its own trace.
fn unreadable(input: &Input, error: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("cannot read {}: {error}", input.path.display())
}

/// What is given each row, with the dispatches that it is about and A's argument types.
pub type Sink<'a> = dyn FnMut(&Row, [Option<&Launch>; 2], &mut Types) -> Result<()> + 'a;

/// Without a sink, only the rows that the summary keeps get their evidence.
pub fn run(inputs: [&Input; 2], options: &Options, mut sink: Option<&mut Sink>) -> Result<Summary> {
    let dispatches: u64 = inputs.iter().map(|input| input.trace.dispatch_count()).sum();
    ensure!(dispatches > 0, "there is nothing to compare: neither trace has dispatches");
    let selection = options.kernel.as_ref();
    selection.map(|selection| check_selection(inputs, selection)).transpose()?;
    types::check_casts(inputs[0], selection, &options.criteria.casts)?;

    let progress = terminal::progress(dispatches, "reading", options.json);
    let read = |run: usize| {
        let advance = |step: &Step| {
            if !progress.is_hidden() && matches!(step, Step::Dispatch(_)) {
                progress.inc(1);
            }
        };
        Run::read(&inputs[run].trace, advance).map_err(|error| unreadable(inputs[run], error))
    };
    let (a, b) = rayon::join(|| read(0), || read(1));
    let runs = [&a?, &b?];
    let marks = runs.map(|run| &run.marks[..]);
    let by_number = is_one_recording(inputs).then(|| Alignment::by_number(marks)).flatten();
    let alignment = by_number.unwrap_or_else(|| Alignment::new(marks));
    drop(progress);

    let progress = terminal::progress(dispatches, "comparing", options.json);
    let same_devices = devices(inputs[0])? == devices(inputs[1])?;
    let mut judge = Judge::new(runs, options.criteria.tolerance, same_devices);
    let mut types = Types::new(inputs[0], &options.criteria.casts);
    let mut readers = inputs.map(Reader::new);
    let mut summary = Summary::default();
    for marks in alignment.rows() {
        let marks = <[_; 2]>::from(EitherOrBoth::left_and_right(marks));
        progress.inc(marks.iter().flatten().count() as u64);
        let run = usize::from(marks[0].is_none());
        let mut launches = [None, None];
        let dispatch = readers[run].dispatch(marks[run].context("a row has a dispatch")?)?;
        if !selection.map_or(Ok(true), |selection| readers[run].is_chosen(&dispatch, selection, run == 0))? {
            continue;
        }
        launches[run] = Some(readers[run].launch(dispatch)?);
        if let [Some(_), Some(partner)] = marks {
            let dispatch = readers[1].dispatch(partner)?;
            launches[1] = Some(readers[1].launch(dispatch)?);
        }
        let launches = launches.each_ref().map(Option::as_ref);
        let mut row_at = |depth| {
            let finding = match (launches, marks) {
                ([Some(a), Some(b)], [Some(x), Some(y)]) => {
                    judge.judge([a, b], [x, y], depth, |index| types.of_argument(a, index))
                }
                _ => Ok(unmatched(run, launches[run])),
            };
            let finding = finding.map_err(|error| {
                let place = |run: usize| {
                    format!("dispatch {} of {}", marks[run].map_or(0, |mark| mark.id.0), inputs[run].path.display())
                };
                anyhow!("cannot compare {} with {}: {error}", place(0), place(1))
            })?;
            let kernel = launches[run].map_or("", Launch::kernel).to_owned();
            anyhow::Ok(Row { numbers: marks.map(|mark| mark.map(|mark| mark.id)), kernel, finding })
        };
        let depth = match (&sink, &summary.first_large) {
            (Some(_), _) => Depth::Origins,
            (None, None) => Depth::Values,
            (None, Some(_)) => Depth::Verdict,
        };
        let mut row = row_at(depth)?;
        if depth < Depth::Origins && summary.vacancies(&row).next().is_some() {
            row = row_at(Depth::Origins)?;
        }
        summary.add(&row);
        sink.as_mut().map(|sink| sink(&row, launches, &mut types)).transpose()?;
    }
    Ok(summary)
}

/// Whether both come from one process, as a trace and a saved replay of it do.
fn is_one_recording(inputs: [&Input; 2]) -> bool {
    let [a, b] = inputs.map(|input| input.trace.facts().iter().find(|fact| matches!(fact, Fact::Process(_))));
    a.is_some() && a == b
}

fn unmatched(run: usize, launch: Option<&Launch>) -> Finding {
    let is_rejected = launch.is_some_and(Launch::is_rejected);
    let rejected = if is_rejected { ", whose driver rejected it" } else { "" };
    Finding::new(Verdict::Unmatched, Some(format!("it is only in {}{rejected}", RUN_NAMES[run])))
}

/// Each term must match in A, but for a name that only B has.
fn check_selection([a, b]: [&Input; 2], selection: &Selection) -> Result<()> {
    let unmatched =
        |input: &Input, selection: &Selection| input.unmatched(selection).map_err(|error| unreadable(input, error));
    for term in unmatched(a, selection)? {
        if !matches!(term.terms(), [Term::Name { .. }]) || !unmatched(b, &term)?.is_empty() {
            return Err(a.no_match(&term));
        }
    }
    Ok(())
}

/// Reads the dispatches of one run, mostly in order.
struct Reader<'a> {
    input: &'a Input,
    sequence: Sequence<'a>,
    last: Option<DispatchId>,
}

impl<'a> Reader<'a> {
    fn new(input: &'a Input) -> Self {
        Self { input, sequence: Sequence::new(&input.trace), last: input.trace.dispatch_span().map(|span| *span.end()) }
    }

    fn dispatch(&self, mark: &Mark) -> Result<Dispatch> {
        let dispatch = self.input.trace.dispatch(mark.id).map_err(|error| unreadable(self.input, error))?;
        dispatch.ok_or_else(|| unreadable(self.input, "it changed while it was being compared"))
    }

    fn launch(&mut self, dispatch: Dispatch) -> Result<Launch> {
        let launch = self.sequence.recorded(dispatch).and_then(|recorded| Launch::of(&self.input.trace, recorded));
        launch.map_err(|error| unreadable(self.input, error))
    }

    fn is_chosen(&self, dispatch: &Dispatch, selection: &Selection, by_number_too: bool) -> Result<bool> {
        let name = Launch::kernel_name(&self.input.trace, dispatch).map_err(|error| unreadable(self.input, error))?;
        let mut terms = selection.terms().iter().filter(|term| by_number_too || matches!(term, Term::Name { .. }));
        Ok(terms.any(|term| term.matches(dispatch.id, &name, dispatch.ordinal, self.last)))
    }
}
