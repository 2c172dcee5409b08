//! `clreplay TRACE`: runs each chosen dispatch alone, and compares it with the recording.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use trace_format::Trace;
use trace_format::model::{self, DispatchId, Id};
use trace_format::selection::{Selection, Term};

use crate::analysis::caveat::Caveats;
use crate::analysis::compare::Criteria;
use crate::analysis::device::{DeviceInfo, Likeness};
use crate::analysis::launch::Launch;
use crate::analysis::verdict::{Judgement, Verdict};
use crate::input::{Input, parse_selection};
use crate::pool::choice::{self, Choice};
use crate::pool::{Answer, Device, Pool};
use crate::text::without_byte_order_mark;
use crate::types;
use crate::views::terminal;
use crate::worker::protocol::{Edit, Variation};

/// How many jobs are sent ahead of the answers.
const WINDOW: usize = 1024;
const LARGEST_SOURCE: u64 = 32 << 20;

#[derive(clap::Args)]
pub struct Options {
    /// The trace to replay
    #[arg(group = "Options")]
    pub trace: PathBuf,
    /// The dispatches to replay [default: all]
    #[arg(short, long, value_name = "SEL", value_parser = parse_selection)]
    kernel: Option<Selection>,
    /// An index, a part of a name, an .icd file or a driver library [default: the recorded device]
    #[arg(short, long, value_name = "DEVICE")]
    device: Vec<OsString>,
    /// Build this file in place of the source that holds the kernel
    #[arg(long, value_name = "FILE")]
    source: Option<PathBuf>,
    /// How long one kernel may run; building it does not count
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = parse_seconds)]
    timeout: Duration,
    #[command(flatten)]
    criteria: Criteria,
    /// Print JSON Lines
    #[arg(long)]
    pub json: bool,
}

/// The result of one dispatch on one device.
pub struct Row {
    pub dispatch: DispatchId,
    pub kernel: String,
    pub device: Rc<str>,
    pub judgement: Judgement,
}

struct Ticket {
    /// For the progress bar.
    position: u64,
    dispatch: DispatchId,
    kernel: String,
    device: Device,
}

/// Gives `report` each row, in dispatch order.
pub fn run(input: &Input, options: &Options, mut report: impl FnMut(Row) -> Result<()>) -> Result<()> {
    let trace = &input.trace;
    let mut selected = input.select(options.kernel.as_ref())?;
    ensure!(selected.candidates > 0, "there is nothing to replay: the trace has no dispatches");
    types::check_casts(input, options.kernel.as_ref(), &options.criteria.casts)?;
    let source = options.source.as_deref().map(read_edit).transpose()?;
    let variation = Rc::new(Variation { source, criteria: options.criteria.clone() });
    let mut pool = Pool::new(Some(&input.path), options.timeout)?;
    let mut choices: Vec<_> = options.device.iter().map(|wanted| Choice::named(&mut pool, wanted)).try_collect()?;
    if choices.is_empty() {
        choices.push(Choice::recorded(&mut pool)?);
    }
    let last = trace.dispatch_span().map(|span| *span.end());
    let terms = options.kernel.as_ref().map_or(&[][..], Selection::terms);
    let by_number = |id| terms.iter().any(|term| !matches!(term, Term::Name { .. }) && term.matches(id, "", 0, last));

    let progress = terminal::progress(selected.candidates, "replaying", options.json);
    let mut referee = Referee {
        trace,
        caveats: Caveats::new(trace),
        unvaried: variation.unvaried().into(),
        devices: FxHashMap::default(),
    };
    let (mut tickets, mut problem, mut reported) = (VecDeque::new(), None, false);
    let mut submit_next = |pool: &mut Pool, tickets: &mut VecDeque<Ticket>| -> Result<bool> {
        let Some((position, dispatch)) = selected.dispatches.next().transpose()? else { return Ok(false) };
        let (kernel, recorded) = (Launch::kernel_name(trace, &dispatch)?, Launch::device_of(trace, &dispatch)?);
        for choice in &mut choices {
            let device = choice.device(trace, recorded)?.clone();
            pool.submit(&device, dispatch.id, by_number(dispatch.id), &variation);
            tickets.push_back(Ticket { position, dispatch: dispatch.id, kernel: kernel.clone(), device });
        }
        Ok(true)
    };
    let mut more = true;
    for round in 0u64.. {
        while more && tickets.len() < WINDOW {
            // What was sent before a problem is still answered.
            more = submit_next(&mut pool, &mut tickets).unwrap_or_else(|error| {
                problem = Some(error);
                false
            });
        }
        if round == 0 {
            pool.rest();
        }
        let Some(Ticket { position, dispatch, kernel, device }) = tickets.pop_front() else { break };
        progress.set_position(position);
        let judgement = match pool.answer(&device)? {
            Answer::Judged(judgement) => referee.review(&mut pool, dispatch, &device, &variation, judgement)?,
            Answer::PassedOver => continue,
            Answer::Unreadable(error) => {
                problem.get_or_insert(anyhow::anyhow!(
                    "cannot read dispatch {dispatch} of {}: {error}",
                    input.path.display()
                ));
                Verdict::NoInputs.because(error)
            }
        };
        reported = true;
        report(Row { dispatch, kernel, device: device.label, judgement })?;
    }
    match problem {
        Some(problem) => Err(problem),
        None if reported => Ok(()),
        None => {
            bail!("the driver rejected every chosen launch when it was recorded; choose one by number to replay it")
        }
    }
}

