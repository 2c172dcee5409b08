//! The trace that a command reads, and the dispatches that it is asked about.

mod log;

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use itertools::Itertools;
use trace_format::model::{Dispatch, DispatchId, Fact};
use trace_format::selection::{Purpose, Selection, SelectionError, Term};
use trace_format::{Ending, Trace};

pub use self::log::{Stretches, require_log};
use crate::analysis::dispatch_set::DispatchSet;
use crate::analysis::launch::Launch;
use crate::views::terminal;

const NAMES_OFFERED: usize = 12;

pub struct Input {
    pub path: PathBuf,
    pub trace: Trace,
}

pub fn parse_selection(text: &str) -> Result<Selection, SelectionError> {
    Selection::parse(text, Purpose::Reading)
}

impl Input {
    /// Runs `command` on all that is sound in the trace. Damage is an error, once that part is shown.
    pub fn read<T>(path: &Path, command: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let unreadable = || format!("cannot read {}", path.display());
        let input = Self { path: path.to_owned(), trace: Trace::open(path).with_context(unreadable)? };
        if input.trace.ending() == Ending::CutOff {
            terminal::notice(format_args!("{} is cut off; everything whole in it is used", path.display()));
        }
        for fact in input.trace.facts() {
            if let Fact::Gap(gap) = fact {
                terminal::notice(format_args!("while recording: {gap}"));
            }
        }
        match (command(&input), input.trace.ending()) {
            (Err(error), _) if error.is::<trace_format::Error>() => Err(error.context(unreadable())),
            (Err(error), Ending::Damaged { offset }) => {
                Err(error.context(format!("{} is damaged at byte {offset}", path.display())))
            }
            (Ok(_), Ending::Damaged { offset }) => {
                bail!("{} is damaged at byte {offset}; only what lies before that was used", path.display())
            }
            (result, Ending::Whole | Ending::CutOff) => result,
        }
    }

    /// The chosen dispatches in order, or all. A term that matches nothing is an error.
    pub fn select<'a>(&'a self, selection: Option<&'a Selection>) -> Result<Selected<'a>> {
        if let Some(selection) = selection.filter(|selection| selection.terms().len() > 1)
            && let Some(term) = self.unmatched(selection)?.first()
        {
            return Err(self.no_match(term));
        }
        let Selected { candidates, dispatches } = self.matching(selection)?;
        let mut dispatches = dispatches.peekable();
        if let (Some(selection), None) = (selection, dispatches.peek()) {
            return Err(self.no_match(selection));
        }
        Ok(Selected { candidates, dispatches: Box::new(dispatches) })
    }

    /// The numbers of [`Input::select`].
    pub fn select_numbers(&self, selection: Option<&Selection>) -> Result<DispatchSet> {
        let mut chosen = DispatchSet::default();
        for found in self.select(selection)?.dispatches {
            chosen.push(found?.1.id);
        }
        Ok(chosen)
    }

    fn matching<'a>(&'a self, selection: Option<&'a Selection>) -> Result<Selected<'a>> {
        let last = self.trace.dispatch_span().map(|span| *span.end());
        let ranges = selection.map_or(Some(vec![DispatchId::ALL]), |selection| numbers(selection, last));
        let by_name = selection.filter(|_| ranges.is_none());
        let ranges = ranges.unwrap_or(vec![DispatchId::ALL]);
        let parts: Vec<_> = ranges.into_iter().map(|range| self.trace.dispatches(range)).try_collect()?;
        let candidates = parts.iter().map(|part| part.len() as u64).sum();
        let chosen = move |dispatch: Dispatch| -> Result<Option<Dispatch>> {
            let Some(selection) = by_name else { return Ok(Some(dispatch)) };
            let name = Launch::kernel_name(&self.trace, &dispatch)?;
            Ok(selection.matches(dispatch.id, &name, dispatch.ordinal, last).then_some(dispatch))
        };
        let dispatches = (parts.into_iter().flatten().zip(0..)).filter_map(move |(dispatch, position)| {
            let dispatch = dispatch.map_err(Into::into).and_then(chosen).transpose()?;
            Some(dispatch.map(|dispatch| (position, dispatch)))
        });
        Ok(Selected { candidates, dispatches: Box::new(dispatches) })
    }

    /// The terms that match no dispatch, each as a selection of its own.
    pub fn unmatched(&self, selection: &Selection) -> Result<Vec<Selection>> {
        let mut unmatched = Vec::new();
        // Only `none` fails to parse, and it is meant to match nothing.
        for term in selection.to_string().split(',').flat_map(parse_selection) {
            if self.matching(Some(&term))?.dispatches.next().is_none() {
                unmatched.push(term);
            }
        }
        Ok(unmatched)
    }

    pub fn no_match(&self, selection: &Selection) -> anyhow::Error {
        self.summary().map_or_else(|error| error, |summary| anyhow!("`{selection}` matches no dispatch: {summary}"))
    }

    /// What there is to choose from.
    fn summary(&self) -> Result<String> {
        let Some(span) = self.trace.dispatch_span() else { return Ok("the trace has no dispatches".into()) };
        let functions = self.trace.all::<trace_format::model::Function>()?;
        let names: BTreeSet<_> = functions.iter().map(|(_, function)| function.name.as_str()).collect();
        let more = if names.len() > NAMES_OFFERED { " and others (see `clreplay list`)" } else { "" };
        let names = names.iter().take(NAMES_OFFERED).join(", ");
        Ok(format!("the trace has dispatches {} to {}, of {names}{more}", span.start(), span.end()))
    }
}

pub struct Selected<'a> {
    /// How many dispatches are looked at, for showing progress.
    pub candidates: u64,
    /// Each with its position among the candidates.
    pub dispatches: Box<dyn Iterator<Item = Result<(u64, Dispatch)>> + 'a>,
}

/// Sorted, disjoint ranges, if the selection has no names.
fn numbers(selection: &Selection, last: Option<DispatchId>) -> Option<Vec<RangeInclusive<DispatchId>>> {
    let mut ranges = Vec::new();
    for term in selection.terms() {
        match term {
            Term::Numbers(range) => ranges.push(range.clone()),
            Term::Last => ranges.extend(last.map(|last| last..=last)),
            Term::Name { .. } => return None,
        }
    }
    ranges.sort_by_key(|range| *range.start());
    let merged = ranges
        .into_iter()
        .coalesce(|a, b| if b.start() <= a.end() { Ok(*a.start()..=*a.end().max(b.end())) } else { Err((a, b)) });
    Some(merged.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_sorted_and_merged_and_names_need_a_scan() {
        let ranges = |text| numbers(&parse_selection(text).unwrap(), Some(DispatchId(20)));
        let expected = [(0, 0), (3, 9), (20, 20)].map(|(start, end)| DispatchId(start)..=DispatchId(end));
        assert_eq!(ranges("last,5-9,3-6,4,0,20").unwrap(), expected);
        assert_eq!(ranges("1,blur"), None);
    }
}
