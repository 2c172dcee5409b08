//! Which bytes nothing ever wrote. `--fill` is no write, and a copy passes on the state of its source.

use std::ops::Range;

use rustc_hash::FxHashMap;
use trace_format::model::{Id, Memory, WriteSource};
use trace_format::{CHUNK_SIZE, Result};

use super::{Change, Moment, Provenance, overlap, parts, unpack};

const PAGE: u64 = CHUNK_SIZE as u64;
const REMEMBERED_BYTES: usize = 192 << 20;
/// What a page costs beside its states.
const PAGE_OVERHEAD: usize = 128;
/// Bytes that came through more copies in a row than this count as written.
const COPIES_FOLLOWED: u8 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Written {
    No,
    /// A dispatch could reach it, of which the trace has only hashes, or nothing.
    Maybe,
    Yes,
}

impl Written {
    /// Whether all of `states` are this one. Without an early exit, so that it is vectorised.
    pub fn fills(self, states: &[Self]) -> bool {
        states.iter().fold(true, |all, &state| all & (state == self))
    }
}

/// The state of a page after the first `applied` changes of its allocation.
struct Page {
    applied: usize,
    /// One for each byte, or one for all.
    states: Vec<Written>,
}

/// Answers fastest when it is asked in the order of the run, since each page carries on from its last answer.
pub struct Coverage<'p> {
    provenance: &'p Provenance<'p>,
    /// By allocation, start and depth: a page is followed apart as the source of a copy, which lags behind.
    pages: FxHashMap<(Id<Memory>, u64, u8), Page>,
    remembered: usize,
}

impl<'p> Coverage<'p> {
    pub fn new(provenance: &'p Provenance<'p>) -> Self {
        Self { provenance, pages: FxHashMap::default(), remembered: 0 }
    }

    /// One state for each byte of `range`, or `None` where all of the allocation is known to be written.
    pub fn of(&mut self, allocation: Id<Memory>, range: Range<u64>, at: Moment) -> Result<Option<Vec<Written>>> {
        let is_complete = self.provenance.changes_before(allocation, at).last().is_some_and(|change| change.complete);
        (!is_complete).then(|| self.states(allocation, range, at, 0)).transpose()
    }

    fn states(&mut self, allocation: Id<Memory>, range: Range<u64>, at: Moment, depth: u8) -> Result<Vec<Written>> {
        let changes = self.provenance.changes_before(allocation, at);
        if depth > COPIES_FOLLOWED || changes.last().is_some_and(|change| change.complete) {
            return Ok(vec![Written::Yes; (range.end - range.start) as usize]);
        }
        let size = self.provenance.trace.get(allocation)?.size.max(range.end);
        let mut found = Vec::new();
        for start in (range.start / PAGE * PAGE..range.end).step_by(PAGE as usize) {
            let (key, bounds) = ((allocation, start, depth), start..size.min(start.saturating_add(PAGE)));
            let known = self.pages.remove(&key).inspect(|page| self.remembered -= page.cost());
            let Page { applied, mut states } = known
                .filter(|page| page.applied <= changes.len())
                .unwrap_or(Page { applied: 0, states: vec![Written::No] });
            states.resize((bounds.end - start) as usize, states[0]);
            for change in &changes[applied..] {
                self.apply(allocation, change, &bounds, &mut states, depth)?;
            }
            found.extend_from_slice(&states[positions(&overlap(&range, &bounds), start)]);
            if states[0].fills(&states) {
                states = vec![states[0]];
            }
            self.remember(key, Page { applied: changes.len(), states });
        }
        Ok(found)
    }

    fn remember(&mut self, key: (Id<Memory>, u64, u8), page: Page) {
        if self.remembered > REMEMBERED_BYTES {
            // Not the oldest: a run sweeps its memory again and again, and would find none that it needs.
            let mut lots = (0..8).cycle();
            self.pages.retain(|_, _| lots.next() != Some(0));
            self.remembered = self.pages.values().map(Page::cost).sum();
        }
        self.remembered += page.cost();
        self.pages.insert(key, page);
    }

    fn apply(
        &mut self,
        allocation: Id<Memory>,
        change: &Change,
        page: &Range<u64>,
        states: &mut [Written],
        depth: u8,
    ) -> Result<()> {
        let range = overlap(&change.range, page);
        if range.is_empty() {
            return Ok(());
        }
        let Some(write) = &change.command else {
            if Written::Yes.fills(&states[positions(&range, page.start)]) {
                return Ok(());
            }
            for touched in self.provenance.touched(allocation, change, range)? {
                let (part, bytes) = touched?;
                let states = states[positions(&part, page.start)].iter_mut();
                match bytes {
                    Some([pre, post]) => states
                        .zip(pre.iter().zip(&post))
                        .for_each(|(state, (old, new))| *state = if old == new { *state } else { Written::Yes }),
                    None => states.for_each(|state| *state = Written::Maybe.max(*state)),
                }
            }
            return Ok(());
        };
        for (skipped, part) in parts(write.span, &range) {
            let mut states = &mut states[positions(&part, page.start)];
            let WriteSource::Copy { allocation: source, span } = write.source else {
                states.fill(Written::Yes);
                continue;
            };
            for from in unpack(span, skipped, part.end - part.start) {
                let copied = self.states(source, from, change.at, depth + 1)?;
                let (to, rest) = states.split_at_mut(copied.len());
                to.copy_from_slice(&copied);
                states = rest;
            }
        }
        Ok(())
    }
}

impl Page {
    fn cost(&self) -> usize {
        self.states.len() + PAGE_OVERHEAD
    }
}

fn positions(range: &Range<u64>, start: u64) -> Range<usize> {
    (range.start - start) as usize..(range.end - start) as usize
}
