//! What a comparison finds. A value is one scalar: a lane of a vector, or a channel of a pixel.

use serde::{Deserialize, Serialize};

use crate::analysis::verdict::Verdict;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    /// `None` for memory that is no argument's contents, such as SVM reached through stored pointers.
    pub arg: Option<usize>,
    pub name: Option<String>,
    /// The id of the allocation.
    pub memory: u64,
    pub element_type: String,
    /// The values whose bits differ, out of all.
    pub differing: u64,
    pub total: u64,
    /// All that differ, where no tolerance was given.
    pub beyond_tolerance: u64,
    pub classes: Classes,
    /// Errors are measured between finite values.
    pub largest_absolute: Option<Extreme<f64>>,
    pub largest_relative: Option<Extreme<f64>>,
    pub largest_ulp: Option<Extreme<u64>>,
    pub ulp_histogram: Vec<Bucket>,
    pub first: Vec<Sample>,
    pub first_beyond_tolerance: Option<Sample>,
    pub first_nan_or_infinity: Option<Sample>,
    /// The first and the last element that differ.
    pub first_index: u64,
    pub last_index: u64,
    /// Above 1: all that differ lie a multiple of this many elements apart.
    pub stride: Option<u64>,
    /// The lanes that differ, if others never do.
    pub lanes: Option<Vec<u8>>,
    pub pixels: Option<Bounds>,
    /// Where there is one element for each work-item, taken to be in their order.
    pub work_items: Option<Bounds>,
    pub work_groups: Option<Bounds>,
}

/// Each value that differs is in exactly one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Classes {
    pub rounding: u64,
    pub flushed_denormal: u64,
    pub nan_or_infinity: u64,
    pub sign_of_zero: u64,
    pub large: u64,
}

/// The largest error, at the first value to have it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Extreme<T> {
    pub error: T,
    pub at: Sample,
}

/// How many values are from `min` to `max` ULP apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bucket {
    pub min: u64,
    pub max: u64,
    pub count: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub index: u64,
    pub lane: Option<u8>,
    pub pixel: Option<Vec<u64>>,
    pub expected: String,
    pub actual: String,
}

/// The smallest box around all that differ. Both corners are inside it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bounds {
    pub min: Vec<u64>,
    pub max: Vec<u64>,
}

impl Difference {
    pub fn is_tolerated(&self) -> bool {
        self.beyond_tolerance == 0
    }

    /// Whether it holds more than rounding, a flushed denormal or the sign of a zero.
    pub fn is_large(&self) -> bool {
        self.classes.large + self.classes.nan_or_infinity > 0
    }
}

pub fn verdict(differences: &[Difference]) -> Verdict {
    match differences {
        [] => Verdict::Identical,
        _ if differences.iter().all(Difference::is_tolerated) => Verdict::WithinTolerance,
        _ => Verdict::Differs,
    }
}
