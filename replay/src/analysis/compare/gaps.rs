//! The arithmetic: how far apart each pair of values in a block is. The loops have no branches, so that
//! they compile to vector instructions.

use bytemuck::{Pod, cast, cast_slice};
use multiversion::multiversion;

use super::criteria::Tolerance;
use crate::analysis::element::Scalar;

/// The most values in a block. Its counts fit in 16 bits, and its numbers in the fastest cache.
pub const BLOCK: usize = 768;

pub const DIFFERS: u8 = 1;
pub const BEYOND_TOLERANCE: u8 = 2;
pub const ROUNDING: u8 = 4;
pub const FLUSHED: u8 = 8;
pub const NOT_FINITE: u8 = 16;
pub const SIGN_OF_ZERO: u8 = 32;

/// How the values of one argument are judged.
pub struct Rule {
    pub scalar: Scalar,
    pub tolerance: Tolerance,
    /// For normalised channels, what a step is worth at each place in a block. Otherwise empty.
    pub step_sizes: Vec<f64>,
}

/// What has been measured so far. `flags` are those of the last block.
pub struct Gaps {
    pub flags: [u8; BLOCK],
    /// For each power of two, how many values are at least that many ULP apart.
    pub at_least: [u64; 64],
    pub steps: Largest<u64>,
    pub absolute: Largest<f64>,
    pub relative: Largest<f64>,
}

#[derive(Default)]
pub struct Largest<T> {
    pub error: T,
    /// Its place, if it is in the last block.
    pub place: Option<usize>,
}

impl Rule {
    /// Whether the values stand for real numbers, which ULP and relative errors make sense for.
    pub fn is_real(&self) -> bool {
        matches!(self.scalar, Scalar::Half | Scalar::Float | Scalar::Double) || !self.step_sizes.is_empty()
    }
}

impl Gaps {
    pub fn new() -> Self {
        let (steps, absolute, relative) = Default::default();
        Self { flags: [0; BLOCK], at_least: [0; 64], steps, absolute, relative }
    }

    /// Takes in at most [`BLOCK`] pairs of whole values.
    pub fn measure(&mut self, rule: &Rule, expected: &[u8], actual: &[u8]) {
        let measure = match rule.scalar {
            Scalar::Char => measure::<i8>,
            Scalar::UChar | Scalar::Byte => measure::<u8>,
            Scalar::Short => measure::<i16>,
            Scalar::UShort => measure::<u16>,
            Scalar::Int => measure::<i32>,
            Scalar::UInt => measure::<u32>,
            Scalar::Long => measure::<i64>,
            Scalar::ULong => measure::<u64>,
            Scalar::Half => measure::<Half>,
            Scalar::Float => measure::<Float>,
            Scalar::Double => measure::<Double>,
        };
        measure(self, rule, expected, actual);
    }
}

#[inline(always)]
pub fn count(flags: &[u8], flag: u8) -> u64 {
    flags.iter().fold(0u16, |count, flags| count + u16::from(flags & flag != 0)).into()
}

trait Value {
    type Bits: Pod + Ord + Default + Into<u64> + TryFrom<u64>;
    /// The bits at any alignment.
    type Bytes: Pod;
    const IS_FLOAT: bool = false;
    /// The most ULP that count as rounding.
    const ROUNDING: u8 = 1;
    const SMALLEST_NORMAL: f64 = 0.0;

    /// How many representable values lie from one to the other.
    fn steps(expected: Self::Bits, actual: Self::Bits) -> Self::Bits;
    fn real(bits: Self::Bits) -> f64;
}

macro_rules! integers {
    ($($integer:ty: $bits:ty),*) => {$(
        impl Value for $integer {
            type Bits = $bits;
            type Bytes = [u8; size_of::<$bits>()];

            #[inline(always)]
            fn steps(expected: $bits, actual: $bits) -> $bits {
                (expected as Self).abs_diff(actual as Self)
            }

            #[inline(always)]
            fn real(bits: $bits) -> f64 {
                bits as Self as f64
            }
        }
    )*};
}

macro_rules! float {
    ($name:ident: $bits:ty, $rounding:expr, $smallest_normal:expr, $real:expr) => {
        struct $name;

        impl Value for $name {
            type Bits = $bits;
            type Bytes = [u8; size_of::<$bits>()];
            const IS_FLOAT: bool = true;
            const ROUNDING: u8 = $rounding;
            const SMALLEST_NORMAL: f64 = $smallest_normal;

            #[inline(always)]
            fn steps(expected: $bits, actual: $bits) -> $bits {
                const MAGNITUDE: $bits = <$bits>::MAX >> 1;
                let (one, other) = (expected & MAGNITUDE, actual & MAGNITUDE);
                if expected ^ actual > MAGNITUDE { one + other } else { one.abs_diff(other) }
            }

            #[inline(always)]
            fn real(bits: $bits) -> f64 {
                $real(bits)
            }
        }
    };
}

