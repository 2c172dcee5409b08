//! The comparer, on the contents of one argument.

use opencl_sys::*;
use proptest::collection::vec;
use proptest::option::of;
use proptest::prelude::*;
use proptest::sample::select;
use trace_format::model::Image;

use super::naive::{self, Summary};
use crate::analysis::compare::comparer::Comparer;
use crate::analysis::compare::spread::Shape;
use crate::analysis::compare::{Bounds, Difference, Reading, Tolerance, parse_type};
use crate::analysis::element::{ElementType, Scalar};

const ONE_ULP: Tolerance = Tolerance { ulp: Some(1), rtol: None, atol: None };

pub fn elements() -> impl Strategy<Value = ElementType> {
    use Scalar::*;
    let scalars = select(vec![
        Char, UChar, Short, UShort, Int, UInt, Long, ULong, Half, Half, Float, Float, Double, Double, Byte,
    ]);
    let lanes = select(vec![(1, 1), (1, 1), (2, 2), (3, 4), (3, 3), (4, 4), (5, 5), (16, 16)]);
    (scalars, lanes).prop_map(|(scalar, (lanes, stored_lanes))| ElementType {
        scalar,
        lanes,
        stored_lanes,
        padding: None,
    })
}

pub fn tolerances() -> impl Strategy<Value = Tolerance> {
    let (ulp, rtol, atol) =
        (select(vec![0, 2, 300, u64::MAX]), select(vec![0.0, 1e-6, 0.5]), select(vec![1e-30, 1.5, 1e9]));
    prop_oneof![
        Just(Tolerance::default()),
        (of(ulp), of(rtol), of(atol)).prop_map(|(ulp, rtol, atol)| Tolerance { ulp, rtol, atol })
    ]
}

/// The bits of a value of `size` bytes: often a zero, a denormal, an infinity, a NaN or a neighbour of one.
fn bits(size: usize, kind: u8, noise: u64) -> u64 {
    let sign = 1u64 << (8 * size - 1);
    let infinity = match size {
        2 => 0x7c00,
        4 => f32::INFINITY.to_bits().into(),
        _ => f64::INFINITY.to_bits(),
    };
    match kind {
        0 => noise & sign,
        1 => noise & (sign | 0x1ff),
        2 => (infinity - 1 + noise % 4) | noise & sign,
        _ => noise,
    }
}

proptest! {
    #![proptest_config(super::cases(600))]

    #[test]
    fn any_cutting_into_pieces_gives_what_the_naive_comparison_does(
        element in elements(),
        tolerance in tolerances(),
        values in vec((0..6u8, any::<u64>(), 0..12u8, any::<u64>()), 1..40),
        (count, period, cut) in (1..4000usize, select(vec![1, 1, 2, 6, 16, 1600]), 0..8usize),
        piece in prop_oneof![1..4usize, 1..2000usize],
    ) {
        let size = element.scalar.size();
        let (mut expected, mut actual) = (Vec::new(), Vec::new());
        for (place, &(kind, noise, change, other_noise)) in (0..count).zip(values.iter().cycle()) {
            let one = bits(size, kind, noise.rotate_left(place as u32 / 40));
            let other = match change {
                _ if place % period != 1 % period => one,
                0..4 => bits(size, change, other_noise),
                4..8 => one.wrapping_add(other_noise % (3 << (2 * (change - 4)))),
                _ => one,
            };
            expected.extend(&one.to_le_bytes()[..size]);
            actual.extend(&other.to_le_bytes()[..size]);
        }
        let (len, piece) = (expected.len() - cut % size, piece * element.size());
        let (expected, actual) = (&expected[..len], &actual[..len]);
        let mut comparer = Comparer::new(Reading::plain(element), Shape::List, tolerance);
        for (number, (expected, actual)) in expected.chunks(piece).zip(actual.chunks(piece)).enumerate() {
            comparer.feed((number * piece) as u64, expected, actual);
        }
        prop_assert_eq!(comparer.finish(len as u64).map(Summary::from), naive::compare(element, tolerance, expected, actual));
    }

    #[test]
    fn the_box_holds_just_the_pixels_that_differ(extent in [1..900u64, 1..5u64, 1..4u64], picks in vec(any::<u64>(), 1..4)) {
        let [width, height, depth] = extent;
        let image = Image { image_type: CL_MEM_OBJECT_IMAGE3D, extent, ..row(CL_RG, CL_UNSIGNED_INT8, 2, 1) };
        let expected = vec![0; (2 * width * height * depth) as usize];
        let (mut actual, mut bounds) = (expected.clone(), Bounds { min: vec![u64::MAX; 3], max: vec![0; 3] });
        for pick in picks {
            let pixel = [pick % width, (pick >> 20) % height, (pick >> 40) % depth];
            actual[2 * (pixel[0] + width * (pixel[1] + height * pixel[2])) as usize + (pick >> 63) as usize] = 1;
            for (axis, coordinate) in pixel.into_iter().enumerate() {
                (bounds.min[axis], bounds.max[axis]) = (bounds.min[axis].min(coordinate), bounds.max[axis].max(coordinate));
            }
        }
        prop_assert_eq!(pixels(image, Tolerance::default(), &expected, &actual).unwrap().pixels, Some(bounds));
    }
}

