//! The work-group sizes that are worth timing.

use itertools::Itertools;
use trace_format::model::Sizes;

use crate::analysis::sizes::items;

const MOST_SIZES: usize = 24;
/// No device allows larger work-groups.
const LARGEST_GROUP: u64 = 8192;
/// Groups outside this range seldom win, so they are the first to go when there are too many.
const USUAL_ITEMS: std::ops::RangeInclusive<u64> = 16..=1024;

/// Sizes that divide `global` and are legal, from the smallest.
pub fn sizes(global: &[u64], is_legal: impl Fn(&Sizes) -> bool) -> Vec<Sizes> {
    let all = global.iter().map(|&extent| divisors(extent)).multi_cartesian_product().map(Sizes::from_vec);
    let mut sizes = all.filter(|sizes| items(sizes) <= LARGEST_GROUP && is_legal(sizes)).collect_vec();
    sizes.sort_by_key(|sizes| items(sizes));
    // Neighbours along the first axis usually share cache lines, so wide groups go before tall ones.
    let preferences: [&dyn Fn(&Sizes) -> bool; 2] =
        [&|sizes| USUAL_ITEMS.contains(&items(sizes)), &|sizes| sizes.iter().all(|&size| size <= sizes[0])];
    for is_preferred in preferences {
        if sizes.len() > MOST_SIZES && sizes.iter().filter(|sizes| is_preferred(sizes)).count() >= MOST_SIZES / 2 {
            sizes.retain(|sizes| is_preferred(sizes));
        }
    }
    let kept = sizes.len().min(MOST_SIZES);
    (0..kept).map(|step| sizes[step * (sizes.len() - 1) / (kept - 1).max(1)].clone()).collect()
}

/// Powers of two, where those reach a useful size, and otherwise any.
fn divisors(extent: u64) -> Vec<u64> {
    let all = (1..=extent.min(LARGEST_GROUP)).filter(|&size| extent.is_multiple_of(size));
    all.filter(|size| size.is_power_of_two() || !extent.is_multiple_of(64)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn up_to(most: u64, global: &[u64]) -> Vec<String> {
        let found = sizes(global, |sizes| items(sizes) <= most);
        found.iter().map(|sizes| sizes.iter().join("x")).collect()
    }

    #[test]
    fn sizes_divide_the_range_and_are_legal() {
        assert_eq!(up_to(16, &[1920]), ["1", "2", "4", "8", "16"]);
        assert_eq!(up_to(25, &[1000]), ["1", "2", "4", "5", "8", "10", "20", "25"]);
        assert_eq!(up_to(256, &[1009]), ["1"]);
        assert!(up_to(0, &[64]).is_empty() && up_to(256, &[0]).is_empty());
    }

    #[test]
    fn the_usual_shapes_outlast_the_rest() {
        let found = up_to(256, &[1024, 1024]);
        assert!(["8x8", "16x16", "32x8", "256x1"].iter().all(|usual| found.contains(&usual.to_string())), "{found:?}");
        assert_eq!(up_to(4096, &[360, 360, 360]).iter().unique().count(), MOST_SIZES);
    }
}
