//! `clreplay diff A B`: where two runs first part, and whether it is a kernel or its inputs.

mod pairs;
mod summary;

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use itertools::{EitherOrBoth, Itertools};
use trace_format::Step;
use trace_format::model::{Fact, Queue};
use trace_format::selection::{Selection, Term};

pub use self::summary::{Group, Row, Summary};
use crate::analysis::align::Alignment;
use crate::analysis::compare::Criteria;
use crate::analysis::device::DeviceInfo;
use crate::analysis::diff::{Depth, Judge, RUN_NAMES, Ruling, Run};
use crate::analysis::launch::Launch;
use crate::analysis::verdict::Verdict;
use crate::input::{Input, parse_selection};
use crate::types::{self, Types};
use crate::views::report::ReportFiles;
use crate::views::terminal;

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
    let mut summary = Summary::default();
    let rows = alignment.rows().map(|marks| <[_; 2]>::from(EitherOrBoth::left_and_right(marks)));
    let rows = rows.inspect(|marks| progress.inc(marks.iter().flatten().count() as u64));
    pairs::for_each(inputs, selection, rows, |marks, launches| {
        let run = usize::from(marks[0].is_none());
        let mut row_at = |depth| {
            let ruling = match (launches, marks) {
                ([Some(a), Some(b)], [Some(x), Some(y)]) => {
                    judge.judge([a, b], [x, y], depth, |index| types.of_argument(a, index))
                }
                _ => Ok(unmatched(run, launches[run])),
            };
            let ruling = ruling.map_err(|error| {
                let place = |run: usize| {
                    format!("dispatch {} of {}", marks[run].map_or(0, |mark| mark.id.0), inputs[run].path.display())
                };
                anyhow!("cannot compare {} with {}: {error}", place(0), place(1))
            })?;
            let kernel = launches[run].map_or("", Launch::kernel).to_owned();
            anyhow::Ok(Row { numbers: marks.map(|mark| mark.map(|mark| mark.id)), kernel, ruling })
        };
        let depth = match (&sink, &summary.first, &summary.first_large) {
            (Some(_), ..) | (_, None, _) => Depth::Origins,
            (.., None) => Depth::Values,
            (.., Some(_)) => Depth::Verdict,
        };
        let mut row = row_at(depth)?;
        if depth < Depth::Origins && summary.vacancies(&row).next().is_some() {
            row = row_at(Depth::Origins)?;
        }
        summary.add(&row);
        sink.as_mut().map_or(Ok(()), |sink| sink(&row, launches, &mut types))
    })?;
    Ok(summary)
}

/// Whether both come from one process, as a trace and a saved replay of it do.
fn is_one_recording(inputs: [&Input; 2]) -> bool {
    let [a, b] = inputs.map(|input| input.trace.facts().iter().find(|fact| matches!(fact, Fact::Process(_))));
    a.is_some() && a == b
}

fn unmatched(run: usize, launch: Option<&Launch>) -> Ruling {
    let is_rejected = launch.is_some_and(Launch::is_rejected);
    let rejected = if is_rejected { ", whose driver rejected it" } else { "" };
    Ruling::new(Verdict::Unmatched, Some(format!("it is only in {}{rejected}", RUN_NAMES[run])))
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