integers!(i8: u8, u8: u8, i16: u16, u16: u16, i32: u32, u32: u32, i64: u64, u64: u64);
float!(Half: u16, 4, half::f16::MIN_POSITIVE.to_f64_const(), widen_half);
float!(Float: u32, 64, f32::MIN_POSITIVE as f64, |bits| f64::from(f32::from_bits(bits)));
float!(Double: u64, 64, f64::MIN_POSITIVE, f64::from_bits);

/// The conversions of the `half` crate branch.
#[inline(always)]
fn widen_half(bits: u16) -> f64 {
    let (sign, magnitude) = (u32::from(bits & 0x8000) << 16, u32::from(bits & 0x7fff));
    let rebiased = (magnitude << 13) + if magnitude >= 0x7c00 { 224 << 23 } else { 112 << 23 };
    let denormal = magnitude as i32 as f32 * half::f16::MIN_POSITIVE_SUBNORMAL.to_f32_const();
    f32::from_bits(sign | if magnitude < 0x400 { denormal.to_bits() } else { rebiased }).into()
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
fn measure<V: Value>(gaps: &mut Gaps, rule: &Rule, expected: &[u8], actual: &[u8]) {
    if rule.is_real() { reals::<V>(gaps, rule, expected, actual) } else { integers::<V>(gaps, rule, expected, actual) }
}

/// The whole values on both sides. The compiler sees that their lengths agree, and checks no index.
#[inline(always)]
fn values<'a, V: Value>(expected: &'a [u8], actual: &'a [u8]) -> (&'a [V::Bytes], &'a [V::Bytes]) {
    let len = (expected.len() / size_of::<V::Bytes>()).min(BLOCK);
    let whole = |bytes: &'a [u8]| &cast_slice(&bytes[..len * size_of::<V::Bytes>()])[..len];
    (whole(expected), whole(actual))
}

/// `limit`, or the most that the type holds.
#[inline(always)]
fn narrow<V: Value>(limit: u64) -> V::Bits {
    V::Bits::try_from(limit.min(u64::MAX >> (64 - 8 * size_of::<V::Bits>()))).unwrap_or_default()
}

#[inline(always)]
fn flag(flag: u8, is_set: bool) -> u8 {
    if is_set { flag } else { 0 }
}

#[inline(always)]
fn integers<V: Value>(gaps: &mut Gaps, rule: &Rule, expected: &[u8], actual: &[u8]) {
    let (expected, actual) = values::<V>(expected, actual);
    let allowed = narrow::<V>(rule.tolerance.atol.filter(|_| rule.scalar != Scalar::Byte).unwrap_or(0.0) as u64);
    let mut steps = [V::Bits::default(); BLOCK];
    for place in 0..expected.len() {
        steps[place] = V::steps(cast(expected[place]), cast(actual[place]));
        gaps.flags[place] =
            flag(DIFFERS, steps[place] != V::Bits::default()) | flag(BEYOND_TOLERANCE, steps[place] > allowed);
    }
    gaps.steps.raise(&steps[..expected.len()], Into::into);
}

/// Two values as real numbers.
struct Reals {
    expected: f64,
    actual: f64,
    finite: bool,
    /// 0 unless both are finite.
    error: f64,
}

impl Reals {
    #[inline(always)]
    fn at<V: Value>(place: usize, expected: &[V::Bytes], actual: &[V::Bytes], step_sizes: &[f64]) -> Self {
        let real = |bytes| {
            if V::IS_FLOAT { V::real(cast(bytes)) } else { (V::real(cast(bytes)) * step_sizes[place]).max(-1.0) }
        };
        let (expected, actual) = (real(expected[place]), real(actual[place]));
        let finite = !V::IS_FLOAT | (expected.abs() < f64::INFINITY) & (actual.abs() < f64::INFINITY);
        Self { expected, actual, finite, error: if finite { (actual - expected).abs() } else { 0.0 } }
    }
}

