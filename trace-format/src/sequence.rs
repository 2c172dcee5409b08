//! Reading a whole run from its start to its end.

use crate::block::{FILE_HEADER, framed_len};
use crate::contents::Contents;
use crate::error::Result;
use crate::index::Class;
use crate::limits::decode_record;
use crate::model::{Dispatch, DispatchId, Record, Write};
use crate::reader::{Ending, Trace};
use crate::recorded::Recorded;

/// After this many, the pages read so far are given back, or a pass would hold the whole file as resident memory.
const RESIDENT_DISPATCHES: u64 = 1 << 16;
const RESIDENT_RECORDS: u64 = 1 << 18;

/// Something that may have changed memory.
#[expect(clippy::large_enum_variant, reason = "steps are short-lived, and most are dispatches")]
pub enum Step {
    Dispatch(Recorded),
    Write(Write),
}

/// Does what [`Trace::recorded`] does, at about half the cost for dispatches that come in order.
pub struct Sequence<'t> {
    trace: &'t Trace,
    count: u64,
    last: Option<DispatchId>,
    last_post: Vec<Contents>,
}

impl<'t> Sequence<'t> {
    pub fn new(trace: &'t Trace) -> Self {
        Self { trace, count: 0, last: None, last_post: Vec::new() }
    }

    pub fn recorded(&mut self, dispatch: Dispatch) -> Result<Recorded> {
        self.count += 1;
        if self.count.is_multiple_of(RESIDENT_DISPATCHES) {
            self.trace.give_back_pages();
        }
        let recorded = self.trace.recorded_after(dispatch, self.last.map(|id| (id, &self.last_post[..])))?;
        if let Some(post) = &recorded.post {
            self.last = Some(recorded.dispatch.id);
            self.last_post.clone_from(post);
        }
        Ok(recorded)
    }
}

impl Trace {
    /// Every record as far as [`Trace::ending`], with the bytes that it takes in the file.
    pub fn journal(&self) -> impl Iterator<Item = Result<(Record, u64)>> {
        let is_damaged = matches!(self.ending(), Ending::Damaged { .. });
        let sized = self.payloads(FILE_HEADER).zip(1u64..).map(|(payload, count)| {
            if count.is_multiple_of(RESIDENT_RECORDS) {
                self.give_back_pages();
            }
            let payload = payload?;
            Ok((decode_record(payload)?, framed_len(payload.len()) as u64))
        });
        sized.take_while(move |record| record.is_ok() || !is_damaged)
    }

    /// The dispatches and the other writes, in the order that they were enqueued, as far as [`Trace::ending`].
    pub fn steps(&self) -> impl Iterator<Item = Result<Step>> {
        self.steps_of(self.records())
    }

    /// Those of [`Trace::steps`] from the dispatch `first`, or from the start, to just before the dispatch `end`.
    /// `None` if there are more than `most` records in between.
    pub fn steps_between(&self, first: Option<DispatchId>, end: DispatchId, most: usize) -> Result<Option<Vec<Step>>> {
        let start = match first {
            Some(first) => {
                self.index.find(&self.file, Class::Dispatch, first.0..=end.0)?.iter().map(|&(_, at)| at).min()
            }
            None => None,
        };
        let mut count = 0;
        let records =
            self.payloads(start.unwrap_or(FILE_HEADER)).map(|payload| decode_record(payload?)).take_while(|record| {
                count += 1;
                count <= most && !matches!(record, Ok(Record::Dispatch(dispatch)) if dispatch.id == end)
            });
        let steps = self.steps_of(records).collect::<Result<_>>()?;
        Ok((count <= most).then_some(steps))
    }

    fn steps_of(&self, records: impl Iterator<Item = Result<Record>>) -> impl Iterator<Item = Result<Step>> {
        let mut sequence = Sequence::new(self);
        let is_damaged = matches!(self.ending(), Ending::Damaged { .. });
        records.take_while(move |record| record.is_ok() || !is_damaged).filter_map(move |record| match record {
            Ok(Record::Dispatch(dispatch)) => Some(sequence.recorded(dispatch).map(Step::Dispatch)),
            Ok(Record::Write(write)) => Some(Ok(Step::Write(write))),
            Ok(_) => None,
            Err(error) => Some(Err(error)),
        })
    }
}
