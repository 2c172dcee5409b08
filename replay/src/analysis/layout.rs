//! Lays a recorded allocation out on a device whose limits may be tighter than the recorded one's.

use std::ops::Range;

use itertools::Itertools;

/// A part of a recorded allocation that gets device memory of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Extent {
    pub start: u64,
    pub end: u64,
    /// Unused bytes in front, which bring the sub-buffers in it into alignment.
    pub padding: u64,
}

impl Extent {
    pub fn whole(size: u64) -> Self {
        Self { start: 0, end: size, padding: 0 }
    }

    /// With `guard` more bytes on each side.
    pub fn widened(self, guard: u64) -> Self {
        Self { end: self.end + guard, padding: self.padding + guard, ..self }
    }

    pub fn size(&self) -> u64 {
        (self.end - self.start).saturating_add(self.padding)
    }

    pub fn holds(&self, range: &Range<u64>) -> bool {
        self.start <= range.start && range.end <= self.end
    }

    /// Where an offset in the allocation lies in the device's memory.
    pub fn place(&self, offset: u64) -> u64 {
        offset - self.start + self.padding
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub alignment: u64,
    pub largest: u64,
}

/// The extents for an allocation of `size` bytes, of which a dispatch reaches `regions`, through
/// sub-buffers that start at `origins`. The allocation stays whole if it can, so that a kernel which
/// overruns a sub-buffer does no more harm than it did; else only what overlaps stays together.
pub fn plan(size: u64, regions: &[Range<u64>], origins: &[u64], limits: Limits) -> Result<Vec<Extent>, String> {
    if let Ok(whole) = fit(0..size, origins.iter().copied(), limits) {
        return Ok(vec![whole]);
    }
    part(regions, origins, limits)
}

/// An extent for each run of regions that overlap.
pub fn part(regions: &[Range<u64>], origins: &[u64], limits: Limits) -> Result<Vec<Extent>, String> {
    let sorted = regions.iter().cloned().sorted_by_key(|region| region.start);
    let clusters = sorted.coalesce(|a, b| if b.start < a.end { Ok(a.start..a.end.max(b.end)) } else { Err((a, b)) });
    clusters
        .map(|range| fit(range.clone(), origins.iter().copied().filter(|origin| range.contains(origin)), limits))
        .collect()
}

fn fit(range: Range<u64>, origins: impl Iterator<Item = u64>, limits: Limits) -> Result<Extent, String> {
    let Limits { alignment, largest } = limits;
    let padding =
        match origins.map(|origin| (alignment - (origin - range.start) % alignment) % alignment).all_equal_value() {
            Ok(padding) => padding,
            Err(None) => 0,
            Err(Some(_)) => {
                return Err(format!(
                    "its arguments share memory at offsets that the device cannot align to {alignment} bytes"
                ));
            }
        };
    let extent = Extent { start: range.start, end: range.end, padding };
    if extent.size() > largest {
        return Err(too_large(extent.size(), largest));
    }
    Ok(extent)
}

pub fn too_large(size: u64, largest: u64) -> String {
    format!("it needs {size} bytes in one allocation, and the device allows {largest}")
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMITS: Limits = Limits { alignment: 4096, largest: 1 << 20 };

    #[test]
    fn padding_aligns_sub_buffers_that_are_out_by_the_same_amount() {
        let extents = plan(16384, &[128..8192, 4224..9000], &[128, 4224], LIMITS).unwrap();
        assert_eq!(extents, [Extent { start: 0, end: 16384, padding: 3968 }]);
        assert_eq!(extents[0].place(4224), 8192);
    }

    #[test]
    fn regions_that_do_not_overlap_are_parted_when_they_must_be() {
        let parted = [Extent { start: 0, end: 128, padding: 0 }, Extent { start: 128, end: 256, padding: 0 }];
        assert_eq!(plan(4096, &[128..256, 0..128], &[128, 0], LIMITS).unwrap(), parted);
        let byte_aligned = Limits { alignment: 1, ..LIMITS };
        assert_eq!(plan(1 << 30, &[0..128, 128..256], &[0, 128], byte_aligned).unwrap(), parted);
    }

    #[test]
    fn aliasing_is_never_given_up() {
        assert!(plan(4096, &[0..256, 128..512], &[0, 128], LIMITS).unwrap_err().contains("4096 bytes"));
    }
}
