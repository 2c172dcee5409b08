//! The text for a [`Difference`]: the answer on one line, and then the evidence.

use itertools::Itertools;

use crate::analysis::argument;
use crate::analysis::compare::{Bounds, Bucket, Classes, Difference, Sample};

/// A longer histogram has its last buckets joined.
const BUCKETS_SHOWN: usize = 6;

/// What differs, how much of it, and by how much.
pub fn headline(difference: &Difference) -> String {
    let Difference { differing, total, beyond_tolerance, element_type, classes, .. } = difference;
    let holder = match difference.arg {
        Some(index) => argument::title(index, difference.name.as_deref()),
        None => format!("memory {}, outside the arguments", difference.memory),
    };
    let values = if element_type == "byte" { "bytes".into() } else { format!("{element_type} values") };
    let verb = if *differing == 1 { "differs" } else { "differ" };
    let size = match (&difference.largest_ulp, &difference.largest_absolute) {
        (Some(ulp), _) if classes.large + classes.flushed_denormal == 0 => Some(format!("{} ULP", ulp.error)),
        (_, absolute) => absolute.as_ref().map(|absolute| rounded(absolute.error)),
    };
    let size = match (classes.nan_or_infinity, size) {
        (0, Some(size)) => format!(", by {}{size}", if *differing == 1 { "" } else { "at most " }),
        (0, None) if classes.sign_of_zero == *differing => ", in the sign of zero".into(),
        (0, None) => String::new(),
        (count, Some(size)) => format!(", {count} as NaN or infinity and the others by at most {size}"),
        (count, None) => format!(", {count} as NaN or infinity"),
    };
    let tolerated = match *beyond_tolerance {
        0 => "; within tolerance".into(),
        count if count < *differing => format!("; {count} beyond tolerance"),
        _ => String::new(),
    };
    format!("{holder}: {differing} of {total} {values} {verb}{size}{tolerated}")
}

/// The headline, and the evidence indented under it. `sides` are what to call the two values.
pub fn lines(difference: &Difference, sides: [&str; 2]) -> Vec<String> {
    let mut details = Vec::new();
    if difference.differing > 1 {
        details.push(format!("where: {}", whereabouts(difference)));
    }
    if difference.differing > 1 && (difference.largest_ulp.is_some() || difference.classes.large == 0) {
        details.push(format!("kinds: {}", kinds(difference.classes)));
    }
    if difference.ulp_histogram.len() > 1 {
        details.push(format!("by ULP: {}", histogram(&difference.ulp_histogram)));
    }
    let values = |sample: &Sample| format!("{} {}, {} {}", sides[0], sample.expected, sides[1], sample.actual);
    details.extend(samples(difference).into_iter().map(|(sample, notes)| {
        let notes = if notes.is_empty() { String::new() } else { format!(" ({})", notes.join("; ")) };
        format!("{}: {}{notes}", place(sample), values(sample))
    }));
    [headline(difference)].into_iter().chain(details.into_iter().map(|detail| format!("  {detail}"))).collect()
}

/// The first values and the notable ones, each once and in order.
fn samples(difference: &Difference) -> Vec<(&Sample, Vec<String>)> {
    let Difference { largest_absolute, largest_relative, largest_ulp, beyond_tolerance, differing, .. } = difference;
    let errors = [
        largest_absolute.as_ref().map(|absolute| (&absolute.at, format!("absolute {}", rounded(absolute.error)))),
        largest_relative.as_ref().map(|relative| (&relative.at, format!("relative {}", rounded(relative.error)))),
        largest_ulp.as_ref().map(|ulp| (&ulp.at, format!("{} ULP", ulp.error))),
    ];
    let firsts = [
        (difference.first_beyond_tolerance.as_ref().filter(|_| beyond_tolerance < differing), "first beyond tolerance"),
        (difference.first_nan_or_infinity.as_ref().filter(|_| *differing > 1), "first NaN or infinity"),
    ];
    let notable =
        errors.iter().flatten().map(|(sample, _)| *sample).chain(firsts.iter().filter_map(|(sample, _)| *sample));
    let all = difference.first.iter().chain(notable).sorted_by_key(|sample| (sample.index, sample.lane)).dedup();
    all.map(|sample| {
        let largest = errors.iter().flatten().filter(|(at, _)| *at == sample).map(|(_, error)| error).join(", ");
        let largest =
            (!largest.is_empty()).then(|| format!("{}: {largest}", if *differing > 1 { "largest" } else { "error" }));
        let first = firsts.iter().filter(|(first, _)| *first == Some(sample)).map(|(_, note)| note.to_string());
        (sample, first.chain(largest).collect())
    })
    .collect()
}

