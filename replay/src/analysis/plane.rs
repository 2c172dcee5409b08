//! An argument's contents as rows of pixels.

use itertools::Itertools;
use trace_format::model::{Arg, Image};

use super::argument::Argument;
use super::element::{ElementType, Number};
use super::launch::Launch;
use super::sizes;

/// The slices of a volume and the layers of an array lie one under another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Plane {
    pub width: u64,
    /// The last row may be short.
    pub height: u64,
    pub pixel: ElementType,
    /// What gives the channels their meaning.
    pub image: Option<Image>,
}

impl Plane {
    /// `size` bytes in rows of `width` elements. A vector too wide for a colour is a pixel for each lane.
    pub fn of_width(width: u64, element: ElementType, size: u64) -> Self {
        let (width, pixel) = match element.lanes {
            ..=4 => (width, element),
            lanes => (width.saturating_mul(lanes.into()), ElementType::packed(element.scalar, 1)),
        };
        Self { width, height: (size / pixel.size() as u64).div_ceil(width), pixel, image: None }
    }

    /// `None` unless the argument is an image, or the range has several rows.
    pub fn of(launch: &Launch, argument: &Argument, element: ElementType, size: u64) -> Option<Self> {
        let count = size / element.size() as u64;
        let width = match (argument.image(), launch.dispatch().range.global.as_deref()) {
            (Some(image), _) if element == super::image::pixel_type(image) => {
                return Some(Self { image: Some(*image), ..Self::of_width(image.extent[0].max(1), element, size) });
            }
            (Some(image), _) => image.row_size().div_ceil(element.size() as u64),
            (None, Some([width, rest @ ..])) if !rest.is_empty() => {
                row_length(count, [*width, sizes::items(rest)], &integers(launch))
            }
            (None, _) => return None,
        };
        (count > 0).then(|| Self::of_width(width.clamp(1, count), element, size))
    }
}

/// The by-value arguments that could be a width or a height.
fn integers(launch: &Launch) -> Vec<u64> {
    let integer = |argument: &Argument| {
        let Arg::Value(bytes) = &argument.arg else { return None };
        match argument.element_type().read(bytes).exactly_one().ok()? {
            Number::Signed(value) => value.try_into().ok(),
            Number::Unsigned(value) => Some(value),
            Number::Half(_) | Number::Float(_) | Number::Double(_) | Number::Byte(_) => None,
        }
    };
    launch.arguments.iter().filter_map(integer).filter(|&value| value > 1).collect()
}

/// A buffer does not say how long its rows are. The range does, unless it was rounded up to whole
/// work-groups or each work-item makes a tile: then the kernel is told the true size.
fn row_length(count: u64, [width, rows]: [u64; 2], told: &[u64]) -> u64 {
    if width.checked_mul(rows) == Some(count) {
        return width;
    }
    let misfit = |a: u64, b: u64| (a as f64 / b as f64).ln().abs();
    let pairs = told.iter().copied().permutations(2).filter(|pair| pair[0].checked_mul(pair[1]) == Some(count));
    match pairs.map(|pair| (misfit(pair[0], width) + misfit(pair[1], rows), pair[0])).min_by(|a, b| a.0.total_cmp(&b.0))
    {
        Some((_, told)) => told,
        None if rows > 1 && count.is_multiple_of(rows) && count / rows >= width => count / rows,
        None => width,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_follow_the_range_or_the_size_that_the_kernel_is_told() {
        assert_eq!(row_length(64 * 32, [64, 32], &[32, 64]), 64);
        assert_eq!(row_length(100 * 30, [112, 32], &[30, 7, 100]), 100);
        assert_eq!(row_length(80 * 32, [64, 32], &[]), 80);
        assert_eq!(row_length(1001, [64, 32], &[]), 64);
    }
}
