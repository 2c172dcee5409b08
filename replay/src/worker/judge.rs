//! Turns runs of a dispatch on one device into a verdict.

use rustc_hash::FxHashSet;
use trace_format::model::{Function, Id};
use trace_format::{Contents, Hash};

use super::failure::Attempt;
use super::protocol::{Job, Outputs};
use super::session::{Care, IsFatal, Run, Session};
use super::station::Station;
use crate::analysis::launch::Launch;
use crate::analysis::variation::Variation;
use crate::analysis::verdict::{Judgement, Verdict};
use crate::analysis::{compare, damaged};

pub struct Judge<'a> {
    station: Station<'a>,
    /// Runs every dispatch, and keeps all that it can.
    main: Option<Session>,
    /// Confirms mismatches, in new memory. It is made anew for a kernel's first one, and kept while the
    /// two contexts agree, or a trace that differs throughout would cost a build for each dispatch.
    witness: Option<Session>,
    confirmed: FxHashSet<Id<Function>>,
}

impl<'a> Judge<'a> {
    pub fn new(station: Station<'a>) -> Self {
        Self { station, main: None, witness: None, confirmed: FxHashSet::default() }
    }

    /// Goes on with another variation, if that can use the programs that were built.
    pub fn adopt(&mut self, variation: &Variation) -> bool {
        let fits = self.station.variation.builds_like(variation);
        if fits {
            self.station.variation = variation.clone();
        }
        fits
    }

    /// `None` for a rejected dispatch that was not asked for by number.
    pub fn judge(&mut self, job: &Job, is_fatal: IsFatal) -> Attempt<Option<(Judgement, Outputs)>> {
        if job.wanted.timed != self.station.wanted.timed {
            // Profiling is a property of the queue.
            self.main = None;
        }
        self.station.wanted = job.wanted;
        self.station.stopwatch.take();
        let trace = self.station.trace;
        let dispatch = trace.dispatch(job.dispatch)?.ok_or_else(|| damaged("it changed during the replay"))?;
        let launch = self.station.variation.launch(trace, dispatch)?;
        if launch.is_rejected() && !job.even_if_rejected {
            return Ok(None);
        }
        launch.inputs().map_err(|reason| Verdict::NoInputs.because(reason))?;
        if let Some(trial) = &self.station.variation.trial {
            let care = if trial.simulated { Care::Quick } else { Care::Thorough };
            return Ok(Some(observation(&launch, run(&mut self.main, &self.station, &launch, care, is_fatal)?)));
        }
        // Without a reference, nothing would show that the memory which a context keeps is spoilt.
        let care = if job.second_try || launch.reference().is_err() { Care::Thorough } else { Care::Quick };
        let first = run(&mut self.main, &self.station, &launch, care, is_fatal)?;
        let printed = first.printed.clone();
        let (mut shown, mut variance) = match launch.reference() {
            Ok(post) if !agrees(&first, post) => self.confirm(&launch, post, first, is_fatal)?,
            Ok(_) | Err(_) => (first, None),
        };
        if job.wanted.runs > 1 {
            variance = self.repeat(&launch, &mut shown, job.wanted.runs, is_fatal)?.or(variance);
        }
        let outputs = Outputs {
            hashes: shown.measurement.outputs.hashes.clone(),
            bytes: std::mem::take(&mut shown.measurement.outputs.bytes),
            timings: self.station.stopwatch.take().into(),
        };
        let judgement = match (launch.reference(), variance) {
            (Ok(post), _) if agrees(&shown, post) => agreement(&self.station, &launch, shown)?,
            (Ok(_), _) if shown.unordered => mismatch(
                shown,
                Verdict::NoReference
                    .because("the results differ, but several work-items used its pipes, in an order that is free"),
            ),
            (_, Some(variance)) if !shown.unordered => mismatch(shown, Verdict::Varies.because(variance)),
            (Ok(_), _) => {
                let reason = (job.wanted.runs > 1).then(|| format!("all {} runs gave this result", job.wanted.runs));
                mismatch(shown, Judgement { reason, ..Verdict::Differs.into() })
            }
            (Err(reason), _) => Judgement {
                ran_first: shown.ran_first,
                ..Verdict::NoReference.because(format!("it ran to its end, but {reason}"))
            },
        };
        Ok(Some((Judgement { printed, ..judgement }, outputs)))
    }

    /// A stray write can spoil the memory that a context keeps, so one mismatch proves nothing. Gives the run to
    /// show, and how the runs varied.
    fn confirm(
        &mut self,
        launch: &Launch,
        post: &[Contents],
        mut first: Run,
        is_fatal: IsFatal,
    ) -> Attempt<(Run, Option<String>)> {
        if launch.dispatch().target.is_none_or(|target| self.confirmed.insert(target.function)) {
            self.witness = None;
        }
        let second = run(&mut self.witness, &self.station, launch, Care::Thorough, is_fatal)?;
        let ran_first = std::mem::take(&mut first.ran_first);
        if hashes(&first) != hashes(&second) && !first.sure {
            self.main = None;
            first = run(&mut self.main, &self.station, launch, Care::Thorough, is_fatal)?;
        }
        let varies = hashes(&first) != hashes(&second);
        let mut shown = if varies && agrees(&second, post) { first } else { second };
        if shown.ran_first.is_empty() {
            shown.ran_first = ran_first;
        }
        Ok((shown, varies.then(|| "two runs from the same inputs gave different results".into())))
    }

