//! Takes a compiler's freedoms away, on both devices, until a steady difference goes.

use anyhow::Result;
use itertools::Itertools;

use super::builtins::{self, Usage};
use super::diagnosis::{Cause, Certainty, Conclusion};
use super::freedom::Freedom;
use super::grid::Grid;
use super::lab::{Lab, NO_SOURCE, Outcome, Setup, Subject, describe, exceeds_rounding};

const CHECK: &str = "compiler options and built-in functions";
const NO_SECOND_DEVICE: &str = "that takes a second device which gives the recorded result";

struct Search<'l, 'a, 'u> {
    lab: &'l mut Lab<'a>,
    /// Two that must agree with each other, or one that must agree with the recording.
    subjects: &'a [Subject],
    base: Setup,
    /// Those that change a result, though none is enough alone.
    partial: Vec<Freedom<'u>>,
}

/// The causes of the difference, if taking them away removes it. `is_faulty` says that the kernel has
/// undefined behaviour, which any change to its code may move.
pub fn explain(lab: &mut Lab, is_faulty: bool) -> Result<Vec<Conclusion>> {
    lab.begin(CHECK);
    let subjects = match lab.subjects {
        [_, home] if lab.launch.reference().is_err() && home.baseline.outputs.is_some() => lab.subjects,
        [_, home] if home.baseline.is_as_recorded() => lab.subjects,
        [away, _] if away.baseline.is_as_recorded() => &lab.subjects[1..],
        all => &all[..1],
    };
    let (grid, base) = (Grid::of(lab.launch), if is_faulty { lab.pinned.clone() } else { Setup::default() });
    let usages: Vec<Usage>;
    let mut search = Search { lab, subjects, base, partial: Vec::new() };
    if is_faulty && search.agree(&[])?.0 {
        return Ok(Vec::new());
    }
    if !subjects.iter().any(|subject| subject.baseline.died()) {
        if let Some(found) = search.among(Freedom::of_the_build(search.lab))? {
            return Ok(found);
        }
        if !search.lab.program.is_source {
            search.lab.diagnosis.skip("contraction and built-in functions", NO_SOURCE);
        }
        usages = if search.lab.program.is_source {
            builtins::survey(search.lab, subjects, &search.base)?
        } else {
            Vec::new()
        };
        let coarse = usages.iter().filter(|usage| usage.builtin.standard.is_some()).map(Freedom::Coarse);
        let mut functions = coarse.chain(Freedom::formulas(search.lab)).collect_vec();
        if subjects.len() == 2 {
            functions.extend(usages.iter().map(Freedom::Function).chain(Freedom::filtering(search.lab)));
        } else if !usages.is_empty() {
            let names = usages.iter().map(|usage| usage.builtin.name).join(", ");
            search.lab.diagnosis.skip(format!("whether the precision of {names} is the cause"), NO_SECOND_DEVICE);
            search.lab.diagnosis.notes.extend(usages.iter().flat_map(|usage| usage.evidence.clone()));
        }
        if subjects.len() < 2 && Freedom::filtering(search.lab).is_some() {
            search.lab.diagnosis.skip("whether the precision of linear filtering is the cause", NO_SECOND_DEVICE);
        }
        if let Some(found) = search.among(functions)? {
            return Ok(found);
        }
    }
    if is_faulty {
        return Ok(Vec::new());
    }
    // A stand-in that was not seen to matter could hide a wrong branch.
    search.partial.retain(|freedom| !freedom.may_hide());
    if let Some(found) = search.among(vec![Freedom::Optimizer])? {
        return Ok(found);
    }
    // With a size that the program chose, only the recorded result shows that the kernel can do without it.
    let sizes = [grid.dividing(64), grid.dividing(1)].into_iter().unique().filter(|&local| Some(local) != grid.local);
    for freedom in sizes.map(|local| Freedom::GroupSize(&grid, local)) {
        let (agree, outcomes) = search.agree(&[freedom])?;
        if agree && (grid.local.is_none() || outcomes.iter().all(Outcome::is_as_recorded)) {
            return Ok(search.conclusions(&[freedom], &outcomes));
        }
    }
    Ok(Vec::new())
}

impl<'u> Search<'_, '_, 'u> {
    fn agree(&mut self, freedoms: &[Freedom]) -> Result<(bool, Vec<Outcome>)> {
        let setup = |subject: &Subject| without(freedoms, self.base.clone(), subject);
        let outcomes = self.lab.run_on(self.subjects, setup)?;
        let agree = match &outcomes[..] {
            all if all.iter().any(|outcome| outcome.outputs.is_none()) => false,
            [a, b] => self.lab.contrast(a, b)?.is_empty(),
            all => all.iter().all(|only| only.is_as_recorded() || self.lab.launch.reference().is_err()),
        };
        Ok((agree, outcomes))
    }

