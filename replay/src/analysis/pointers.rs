//! Pointers stored in memory and in by-value arguments. A pointer is known only by its value: an aligned
//! word that lies in an SVM or USM allocation, or just past its end.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use trace_format::model::{Arg, Id, Memory, MemoryKind};
use trace_format::{Contents, Result, Trace};

use super::launch::Launch;

const WORD: usize = 8;
const LINE: usize = 64 * WORD;

/// Allocations by their addresses, each with a `T`.
pub struct AddressMap<T> {
    /// Sorted by start.
    entries: Vec<(Range<u64>, T)>,
    /// For each entry, the highest end so far. Entries overlap where an address was used again.
    reach: Vec<u64>,
}

impl<T> FromIterator<(Range<u64>, T)> for AddressMap<T> {
    fn from_iter<I: IntoIterator<Item = (Range<u64>, T)>>(entries: I) -> Self {
        let mut entries: Vec<_> = entries.into_iter().collect();
        entries.sort_by_key(|(range, _)| range.start);
        let highest = |end: &mut u64, (range, _): &(Range<u64>, T)| {
            *end = range.end.max(*end);
            Some(*end)
        };
        Self { reach: entries.iter().scan(0, highest).collect(), entries }
    }
}

impl<T> AddressMap<T> {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The allocation that `address` points into, and the offset in it. Where one starts at the end of
    /// another, the address belongs to the one that starts.
    #[inline]
    pub fn find(&self, address: u64) -> Option<(&T, u64)> {
        if address > *self.reach.last()? || address < self.entries[0].0.start {
            return None;
        }
        let after = self.entries.partition_point(|(range, _)| range.start <= address);
        let reaching = (0..after).rev().take_while(|&position| self.reach[position] >= address);
        let (range, value) =
            reaching.map(|position| &self.entries[position]).find(|(range, _)| address <= range.end)?;
        Some((value, address - range.start))
    }

    /// The aligned words of `bytes`, with their offsets, less whole lines that point nowhere near the allocations.
    pub fn candidates<'a>(&self, bytes: &'a [u8]) -> impl Iterator<Item = (u64, u64)> + use<'a, T> {
        let lowest = self.entries.first().map_or(0, |(range, _)| range.start);
        let (span, bytes) = self.reach.last().map_or((0, &[][..]), |highest| (highest - lowest, bytes));
        // Without a branch for each word, this runs at the speed of memory.
        let is_near = move |line: &[u8]| {
            line.as_chunks()
                .0
                .iter()
                .fold(false, |near, word| near | (u64::from_le_bytes(*word).wrapping_sub(lowest) <= span))
        };
        let lines = (0..).step_by(LINE).zip(bytes.chunks(LINE)).filter(move |(_, line)| is_near(line));
        lines.flat_map(|(start, line)| words(line).map(move |(at, word)| (start + at, word)))
    }
}

/// From the addresses of allocations in one process to their starts in another.
pub type Translation = AddressMap<u64>;

impl Translation {
    /// Rewrites the pointers in `bytes`, and returns their offsets. Bytes with none are not copied.
    pub fn apply(&self, bytes: &mut Cow<[u8]>) -> Vec<u64> {
        let translated = |(at, word)| self.find(word).map(|(start, offset)| (at, start + offset));
        let found: Vec<_> = self.candidates(bytes).filter_map(translated).collect();
        for &(at, address) in &found {
            bytes.to_mut()[at as usize..][..WORD].copy_from_slice(&address.to_le_bytes());
        }
        found.into_iter().map(|(at, _)| at).collect()
    }
}

fn words(bytes: &[u8]) -> impl Iterator<Item = (u64, u64)> {
    (0..).step_by(WORD).zip(bytes.as_chunks::<WORD>().0.iter().map(|word| u64::from_le_bytes(*word)))
}

/// Where an SVM or USM allocation lay in the recorded process.
pub fn addresses(memory: &Memory) -> Option<Range<u64>> {
    match memory.kind {
        MemoryKind::Svm { address } | MemoryKind::Usm { address, .. } => {
            Some(address..address.saturating_add(memory.size))
        }
        MemoryKind::Buffer | MemoryKind::Image(_) | MemoryKind::Pipe { .. } => None,
    }
}

