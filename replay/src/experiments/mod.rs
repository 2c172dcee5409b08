//! Finds out why a dispatch differs, varies or dies, by changing one thing at a time. Each module is one kind
//! of experiment, and this one weighs what they saw.

mod builtins;
mod compiler;
mod diagnosis;
mod fills;
mod freedom;
mod grid;
mod group_size;
mod lab;
mod oclgrind;
mod order;
mod program;
mod unwritten;

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use trace_format::Trace;

use self::diagnosis::Certainty;
pub use self::diagnosis::{Cause, Diagnosis, Remark};
use self::fills::{Bounds, Dependence};
use self::lab::Lab;
pub use self::lab::{Outcome, Subject};
use self::oclgrind::{Kind, Simulation};
use self::order::Order;
use self::program::Program;
use crate::analysis::compare::{Criteria, Difference};
use crate::analysis::launch::Launch;
use crate::pool::Pool;

/// How many times [`diagnose`] advances its progress bar, at most.
pub const STEPS: u64 = 7;

const PADDING: &str =
    "only bytes of no known type differ; if they are padding that no compiler could find, they do no harm";
const LOST_UPDATES: &str =
    "work-items read one place and write different values to it, so updates are lost when they run at the same time";

/// What the experiments on the kernel's own soundness saw.
struct Observations {
    bounds: Bounds,
    local: Dependence,
    unwritten: Vec<String>,
    order: Order,
    group_size: Option<String>,
    simulation: Simulation,
}

pub fn diagnose(
    trace: &Trace,
    launch: &Launch,
    pool: &mut Pool,
    criteria: &Criteria,
    subjects: &[Subject],
    progress: &ProgressBar,
) -> Result<Diagnosis> {
    let program = Program::of(trace, launch.function.as_ref().context("the dispatch has no kernel")?)?;
    let (pinned, diagnosis) = Default::default();
    let mut lab = Lab { trace, launch, pool, criteria, progress, program, subjects, pinned, types: None, diagnosis };
    fills::pin(&mut lab)?;
    let seen = Observations {
        bounds: fills::guard_zones(&mut lab)?,
        local: fills::local_memory(&mut lab)?,
        unwritten: unwritten::run(&mut lab)?,
        order: order::run(&mut lab)?,
        group_size: group_size::run(&mut lab)?,
        simulation: oclgrind::run(&mut lab)?,
    };
    let moves_result = name_faults(&mut lab, &seen);
    if moves_result {
        if lab.has_symptom() {
            lab.diagnosis
                .skip("compiler options and built-in functions", "the fault above moves the result; mend it first");
        }
    } else if lab.has_symptom() {
        explain_symptom(&mut lab, &seen)?;
    } else if lab.diagnosis.conclusions.is_empty() {
        look_ahead(&mut lab, &seen)?;
    }
    note_unconfirmed(&mut lab, &seen.simulation);
    Ok(lab.diagnosis)
}

fn uses_atomics(lab: &Lab, simulation: &Simulation) -> bool {
    simulation.used_atomics.unwrap_or_else(|| lab.program.may_use_atomics())
}

/// Names the faults of the kernel itself, each before those that it can cause. Returns whether one of them is
/// known to move the result.
fn name_faults(lab: &mut Lab, seen: &Observations) -> bool {
    let Observations { bounds, local, unwritten, order, group_size, simulation } = seen;
    let [accesses, divergence, races, garbage] =
        [Kind::BadAccess, Kind::Divergence, Kind::Race, Kind::Uninitialized].map(|kind| simulation.warnings(kind));
    let atomics = uses_atomics(lab, simulation);
    let (diagnosis, unsteady) = (&mut lab.diagnosis, order.evidence());

    // Oclgrind was given a size of our choice, so its warnings follow from this.
    if let Some(evidence) = group_size.as_ref().filter(|_| unsteady.is_empty()) {
        let evidence = [&[evidence.clone()][..], &bounds.writes, &accesses].concat();
        diagnosis.find(Cause::WorkGroupSize, Certainty::Confirmed, evidence);
        return true;
    }
    let guarded = [&bounds.writes[..], &bounds.reads].concat();
    if !guarded.is_empty() || !accesses.is_empty() {
        diagnosis.find(Cause::OutOfBounds, Certainty::of(!guarded.is_empty()), [&guarded[..], &accesses].concat());
    }
    if !divergence.is_empty() {
        diagnosis.find(Cause::BarrierDivergence, Certainty::Likely, divergence.clone());
    }
    let is_sound_so_far = diagnosis.conclusions.is_empty();
    let private = Vec::from_iter(simulation.private_garbage.clone());
    let is_erratic = local.is_erratic && !garbage.is_empty();
    let reads_garbage = !local.evidence.is_empty() || !private.is_empty() || is_erratic;
    let has_race = if races.is_empty() {
        let is_cleared = simulation.checked_races && simulation.is_whole;
        let follows_order = order.exceeds_rounding && order.variation.is_none();
        follows_order && is_sound_so_far && !is_cleared && !atomics && !reads_garbage
    } else {
        divergence.is_empty() && (!unsteady.is_empty() || !local.evidence.is_empty())
    };
    if has_race {
        let evidence = [&races[..], &unsteady, &local.evidence].concat();
        diagnosis.find(Cause::DataRace, Certainty::of(!races.is_empty() && !atomics), evidence);
    } else if simulation.loses_updates && divergence.is_empty() {
        diagnosis.find(Cause::DataRace, Certainty::Likely, [&races[..], &[LOST_UPDATES.into()]].concat());
    }
    // A bad or early read gives garbage too.
    if reads_garbage && !has_race && divergence.is_empty() && accesses.is_empty() {
        let evidence = [&local.evidence[..], &private, &garbage].concat();
        let certainty = Certainty::of(evidence.len() > garbage.len() && !local.may_be_padding);
        let evidence = evidence.into_iter().chain(local.may_be_padding.then(|| PADDING.into())).collect();
        diagnosis.find(Cause::Uninitialized, certainty, evidence);
    }
    if !unwritten.is_empty() {
        diagnosis.find(Cause::Uninitialized, Certainty::Confirmed, unwritten.clone());
    }
    let dies = lab.subjects.iter().any(|subject| subject.baseline.died());
    has_race
        || reads_garbage
        || !divergence.is_empty()
        || !bounds.reads.is_empty()
        || !is_sound_so_far && (dies || !unsteady.is_empty())
}