    /// Tries each alone, and then together with all that have moved a result.
    fn among(&mut self, freedoms: Vec<Freedom<'u>>) -> Result<Option<Vec<Conclusion>>> {
        let known = self.partial.len();
        for freedom in freedoms {
            self.lab.progress.set_message(format!("dispatch {}: {}", self.lab.launch.dispatch().id, freedom.change()));
            let (agree, outcomes) = self.agree(&[freedom])?;
            if agree {
                return Ok(Some(self.conclusions(&[freedom], &outcomes)));
            }
            let moved = self.moved(&outcomes);
            let failed = outcomes.iter().zip(self.subjects).find(|(outcome, subject)| {
                outcome.outputs.is_none() && outcome.judgement.verdict != subject.baseline.judgement.verdict
            });
            match failed {
                Some((failed, _)) => self.lab.diagnosis.skip(freedom.change(), failed.excuse()),
                None if moved.is_empty() => self.lab.diagnosis.rule_out(freedom.change(), "nothing changes"),
                None => self.lab.diagnosis.rule_out(freedom.change(), "the result changes, and still differs"),
            }
            // A relaxed option overrides the pragma, and implies other options.
            let may_be_masked = matches!(freedom, Freedom::Relaxed(_) | Freedom::Contraction);
            if failed.is_none() && (!moved.is_empty() || may_be_masked) {
                self.partial.push(freedom);
            }
        }
        if self.partial.len() == known || self.partial.len() < 2 {
            return Ok(None);
        }
        let mut needed = self.partial.clone();
        let (true, mut outcomes) = self.agree(&needed)? else { return Ok(None) };
        for position in (0..needed.len()).rev() {
            let mut fewer = needed.clone();
            fewer.remove(position);
            if fewer.len() > 1
                && let (true, agreeing) = self.agree(&fewer)?
            {
                (needed, outcomes) = (fewer, agreeing);
            }
        }
        Ok(Some(self.conclusions(&needed, &outcomes)))
    }

    fn moved(&self, outcomes: &[Outcome]) -> Vec<String> {
        let pairs = outcomes.iter().zip(self.subjects);
        let moved = pairs.filter(|(outcome, subject)| outcome.result() != subject.baseline.result());
        moved.map(|(_, subject)| subject.device.label.to_string()).collect()
    }

    fn conclusions(&mut self, freedoms: &[Freedom], outcomes: &[Outcome]) -> Vec<Conclusion> {
        let changes = freedoms.iter().map(|freedom| freedom.change()).collect_vec();
        self.lab.diagnosis.ruled_out.retain(|remark| !changes.contains(&remark.check));
        let effect = match outcomes {
            [_, _] => "the two devices agree",
            _ if self.lab.launch.reference().is_ok() => "it gives the recorded result",
            _ => "it runs to its end",
        };
        let moved = match &self.moved(outcomes)[..] {
            [only] if outcomes.len() == 2 => format!("; that changes the result only on {only}"),
            _ => String::new(),
        };
        let line = format!("with {}, {effect}{moved}", changes.join(" and "));
        let conclusion = |cause: Cause| {
            let own = freedoms.iter().filter(|freedom| freedom.cause() == cause);
            let is_seen = own.clone().all(|freedom| !freedom.may_hide());
            let evidence = [line.clone()].into_iter().chain(own.flat_map(|freedom| freedom.measurements())).unique();
            Conclusion { cause, certainty: Certainty::of(is_seen), evidence: evidence.collect() }
        };
        let mut causes = freedoms.iter().map(|freedom| freedom.cause()).collect_vec();
        causes.sort_by_key(|&cause| cause != Cause::Optimizer);
        causes.into_iter().unique_by(|cause| cause.name()).map(conclusion).collect()
    }
}

/// Stand-ins come first, so that the other rewrites call them.
fn without(freedoms: &[Freedom], base: Setup, subject: &Subject) -> Setup {
    let is_shadowed = |freedom: &&Freedom| match freedom {
        Freedom::Coarse(usage) => {
            freedoms.iter().any(|other| matches!(other, Freedom::Function(same) if std::ptr::eq(*usage, *same)))
        }
        _ => false,
    };
    let ordered = freedoms.iter().filter(|freedom| !is_shadowed(freedom));
    let ordered = ordered.sorted_by_key(|freedom| !matches!(freedom, Freedom::Function(_)));
    ordered.fold(base, |setup, freedom| freedom.take_away(setup, subject))
}

/// Evidence that optimisation changes a result which agrees today, by more than its legal freedoms can.
pub fn latent_optimization(lab: &mut Lab) -> Result<Option<String>> {
    lab.begin(CHECK);
    let (subject, change) = (&lab.subjects[0], Freedom::Optimizer.change());
    let plain = lab.run(subject, &Freedom::Optimizer.take_away(Setup::default(), subject))?;
    if plain.outputs.is_none() {
        lab.diagnosis.skip(change, plain.excuse());
        return Ok(None);
    }
    if plain.parts_from(&subject.baseline) {
        if !lab.program.is_source {
            lab.diagnosis.skip(change, format!("the result changes, perhaps only in its rounding, and {NO_SOURCE}"));
            return Ok(None);
        }
        let usages = builtins::mentioned(lab).into_iter().map(|builtin| Usage {
            builtin,
            disagrees: false,
            evidence: Vec::new(),
        });
        let usages = usages.collect_vec();
        let mut legal = [Freedom::of_the_build(lab), Freedom::formulas(lab)].concat();
        legal.extend(usages.iter().map(Freedom::Function));
        let strict = without(&legal, lab.pinned.clone(), subject);
        let unoptimized = Freedom::Optimizer.take_away(strict.clone(), subject);
        let (a, b) = (lab.run(subject, &strict)?, lab.run(subject, &unoptimized)?);
        if let Some(failed) = [&a, &b].into_iter().find(|outcome| outcome.outputs.is_none()) {
            lab.diagnosis.skip(change, failed.excuse());
            return Ok(None);
        }
        let differences = lab.contrast(&a, &b)?;
        if exceeds_rounding(&differences) && lab.repeats(subject, [(&strict, &a), (&unoptimized, &b)])? {
            let (effect, label) = (describe(&differences), &subject.device.label);
            return Ok(Some(format!("with {change} and arithmetic held exact, {effect} (on {label})")));
        }
    }
    lab.diagnosis.rule_out(change, "nothing changes but rounding");
    Ok(None)
}
