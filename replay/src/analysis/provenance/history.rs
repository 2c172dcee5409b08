//! Provenance for commands that seldom need it, or have no time for a pass over the whole run.

use std::cell::OnceCell;
use std::ops::Range;

use trace_format::model::{DispatchId, Id, Memory};
use trace_format::{Result, Trace};

use super::{Coverage, Moment, Origin, Origins, Provenance, Writer, Written};
use crate::analysis::damaged;

/// How many dispatches each try looks back, and how many records it may read.
const REACHES: [u64; 3] = [32, 512, 8192];
const MOST_RECORDS: usize = 1 << 17;

/// Keeps the pass for a [`History`], which borrows from it. It holds `None` if the pass failed.
#[derive(Default)]
pub struct Shelf<'t>(OnceCell<Option<Provenance<'t>>>);

/// Reads the whole run when it is first asked.
pub struct History<'p, 't> {
    trace: &'t Trace,
    shelf: &'p Shelf<'t>,
    readers: Option<(Origins<'p>, Coverage<'p>)>,
}

impl<'p, 't> History<'p, 't> {
    pub fn new(trace: &'t Trace, shelf: &'p Shelf<'t>) -> Self {
        Self { trace, shelf, readers: None }
    }

    fn readers(&mut self) -> Result<&mut (Origins<'p>, Coverage<'p>)> {
        let provenance = self.shelf.0.get_or_init(|| Provenance::read(self.trace, |_| Ok(())).ok()).as_ref();
        let provenance = provenance.ok_or_else(|| damaged("what wrote its memory cannot be read"))?;
        Ok(self.readers.get_or_insert_with(|| (Origins::new(provenance), Coverage::new(provenance))))
    }

    pub fn origin(&mut self, allocation: Id<Memory>, range: Range<u64>, before: DispatchId) -> Result<Origin> {
        self.readers()?.0.of(allocation, range, Moment::before(before))
    }

    /// As [`Coverage::of`].
    pub fn written(
        &mut self,
        allocation: Id<Memory>,
        range: Range<u64>,
        before: DispatchId,
    ) -> Result<Option<Vec<Written>>> {
        self.readers()?.1.of(allocation, range, Moment::before(before))
    }
}

/// What last wrote each input before a dispatch, from a bounded search backwards.
pub fn recent_origins(trace: &Trace, id: DispatchId, inputs: &[(Id<Memory>, Range<u64>)]) -> Result<Vec<Origin>> {
    let mut found = vec![Origin { writer: Writer::Earlier { before: id }, copies: 0 }; inputs.len()];
    let lowest = trace.dispatch_span().map_or(0, |span| span.start().0);
    for reach in REACHES {
        if found.iter().all(|origin| !matches!(origin.writer, Writer::Earlier { .. })) {
            break;
        }
        let first = id.0.checked_sub(reach).filter(|&first| first > lowest).map(DispatchId);
        let Some(steps) = trace.steps_between(first, id, MOST_RECORDS)? else { break };
        let provenance = Provenance::of(trace, steps.into_iter().map(Ok))?;
        let mut origins = Origins::new(&provenance);
        for (origin, (allocation, range)) in found.iter_mut().zip(inputs) {
            *origin = origins.of(*allocation, range.clone(), Moment::before(id))?;
            if let (Writer::Nothing, Some(before)) = (origin.writer, first) {
                origin.writer = Writer::Earlier { before };
            }
        }
    }
    Ok(found)
}
