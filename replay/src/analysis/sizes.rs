//! Ranges and work-group sizes.

use std::fmt;

use itertools::Itertools;

/// How many there are in a box of these sizes. A rejected launch may have more than can be counted.
pub fn items(sizes: &[u64]) -> u64 {
    sizes.iter().copied().fold(1, u64::saturating_mul)
}

/// Sizes as `64x64`.
pub struct Crossed<'a>(pub &'a [u64]);

impl fmt::Display for Crossed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().format("x").fmt(f)
    }
}
