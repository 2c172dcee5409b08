//! The arithmetic: how far apart each pair of values in a block is. The loops have no branches, so that
//! they compile to vector instructions. What can be told from bits is kept apart from what needs real numbers,
//! of which a vector holds fewer.

use bytemuck::{cast, cast_slice, cast_slice_mut};
use multiversion::multiversion;

use super::criteria::Tolerance;
use super::value::{Kinds, Value};
use crate::analysis::element::Scalar;

/// The most values in a block. Its counts fit in 16 bits, and its numbers in the fastest cache.
pub const BLOCK: usize = 1536;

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
#[derive(Default)]
pub struct Gaps {
    pub flags: Vec<u8>,
    /// For each power of two, how many values are at least that many ULP apart.
    pub at_least: Vec<u64>,
    pub steps: Largest<u64>,
    pub absolute: Largest<f64>,
    pub relative: Largest<f64>,
    /// For three numbers at each place of a block.
    room: Vec<u64>,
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
    /// Takes in at most [`BLOCK`] pairs of values. One that is cut short is left for the caller to flag.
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
            Scalar::Half => measure::<half::f16>,
            Scalar::Float => measure::<f32>,
            Scalar::Double => measure::<f64>,
        };
        self.flags.resize(expected.len().div_ceil(rule.scalar.size()), 0);
        let mut room = std::mem::take(&mut self.room);
        measure(self, rule, expected, actual, &mut room);
        self.room = room;
    }
}

/// How many have each flag, from the lowest. Each place's flags are added to `seen`.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
pub fn tally(flags: &[u8], seen: &mut Vec<u8>) -> [u64; 6] {
    seen.resize(seen.len().max(flags.len()), 0);
    let (mut counts, mut any) = ([0; 6], 0);
    for (seen, flags) in seen.iter_mut().zip(flags) {
        *seen |= flags;
        any |= flags;
    }
    for (bit, count) in counts.iter_mut().enumerate().filter(|(bit, _)| any >> bit & 1 != 0) {
        *count = flags.iter().fold(0u16, |count, flags| count + u16::from(flags & 1 << bit != 0)).into();
    }
    counts
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
fn measure<V: Value>(gaps: &mut Gaps, rule: &Rule, expected: &[u8], actual: &[u8], room: &mut Vec<u64>) {
    // The compiler then sees that the lengths agree, and checks no index.
    let len = (expected.len() / size_of::<V::Bytes>()).min(BLOCK);
    let whole = |bytes| &cast_slice::<u8, V::Bytes>(<[u8]>::split_at(bytes, len * size_of::<V::Bytes>()).0)[..len];
    let block = Block::<V> { expected: whole(expected), actual: whole(actual), rule };
    room.resize(3 * len, 0);
    let room = &mut cast_slice_mut(room)[..3 * len];
    if rule.is_real() { block.reals(gaps, room) } else { block.integers(gaps, &mut room[..len]) }
}

#[inline(always)]
fn flag(flag: u8, is_set: bool) -> u8 {
    if is_set { flag } else { 0 }
}

struct Block<'a, V: Value> {
    expected: &'a [V::Bytes],
    actual: &'a [V::Bytes],
    rule: &'a Rule,
}

impl<V: Value> Block<'_, V> {
    #[inline(always)]
    fn integers(&self, gaps: &mut Gaps, steps: &mut [V::Bits]) {
        let Rule { scalar, tolerance, .. } = self.rule;
        let allowed = V::narrow(tolerance.atol.filter(|_| *scalar != Scalar::Byte).unwrap_or(0.0) as u64);
        let pairs = self.expected.iter().zip(self.actual);
        for ((&one, &other), (steps, flags)) in pairs.zip(steps.iter_mut().zip(&mut gaps.flags)) {
            let (one, other) = (cast(one), cast(other));
            *steps = V::steps(one, other);
            *flags = flag(DIFFERS, one != other) | flag(BEYOND_TOLERANCE, *steps > allowed);
        }
        gaps.steps.raise(steps, Into::into);
    }

    #[inline(always)]
    fn reals(&self, gaps: &mut Gaps, room: &mut [V::Bits]) {
        let (len, none, rounding) = (self.expected.len(), V::Bits::default(), V::narrow(V::ROUNDING.into()));
        let Tolerance { ulp, rtol, atol } = self.rule.tolerance;
        let (ulp, is_tolerant) = (V::narrow(ulp.unwrap_or(0)), !self.rule.tolerance.is_exact());
        let (steps, finite) = room.split_at_mut(len);
        let ((expected, actual), mut seen) = (finite.split_at_mut(len), 0);
        let all_flags = &mut gaps.flags[..len];
        for place in 0..len {
            let (one, other) = (cast(self.expected[place]), cast(self.actual[place]));
            let Kinds { are_finite, are_nan, is_flushed } = V::kinds(one, other);
            (expected[place], actual[place]) = if are_finite { (one, other) } else { (none, none) };
            let apart = V::steps(expected[place], actual[place]);
            let flags = DIFFERS
                | flag(BEYOND_TOLERANCE, !(is_tolerant & (are_finite & (apart <= ulp) | are_nan)))
                | flag(NOT_FINITE, !are_finite)
                | flag(SIGN_OF_ZERO, V::IS_FLOAT & are_finite & (apart == none))
                | flag(FLUSHED, is_flushed)
                | flag(ROUNDING, !is_flushed & (apart != none) & (apart <= rounding));
            (all_flags[place], steps[place]) = (flag(flags, one != other), apart);
            seen |= all_flags[place];
        }
        let most = gaps.steps.raise(steps, Into::into);
        add_to_histogram::<V>(&mut gaps.at_least, steps, most.into());

        let step_sizes = if V::IS_FLOAT { &[] } else { &self.rule.step_sizes[..len] };
        let reals = Reals::<V> { expected, actual, step_sizes };
        if seen & BEYOND_TOLERANCE != 0 && rtol.or(atol).is_some() {
            reals.tolerate(&mut gaps.flags[..len], atol.unwrap_or(0.0), rtol.unwrap_or(0.0));
        }
        (gaps.absolute.place, gaps.relative.place) = (None, None);
        // Each of these three costs more than the one before, and fewer blocks need it.
        let (absolute, relative) = (gaps.absolute.error, gaps.relative.error);
        let is_bounded =
            V::bounds(reals.expected, most).is_some_and(|[one, other]| one <= absolute && other <= relative);
        if !is_bounded && reals.may_exceed(absolute, relative) {
            reals.raise(&mut gaps.absolute, &mut gaps.relative);
        }
    }
}