    /// Makes the runs after `shown`, and puts in its place the first that does worse. Says how they varied.
    fn repeat(&mut self, launch: &Launch, shown: &mut Run, runs: u32, is_fatal: IsFatal) -> Attempt<Option<String>> {
        let is_good = |run: &Run| launch.reference().is_ok_and(|post| agrees(run, post));
        let rank = |run: &Run| (!is_good(run), !run.measurement.differences.is_empty());
        let (mut results, mut good) = (FxHashSet::from_iter([hashes(shown).to_vec()]), u32::from(is_good(shown)));
        for _ in 1..runs {
            let mut next = run(&mut self.main, &self.station, launch, Care::Quick, is_fatal)?;
            if !next.sure && !results.contains(hashes(&next)) {
                next = run(&mut self.main, &self.station, launch, Care::Thorough, is_fatal)?;
            }
            results.insert(hashes(&next).to_vec());
            good += u32::from(is_good(&next));
            if rank(&next) > rank(shown) {
                *shown = next;
            }
        }
        let agreed = if good > 0 { format!("; {good} agreed with the recording") } else { String::new() };
        let distinct = results.len();
        Ok((distinct > 1)
            .then(|| format!("{runs} runs from the same inputs gave {distinct} different results{agreed}")))
    }
}

fn hashes(run: &Run) -> &[Hash] {
    &run.measurement.outputs.hashes
}

/// One run as it came out.
fn observation(launch: &Launch, mut run: Run) -> (Judgement, Outputs) {
    let verdict = match launch.reference() {
        Ok(post) if agrees(&run, post) => compare::verdict(&run.measurement.differences),
        Ok(_) => Verdict::Differs,
        Err(_) => Verdict::NoReference,
    };
    let outputs = std::mem::take(&mut run.measurement.outputs);
    let (printed, strays) = (std::mem::take(&mut run.printed), std::mem::take(&mut run.strays));
    (mismatch(run, Judgement { printed, strays, ..verdict.into() }), outputs)
}

fn mismatch(run: Run, judgement: Judgement) -> Judgement {
    let Run { measurement, relocations, ran_first, on_guess, .. } = run;
    Judgement { differences: measurement.differences, relocations, ran_first, on_guess, ..judgement }
}

fn run(slot: &mut Option<Session>, station: &Station, launch: &Launch, care: Care, is_fatal: IsFatal) -> Attempt<Run> {
    slot.take_if(|session| session.is_full());
    let session = match slot {
        Some(session) => session,
        None => slot.insert(Session::new(station)?),
    };
    session.run(station, launch, care, is_fatal)
}

fn agrees(run: &Run, post: &[Contents]) -> bool {
    let is_sound = |region: usize| {
        hashes(run).get(region) == Some(&post[region].hash) || run.measurement.as_given.contains(&region)
    };
    run.measurement.is_tolerated() || (0..post.len()).all(is_sound)
}

/// The verdict covers memory, so it names whatever else the kernel may have done.
fn agreement(station: &Station, launch: &Launch, run: Run) -> Attempt<Judgement> {
    let dispatch = launch.dispatch();
    let unseen = match (dispatch.has_variables(), !run.printed.is_empty()) {
        (true, true) => Some("its program-scope variables and what it printed were not compared"),
        (true, false) => Some("its program-scope variables were not compared"),
        (false, true) => Some("what it printed was not compared"),
        (false, false) => None,
    };
    let judgement = if let Some(pipe) = launch.arguments.iter().find(|argument| argument.may_write_pipe()) {
        Verdict::NoReference
            .because(format!("its memory agrees, but the packets that it writes to {pipe} cannot be recorded"))
    } else if dispatch.arena.is_empty() {
        let is_varied = !station.variation.is_none() || station.is_elsewhere(launch)?;
        let verdict = if is_varied { Verdict::NoReference } else { Verdict::Identical };
        let rest = unseen.map_or(", so nothing was compared".into(), |unseen| format!(", and {unseen}"));
        verdict.because(format!("it ran to its end, but it reaches no memory{rest}"))
    } else {
        let verdict = compare::verdict(&run.measurement.differences);
        Judgement { reason: unseen.map(|unseen| format!("its memory agrees; {unseen}")), ..verdict.into() }
    };
    Ok(Judgement { differences: run.measurement.differences, ran_first: run.ran_first, ..judgement })
}
