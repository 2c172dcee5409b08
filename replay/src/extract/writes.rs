//! What wrote the kept dispatches' memory in between them. Without it, that memory would pass for uninitialised.

use anyhow::Result;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use trace_format::model::{Dispatch, DispatchId, Id, Memory, Record, Span, Write, WriteSource};
use trace_format::{Recorded, State, Trace};

use crate::analysis::dispatch_set::DispatchSet;

pub struct Writes<'t> {
    trace: &'t Trace,
    records: Box<dyn Iterator<Item = trace_format::Result<Record>> + 't>,
    kept: DispatchSet,
    allocations: FxHashSet<Id<Memory>>,
    /// Kept dispatches that lie in the journal before one with a lower number.
    passed: FxHashSet<DispatchId>,
}

/// The last write to each span, with its turn. A long run writes the same few again and again.
type Latest = FxHashMap<(Id<Memory>, u64, [u64; 3], [u64; 2]), (usize, Write)>;

impl<'t> Writes<'t> {
    pub fn new(trace: &'t Trace, kept: &DispatchSet) -> Result<Self> {
        let mut allocations = FxHashSet::default();
        for dispatch in kept.read(trace) {
            allocations.extend(dispatch?.arena.iter().map(|region| region.allocation));
        }
        let records = Box::new(trace.records());
        Ok(Self { trace, records, kept: kept.clone(), allocations, passed: FxHashSet::default() })
    }

    /// The writes since the kept dispatch before this one.
    pub fn before(&mut self, id: DispatchId) -> Result<Vec<Write>> {
        let (mut latest, mut turns) = (Latest::default(), 0..);
        while !self.passed.remove(&id) {
            let writes = match self.records.next().transpose()? {
                None => break,
                Some(Record::Dispatch(dispatch)) if self.kept.contains(dispatch.id) => {
                    self.passed.insert(dispatch.id);
                    continue;
                }
                Some(Record::Dispatch(dispatch)) => self.of_omitted(dispatch)?,
                Some(Record::Write(write)) if self.allocations.contains(&write.allocation) => match write.source {
                    WriteSource::Copy { allocation, .. } if !self.allocations.contains(&allocation) => {
                        vec![Write { source: WriteSource::Omitted, ..write }]
                    }
                    _ => vec![write],
                },
                Some(_) => continue,
            };
            for (write, turn) in writes.into_iter().zip(&mut turns) {
                let Span { offset, extent, pitches } = write.span;
                // Memory that the host can always write stays so.
                let key = (write.allocation, offset, extent, pitches);
                if latest.get(&key).is_none_or(|(_, earlier)| earlier.source != WriteSource::Shared) {
                    latest.insert(key, (turn, write));
                }
            }
        }
        Ok(latest.into_values().sorted_by_key(|(turn, _)| *turn).map(|(_, write)| write).collect())
    }

    /// The chunks that a dispatch changed; all that it reaches, where the trace cannot tell.
    fn of_omitted(&self, dispatch: Dispatch) -> Result<Vec<Write>> {
        if !dispatch.arena.iter().any(|region| self.allocations.contains(&region.allocation)) {
            return Ok(Vec::new());
        }
        let Recorded { dispatch, state, pre, post, .. } = self.trace.recorded(dispatch)?;
        let mut writes = Vec::new();
        for (position, region) in dispatch.arena.iter().enumerate() {
            if matches!(state, State::Rejected(_)) || !self.allocations.contains(&region.allocation) {
                continue;
            }
            let changed = match pre.as_ref().zip(post.as_ref()) {
                Some((pre, post)) => {
                    let chunks = self.trace.chunks(&post[position], Some(&pre[position]))?;
                    chunks.into_iter().map(|(start, chunk)| (start, chunk.len)).collect()
                }
                None => vec![(0, region.len)],
            };
            let runs =
                changed.into_iter().coalesce(|a, b| if a.0 + a.1 == b.0 { Ok((a.0, a.1 + b.1)) } else { Err((a, b)) });
            writes.extend(runs.map(|(start, len)| Write {
                allocation: region.allocation,
                span: Span::linear(region.offset + start, len),
                source: WriteSource::Omitted,
            }));
        }
        Ok(writes)
    }
}