fn place(sample: &Sample) -> String {
    match (&sample.pixel, sample.lane) {
        (Some(pixel), Some(channel)) => format!("pixel {} channel {channel}", pixel.iter().join(",")),
        (Some(pixel), None) => format!("pixel {}", pixel.iter().join(",")),
        (None, Some(lane)) => format!("[{}].s{lane:x}", sample.index),
        (None, None) => format!("[{}]", sample.index),
    }
}

fn whereabouts(difference: &Difference) -> String {
    let Difference { first_index, last_index, stride, lanes, pixels, work_items, work_groups, .. } = difference;
    let indices = Bounds { min: vec![*first_index], max: vec![*last_index] };
    // Any two elements lie some stride apart.
    let stride = stride.filter(|stride| last_index - first_index > *stride);
    let lane = if pixels.is_some() { "channel" } else { "lane" };
    let parts = [
        Some(pixels.as_ref().map_or_else(|| between("element", &indices), |pixels| between("pixel", pixels))),
        stride.map(|stride| format!("at a stride of {stride}")),
        lanes.as_ref().map(|lanes| format!("only {lane} {}", lanes.iter().join(" and "))),
        work_items.as_ref().filter(|items| items.min.len() > 1).map(|items| between("work-item", items)),
        work_groups.as_ref().map(|groups| between("work-group", groups)),
    ];
    parts.into_iter().flatten().join(", ")
}

fn between(noun: &str, Bounds { min, max }: &Bounds) -> String {
    let [first, last] = [min, max].map(|corner| corner.iter().join(","));
    if min == max { format!("{noun} {first}") } else { format!("{noun}s {first} to {last}") }
}

fn kinds(classes: Classes) -> String {
    let Classes { rounding, flushed_denormal, nan_or_infinity, sign_of_zero, large } = classes;
    let named = [
        (nan_or_infinity, "NaN or infinity"),
        (large, "large"),
        (flushed_denormal, "flushed denormal"),
        (sign_of_zero, "sign of zero"),
        (rounding, "rounding-sized"),
    ];
    named.iter().filter(|(count, _)| *count > 0).map(|(count, name)| format!("{count} {name}")).join(", ")
}

fn histogram(buckets: &[Bucket]) -> String {
    let (shown, rest) = buckets.split_at(if buckets.len() > BUCKETS_SHOWN { BUCKETS_SHOWN - 1 } else { buckets.len() });
    let bar = |Bucket { min, max, count }: &Bucket| {
        if min == max { format!("{count} at {min}") } else { format!("{count} at {min}-{max}") }
    };
    let more = rest
        .first()
        .map(|next| format!("{} at {} or more", rest.iter().map(|bucket| bucket.count).sum::<u64>(), next.min));
    shown.iter().map(bar).chain(more).join(", ")
}

/// Whole numbers in full, and others to three digits.
fn rounded(error: f64) -> String {
    if error.fract() == 0.0 && error < 1e15 {
        return error.to_string();
    }
    let short = format!("{error:.2e}");
    short.parse().ok().filter(|value| (1e-3..1e6).contains(value)).map_or(short, |value: f64| value.to_string())
}
