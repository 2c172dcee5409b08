//! A set of dispatch numbers, which stays small for the long runs that are usual.

use std::ops::RangeInclusive;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use trace_format::model::{Dispatch, DispatchId};
use trace_format::{Result, Trace};

/// Sorted, disjoint ranges.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DispatchSet(Vec<RangeInclusive<DispatchId>>);

impl DispatchSet {
    /// `id` is higher than all before it.
    pub fn push(&mut self, id: DispatchId) {
        match self.0.last_mut() {
            Some(last) if last.end().0 + 1 == id.0 => *last = *last.start()..=id,
            _ => self.0.push(id..=id),
        }
    }

    pub fn contains(&self, id: DispatchId) -> bool {
        self.0.get(self.0.partition_point(|range| *range.end() < id)).is_some_and(|range| range.contains(&id))
    }

    pub fn ranges(&self) -> &[RangeInclusive<DispatchId>] {
        &self.0
    }

    pub fn iter(&self) -> impl Iterator<Item = DispatchId> {
        self.0.iter().flat_map(|range| range.start().0..=range.end().0).map(DispatchId)
    }

    /// Those of them that the trace has, in order.
    pub fn read(&self, trace: &Trace) -> impl Iterator<Item = Result<Dispatch>> {
        self.0.iter().map(|range| trace.dispatches(range.clone())).flatten_ok().map(|dispatch| dispatch?)
    }

    pub fn count(&self) -> u64 {
        self.0.iter().map(|range| range.end().0 - range.start().0 + 1).sum()
    }
}

impl FromIterator<DispatchId> for DispatchSet {
    fn from_iter<I: IntoIterator<Item = DispatchId>>(ids: I) -> Self {
        let mut set = Self::default();
        ids.into_iter().sorted().dedup().for_each(|id| set.push(id));
        set
    }
}
