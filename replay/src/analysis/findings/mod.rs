//! What went wrong in a run, from one pass over its trace. An error is something that can make a result wrong,
//! so whatever has an innocent reading is a warning.

mod bytes;
pub mod damage;
mod ending;
mod failures;
mod finding;
mod first_nan;
mod floats;
mod lifetimes;
mod mapped;
mod overlap;
mod read_only;
mod stray;
mod unchecked;

use trace_format::model::{Dispatch, Fact, Record};
use trace_format::{Ending, Result, Sequence, State, Trace};

pub use self::finding::{Finding, Findings, Kind, Severity};
use self::first_nan::TypeOf;
use super::launch::Launch;
use super::log::Log;
use super::provenance::{History, Shelf, may_have_changed};

/// After this many bytes of results, the pages that were read are given back.
const RESIDENT_BYTES: u64 = 64 << 20;

struct Pass<'p, 't> {
    trace: &'t Trace,
    /// An extract lacks the calls, and what its dispatches leave need not be what the next ones found.
    is_extract: bool,
    resident: u64,
    sequence: Sequence<'t>,
    history: History<'p, 't>,
    log: Log<'t>,
    findings: Findings,
    failures: failures::Failures,
    first_nan: first_nan::FirstNan,
    lifetimes: lifetimes::Lifetimes,
    strays: stray::StrayWrites,
    unfinished: ending::Unfinished,
}

/// `on_dispatch` is for showing progress.
pub fn examine(trace: &Trace, type_of: &mut TypeOf, mut on_dispatch: impl FnMut()) -> Result<Findings> {
    let shelf = Shelf::default();
    let (findings, failures, first_nan, lifetimes, strays, unfinished) = Default::default();
    let mut pass = Pass {
        trace,
        is_extract: trace.facts().contains(&Fact::Extracted),
        resident: 0,
        sequence: Sequence::new(trace),
        history: History::new(trace, &shelf),
        log: Log::new(trace)?,
        findings,
        failures,
        first_nan,
        lifetimes,
        strays,
        unfinished,
    };
    failures::facts(trace, &mut pass.findings);
    unchecked::facts(trace, &mut pass.findings);
    let mut is_whole = trace.ending() == Ending::Whole;
    for entry in trace.journal() {
        let (dispatch, read) = match entry {
            Ok((Record::Dispatch(dispatch), _)) => {
                on_dispatch();
                (Some(dispatch.id), pass.dispatch(dispatch, type_of))
            }
            Ok((record, _)) => (None, pass.record(&record)),
            Err(error) => {
                is_whole = false;
                (None, Err(error))
            }
        };
        if let Err(error) = read {
            // It may have been a write.
            pass.strays = Default::default();
            let doubt = (!trace.has_exited()).then_some("the program may still be writing the file");
            pass.findings.add(error.to_string(), damage::finding(dispatch, &error).doubted(doubt));
        }
    }
    if is_whole && !pass.is_extract && trace.has_exited() {
        pass.lifetimes.leaks(&pass.log, &mut pass.findings)?;
    }
    pass.unfinished.finish(trace, &mut pass.findings);
    Ok(pass.findings)
}

impl Pass<'_, '_> {
    fn record(&mut self, record: &Record) -> Result<()> {
        let Self { log, findings, .. } = self;
        log.note(record);
        if let Some(allocation) = self.lifetimes.note(record) {
            self.strays.freed(allocation);
        }
        match record {
            Record::Write(write) => self.strays.write(write),
            Record::Call(call) => {
                let call = log.decode(call)?;
                self.lifetimes.call(self.trace, &call, findings);
                self.failures.call(&call, findings);
            }
            Record::UsedAfterRelease(object, function) => {
                lifetimes::used_after_release(&log.label(*object), &log.signature(*function)?.name, findings)
            }
            Record::BuildLog(build) => self.failures.build(log, build, findings),
            Record::DriverMessage(text) => failures::driver_message(text, findings),
            _ => {}
        }
        Ok(())
    }

    fn dispatch(&mut self, dispatch: Dispatch, type_of: &mut TypeOf) -> Result<()> {
        let (trace, findings, history) = (self.trace, &mut self.findings, &mut self.history);
        let launch = Launch::of(trace, self.sequence.recorded(dispatch)?)?;
        failures::launch(&launch, findings);
        self.lifetimes.launch(trace, &launch, findings);
        if launch.is_rejected() {
            return Ok(());
        }
        let changed = launch
            .dispatch()
            .arena
            .iter()
            .enumerate()
            .filter(|&(region, _)| may_have_changed(&launch.recorded, region));
        self.resident +=
            changed.map(|(_, region)| region.len).filter(|_| launch.recorded.state == State::Complete).sum::<u64>();
        if self.resident >= RESIDENT_BYTES {
            self.resident = 0;
            trace.give_back_pages();
        }
        self.unfinished.launch(&launch);
        unchecked::launch(&launch, findings);
        mapped::check(&launch, findings);
        overlap::check(trace, &launch, findings)?;
        read_only::check(trace, &launch, findings)?;
        if !self.is_extract {
            self.strays.launch(trace, &launch, history, findings)?;
        }
        self.first_nan.launch(trace, &launch, type_of, history, findings)
    }
}