/// The SVM and USM allocations of an arena.
pub fn in_arena(launch: &Launch) -> AddressMap<Id<Memory>> {
    let regions = launch.dispatch().arena.iter().zip(&launch.allocations);
    regions.filter_map(|(region, memory)| Some((addresses(memory)?, region.allocation))).collect()
}

/// What holds a pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Holder {
    /// By value, or in its contents.
    Arg(usize),
    /// The id of an allocation that is no argument.
    Memory(u64),
}

impl Holder {
    pub fn of_region(launch: &Launch, region: usize) -> Self {
        let allocation = launch.dispatch().arena[region].allocation;
        launch
            .arguments_in(region)
            .next()
            .map_or(Self::Memory(allocation.raw()), |(argument, _)| Self::Arg(argument.index))
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Arg(index) => write!(f, "argument {index}"),
            Self::Memory(id) => write!(f, "memory {id}"),
        }
    }
}

/// The values in one holder that a replay took for pointers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Relocation {
    pub holder: Holder,
    pub pointers: u64,
    pub first_byte: u64,
}

impl Relocation {
    pub fn of(holder: Holder, offsets: &[u64]) -> Option<Self> {
        Some(Self { holder, pointers: offsets.len() as u64, first_byte: *offsets.first()? })
    }
}

/// Where in memory a word may start.
#[derive(Clone, Copy)]
pub enum Offsets {
    /// Where pointers are relocated.
    Aligned,
    /// Where a packed struct may hold one.
    Unaligned,
    All,
}

impl Offsets {
    /// Whether `test` accepts a word of `bytes`, which start at an aligned offset.
    fn any(self, bytes: &[u8], test: impl Fn(u64) -> bool) -> bool {
        let mut shifts = match self {
            Self::Aligned => 0..1,
            Self::Unaligned => 1..WORD,
            Self::All => 0..WORD,
        };
        shifts.any(|shift| words(bytes.get(shift..).unwrap_or_default()).any(|(_, word)| test(word)))
    }
}

/// The first word that `test` accepts, among the by-value arguments and a snapshot of the arena.
pub fn search(
    trace: &Trace,
    launch: &Launch,
    snapshot: &[Contents],
    offsets: Offsets,
    test: impl Fn(u64) -> bool,
) -> Result<Option<Holder>> {
    let holds = |bytes: &[u8]| offsets.any(bytes, &test);
    if let Some(argument) =
        launch.arguments.iter().find(|argument| matches!(&argument.arg, Arg::Value(bytes) if holds(bytes)))
    {
        return Ok(Some(Holder::Arg(argument.index)));
    }
    for (region, contents) in snapshot.iter().enumerate() {
        if matches!(launch.allocations[region].kind, MemoryKind::Image(_)) {
            continue;
        }
        // The last word of the chunk before, for what lies across the two.
        let mut seam = Vec::new();
        for (_, chunk) in trace.chunks(contents, None)? {
            let bytes = trace.chunk_bytes(&chunk)?;
            seam.extend(bytes.iter().take(WORD));
            if holds(&seam) || holds(&bytes) {
                return Ok(Some(Holder::of_region(launch, region)));
            }
            seam = bytes[bytes.len().saturating_sub(WORD)..].to_vec();
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes(words: &[u64]) -> Vec<u8> {
        words.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    #[test]
    fn pointers_move_with_their_allocation_and_come_back() {
        let there: Translation = [(1000..1100, 5000), (1100..1200, 9000)].into_iter().collect();
        let back: Translation = [(5000..5100, 1000), (9000..9100, 1100)].into_iter().collect();
        let original = bytes(&[999, 1000, 1099, 1100, 1200, 1201]);
        let mut moved = Cow::from(&original);
        assert_eq!(there.apply(&mut moved), [8, 16, 24, 32]);
        assert_eq!(*moved, bytes(&[999, 5000, 5099, 9000, 9100, 1201]));
        back.apply(&mut moved);
        assert_eq!(*moved, original);
    }

    #[test]
    fn an_allocation_is_found_behind_a_smaller_one_that_reused_its_addresses() {
        let map: AddressMap<char> = [(100..900, 'a'), (200..300, 'b')].into_iter().collect();
        assert_eq!(map.find(500), Some((&'a', 400)));
        assert_eq!(map.find(99), None);
    }
}
