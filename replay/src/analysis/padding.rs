//! The bytes of a struct that belong to no member. Compilers and hosts leave anything there.

use std::ops::Range;

use serde::{Deserialize, Deserializer, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Padding {
    /// Of the whole struct.
    size: u64,
    /// In order. They are never freed, so that types can be copied: a compiler is asked once for each struct.
    #[serde(deserialize_with = "leaked")]
    gaps: &'static [Range<u64>],
    /// Where the array of such structs ends. Every byte from there on may hold a value.
    reach: u64,
}

fn leaked<'de, D: Deserializer<'de>>(deserializer: D) -> Result<&'static [Range<u64>], D::Error> {
    Ok(Vec::deserialize(deserializer)?.leak())
}

impl Padding {
    /// `None` without gaps.
    pub fn new(size: u64, gaps: Vec<Range<u64>>, reach: u64) -> Option<Self> {
        (size > 0 && gaps.first()?.start < reach).then(|| Self { size, gaps: gaps.leak(), reach })
    }

    /// In an argument of `len` bytes. What follows its last whole struct is something else.
    pub fn within(self, len: u64) -> Self {
        let whole = if len < self.size { len } else { len - len % self.size };
        Self { reach: self.reach.min(whole), ..self }
    }

    pub fn gaps(self) -> &'static [Range<u64>] {
        self.gaps
    }

    pub fn reach(self) -> u64 {
        self.reach
    }

    /// After how many bytes the gaps repeat.
    pub fn period(self) -> u64 {
        self.size.min(self.reach).max(1)
    }

    /// Whether a byte of an array of such structs is in a gap.
    pub fn covers(self, offset: u64) -> bool {
        let inside = offset % self.size;
        let gap = self.gaps.get(self.gaps.partition_point(|gap| gap.end <= inside));
        offset < self.reach && gap.is_some_and(|gap| gap.start <= inside)
    }
}
