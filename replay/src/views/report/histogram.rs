//! How many values are how far off.

use crate::analysis::compare::Difference;

const TALLEST: f64 = 72.0;
/// The largest error of each bar. Rounding, which is what a reader must tell from the rest, gets most of them.
const BINS: [(u64, &str); 8] = [
    (1, "1"),
    (3, "2–3"),
    (7, "4–7"),
    (15, "8–15"),
    (255, "16–255"),
    ((1 << 12) - 1, "256–4095"),
    ((1 << 20) - 1, "4096–2²⁰"),
    (u64::MAX, "more"),
];

pub struct Histogram {
    pub bars: Vec<Bar>,
    pub unit: &'static str,
}

pub struct Bar {
    pub label: &'static str,
    pub count: u64,
    pub tone: &'static str,
    /// In pixels.
    pub height: u32,
}

impl Histogram {
    pub fn new(difference: &Difference) -> Self {
        let Difference { total, differing, classes, ulp_histogram, .. } = difference;
        let has_ulps = !ulp_histogram.is_empty() || classes.nan_or_infinity + classes.sign_of_zero > 0;
        let mut counts = vec![("equal", total - differing, "good")];
        if has_ulps {
            let mut bins = BINS.map(|(_, label)| (label, 0, if difference.is_tolerated() { "unknown" } else { "bad" }));
            for bucket in ulp_histogram {
                bins[BINS.partition_point(|(largest, _)| *largest < bucket.max)].1 += bucket.count;
            }
            counts.push(("±0", classes.sign_of_zero, "unknown"));
            counts.extend(bins);
            counts.push(("NaN or ∞", classes.nan_or_infinity, "bad"));
        } else {
            counts.push(("not equal", *differing, "bad"));
        }
        let scale = |count: u64| (count as f64).ln_1p();
        let bar =
            |(label, count, tone)| Bar { label, count, tone, height: (TALLEST * scale(count) / scale(*total)) as u32 };
        Self { bars: counts.into_iter().map(bar).collect(), unit: if has_ulps { "in ULP" } else { "as integers" } }
    }
}
