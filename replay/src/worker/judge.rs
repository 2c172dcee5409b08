//! Turns runs of a dispatch on one device into a verdict.

use rustc_hash::FxHashSet;
use trace_format::model::{Function, Id};
use trace_format::{Contents, State};

use super::bench::Bench;
use super::failure::Attempt;
use super::protocol::Job;
use super::session::{Care, IsFatal, Run, Session};
use crate::analysis::damaged;
use crate::analysis::launch::Launch;
use crate::analysis::verdict::{Judgement, Verdict};

pub struct Judge<'a> {
    bench: Bench<'a>,
    /// Runs every dispatch, and keeps all that it can.
    main: Option<Session>,
    /// Confirms mismatches, in new memory. It is made anew for a kernel's first one, and kept while the
    /// two contexts agree, or a trace that differs throughout would cost a build for each dispatch.
    witness: Option<Session>,
    confirmed: FxHashSet<Id<Function>>,
}

impl<'a> Judge<'a> {
    pub fn new(bench: Bench<'a>) -> Self {
        Self { bench, main: None, witness: None, confirmed: FxHashSet::default() }
    }

    /// `None` for a rejected dispatch that was not asked for by number.
    pub fn judge(&mut self, job: &Job, is_fatal: IsFatal) -> Attempt<Option<Judgement>> {
        let trace = self.bench.trace;
        let dispatch = trace.dispatch(job.dispatch)?.ok_or_else(|| damaged("it changed during the replay"))?;
        let launch = Launch::new(trace, dispatch)?;
        if matches!(launch.recorded.state, State::Rejected(_)) && !job.even_if_rejected {
            return Ok(None);
        }
        launch.inputs().map_err(|reason| Verdict::NoInputs.because(reason))?;
        let care = if job.second_try { Care::Thorough } else { Care::Quick };
        let first = run(&mut self.main, &self.bench, &launch, care, is_fatal)?;
        Ok(Some(match launch.reference() {
            Err(reason) => Judgement {
                ran_first: first.ran_first,
                ..Verdict::NoReference.because(format!("it ran to its end, but {reason}"))
            },
            Ok(post) if agrees(&first, post) => agreement(&launch, first),
            Ok(post) => self.confirm(&launch, post, first, is_fatal)?,
        }))
    }

    /// A stray write can spoil the memory that a context keeps, so one mismatch proves nothing.
    fn confirm(&mut self, launch: &Launch, post: &[Contents], mut first: Run, is_fatal: IsFatal) -> Attempt<Judgement> {
        if launch.dispatch().target.is_none_or(|target| self.confirmed.insert(target.function)) {
            self.witness = None;
        }
        let second = run(&mut self.witness, &self.bench, launch, Care::Thorough, is_fatal)?;
        let ran_first = std::mem::take(&mut first.ran_first);
        if first.measurement.hashes != second.measurement.hashes && !first.sure {
            self.main = None;
            first = run(&mut self.main, &self.bench, launch, Care::Thorough, is_fatal)?;
        }
        let varies = first.measurement.hashes != second.measurement.hashes;
        let mut shown = if varies && agrees(&second, post) { first } else { second };
        if shown.ran_first.is_empty() {
            shown.ran_first = ran_first;
        }
        if !varies && agrees(&shown, post) {
            return Ok(agreement(launch, shown));
        }
        let judgement = if shown.unordered {
            Verdict::NoReference
                .because("the results differ, but several work-items used its pipes, in an order that is free")
        } else if varies {
            Verdict::Varies.because("two runs from the same inputs gave different results")
        } else {
            Verdict::Differs.into()
        };
        let Run { measurement, relocations, ran_first, on_guess, .. } = shown;
        Ok(Judgement { differences: measurement.differences, relocations, ran_first, on_guess, ..judgement })
    }
}

fn run(slot: &mut Option<Session>, bench: &Bench, launch: &Launch, care: Care, is_fatal: IsFatal) -> Attempt<Run> {
    slot.take_if(|session| session.is_full());
    let session = match slot {
        Some(session) => session,
        None => slot.insert(Session::new(bench)?),
    };
    session.run(bench, launch, care, is_fatal)
}

fn agrees(run: &Run, post: &[Contents]) -> bool {
    run.measurement.hashes.iter().eq(post.iter().map(|contents| &contents.hash))
}

fn agreement(launch: &Launch, run: Run) -> Judgement {
    let judgement = match launch.arguments.iter().find(|argument| argument.may_write_pipe()) {
        Some(pipe) => Verdict::NoReference
            .because(format!("its memory agrees, but the packets that it writes to {pipe} cannot be recorded")),
        None => Verdict::Identical.into(),
    };
    Judgement { ran_first: run.ran_first, ..judgement }
}
