//! The manual's definitions, as plainly as they can be written.

use std::collections::{BTreeMap, BTreeSet};
use std::num::FpCategory::{Subnormal, Zero};

use itertools::Itertools;

use crate::analysis::compare::{Classes, Difference, Sample, Tolerance};
use crate::analysis::element::{ElementType, Number, Scalar};

type Place = (u64, u8);

#[derive(Debug, Default, PartialEq)]
pub struct Summary {
    differing: u64,
    total: u64,
    beyond_tolerance: u64,
    classes: Classes,
    absolute: Option<(f64, Place)>,
    relative: Option<(f64, Place)>,
    ulp: Option<(u64, Place)>,
    histogram: BTreeMap<u64, u64>,
    first: Vec<Place>,
    first_beyond_tolerance: Option<Place>,
    first_nan_or_infinity: Option<Place>,
    indices: (u64, u64),
    stride: Option<u64>,
    lanes: Option<Vec<u8>>,
}

impl From<Difference> for Summary {
    fn from(found: Difference) -> Self {
        let place = |sample: Sample| (sample.index, sample.lane.unwrap_or(0));
        Self {
            differing: found.differing,
            total: found.total,
            beyond_tolerance: found.beyond_tolerance,
            classes: found.classes,
            absolute: found.largest_absolute.map(|largest| (largest.error, place(largest.at))),
            relative: found.largest_relative.map(|largest| (largest.error, place(largest.at))),
            ulp: found.largest_ulp.map(|largest| (largest.error, place(largest.at))),
            histogram: found.ulp_histogram.iter().map(|bucket| (bucket.min, bucket.count)).collect(),
            first: found.first.into_iter().map(place).collect(),
            first_beyond_tolerance: found.first_beyond_tolerance.map(place),
            first_nan_or_infinity: found.first_nan_or_infinity.map(place),
            indices: (found.first_index, found.last_index),
            stride: found.stride,
            lanes: found.lanes,
        }
    }
}

pub fn compare(element: ElementType, tolerance: Tolerance, expected: &[u8], actual: &[u8]) -> Option<Summary> {
    let (mut summary, mut places, size) = (Summary::default(), Vec::new(), element.scalar.size());
    for (index, (expected, actual)) in (0..).zip(expected.chunks(element.size()).zip(actual.chunks(element.size()))) {
        for (lane, (expected, actual)) in (0..element.lanes).zip(expected.chunks(size).zip(actual.chunks(size))) {
            summary.total += 1;
            if expected != actual {
                places.push((index, lane));
                if !summary.add(element.scalar, tolerance, (index, lane), expected, actual) {
                    summary.beyond_tolerance += 1;
                    summary.first_beyond_tolerance.get_or_insert((index, lane));
                }
            }
        }
    }
    if ![Scalar::Half, Scalar::Float, Scalar::Double].contains(&element.scalar) {
        summary.absolute = summary.ulp.take().map(|(error, place)| (error as f64, place));
    }
    let (first, last) = (places.first()?.0, places.last()?.0);
    let lanes: BTreeSet<_> = places.iter().map(|(_, lane)| *lane).collect();
    Some(Summary {
        differing: places.len() as u64,
        indices: (first, last),
        stride: (2..=last - first).rfind(|stride| places.iter().all(|(index, _)| (index - first) % stride == 0)),
        lanes: (lanes.len() < element.lanes.into()).then(|| lanes.into_iter().collect()),
        first: places.into_iter().take(4).collect_vec(),
        ..summary
    })
}

impl Summary {
    /// Returns whether the value passes.
    fn add(&mut self, scalar: Scalar, tolerance: Tolerance, place: Place, expected: &[u8], actual: &[u8]) -> bool {
        let (atol, rtol) = (tolerance.atol.unwrap_or(0.0), tolerance.rtol.unwrap_or(0.0));
        let numbers = (expected.len() == scalar.size()).then(|| (scalar.read(expected), scalar.read(actual)));
        let (one, other, kinds, rounding) = match numbers {
            Some((Number::Half(a), Number::Half(b))) => (a.into(), b.into(), [a.classify(), b.classify()], 4),
            Some((Number::Float(a), Number::Float(b))) => (a.into(), b.into(), [a.classify(), b.classify()], 64),
            Some((Number::Double(a), Number::Double(b))) => (a, b, [a.classify(), b.classify()], 64),
            Some((Number::Signed(a), Number::Signed(b))) => return self.add_integer(a.abs_diff(b), atol, place),
            Some((Number::Unsigned(a), Number::Unsigned(b))) => return self.add_integer(a.abs_diff(b), atol, place),
            _ => {
                self.classes.large += 1;
                return false;
            }
        };
        if !one.is_finite() || !other.is_finite() {
            self.classes.nan_or_infinity += 1;
            self.first_nan_or_infinity.get_or_insert(place);
            return one.is_nan() && other.is_nan() && !tolerance.is_exact();
        }
        let (ulp, error) = (rank(expected).abs_diff(rank(actual)) as u64, (one - other).abs());
        *match kinds {
            [Zero, Zero] => &mut self.classes.sign_of_zero,
            [Zero, Subnormal] | [Subnormal, Zero] => &mut self.classes.flushed_denormal,
            _ if ulp <= rounding => &mut self.classes.rounding,
            _ => &mut self.classes.large,
        } += 1;
        if ulp > 0 {
            *self.histogram.entry(1 << ulp.ilog2()).or_default() += 1;
        }
        raise(&mut self.ulp, ulp, place);
        raise(&mut self.absolute, error.min(f64::MAX), place);
        raise(&mut self.relative, if one == 0.0 { 0.0 } else { (error / one.abs()).min(f64::MAX) }, place);
        !tolerance.is_exact() && (ulp <= tolerance.ulp.unwrap_or(0) || error <= atol + rtol * one.abs())
    }

    fn add_integer(&mut self, error: u64, atol: f64, place: Place) -> bool {
        self.classes.large += 1;
        raise(&mut self.ulp, error, place);
        error as f64 <= atol
    }
}

/// A float's position among all of its type, counted from zero.
fn rank(bytes: &[u8]) -> i128 {
    let (bits, sign) = (bytes.iter().rfold(0, |bits, &byte| bits * 256 + i128::from(byte)), 1 << (8 * bytes.len() - 1));
    if bits >= sign { sign - bits } else { bits }
}

fn raise<T: PartialOrd + Default + Copy>(largest: &mut Option<(T, Place)>, error: T, place: Place) {
    if error > largest.map_or(T::default(), |(error, _)| error) {
        *largest = Some((error, place));
    }
}
