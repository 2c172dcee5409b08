//! The changes to a run that only an experiment makes.

use std::borrow::Cow;
use std::ops::Range;

use regex::bytes::regex;
use serde::{Deserialize, Serialize};
use trace_format::model::{Id, Memory, Recipe, Region};

use crate::text::without_byte_order_mark;

/// The bytes on each side of an allocation. It is a multiple of every device's alignment.
pub const GUARD: u64 = 64 << 10;

/// A run that is made once and reported as it came out, with no second run to confirm it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub rewrite: Rewrite,
    /// The byte that fills guard zones.
    pub guards: Option<u8>,
    /// The byte that an earlier kernel leaves in local memory.
    pub local_fill: Option<u8>,
    pub overwrites: Vec<Overwrite>,
    /// Samplers that are arguments take the nearest pixel.
    pub without_filtering: bool,
    /// Only what the driver says of the run matters, and it is too slow for anything more.
    pub simulated: bool,
}

/// A change to every source of a program.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rewrite {
    pub prelude: String,
    pub without_contraction: bool,
}

/// Other contents for sorted ranges of an allocation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Overwrite {
    pub allocation: Id<Memory>,
    pub ranges: Vec<Range<u64>>,
    pub fill: u8,
}

/// Bytes of a guard zone that a kernel changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stray {
    pub region: usize,
    /// From the first to the last, counted from the region's start.
    pub span: Range<i64>,
}

impl Trial {
    /// Each sub-buffer then needs memory of its own, or an access past it would land in its parent unseen.
    pub fn checks_bounds(&self) -> bool {
        self.guards.is_some() || self.simulated
    }
}

impl Rewrite {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// What a compiler's messages call a rewritten source.
    pub fn name(source: Id<Recipe>) -> String {
        format!("source-{source}")
    }

    /// Lines keep their numbers.
    pub fn apply(&self, source: Id<Recipe>, text: Vec<u8>) -> Vec<u8> {
        let contracts_pattern = regex!(r"(?-u)\bFP_CONTRACT[ \t]+(ON|DEFAULT)\b");
        if self.is_empty() {
            return text;
        }
        let text = without_byte_order_mark(text);
        let (pragma, text) = match self.without_contraction {
            true => ("#pragma OPENCL FP_CONTRACT OFF\n", contracts_pattern.replace_all(&text, b"FP_CONTRACT OFF")),
            false => ("", Cow::from(&text)),
        };
        [format!("{pragma}{}\n#line 1 \"{}\"\n", self.prelude, Self::name(source)).as_bytes(), &text].concat()
    }
}

impl Overwrite {
    /// The parts of a region that it covers, from the region's start.
    pub fn within<'a>(&'a self, region: &'a Region) -> impl Iterator<Item = Range<usize>> + 'a {
        let ranges = if region.allocation == self.allocation { &self.ranges[..] } else { &[] };
        let place = |offset: u64| offset.saturating_sub(region.offset).min(region.len) as usize;
        ranges.iter().map(move |range| place(range.start)..place(range.end)).filter(|part| !part.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_cannot_turn_contraction_back_on() {
        let rewrite = Rewrite { without_contraction: true, ..Rewrite::default() };
        let text = rewrite.apply(Id::new(3), "\u{feff}#pragma OPENCL FP_CONTRACT  ON\r\n".into());
        assert!(text.ends_with(b"#line 1 \"source-3\"\n#pragma OPENCL FP_CONTRACT OFF\r\n"));
    }
}
