//! Compares memory by element type, and says how much differs, in what way, and where.
//!
//! A [`Comparison`] walks the memory of a dispatch and feeds what may differ to a `Comparer` for each
//! argument, which sums it up in a [`Difference`].

mod comparer;
mod comparison;
mod criteria;
mod difference;
mod gaps;
mod reading;
mod side;
mod spread;
#[cfg(test)]
mod tests;
mod value;

pub use self::comparison::Comparison;
pub use self::criteria::{Cast, Criteria, Tolerance, parse_type};
pub use self::difference::{Bounds, Bucket, Classes, Difference, Sample, verdict};
pub use self::reading::Reading;
pub use self::side::Side;