#[inline(always)]
fn reals<V: Value>(gaps: &mut Gaps, rule: &Rule, expected: &[u8], actual: &[u8]) {
    let (expected, actual) = values::<V>(expected, actual);
    let (len, none, rounding) = (expected.len(), V::Bits::default(), narrow::<V>(V::ROUNDING.into()));
    let Tolerance { ulp, rtol, atol } = rule.tolerance;
    let (ulp, rtol, atol) = (narrow::<V>(ulp.unwrap_or(0)), rtol.unwrap_or(0.0), atol.unwrap_or(0.0));
    let is_tolerant = !rule.tolerance.is_exact();
    let step_sizes = if V::IS_FLOAT { &[] } else { &rule.step_sizes[..len] };
    let (absolute, relative) = (gaps.absolute.error, gaps.relative.error);
    let (mut steps, mut may_be_largest) = ([none; BLOCK], false);
    for place in 0..len {
        let (one, other): (V::Bits, V::Bits) = (cast(expected[place]), cast(actual[place]));
        let Reals { expected, actual, finite, error } = Reals::at::<V>(place, expected, actual, step_sizes);
        let (size, other_size) = (expected.abs(), actual.abs());
        let apart = if finite { V::steps(one, other) } else { none };
        let near = finite & ((apart <= ulp) | (error <= atol + rtol * size));
        let passes = is_tolerant & (near | V::IS_FLOAT & expected.is_nan() & actual.is_nan());
        let flushed = V::IS_FLOAT & ((size == 0.0) != (other_size == 0.0)) & (size + other_size < V::SMALLEST_NORMAL);
        let flags = DIFFERS
            | flag(BEYOND_TOLERANCE, !passes)
            | flag(NOT_FINITE, !finite)
            | flag(SIGN_OF_ZERO, V::IS_FLOAT & finite & (apart == none))
            | flag(FLUSHED, flushed)
            | flag(ROUNDING, !flushed & (apart != none) & (apart <= rounding));
        (gaps.flags[place], steps[place]) = (flag(flags, one != other), apart);
        // The product is too coarse to go by where it is denormal.
        let is_tiny = (V::SMALLEST_NORMAL == f64::MIN_POSITIVE) & (error > 0.0) & (error < f64::MIN_POSITIVE);
        may_be_largest |= (error > absolute) | (size > 0.0) & (error > relative * size) | is_tiny;
    }
    (gaps.absolute.place, gaps.relative.place) = (None, None);
    // Dividing takes as long as all the rest, and few blocks need it.
    if may_be_largest {
        // The bits of floats that are not negative sort as the floats do, and integers have a vector maximum.
        let (mut absolute, mut relative) = ([0i64; BLOCK], [0i64; BLOCK]);
        for place in 0..len {
            let Reals { expected, finite, error, .. } = Reals::at::<V>(place, expected, actual, step_sizes);
            let ratio = if finite & (expected != 0.0) { error / expected.abs() } else { 0.0 };
            // JSON has no infinity.
            [absolute[place], relative[place]] = [error, ratio].map(|error| error.min(f64::MAX).to_bits() as i64);
        }
        let real = |bits: i64| f64::from_bits(bits as u64);
        gaps.absolute.raise(&absolute[..len], real);
        gaps.relative.raise(&relative[..len], real);
    }
    let most = gaps.steps.raise(&steps[..len], Into::into);
    add_to_histogram::<V>(&mut gaps.at_least, &steps[..len], most.into());
}

#[inline(always)]
fn add_to_histogram<V: Value>(at_least: &mut [u64; 64], steps: &[V::Bits], most: u64) {
    let (all, mut counted) = (count_from::<V>(steps, 1), 0);
    for power in (0..most.checked_ilog2().map_or(0, |power| power as usize + 1)).rev() {
        if counted < all {
            counted = if power == 0 { all } else { count_from::<V>(steps, 1 << power) };
        }
        at_least[power] += u64::from(counted);
    }
}

#[inline(always)]
fn count_from<V: Value>(steps: &[V::Bits], least: u64) -> u32 {
    let least = narrow::<V>(least);
    steps.iter().fold(0, |sum, &apart| sum + u32::from(apart >= least))
}

impl<T: PartialOrd> Largest<T> {
    /// Returns the largest of `errors`.
    #[inline(always)]
    fn raise<E: Copy + Ord + Default>(&mut self, errors: &[E], convert: impl Fn(E) -> T) -> E {
        let most = errors.iter().fold(E::default(), |most, &error| most.max(error));
        self.place = None;
        if convert(most) > self.error {
            *self = Self { error: convert(most), place: errors.iter().position(|&error| error == most) };
        }
        most
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_half_widens_to_its_value() {
        for bits in 0..=u16::MAX {
            let (widened, value) = (widen_half(bits), half::f16::from_bits(bits).to_f64());
            assert!(widened.to_bits() == value.to_bits() || widened.is_nan() && value.is_nan(), "{bits:#x}");
        }
    }
}