/// Keeps a fault of the recording from being blamed on a kernel or a driver.
struct Referee<'t> {
    trace: &'t Trace,
    caveats: Caveats<'t>,
    unvaried: Rc<Variation>,
    /// This machine's own of each recorded device.
    devices: FxHashMap<Id<model::Device>, Option<Device>>,
}

impl Referee<'_> {
    fn review(
        &mut self,
        pool: &mut Pool,
        id: DispatchId,
        device: &Device,
        variation: &Variation,
        judgement: Judgement,
    ) -> Result<Judgement> {
        if !Caveats::apply_to(judgement.verdict) {
            return Ok(judgement);
        }
        let launch = Launch::new(self.trace, self.trace.dispatch(id)?.context("the trace changed during the replay")?)?;
        let (Some(caveat), Some(recorded)) = (self.caveats.find(&launch, &judgement)?, launch.device) else {
            return Ok(judgement);
        };
        let info = DeviceInfo::recorded(self.trace, recorded)?;
        let is_the_recorded_run = device.info.likeness(&info) == Likeness::Same && *variation == *self.unvaried;
        if !is_the_recorded_run
            && let Some(own) = self.devices.entry(recorded).or_insert_with(|| choice::find_recorded(pool, &info))
            && let Answer::Judged(Judgement { verdict: Verdict::Identical | Verdict::WithinTolerance, .. }) =
                pool.run(own, id, &self.unvaried)?
        {
            return Ok(judgement);
        }
        Ok(judgement.overruled(caveat.verdict, caveat.reason))
    }
}

fn read_edit(path: &Path) -> Result<Edit> {
    let mut text = Vec::new();
    let read = File::open(path).and_then(|file| file.take(LARGEST_SOURCE + 1).read_to_end(&mut text));
    read.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(text.len() as u64 <= LARGEST_SOURCE, "{} is larger than the 32 MiB that a source may be", path.display());
    let text = without_byte_order_mark(text);
    ensure!(!text.contains(&0), "{} is not OpenCL C source: it holds NUL bytes", path.display());
    let folder = std::path::absolute(path)?.parent().map(Path::to_owned).filter(|folder| folder.to_str().is_some());
    Ok(Edit { name: terminal::safe(&path.to_string_lossy()).into(), text, folder })
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.trim().trim_end_matches('s').trim_end().parse().ok();
    let duration = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("it must be a number of seconds above 0")
}
