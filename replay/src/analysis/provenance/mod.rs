//! Who wrote memory, and which of it nothing ever wrote.
//!
//! One pass notes which commands and dispatches touched each allocation, in 48 bytes for each and without
//! reading contents. A kernel's writes follow from its pre and post, which are read only to answer a question.
//! So a byte that a kernel set to the value that it already had does not count as written.

mod history;
mod origin;
mod written;

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::sync::Arc;

use itertools::Either;
use rustc_hash::FxHashMap;
use trace_format::model::{DispatchId, Id, Memory, Span, Write, WriteSource};
use trace_format::{Recorded, Result, State, Step, Trace};

pub use history::{History, Shelf, recent_origins};
pub use origin::{Origin, Origins, Writer};
pub use written::{Coverage, Written};

use super::damaged;
use super::ranges::overlap;

const AT_HAND: usize = 256;

/// A point in a run. Commands count in the order that they were enqueued.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    next_dispatch: u64,
    command: u64,
}

impl Moment {
    pub fn before(dispatch: DispatchId) -> Self {
        Self { next_dispatch: dispatch.0, command: u64::MAX }
    }

    pub fn after(dispatch: DispatchId) -> Self {
        Self { next_dispatch: dispatch.0.saturating_add(1), command: 0 }
    }
}

/// Something that changed, or may have changed, bytes within `range` of an allocation.
struct Change {
    at: Moment,
    range: Range<u64>,
    /// `None` for the dispatch that `at` is just before.
    command: Option<Box<Write>>,
    /// From here to the next change, commands alone have written all of the allocation.
    complete: bool,
}

/// A stretch of an allocation that a dispatch may have changed, with its pre and post if the trace has them.
type Touched = (Range<u64>, Option<[Vec<u8>; 2]>);

pub struct Provenance<'t> {
    trace: &'t Trace,
    changes: FxHashMap<Id<Memory>, Vec<Change>>,
    now: Moment,
    /// By number, modulo its length. Most inputs come from a dispatch that was looked at a moment ago.
    recent: RefCell<Vec<Option<Arc<Recorded>>>>,
    /// What the last search for a moment found. The next is mostly for the same one, or the one after.
    last_count: Cell<usize>,
}

impl<'t> Provenance<'t> {
    /// Reads the whole run. `visit` sees each step too, which saves the caller a pass of its own.
    pub fn read(trace: &'t Trace, mut visit: impl FnMut(&Step) -> Result<()>) -> Result<Self> {
        Self::of(trace, trace.steps().map(|step| step.and_then(|step| visit(&step).map(|()| step))))
    }

    fn of(trace: &'t Trace, steps: impl Iterator<Item = Result<Step>>) -> Result<Self> {
        let ((changes, last_count), recent) = (Default::default(), vec![None; AT_HAND].into());
        let mut provenance = Self { trace, changes, now: Moment { next_dispatch: 0, command: 0 }, recent, last_count };
        for step in steps {
            match step? {
                Step::Dispatch(recorded) => provenance.add_dispatch(&recorded),
                Step::Write(write) => provenance.add_write(write)?,
            }
        }
        // Threads write their records in another order than they take their numbers.
        provenance.changes.values_mut().for_each(|changes| changes.sort_by_key(|change| change.at));
        Ok(provenance)
    }

    fn add_dispatch(&mut self, recorded: &Recorded) {
        let id = recorded.dispatch.id;
        self.now.next_dispatch = self.now.next_dispatch.max(Moment::after(id).next_dispatch);
        for (position, region) in recorded.dispatch.arena.iter().enumerate() {
            if may_have_changed(recorded, position) {
                let (range, complete) = (region.range(), self.is_complete(region.allocation));
                self.add(region.allocation, Change { at: Moment::before(id), range, command: None, complete });
            }
        }
    }

    fn add_write(&mut self, write: Write) -> Result<()> {
        self.now.command += 1;
        let bytes = write.span.size();
        let covers = bytes >= self.trace.get(write.allocation)?.size;
        let may_copy_garbage =
            matches!(write.source, WriteSource::Copy { allocation, .. } if !self.is_complete(allocation));
        let complete = !may_copy_garbage && (covers || self.is_complete(write.allocation));
        let (allocation, range) = (write.allocation, write.span.offset..write.span.end());
        self.add(allocation, Change { at: self.now, range, command: Some(Box::new(write)), complete });
        Ok(())
    }

    fn add(&mut self, allocation: Id<Memory>, change: Change) {
        // Many allocations are written once.
        self.changes.entry(allocation).or_insert_with(|| Vec::with_capacity(1)).push(change);
    }

    fn is_complete(&self, allocation: Id<Memory>) -> bool {
        self.changes.get(&allocation).and_then(|changes| changes.last()).is_some_and(|change| change.complete)
    }

    pub fn is_untouched(&self, allocation: Id<Memory>, moment: Moment) -> bool {
        self.changes_before(allocation, moment).is_empty()
    }

