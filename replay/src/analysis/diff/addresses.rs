//! Stored pointers differ between runs, and are no difference where they lead to the same place.

use trace_format::model::{Id, Memory};
use trace_format::{Result, Trace};

use super::areas::Areas;
use crate::analysis::launch::Launch;
use crate::analysis::pointers::{self, AddressMap};

pub const WORD: usize = 8;

/// A run's SVM and USM allocations, each with how many were made before it.
pub fn of_run(trace: &Trace) -> Result<AddressMap<usize>> {
    let memories = trace.all::<Memory>()?;
    Ok(memories.iter().filter_map(|(_, memory)| pointers::addresses(memory)).zip(0..).collect())
}

pub struct Addresses<'a> {
    runs: [&'a AddressMap<usize>; 2],
    arenas: [AddressMap<Id<Memory>>; 2],
    /// The allocations that stand for each other in this pair.
    counterparts: Vec<[Id<Memory>; 2]>,
}

impl<'a> Addresses<'a> {
    /// `None` where there can be no pointers.
    pub fn new(runs: [&'a AddressMap<usize>; 2], launches: [&Launch; 2], areas: &Areas) -> Option<Self> {
        let allocations =
            |regions: [usize; 2]| [0, 1].map(|run| launches[run].dispatch().arena[regions[run]].allocation);
        runs.iter().all(|run| !run.is_empty()).then(|| Self {
            runs,
            arenas: launches.map(pointers::in_arena),
            counterparts: areas.shared.iter().map(|area| allocations(area.regions)).collect(),
        })
    }

    fn lead_to_one_place(&self, [a, b]: [u64; 2]) -> bool {
        match (self.arenas[0].find(a), self.arenas[1].find(b)) {
            (Some((&x, from_x)), Some((&y, from_y))) => from_x == from_y && self.counterparts.contains(&[x, y]),
            _ => self.runs[0].find(a).is_some_and(|place| Some(place) == self.runs[1].find(b)),
        }
    }

    /// Where in the first run's bytes a pointer may start, aligned or packed. Most data has no such place.
    pub fn candidates(&self, bytes: &[u8]) -> Vec<usize> {
        let shifted = |shift: usize| {
            self.runs[0].candidates(bytes.get(shift..).unwrap_or_default()).map(move |(at, _)| shift + at as usize)
        };
        (0..WORD).flat_map(shifted).collect()
    }

    /// Those of the candidates that lead to one place in both runs.
    pub fn pointers(&self, mut candidates: Vec<usize>, bytes: [&[u8]; 2]) -> Pointers {
        candidates.retain(|&start| {
            let [a, b] = bytes.map(|bytes| Some(u64::from_le_bytes(*bytes.get(start..)?.first_chunk()?)));
            a.zip(b).is_some_and(|words| self.lead_to_one_place(words.into()))
        });
        candidates.sort_unstable();
        Pointers(candidates)
    }
}

/// Where pointers that agree start in some bytes, in order.
#[derive(Default)]
pub struct Pointers(Vec<usize>);

impl Pointers {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn cover(&self, position: usize) -> bool {
        self.0.get(self.0.partition_point(|&start| start + WORD <= position)).is_some_and(|&start| start <= position)
    }
}
