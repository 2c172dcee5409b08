//! Which bytes belong to an argument, and which of them changed.

use std::ops::Range;

use itertools::Itertools;
use rangemap::RangeSet;
use trace_format::model::Arg;
use trace_format::{CHUNK_SIZE, Contents, Doubt, Result, Trace};

use crate::analysis::argument::Argument;
use crate::analysis::launch::Launch;
use crate::analysis::ranges::overlap;

/// A snapshot of part of an allocation. Ranges count from the start of the allocation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct View {
    pub contents: Contents,
    pub offset: u64,
}

impl View {
    /// The pre and post of a region, if the trace has both.
    pub fn around(launch: &Launch, region: usize) -> Option<[Self; 2]> {
        let (pre, post) = launch.recorded.pre.as_ref().zip(launch.recorded.post.as_ref())?;
        Some([pre, post].map(|all| Self { contents: all[region], offset: launch.dispatch().arena[region].offset }))
    }

    pub fn read(&self, trace: &Trace, range: &Range<u64>) -> Result<Vec<u8>> {
        trace.read_range(&self.contents, range.start - self.offset..range.end - self.offset)
    }

    /// The parts of `range` that may differ from `other`, none longer than a chunk, each with whether hashes prove it.
    pub fn suspects(&self, trace: &Trace, other: &Self, range: &Range<u64>) -> Result<Vec<(Range<u64>, bool)>> {
        if (self.offset, self.contents.len) != (other.offset, other.contents.len) {
            return Ok(pieces(range.clone()).map(|piece| (piece, false)).collect());
        }
        let within = range.start - self.offset..range.end - self.offset;
        let part = |(start, chunk): (u64, Contents)| {
            let whole = self.offset + start..self.offset + start + chunk.len;
            (overlap(&whole, range), overlap(&whole, range) == whole)
        };
        Ok(trace.chunks_within(&self.contents, &within, Some(&other.contents))?.into_iter().map(part).collect())
    }

    /// The first byte of `range` that differs from `other`; with only hashes, the first chunk that must.
    pub fn first_change(&self, trace: &Trace, other: &Self, range: &Range<u64>) -> Result<Option<Range<u64>>> {
        for (part, is_proven) in self.suspects(trace, other, range)? {
            if self.contents.is_stored() && other.contents.is_stored() {
                let (own, theirs) = (self.read(trace, &part)?, other.read(trace, &part)?);
                if own != theirs {
                    let at =
                        part.start + own.iter().zip(&theirs).take_while(|(own, theirs)| own == theirs).count() as u64;
                    return Ok(Some(at..at + 1));
                }
            } else if is_proven {
                return Ok(Some(part));
            }
        }
        Ok(None)
    }
}

pub fn pieces(range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    range.clone().step_by(CHUNK_SIZE).map(move |start| start..range.end.min(start + CHUNK_SIZE as u64))
}

pub fn describe(change: &Range<u64>) -> String {
    match change.end - change.start {
        1 => format!("at byte {}", change.start),
        _ => format!("within bytes {} to {}", change.start, change.end - 1),
    }
}

/// The others that lie in the same allocation.
pub fn neighbours<'a>(launch: &'a Launch, argument: &'a Argument) -> impl Iterator<Item = &'a Argument> {
    let allocation = |argument: &Argument| argument.location.map(|at| at.allocation);
    launch
        .arguments
        .iter()
        .filter(move |other| other.index != argument.index && allocation(other) == allocation(argument))
}

/// An argument's bytes in its allocation. A pointer has no size, so its own end where another argument starts.
pub fn own_bytes(launch: &Launch, argument: &Argument) -> Range<u64> {
    let Some((_, range)) = argument.bytes() else { return 0..0 };
    let starts = neighbours(launch, argument).filter_map(|other| Some(other.location?.offset));
    let next = starts.filter(|&start| start > range.start && matches!(argument.arg, Arg::Svm(_) | Arg::Usm(_))).min();
    range.start..next.map_or(range.end, |next| next.min(range.end))
}

/// The parts of `range` that lie in none of `others`.
pub fn without(range: &Range<u64>, others: impl Iterator<Item = Range<u64>>) -> Vec<Range<u64>> {
    others
        .filter(|other| !other.is_empty())
        .collect::<RangeSet<_>>()
        .gaps(range)
        .filter(|gap| !gap.is_empty())
        .collect_vec()
}

/// Why something other than the kernel may have changed a region while it ran.
pub fn doubt(trace: &Trace, launch: &Launch, position: usize) -> Result<Option<Doubt>> {
    let region = &launch.dispatch().arena[position];
    // A dispatch names only the first of its regions that was contended.
    let is_contended = matches!(launch.recorded.doubt, Some(Doubt::UnorderedCommands(_)))
        && trace.is_unordered(region.allocation.erased())?;
    Ok((is_contended.then_some(Doubt::UnorderedCommands(position)))
        .or(region.host_can_write.then_some(Doubt::HostWrites(position)))
        .or(region.shares_host_pointer.then_some(Doubt::SharedHostPointer(position))))
}