/// For a kernel that gives the recorded result, and has shown no fault.
fn look_ahead(lab: &mut Lab, Observations { order, simulation, .. }: &Observations) -> Result<()> {
    if let Some(dependence) = &order.dependence {
        lab.diagnosis.notes.push(format!("another driver may give another result: {dependence}"));
    } else if uses_atomics(lab, simulation) || !simulation.warnings(Kind::Race).is_empty() {
        lab.diagnosis.skip("optimisation off", "it would change the order of atomic or racing accesses too");
    } else if let Some(evidence) = compiler::latent_optimization(lab)? {
        lab.diagnosis.find(Cause::Optimizer, Certainty::Confirmed, vec![evidence]);
    }
    Ok(())
}

/// For a difference that no fault is known to cause.
fn explain_symptom(lab: &mut Lab, Observations { order, simulation, .. }: &Observations) -> Result<()> {
    let (mut evidence, has_fault) = (order.evidence(), !lab.diagnosis.conclusions.is_empty());
    let is_order_of_atomics = uses_atomics(lab, simulation) && !evidence.is_empty();
    let [races, garbage] = [Kind::Race, Kind::Uninitialized].map(|kind| simulation.warnings(kind));
    if order.variation.is_none() {
        let found = compiler::explain(lab, has_fault || is_order_of_atomics || !races.is_empty())?;
        if !found.is_empty() {
            lab.diagnosis.conclusions.splice(..0, found);
            return Ok(());
        }
    }
    let differences = lab.subjects.iter().flat_map(|subject| &subject.baseline.judgement.differences);
    let all = |holds: fn(&Difference) -> bool| differences.clone().map(holds).reduce(|a, b| a && b) == Some(true);
    let is_flushed = all(|found| found.classes.flushed_denormal == found.differing);
    let is_one_step = all(|found| {
        let is_normalised = ["normalised", "packed"].iter().any(|kind| found.element_type.starts_with(kind));
        is_normalised && found.largest_ulp.as_ref().is_some_and(|ulp| ulp.error == 1)
    });
    let unconfirmed = "no experiment confirms this, and none found another cause";
    let (cause, certainty, last_word) = if is_order_of_atomics {
        match simulation.used_atomics.is_some() && simulation.checked_races {
            true => (
                Cause::AtomicOrder,
                Certainty::Confirmed,
                "in Oclgrind it calls atomic functions, and has no data race",
            ),
            false => {
                (Cause::AtomicOrder, Certainty::Likely, "it may call atomic functions; a data race is not ruled out")
            }
        }
    } else if is_flushed {
        (
            Cause::Denormals,
            Certainty::Likely,
            "every value that differs is a denormal on one side and zero on the other",
        )
    } else if has_fault {
        return Ok(());
    } else if !races.is_empty() {
        evidence.extend(races);
        (Cause::DataRace, Certainty::Likely, unconfirmed)
    } else if !garbage.is_empty() {
        evidence.extend(garbage);
        (Cause::Uninitialized, Certainty::Likely, unconfirmed)
    } else if let Some(variation) = &order.variation {
        evidence = vec![variation.clone()];
        (Cause::Nondeterministic, Certainty::Confirmed, "no experiment found what varies")
    } else if order.follows_placement {
        evidence.clear();
        (
            Cause::Nondeterministic,
            Certainty::Confirmed,
            "the result changes when the same inputs lie at other addresses",
        )
    } else if is_one_step {
        (
            Cause::MathPrecision,
            Certainty::Likely,
            "pixels differ by one step, and the specification lets devices round differently to and from their format",
        )
    } else {
        (
            Cause::Unexplained,
            Certainty::Likely,
            "no experiment removed the difference, which does not prove the driver wrong",
        )
    };
    evidence.push(last_word.into());
    lab.diagnosis.find(cause, certainty, evidence);
    Ok(())
}

/// Keeps the warnings that no cause took as evidence.
fn note_unconfirmed(lab: &mut Lab, simulation: &Simulation) {
    let diagnosis = &mut lab.diagnosis;
    for warning in [Kind::Race, Kind::Uninitialized, Kind::Other].into_iter().flat_map(|kind| simulation.warnings(kind))
    {
        if !diagnosis.conclusions.iter().any(|conclusion| conclusion.evidence.contains(&warning)) {
            diagnosis.notes.push(warning);
        }
    }
}
