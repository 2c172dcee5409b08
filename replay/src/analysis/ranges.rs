//! Ranges of bytes.

use std::ops::Range;

/// Empty if there is none.
pub fn overlap(a: &Range<u64>, b: &Range<u64>) -> Range<u64> {
    a.start.max(b.start)..a.end.min(b.end)
}

/// The parts of `range` that the sorted `ranges` cover.
pub fn overlaps(ranges: &[Range<u64>], range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    let near = ranges[ranges.partition_point(|other| other.end <= range.start)..].iter();
    near.take_while(move |other| other.start < range.end)
        .map(move |other| other.start.max(range.start)..other.end.min(range.end))
}

pub fn shifted(range: &Range<u64>, by: u64) -> Range<u64> {
    range.start + by..range.end + by
}
