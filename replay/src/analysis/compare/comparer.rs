//! Sums up the differences in one argument, from its contents in pieces and in constant memory.

use super::criteria::Tolerance;
use super::difference::{Bucket, Classes, Difference, Extreme, Sample};
use super::gaps::{self, BEYOND_TOLERANCE, BLOCK, DIFFERS, Gaps, NOT_FINITE, Rule};
use super::reading::Reading;
use super::spread::{Shape, Spread};
use crate::analysis::element::{ElementType, Scalar};
use crate::analysis::image;

const SAMPLES: usize = 4;

pub struct Comparer {
    reading: Reading,
    /// The bits that hold values, for a whole block that starts anywhere in the first `period`. Empty if all do.
    mask: Vec<u8>,
    period: u64,
    rooms: [Vec<u8>; 3],
    sum: Sum,
}

struct Sum {
    values: ElementType,
    shape: Shape,
    rule: Rule,
    gaps: Gaps,
    spread: Spread,
    differing: u64,
    beyond_tolerance: u64,
    classes: Classes,
    first: Vec<Pair>,
    first_beyond_tolerance: Option<Pair>,
    first_not_finite: Option<Pair>,
    /// Where the errors in ULP, the absolute and the relative ones are largest.
    largest: [Option<Pair>; 3],
}

/// Two values at one place, counted in stored lanes. The last of an argument may be cut short.
#[derive(Clone, Copy)]
struct Pair {
    place: u64,
    bytes: [[u8; 8]; 2],
    len: usize,
}

impl Comparer {
    pub fn new(reading: Reading, shape: Shape, tolerance: Tolerance) -> Self {
        let values = reading.values();
        let elements = BLOCK / usize::from(values.stored_lanes);
        let sum = Sum {
            values,
            rule: Rule { scalar: values.scalar, tolerance, step_sizes: reading.steps().repeat(elements) },
            gaps: Gaps::default(),
            spread: Spread::new(values, &shape),
            shape,
            differing: 0,
            beyond_tolerance: 0,
            classes: Classes::default(),
            first: Vec::new(),
            first_beyond_tolerance: None,
            first_not_finite: None,
            largest: [None; 3],
        };
        let unit = reading.mask().unwrap_or_default();
        let mask = unit.iter().cycle().take(elements * reading.stored.size() + unit.len()).copied().collect();
        Self { reading, mask, period: unit.len() as u64, rooms: Default::default(), sum }
    }

    /// Compares two pieces of one length, which lie `offset` bytes into the contents. Pieces come in order
    /// and start where elements do. Those that are equal may be left out.
    pub fn feed(&mut self, offset: u64, expected: &[u8], actual: &[u8]) {
        let (size, elements) = (self.reading.stored.size(), BLOCK / usize::from(self.sum.values.stored_lanes));
        let blocks = expected.chunks(elements * size).zip(actual.chunks(elements * size));
        for (start, (expected, mut actual)) in (offset / size as u64..).step_by(elements).zip(blocks) {
            if expected == actual {
                continue;
            }
            let [masked, expected_room, actual_room] = &mut self.rooms;
            if !self.mask.is_empty() {
                masked.clear();
                masked.extend(actual);
                let at = start * size as u64;
                let len = self.reading.masked_len().saturating_sub(at).min(masked.len() as u64) as usize;
                take_padding(&mut masked[..len], expected, &self.mask[(at % self.period) as usize..]);
                actual = masked;
            }
            self.sum.add(start, self.reading.unpack(expected, expected_room), self.reading.unpack(actual, actual_room));
        }
    }

    /// `len` is the size of the contents in bytes. `None` if no value differs.
    pub fn finish(&self, len: u64) -> Option<Difference> {
        let (sum, stored) = (&self.sum, self.reading.stored);
        if sum.differing == 0 {
            return None;
        }
        let (size, lanes) = (stored.size() as u64, u64::from(sum.values.lanes));
        let mut difference = Difference {
            element_type: self.reading.name(),
            differing: sum.differing,
            total: len / size * lanes + (len % size).div_ceil(stored.scalar.size() as u64).min(lanes),
            beyond_tolerance: sum.beyond_tolerance,
            classes: sum.classes,
            ulp_histogram: sum.histogram(),
            first: sum.first.iter().map(|pair| sum.sample(pair)).collect(),
            first_beyond_tolerance: sum.first_beyond_tolerance.map(|pair| sum.sample(&pair)),
            first_nan_or_infinity: sum.first_not_finite.map(|pair| sum.sample(&pair)),
            ..Difference::default()
        };
        let [steps, absolute, relative] = sum.largest.map(|pair| pair.map(|pair| sum.sample(&pair)));
        if sum.rule.is_real() {
            difference.largest_ulp = steps.map(|at| Extreme { error: sum.gaps.steps.error, at });
            difference.largest_absolute = absolute.map(|at| Extreme { error: sum.gaps.absolute.error, at });
            difference.largest_relative = relative.map(|at| Extreme { error: sum.gaps.relative.error, at });
        } else if stored.scalar != Scalar::Byte {
            difference.largest_absolute = steps.map(|at| Extreme { error: sum.gaps.steps.error as f64, at });
        }
        sum.spread.describe(sum.values, &sum.shape, &mut difference);
        Some(difference)
    }
}

