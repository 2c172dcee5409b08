//! The bytes of a struct that belong to no member. Compilers and hosts leave anything there.

use serde::{Deserialize, Serialize};

pub const MOST_GAPS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Padding {
    size: u16,
    /// The start and end of each. Those that are not needed are empty.
    gaps: [[u16; 2]; MOST_GAPS],
}

impl Padding {
    /// From each gap's end and length. `None` without gaps, or if one does not lie in the struct.
    pub fn new(size: u16, ends_and_lens: impl IntoIterator<Item = (u16, u16)>) -> Option<Self> {
        let mut gaps = [[0; 2]; MOST_GAPS];
        for (gap, (end, len)) in gaps.iter_mut().zip(ends_and_lens) {
            *gap = [end.checked_sub(len).filter(|_| end <= size)?, end];
        }
        gaps.iter().any(|[start, end]| start < end).then_some(Self { size, gaps })
    }

    /// Of the whole struct.
    pub fn size(self) -> usize {
        self.size.into()
    }

    /// Whether a byte of an array of such structs is in a gap.
    pub fn covers(self, offset: u64) -> bool {
        let offset = (offset % u64::from(self.size)) as u16;
        self.gaps.iter().any(|&[start, end]| (start..end).contains(&offset))
    }
}
