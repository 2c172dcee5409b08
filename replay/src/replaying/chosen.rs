//! Which dispatches a replay is about.

use anyhow::{Result, ensure};
use trace_format::model::{Capture, Dispatch, DispatchId};
use trace_format::selection::{Selection, Term};

use crate::input::{Input, Selected};

pub const ALL_REJECTED: &str =
    "the driver rejected every chosen launch when it was recorded; choose one by number to replay it";

/// The selection or, without one, all that the recording was asked to keep.
pub fn all<'a>(input: &'a Input, selection: Option<&'a Selection>) -> Result<Selected<'a>> {
    let Selected { candidates, dispatches } = input.select(selection)?;
    ensure!(candidates > 0, "there is nothing to replay: the trace has no dispatches");
    let is_chosen = move |dispatch: &Dispatch| selection.is_some() || dispatch.capture != Capture::NotSelected;
    let chosen = dispatches.filter(move |found| found.as_ref().map_or(true, |(_, dispatch)| is_chosen(dispatch)));
    Ok(Selected { candidates, dispatches: Box::new(chosen) })
}

/// A launch that was rejected is replayed only if so.
pub fn is_by_number(input: &Input, selection: Option<&Selection>, id: DispatchId) -> bool {
    let last = || input.trace.dispatch_span().map(|span| *span.end());
    let terms = selection.map_or(&[][..], Selection::terms);
    terms.iter().any(|term| !matches!(term, Term::Name { .. }) && term.matches(id, "", 0, last()))
}