/// Gives `actual` the expected bits wherever `mask` has none set.
pub(super) fn take_padding(actual: &mut [u8], expected: &[u8], mask: &[u8]) {
    for ((actual, expected), mask) in actual.iter_mut().zip(expected).zip(mask) {
        *actual = *actual & mask | expected & !mask;
    }
}

impl Sum {
    /// Takes in a block that starts at the element `start`.
    fn add(&mut self, start: u64, expected: &[u8], actual: &[u8]) {
        let size = self.values.scalar.size();
        self.gaps.measure(&self.rule, expected, actual);
        let (whole, flags) = (expected.len() / size, &mut self.gaps.flags);
        if let Some(cut_short) = flags.get_mut(whole) {
            *cut_short =
                if expected[whole * size..] == actual[whole * size..] { 0 } else { DIFFERS | BEYOND_TOLERANCE };
        }
        let [differing, beyond_tolerance, rounding, flushed, not_finite, sign_of_zero] =
            gaps::tally(flags, &mut self.spread.seen);
        if differing == 0 {
            return;
        }
        self.differing += differing;
        self.beyond_tolerance += beyond_tolerance;
        self.classes.rounding += rounding;
        self.classes.flushed_denormal += flushed;
        self.classes.nan_or_infinity += not_finite;
        self.classes.sign_of_zero += sign_of_zero;
        self.classes.large += differing - rounding - flushed - not_finite - sign_of_zero;
        self.spread.add(start, flags, differing);

        let pair = |place: usize| {
            let len = size.min(expected.len() - place * size);
            let mut bytes = [[0; 8]; 2];
            bytes[0][..len].copy_from_slice(&expected[place * size..][..len]);
            bytes[1][..len].copy_from_slice(&actual[place * size..][..len]);
            Pair { place: start * u64::from(self.values.stored_lanes) + place as u64, bytes, len }
        };
        let flags = &*flags;
        let flagged = |flag: u8| (0..flags.len()).filter(move |&place| flags[place] & flag != 0).map(pair);
        self.first.extend(flagged(DIFFERS).take(SAMPLES - self.first.len()));
        for (first, flag, count) in [
            (&mut self.first_beyond_tolerance, BEYOND_TOLERANCE, beyond_tolerance),
            (&mut self.first_not_finite, NOT_FINITE, not_finite),
        ] {
            if first.is_none() && count > 0 {
                *first = flagged(flag).next();
            }
        }
        let places = [self.gaps.steps.place, self.gaps.absolute.place, self.gaps.relative.place];
        for (largest, place) in self.largest.iter_mut().zip(places) {
            *largest = place.map(pair).or(*largest);
        }
    }

    fn sample(&self, pair: &Pair) -> Sample {
        let lanes = u64::from(self.values.stored_lanes);
        let index = pair.place / lanes;
        let lane = ElementType::packed(self.values.scalar, 1);
        let [mut expected, mut actual] = pair.bytes.map(|bytes| lane.format(&bytes[..pair.len]));
        // Two NaNs look alike.
        if expected == actual {
            [expected, actual] = pair.bytes.map(|bytes| format!("{expected} ({:#x})", u64::from_le_bytes(bytes)));
        }
        Sample {
            index,
            lane: (self.values.lanes > 1).then_some((pair.place % lanes) as u8),
            pixel: if let Shape::Image(image) = &self.shape { Some(image::coordinates(image, index)) } else { None },
            expected,
            actual,
        }
    }

    fn histogram(&self) -> Vec<Bucket> {
        let at_least = |power: usize| self.gaps.at_least.get(power).copied().unwrap_or(0);
        let bucket = |power| Bucket {
            min: 1u64 << power,
            max: u64::MAX >> (63 - power),
            count: at_least(power) - at_least(power + 1),
        };
        (0..self.gaps.at_least.len()).map(bucket).filter(|bucket| bucket.count > 0).collect()
    }
}
