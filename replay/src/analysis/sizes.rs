//! Ranges and work-group sizes as people write them.

use std::fmt;

use itertools::Itertools;

/// Sizes as `64x64`.
pub struct Crossed<'a>(pub &'a [u64]);

impl fmt::Display for Crossed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().format("x").fmt(f)
    }
}
