//! Which dispatches a reproducer runs, and in what order.

use anyhow::{Context, Result, anyhow, ensure};
use rustc_hash::FxHashSet;
use trace_format::Trace;
use trace_format::model::{DispatchId, Hidden};

use crate::analysis::dispatch_set::DispatchSet;
use crate::analysis::hidden::{Effort, Ledger};
use crate::analysis::launch::Launch;

/// More would be no program that anyone reads.
const MOST_DISPATCHES: usize = 1000;

pub struct Turn {
    pub launch: Launch,
    /// Otherwise it runs only for the pipes or program-scope variables that it leaves.
    pub is_chosen: bool,
    /// Why its hidden state may not be as it was recorded.
    pub doubt: Option<&'static str>,
}

/// Each has its inputs, and comes after those that make its hidden state. The notes say what was left out.
pub fn turns(trace: &Trace, chosen: &DispatchSet, effort: Effort) -> Result<(Vec<Turn>, Vec<String>)> {
    ensure!(
        chosen.count() <= MOST_DISPATCHES as u64,
        "a program runs at most {MOST_DISPATCHES} dispatches, and {} are chosen; choose fewer with --kernel, or use --to trace",
        chosen.count()
    );
    let (mut turns, mut notes) = (Vec::new(), Vec::new());
    let (mut done, mut ledger) = (FxHashSet::default(), Ledger::default());
    for id in chosen.iter() {
        let launch = launch(trace, id)?;
        let cannot = || format!("cannot export {}", launch.title());
        if !launch.is_rejected() || chosen.count() == 1 {
            launch.inputs().map_err(anyhow::Error::msg).with_context(cannot)?;
        }
        let makers = |effort| makers(trace, &launch.dispatch().hidden, effort, &done);
        let makers = makers(effort).or_else(|error| {
            let reported = makers(Effort::Reported).with_context(cannot)?;
            notes.push(format!("the program may have program-scope variables, which are not rebuilt: {error}"));
            anyhow::Ok(reported)
        })?;
        for id in makers.into_iter().chain([id]).filter(|&id| done.insert(id)) {
            let launch = self::launch(trace, id)?;
            let (links, is_chosen) = (&launch.dispatch().hidden, chosen.contains(id));
            // With less effort, the user has said that there are no such variables.
            let is_ready = effort == Effort::Reported || ledger.is_ready(links);
            ledger.advance(id, links, if launch.is_rejected() { 0 } else { launch.work_items() });
            // Its failure would end the program before the others ran.
            if launch.is_rejected() && !(is_chosen && chosen.count() == 1) {
                notes.extend(is_chosen.then(|| format!("{} was rejected, and is left out", launch.title())));
                continue;
            }
            let unordered =
                ledger.is_unordered(links).then_some("several work-items used its pipes, in an order that is free");
            let unbuilt = (!is_ready).then_some("its program may have program-scope variables, which were not rebuilt");
            turns.push(Turn { launch, is_chosen, doubt: unordered.or(unbuilt) });
        }
    }
    ensure!(!turns.is_empty(), "the recorded driver rejected all of the chosen dispatches; export one at a time");
    Ok((turns, notes))
}

fn launch(trace: &Trace, id: DispatchId) -> Result<Launch> {
    Ok(Launch::new(trace, trace.dispatch(id)?.with_context(|| format!("the trace lacks dispatch {id}"))?)?)
}

/// The dispatches that must run before one with these links, beside those that are `done`.
fn makers(trace: &Trace, links: &[Hidden], effort: Effort, done: &FxHashSet<DispatchId>) -> Result<Vec<DispatchId>> {
    let mut count = done.len();
    let links_of = |id| {
        if done.contains(&id) {
            return Ok(Vec::new());
        }
        count += 1;
        ensure!(count < MOST_DISPATCHES, "its state comes from over {MOST_DISPATCHES} dispatches; use --to trace");
        let maker = launch(trace, id)?;
        if !maker.is_rejected() {
            maker
                .inputs()
                .map_err(|reason| anyhow!("its state comes from dispatch {id}, and for that one {reason}"))?;
        }
        Ok(maker.recorded.dispatch.hidden)
    };
    Ok(Ledger::default().plan(links, effort, links_of)?.run)
}
