//! What the commands that read the log of calls ask of a trace.

use anyhow::{Result, ensure};
use trace_format::model::DispatchId;
use trace_format::selection::{Selection, Term};

use super::Input;
use crate::analysis::dispatch_set::DispatchSet;
use crate::analysis::log::{self, Coverage};
use crate::views::terminal;

/// The parts of a run that lead up to the chosen dispatches.
pub struct Stretches(Option<DispatchSet>);

impl Stretches {
    pub fn new(input: &Input, selection: Option<&Selection>) -> Result<Self> {
        let Some(selection) = selection else { return Ok(Self(None)) };
        let mut chosen = input.select_numbers(Some(selection))?;
        // A range that goes on past the last dispatch has the calls that follow it.
        let end = DispatchId(input.trace.dispatch_span().map_or(0, |span| span.end().0.saturating_add(1)));
        if selection.terms().iter().any(|term| matches!(term, Term::Numbers(range) if range.contains(&end))) {
            chosen.push(end);
        }
        Ok(Self(Some(chosen)))
    }

    pub fn contains(&self, dispatch: DispatchId) -> bool {
        self.0.as_ref().is_none_or(|chosen| chosen.contains(dispatch))
    }
}

/// Refuses a trace that has no log, and says what a partial one lacks.
pub fn require_log(input: &Input, needs_all: bool) -> Result<()> {
    let coverage = log::coverage(&input.trace);
    ensure!(
        coverage != Coverage::Absent,
        "{} has no calls and no times: only a recording has them, not a trace that was exported or saved from one",
        input.path.display()
    );
    if coverage == Coverage::Lifetimes && needs_all {
        terminal::notice(
            "recorded without --calls: the log has only the calls that failed, or that make, build, retain or release \
             objects and events",
        );
    }
    Ok(())
}
