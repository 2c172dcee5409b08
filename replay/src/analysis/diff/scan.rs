//! Sorts the bytes in which two snapshots differ into those that count and those that do not.

use std::borrow::Cow;
use std::ops::Range;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use trace_format::model::{Id, Location, Memory, Phase};
use trace_format::{Contents, Result, Trace};

use super::Run;
use super::addresses::{Addresses, Pointers, WORD};
use super::areas::Area;
use super::leftovers::{Leftovers, Loose, Stale};
use crate::analysis::element::{ElementType, Scalar};
use crate::analysis::launch::Launch;
use crate::analysis::provenance::{Coverage, Moment, Written};
use crate::analysis::ranges::{overlap, shifted};

/// The two dispatches of a pair, which both have a pre and a post. Arrays are by run.
pub struct Pair<'a> {
    pub launches: [&'a Launch; 2],
    pub pre: [&'a [Contents]; 2],
    pub post: [&'a [Contents]; 2],
    pub addresses: Option<&'a Addresses<'a>>,
    /// Of the first run's arguments.
    pub types: Vec<ElementType>,
}

impl Pair<'_> {
    pub fn contents(&self, area: &Area, phase: Phase) -> [&Contents; 2] {
        let snapshots = if phase == Phase::Pre { self.pre } else { self.post };
        [0, 1].map(|run| &snapshots[run][area.regions[run]])
    }

    /// Whether the hashes alone show that an area agrees.
    pub fn agrees(&self, area: &Area, phase: Phase) -> bool {
        let [a, b] = self.contents(area, phase);
        a.hash == b.hash && area.starts[0] == area.starts[1]
    }

    /// Where some bytes of an area lie in one run.
    pub fn locate(&self, area: &Area, run: usize, part: &Range<u64>) -> (Id<Memory>, Range<u64>) {
        let region = self.launches[run].dispatch().arena[area.regions[run]];
        (region.allocation, shifted(part, region.offset + area.starts[run]))
    }

    /// Whether an area may hold pointers or padding, which a hash cannot leave out.
    fn may_hold_noise(&self, area: &Area) -> bool {
        let is_noisy = |element: ElementType| {
            let fits_pointers = matches!(element.scalar, Scalar::Byte | Scalar::Long | Scalar::ULong);
            element.has_padding() || fits_pointers && self.addresses.is_some()
        };
        let holders =
            self.launches[0].arguments_in(area.regions[0]).map(|(argument, _)| is_noisy(self.types[argument.index]));
        holders.reduce(|a, b| a || b).unwrap_or(is_noisy(ElementType::BYTE))
    }

    fn has_padding(&self) -> bool {
        self.types.iter().any(|element| element.has_padding())
    }

    /// The type of each argument that has a byte of an area, and where in the argument that is.
    fn holders(&self, area: &Area, at: u64) -> impl Iterator<Item = (ElementType, u64)> {
        let at = area.starts[0] + at;
        let holders = self.launches[0]
            .arguments_in(area.regions[0])
            .filter(move |(_, window)| (window.span.offset..window.span.end()).contains(&at));
        holders.map(move |(argument, window)| (self.types[argument.index], at - window.span.offset))
    }

    /// Whether a byte of an area is padding for every argument that has it.
    fn is_padding(&self, area: &Area, at: u64) -> bool {
        self.holders(area, at)
            .map(|(element, offset)| element.is_padding(offset))
            .reduce(|a, b| a && b)
            .unwrap_or(false)
    }
}

/// The first differences of each kind, in bytes from the start of the area: one byte, or a chunk's worth where
/// there are only hashes.
#[derive(Debug, Default)]
pub struct Scan {
    /// Written in at least one run.
    pub real: Option<Range<u64>>,
    pub unsure: Option<Range<u64>>,
    pub unwritten: Option<Range<u64>>,
    /// Of a post: some of the unwritten differences may be results.
    pub stale: Option<Stale>,
    /// Some real difference is known by its hashes alone.
    pub hashed: bool,
    /// What a comparison of values must leave out, from the start of the first run's region.
    pub ignored: Vec<Range<u64>>,
    /// No real difference lies past the last of `ignored`.
    can_extend: bool,
}

impl Scan {
    fn note(&mut self, written: Written, part: Range<u64>) {
        match written {
            Written::Yes => &mut self.real,
            Written::Maybe => &mut self.unsure,
            Written::No => &mut self.unwritten,
        }
        .get_or_insert(part);
    }

    /// Takes in the equal bytes since the last, or garbage would cost a range for every few bytes.
    fn ignore(&mut self, range: Range<u64>) {
        match self.ignored.last_mut() {
            Some(last) if self.can_extend => last.end = range.end,
            _ => self.ignored.push(range),
        }
        self.can_extend = true;
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    FirstRealDifference,
    Whole,
}

pub struct Scanner<'a> {
    traces: [&'a Trace; 2],
    coverage: [Coverage<'a>; 2],
    leftovers: Leftovers<'a>,
    /// Chunks that went into a pair with equal hashes and came out with unequal ones. What is unwritten in them
    /// is the same in both runs, as with `--fill`.
    parted: FxHashSet<[Location; 2]>,
}

impl<'a> Scanner<'a> {
    pub fn new(runs: [&'a Run<'a>; 2]) -> Self {
        Self {
            traces: runs.map(|run| run.trace),
            coverage: runs.map(|run| Coverage::new(&run.provenance)),
            leftovers: Leftovers::new(runs),
            parted: FxHashSet::default(),
        }
    }

    pub fn scan(&mut self, pair: &Pair, area: &Area, phase: Phase, reach: Reach) -> Result<Scan> {
        let mut scan = Scan::default();
        if pair.agrees(area, phase) {
            return Ok(scan);
        }
        let chunks = self.chunks(pair.contents(area, phase), area, &(0..area.len))?;
        let mut streams = [0, 1].map(|run| Stream { trace: self.traces[run], chunks: &chunks[run], open: Vec::new() });
        // Room for a packed pointer that lies across two chunks.
        let has_margins = pair.addresses.is_some() && pair.contents(area, phase).iter().all(|all| all.is_stored());
        let margin = if has_margins { WORD as u64 - 1 } else { 0 };
        let (mut next, mut at) = ([0; 2], 0);
        while at < area.len {
            let [a, b] = [0, 1].map(|run| chunks[run][next[run]]);
            let skipped = [area.starts[0] + at - a.0, area.starts[1] + at - b.0];
            let left = [a.1.len - skipped[0], b.1.len - skipped[1]];
            let part = at..area.len.min(at + left[0].min(left[1]));
            let len = part.end - part.start;
            if a.1.hash == b.1.hash && skipped[0] == skipped[1] {
            } else if !a.1.is_stored() || !b.1.is_stored() {
                let written = self.hashed(pair, area, phase, &part, a.1.len == len && b.1.len == len)?;
                scan.hashed |= written == Written::Yes;
                scan.ignore(shifted(&part, area.starts[0]));
                scan.note(written, part.clone());
                if written == Written::No && phase == Phase::Post && scan.stale.is_none() {
                    let loose = Loose { pair, area, part: &part, positions: None };
                    scan.stale = self.leftovers.suspect(&loose, &mut self.coverage)?;
                }
            } else if reach == Reach::Whole || scan.real.is_none() {
                let written = self.written(pair, area, phase, &part)?;
                let can_ignore = written.is_some() || pair.has_padding();
                let wide = at.saturating_sub(margin)..area.len.min(part.end + margin);
                let [first, second] = &mut streams;
                // Past a real difference, bytes may have nothing to add, and reading them costs a check of their hash.
                let is_needed = can_ignore || scan.real.is_none();
                let ours = match is_needed || pair.addresses.is_some() {
                    true => first.read(shifted(&wide, area.starts[0]))?,
                    false => Cow::default(),
                };
                let candidates = pair.addresses.map(|addresses| addresses.candidates(&ours)).unwrap_or_default();
                if is_needed || !candidates.is_empty() {
                    let bytes = [&*ours, &*second.read(shifted(&wide, area.starts[1]))?];
                    let pointers = pair.addresses.map(|known| known.pointers(candidates, bytes)).unwrap_or_default();
                    let piece = Piece { part: &part, lead: (at - wide.start) as usize, bytes, pointers, written };
                    let positions = piece.sort(pair, area, reach, &mut scan);
                    let is_open = phase == Phase::Post && (reach == Reach::Whole || scan.real.is_none());
                    if is_open && scan.stale.is_none() && !positions.is_empty() {
                        scan.stale = match piece.is_torn(pair, area, &positions) {
                            true => Some(Stale::PartOfValue),
                            false => {
                                let loose = Loose { pair, area, part: &part, positions: Some(&positions) };
                                self.leftovers.suspect(&loose, &mut self.coverage)?
                            }
                        };
                    }
                } else {
                    scan.can_extend = false;
                }
            }
            (0..2).for_each(|run| next[run] += usize::from(left[run] == len));
            at = part.end;
        }
        Ok(scan)
    }

    fn chunks(&self, contents: [&Contents; 2], area: &Area, part: &Range<u64>) -> Result<[Vec<(u64, Contents)>; 2]> {
        let of = |run: usize| self.traces[run].chunks_within(contents[run], &shifted(part, area.starts[run]), None);
        Ok([of(0)?, of(1)?])
    }

    /// For each byte, the more written of the two runs' states. `None` if all are written.
    fn written(&mut self, pair: &Pair, area: &Area, phase: Phase, part: &Range<u64>) -> Result<Option<Vec<Written>>> {
        let mut of = |run: usize| {
            let ((allocation, range), id) = (pair.locate(area, run, part), pair.launches[run].dispatch().id);
            let moment = if phase == Phase::Pre { Moment::before(id) } else { Moment::after(id) };
            self.coverage[run].of(allocation, range, moment)
        };
        let Some(a) = of(0)?.filter(|states| states.iter().any(|&state| state != Written::Yes)) else {
            return Ok(None);
        };
        Ok(of(1)?.map(|b| a.into_iter().zip(b).map(|(a, b)| a.max(b)).collect()))
    }

    /// What it means that two hashes differ. `is_whole` if they are of just these bytes.
    fn hashed(&mut self, pair: &Pair, area: &Area, phase: Phase, part: &Range<u64>, is_whole: bool) -> Result<Written> {
        let places = [0, 1].map(|run| {
            let (allocation, range) = pair.locate(area, run, part);
            Location { allocation, offset: range.start }
        });
        let states = self.written(pair, area, phase, part)?.unwrap_or(vec![Written::Yes]);
        if states.iter().all(|&state| state == Written::No) {
            return Ok(Written::No);
        }
        if is_whole && phase == Phase::Post {
            let [a, b] = self.chunks(pair.contents(area, Phase::Pre), area, part)?;
            if a[0].1.hash == b[0].1.hash {
                self.parted.insert(places);
            }
        }
        let is_real = self.parted.contains(&places) || states.iter().all(|&state| state == Written::Yes);
        Ok(if is_whole && is_real && !pair.may_hold_noise(area) { Written::Yes } else { Written::Maybe })
    }
}

/// Reads some contents in order, and checks each chunk against its hash only once.
struct Stream<'a> {
    trace: &'a Trace,
    chunks: &'a [(u64, Contents)],
    /// Those that the last read took bytes from, by their starts.
    open: Vec<(u64, Cow<'a, [u8]>)>,
}

impl Stream<'_> {
    fn read(&mut self, range: Range<u64>) -> Result<Cow<'_, [u8]>> {
        self.open.retain(|(start, bytes)| start + bytes.len() as u64 > range.start);
        let from = self.open.last().map_or(range.start, |(start, bytes)| start + bytes.len() as u64);
        let rest = &self.chunks[self.chunks.partition_point(|(start, chunk)| start + chunk.len <= from)..];
        for (start, chunk) in rest.iter().take_while(|(start, _)| *start < range.end) {
            self.open.push((*start, self.trace.chunk_bytes(chunk)?));
        }
        let parts = self.open.iter().map(|(start, bytes)| {
            let part = overlap(&range, &(*start..start + bytes.len() as u64));
            &bytes[(part.start - start) as usize..(part.end - start) as usize]
        });
        Ok(parts.exactly_one().map_or_else(|parts| parts.collect_vec().concat().into(), Cow::Borrowed))
    }
}

/// A part of an area with its bytes in both runs, which may start `lead` bytes early and end late.
struct Piece<'a> {
    part: &'a Range<u64>,
    lead: usize,
    bytes: [&'a [u8]; 2],
    pointers: Pointers,
    written: Option<Vec<Written>>,
}

impl Piece<'_> {
    /// Gives the positions of the unwritten differences, as far as it looked.
    fn sort(&self, pair: &Pair, area: &Area, reach: Reach, scan: &mut Scan) -> Vec<usize> {
        let len = (self.part.end - self.part.start) as usize;
        let [a, b] = self.bytes.map(|bytes| &bytes[self.lead..][..len]);
        let has_padding = pair.has_padding();
        let can_ignore = has_padding || self.written.is_some() || !self.pointers.is_empty();
        let mut unwritten = Vec::new();
        for position in (0..len).filter(|&position| a[position] != b[position]) {
            let at = self.part.start + position as u64;
            let is_excused = has_padding && pair.is_padding(area, at) || self.pointers.cover(self.lead + position);
            let written = self.written.as_ref().map_or(Written::Yes, |states| states[position]);
            if !is_excused {
                scan.note(written, at..at + 1);
                unwritten.extend((written == Written::No).then_some(position));
            }
            if is_excused || written != Written::Yes {
                scan.ignore(shifted(&(at..at + 1), area.starts[0]));
            } else {
                scan.can_extend = false;
                if reach == Reach::FirstRealDifference || !can_ignore {
                    break;
                }
            }
        }
        unwritten
    }

    /// Whether one of these unwritten bytes is in a value that has written ones. Values are stored whole.
    fn is_torn(&self, pair: &Pair, area: &Area, positions: &[usize]) -> bool {
        let Some(states) = &self.written else { return false };
        let within = |start: usize, len: usize| &states[start..states.len().min(start + len)];
        let any_written = |start, len| within(start, len).contains(&Written::Yes);
        // Most lie far from anything written, which one look shows for many of them.
        let near = positions.chunks(64).filter(|group| {
            !Written::No.fills(within(group[0].saturating_sub(WORD), group[group.len() - 1] - group[0] + 2 * WORD))
        });
        near.flatten().any(|&position| {
            pair.holders(area, self.part.start + position as u64).any(|(element, offset)| {
                let size = element.scalar.size();
                position.checked_sub(offset as usize % size).is_some_and(|start| any_written(start, size))
            })
        })
    }
}