/// A block as real numbers, with zeros on both sides wherever one is not finite.
struct Reals<'a, V: Value> {
    expected: &'a [V::Bits],
    actual: &'a [V::Bits],
    step_sizes: &'a [f64],
}

impl<V: Value> Reals<'_, V> {
    /// The error, and the size of the expected value.
    #[inline(always)]
    fn at(&self, place: usize) -> (f64, f64) {
        let real = |bits| if V::IS_FLOAT { V::real(bits) } else { (V::real(bits) * self.step_sizes[place]).max(-1.0) };
        let (expected, actual) = (real(self.expected[place]), real(self.actual[place]));
        ((actual - expected).abs(), expected.abs())
    }

    #[inline(always)]
    fn tolerate(&self, flags: &mut [u8], atol: f64, rtol: f64) {
        for (place, flags) in flags.iter_mut().enumerate() {
            let (error, size) = self.at(place);
            *flags &= !flag(BEYOND_TOLERANCE, (*flags & NOT_FINITE == 0) & (error <= atol + rtol * size));
        }
    }

    #[inline(always)]
    fn may_exceed(&self, absolute: f64, relative: f64) -> bool {
        // Gathers the signs of what is left to spare, which costs less than comparing.
        let mut signs = 0;
        for place in 0..self.expected.len() {
            let (error, size) = self.at(place);
            // The product is too coarse to go by where it is denormal.
            let is_tiny = (size_of::<V::Bits>() == 8) & (error < f64::MIN_POSITIVE);
            let allowed = if is_tiny {
                0.0
            } else if size == 0.0 {
                absolute
            } else {
                relative * size
            };
            signs |= (absolute - error).to_bits() | (allowed - error).to_bits();
        }
        f64::from_bits(signs).is_sign_negative()
    }

    #[inline(always)]
    fn raise(&self, absolute: &mut Largest<f64>, relative: &mut Largest<f64>) {
        // The bits of floats that are not negative sort as the floats do, and integers have a vector maximum.
        let (len, mut errors, mut ratios) = (self.expected.len(), [0i64; BLOCK], [0i64; BLOCK]);
        for place in 0..len {
            let (error, size) = self.at(place);
            let ratio = if size > 0.0 { error / size } else { 0.0 };
            // JSON has no infinity.
            [errors[place], ratios[place]] = [error, ratio].map(|error| error.min(f64::MAX).to_bits() as i64);
        }
        let real = |bits: i64| f64::from_bits(bits as u64);
        absolute.raise(&errors[..len], real);
        relative.raise(&ratios[..len], real);
    }
}

#[inline(always)]
fn add_to_histogram<V: Value>(at_least: &mut Vec<u64>, steps: &[V::Bits], most: u64) {
    let (all, mut counted) = (count_from::<V>(steps, 1), 0);
    let powers = most.checked_ilog2().map_or(0, |power| power as usize + 1);
    at_least.resize(at_least.len().max(powers), 0);
    for power in (0..powers).rev() {
        if counted < all {
            counted = if power == 0 { all } else { count_from::<V>(steps, 1 << power) };
        }
        at_least[power] += u64::from(counted);
    }
}

#[inline(always)]
fn count_from<V: Value>(steps: &[V::Bits], least: u64) -> u16 {
    let least = V::narrow(least);
    steps.iter().fold(0, |sum, &apart| sum + u16::from(apart >= least))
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