    pub fn is_touched_within(&self, allocation: Id<Memory>, time: Range<Moment>) -> bool {
        self.changes_before(allocation, time.end).last().is_some_and(|change| change.at >= time.start)
    }

    fn changes_before(&self, allocation: Id<Memory>, moment: Moment) -> &[Change] {
        let changes = self.changes.get(&allocation).map_or(&[][..], Vec::as_slice);
        let is_before = |position: usize| changes.get(position).is_some_and(|change| change.at < moment);
        let last = self.last_count.get();
        let near = (last.max(2) - 1..last + 2).find(|&count| is_before(count - 1) && !is_before(count));
        self.last_count.set(near.unwrap_or_else(|| changes.partition_point(|change| change.at < moment)));
        &changes[..self.last_count.get()]
    }

    /// Spares reading this dispatch again, for a while.
    pub fn keep_at_hand(&self, recorded: Recorded) -> Arc<Recorded> {
        let place = recorded.dispatch.id.0 as usize % AT_HAND;
        self.recent.borrow_mut()[place].insert(Arc::new(recorded)).clone()
    }

    pub fn recorded(&self, id: DispatchId) -> Result<Arc<Recorded>> {
        let known = self.recent.borrow()[id.0 as usize % AT_HAND].clone();
        if let Some(known) = known.filter(|known| known.dispatch.id == id) {
            return Ok(known);
        }
        let dispatch = self.trace.dispatch(id)?.ok_or_else(|| damaged(format!("it lacks dispatch {id}")))?;
        Ok(self.keep_at_hand(self.trace.recorded(dispatch)?))
    }

    /// What the dispatch of `change` may have changed of `range`, which lies within the change's own.
    fn touched(
        &self,
        allocation: Id<Memory>,
        change: &Change,
        range: Range<u64>,
    ) -> Result<impl Iterator<Item = Result<Touched>> + use<'t>> {
        let (trace, recorded) = (self.trace, self.recorded(DispatchId(change.at.next_dispatch))?);
        let location = trace_format::model::Location { allocation, offset: range.start };
        let (Some(pre), Some(post), Some((region, start))) =
            (&recorded.pre, &recorded.post, recorded.dispatch.locate(location, range.end - range.start))
        else {
            return Ok(Either::Left(std::iter::once(Ok((range, None)))));
        };
        let (pre, post, base) = (&pre[region], &post[region], range.start - start);
        let within = start..range.end - base;
        let chunks = trace.chunks_within(pre, &within, Some(post))?;
        let pairs = chunks.into_iter().zip(trace.chunks_within(post, &within, Some(pre))?);
        Ok(Either::Right(pairs.map(move |((start, old), (_, new))| {
            let part = overlap(&within, &(start..start + old.len));
            let read = |chunk| trace.read_range(chunk, part.start - start..part.end - start);
            let bytes = if old.is_stored() && new.is_stored() { Some([read(&old)?, read(&new)?]) } else { None };
            Ok((base + part.start..base + part.end, bytes))
        })))
    }
}

/// Whether a dispatch changed a region of its arena, or ran with nothing to show that it did not.
pub fn may_have_changed(recorded: &Recorded, region: usize) -> bool {
    match (&recorded.state, &recorded.pre, &recorded.post) {
        (State::Rejected(_) | State::NotStarted, ..) => false,
        (_, Some(pre), Some(post)) => pre[region].hash != post[region].hash,
        _ => true,
    }
}

/// The parts of `range` that a span covers, each with how many of the span's bytes come before it.
fn parts(span: Span, range: &Range<u64>) -> impl Iterator<Item = (u64, Range<u64>)> {
    span.rows().take_while(move |row| row.start < range.end).zip(0u64..).filter_map(move |(row, number)| {
        let part = overlap(&row, range);
        (!part.is_empty()).then(|| (number * span.extent[0] + (part.start - row.start), part))
    })
}

/// Where `len` of a span's bytes lie, after the first `skipped`.
fn unpack(span: Span, skipped: u64, len: u64) -> impl Iterator<Item = Range<u64>> {
    let row_len = span.extent[0].max(1);
    let (first, wanted) = (skipped / row_len, skipped..skipped + len);
    let rows = span.rows().skip(first as usize).zip((first * row_len..wanted.end).step_by(row_len as usize));
    rows.map(move |(row, start)| {
        let part = overlap(&wanted, &(start..start + row_len));
        row.start + (part.start - start)..row.start + (part.end - start)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_of_a_rectangle_are_found_in_one_of_another_shape() {
        let to = Span::rectangle([2, 0, 0], [4, 3, 1], [10, 0]);
        assert_eq!(parts(to, &(4..14)).collect::<Vec<_>>(), [(2, 4..6), (4, 12..14)]);
        let from = Span::rectangle([100, 0, 0], [3, 4, 1], [50, 0]);
        assert_eq!(unpack(from, 2, 5).collect::<Vec<_>>(), [102..103, 150..153, 200..201]);
    }
}
