//! Where the values that differ lie: their range, their stride, their lanes and the box around them.

use num_integer::Integer;
use trace_format::model::{Image, NdRange};

use super::difference::{Bounds, Difference};
use super::gaps::BLOCK;
use crate::analysis::element::ElementType;
use crate::analysis::image;

/// What an element's index stands for.
#[derive(Clone, Debug, Default)]
pub enum Shape {
    #[default]
    List,
    Image(Image),
    /// One element for each work-item of this range, the first dimension varying fastest.
    Range(NdRange),
}

pub(super) struct Spread {
    lanes: usize,
    /// The elements in a row and the rows in a slice.
    grid: [u64; 2],
    first: Option<u64>,
    last: u64,
    /// The greatest common divisor of the distances between elements that differ.
    stride: u64,
    /// The flags that have been seen at each place in a block.
    pub seen: Vec<u8>,
    min: [u64; 3],
    max: [u64; 3],
}

impl Spread {
    pub fn new(values: ElementType, shape: &Shape) -> Self {
        let extent = match shape {
            Shape::List => &[],
            Shape::Image(image) => &image.extent[..],
            Shape::Range(range) => range.global.as_deref().unwrap_or_default(),
        };
        Self {
            lanes: values.stored_lanes.into(),
            grid: [0, 1].map(|axis| extent.get(axis).map_or(u64::MAX, |&size| size.max(1))),
            first: None,
            last: 0,
            stride: 0,
            seen: Vec::new(),
            min: [u64::MAX; 3],
            max: [0; 3],
        }
    }

    /// Takes in the flags of a block that starts at the element `start`, of which `differing` are set.
    pub fn add(&mut self, start: u64, flags: &[u8], differing: u64) {
        let differs = |flags: &u8| *flags != 0;
        if self.stride != 1 && !self.keeps_stride(start, flags, differing) {
            for (index, _) in (start..).zip(flags.chunks(self.lanes)).filter(|(_, lanes)| lanes.iter().any(differs)) {
                self.stride = self.stride.gcd(&(index - *self.first.get_or_insert(index)));
            }
        }
        let ([width, height], mut row_start, mut rest) = (self.grid, start, flags);
        while !rest.is_empty() {
            let in_row = (width - row_start % width).min(BLOCK as u64);
            let (row, later) = rest.split_at((in_row as usize * self.lanes).min(rest.len()));
            for place in row.iter().position(differs).into_iter().chain(row.iter().rposition(differs)) {
                self.last = row_start + (place / self.lanes) as u64;
                let (x, row) = (self.last % width, self.last / width);
                for (axis, coordinate) in [x, row % height, row / height].into_iter().enumerate() {
                    (self.min[axis], self.max[axis]) = (self.min[axis].min(coordinate), self.max[axis].max(coordinate));
                }
            }
            (row_start, rest) = (row_start + in_row, later);
        }
    }

    /// Whether all that differ in a block lie where the stride so far expects them.
    fn keeps_stride(&self, start: u64, flags: &[u8], differing: u64) -> bool {
        let Some(first) = self.first.filter(|_| self.stride > 0) else { return false };
        let skipped = (start - first).next_multiple_of(self.stride) - (start - first);
        let expected = (skipped as usize * self.lanes..flags.len()).step_by(self.stride as usize * self.lanes);
        let in_lane =
            |lane| expected.clone().filter(|place| flags.get(place + lane).is_some_and(|flags| *flags != 0)).count();
        (0..self.lanes).map(in_lane).sum::<usize>() as u64 == differing
    }

    pub fn describe(&self, values: ElementType, shape: &Shape, difference: &mut Difference) {
        let has_differed = |&lane: &u8| self.seen.iter().skip(lane.into()).step_by(self.lanes).any(|seen| *seen != 0);
        let lanes: Vec<_> = (0..values.lanes).filter(has_differed).collect();
        difference.lanes = (lanes.len() < values.lanes.into()).then_some(lanes);
        (difference.first_index, difference.last_index) = (self.first.unwrap_or(0), self.last);
        difference.stride = Some(self.stride).filter(|&stride| stride > 1);
        let bounds = |dimensions: usize, convert: &dyn Fn(usize, u64) -> u64| {
            let corner = |corner: [u64; 3]| (0..dimensions.min(3)).map(|axis| convert(axis, corner[axis])).collect();
            Bounds { min: corner(self.min), max: corner(self.max) }
        };
        match shape {
            Shape::List => {}
            Shape::Image(image) => difference.pixels = Some(bounds(image::dimensions(image), &|_, pixel| pixel)),
            Shape::Range(NdRange { dimensions, local, .. }) => {
                let dimensions = *dimensions as usize;
                difference.work_items = Some(bounds(dimensions, &|_, item| item));
                difference.work_groups =
                    local.as_ref().map(|local| bounds(local.len(), &|axis, item| item / local[axis].max(1)));
            }
        }
    }
}