fn row(channel_order: u32, channel_type: u32, pixel_size: u64, width: u64) -> Image {
    let (image_type, extent) = (CL_MEM_OBJECT_IMAGE1D, [width, 1, 1]);
    Image { image_type, channel_order, channel_type, pixel_size, extent, row_pitch: pixel_size * width }
}

fn whole(mut comparer: Comparer, expected: &[u8], actual: &[u8]) -> Option<Difference> {
    comparer.feed(0, expected, actual);
    comparer.finish(expected.len() as u64)
}

fn pixels(image: Image, tolerance: Tolerance, expected: &[u8], actual: &[u8]) -> Option<Difference> {
    whole(Comparer::new(Reading::pixels(&image), Shape::Image(image), tolerance), expected, actual)
}

#[test]
fn no_tolerance_passes_a_nan_or_an_infinity_for_anything_else() {
    let widest = Tolerance { ulp: Some(u64::MAX), rtol: Some(f64::MAX), atol: Some(f64::MAX) };
    let compare = |expected: f32, actual: f32| {
        let comparer = Comparer::new(Reading::plain(parse_type("float").unwrap()), Shape::List, widest);
        whole(comparer, &expected.to_le_bytes(), &actual.to_le_bytes()).unwrap()
    };
    for (one, other) in
        [(f32::NAN, 1.0), (f32::NAN, f32::INFINITY), (f32::INFINITY, f32::MAX), (f32::INFINITY, f32::NEG_INFINITY)]
    {
        assert!(!compare(one, other).is_tolerated() && !compare(other, one).is_tolerated(), "{one} {other}");
    }
    let payloads = compare(f32::from_bits(0x7fc0_0000), f32::from_bits(0xffc0_0001));
    assert!(payloads.is_tolerated());
    assert_eq!(payloads.first[0].actual, "NaN (0xffc00001)");
}

#[test]
fn normalised_channels_are_judged_as_the_numbers_that_they_stand_for() {
    let found = pixels(row(CL_RG, CL_UNORM_INT8, 2, 2), ONE_ULP, &[0, 9, 0, 102], &[0, 10, 0, 153]).unwrap();
    assert_eq!((found.beyond_tolerance, found.classes.rounding, found.classes.large), (1, 1, 1));
    assert!((found.largest_absolute.unwrap().error - 0.2).abs() < 1e-12);
    assert_eq!((found.largest_ulp.unwrap().error, found.lanes), (51, Some(vec![1])));
    // Both of the lowest two signed values stand for -1.
    let exactly = Tolerance { atol: Some(0.0), ..Tolerance::default() };
    assert!(pixels(row(CL_R, CL_SNORM_INT8, 1, 1), exactly, &[0x80], &[0x81]).unwrap().is_tolerated());
}

#[test]
fn packed_pixels_are_compared_by_channel_and_their_unused_bits_are_not() {
    let compare = |order, channel_type, size: usize, expected: u32, actual: u32| {
        pixels(
            row(order, channel_type, size as u64, 1),
            ONE_ULP,
            &expected.to_le_bytes()[..size],
            &actual.to_le_bytes()[..size],
        )
    };
    let red = compare(CL_RGB, CL_UNORM_SHORT_565, 2, 0x0800, 0x1000).unwrap();
    assert_eq!((red.is_tolerated(), red.total, red.first[0].lane, &*red.first[0].actual), (true, 3, Some(0), "2"));
    let alpha = compare(CL_RGBA, CL_UNORM_INT_101010_2, 4, 0, 3).unwrap();
    assert_eq!((alpha.largest_absolute.unwrap().error, alpha.lanes), (1.0, Some(vec![3])));
    assert_eq!(compare(CL_RGB, CL_UNORM_SHORT_555, 2, 5, 0x8005), None);
    assert_eq!(compare(CL_RGBx, CL_UNORM_INT_101010, 4, 5, 0xc000_0005), None);
    assert_eq!(compare(CL_sRGBx, CL_UNORM_INT8, 4, 5, 0xff00_0005), None);
}
