//! Watches the calls that the kernel makes to built-in functions, and measures their errors.

pub mod prelude;
mod table;

use std::collections::BTreeMap;

use anyhow::Result;
use itertools::Itertools;
use rustc_hash::FxHashMap;

pub use self::table::Builtin;
use self::table::{BUILTINS, Operands};
use super::lab::{Lab, Setup, Subject};

const SAMPLED_ITEMS: u64 = 1024;
const RELAXING: [&str; 2] = ["-cl-fast-relaxed-math", "-cl-unsafe-math-optimizations"];

/// A function that the kernel calls, or may call.
pub struct Usage {
    pub builtin: &'static Builtin,
    /// Two devices gave different results for the same operands.
    pub disagrees: bool,
    pub evidence: Vec<String>,
}

/// The bits of results, by whether they are doubles and by the bits of their operands.
type Calls = BTreeMap<(bool, [u64; 2]), u64>;

pub fn mentioned(lab: &Lab) -> Vec<&'static Builtin> {
    let in_sincos = |name| lab.program.mentions("sincos") && ["sin", "cos"].contains(&name);
    BUILTINS.iter().filter(|builtin| lab.program.mentions(builtin.name) || in_sincos(builtin.name)).collect()
}

/// Those that disagree come first.
pub fn survey(lab: &mut Lab, subjects: &[Subject], base: &Setup) -> Result<Vec<Usage>> {
    let mentioned = mentioned(lab);
    if mentioned.is_empty() {
        return Ok(Vec::new());
    }
    let stride = (lab.launch.work_items() / SAMPLED_ITEMS) | 1;
    let mut setup = base.clone().with_prelude(&prelude::sampling(&mentioned, stride, &lab.suspect_items()));
    setup = setup.with_prelude(prelude::SINCOS);
    // Operands that are the same on both devices can be compared.
    setup.trial.rewrite.without_contraction = true;
    let outcomes = lab.run_on(subjects, |_| setup.clone())?;
    let failure = outcomes.iter().find(|outcome| outcome.outputs.is_none());
    if let Some(failure) = failure {
        lab.diagnosis.skip("the errors of built-in functions", failure.excuse());
    }
    let samples = outcomes.iter().map(|outcome| parse(&outcome.judgement.printed)).collect_vec();
    let is_relaxed = RELAXING.iter().any(|option| lab.program.has_option(option));
    let usage = |builtin: &'static Builtin| {
        let seen = samples.iter().zip(subjects).filter_map(|(all, subject)| Some((all.get(builtin.name)?, subject)));
        let seen = seen.collect_vec();
        let (mut evidence, mut disagrees) = (Vec::new(), false);
        if let [(a, _), (b, _)] = seen[..] {
            let shared = a.iter().filter_map(|(operands, result)| Some(b.get(operands)? != result)).collect_vec();
            let differing = shared.iter().filter(|&&differs| differs).count();
            disagrees = differing > 0;
            let (name, all) = (builtin.name, shared.len());
            evidence.push(format!("{name} gave the two devices different results in {differing} of {all} sampled calls with equal operands"));
        }
        evidence.extend(seen.iter().filter_map(|(calls, subject)| {
            Some(format!("{} (on {})", worst_error(builtin, calls, is_relaxed)?, subject.device.label))
        }));
        (!seen.is_empty() || failure.is_some()).then_some(Usage { builtin, disagrees, evidence })
    };
    Ok(mentioned.into_iter().filter_map(usage).sorted_by_key(|usage| !usage.disagrees).collect())
}

fn parse(printed: &str) -> FxHashMap<&str, Calls> {
    let mut all = FxHashMap::<_, Calls>::default();
    // The last line may be cut short.
    let whole = printed.rsplit_once('\n').unwrap_or_default().0;
    for line in whole.lines() {
        let Some((prelude::SAMPLE_MARK, name, rest)) = line.trim_end().splitn(3, ' ').collect_tuple() else { continue };
        let numbers: Option<Vec<_>> = rest.split(' ').map(|word| u64::from_str_radix(word, 16).ok()).collect();
        if let Some(&[double, x1, x0, y1, y0, r1, r0]) = numbers.as_deref() {
            all.entry(name).or_default().insert((double == 1, [x1 << 32 | x0, y1 << 32 | y0]), r1 << 32 | r0);
        }
    }
    all
}

fn value(bits: u64, is_double: bool) -> f64 {
    if is_double { f64::from_bits(bits) } else { f32::from_bits(bits as u32).into() }
}

/// `None` where a denormal, which a device may flush, or a value that is not finite plays a part.
fn ulp_error(builtin: &Builtin, is_double: bool, operands: [f64; 2], result: f64) -> Option<f64> {
    let (digits, range) = match is_double {
        true => (f64::MANTISSA_DIGITS, f64::MIN_POSITIVE..=f64::MAX),
        false => (f32::MANTISSA_DIGITS, f32::MIN_POSITIVE.into()..=f32::MAX.into()),
    };
    let exact = (builtin.exact)(operands[0], operands[1]);
    let is_plain = |value: &f64| *value == 0.0 || range.contains(&value.abs());
    (range.contains(&exact.abs()) && result.is_finite() && operands.iter().all(is_plain))
        .then(|| libm::ldexp((result - exact).abs(), digits as i32 - 1 - libm::ilogb(exact)))
}

fn worst_error(builtin: &Builtin, calls: &Calls, is_relaxed: bool) -> Option<String> {
    let errors = calls.iter().filter_map(|(&(is_double, operands), &result)| {
        let operands = operands.map(|bits| value(bits, is_double));
        Some((ulp_error(builtin, is_double, operands, value(result, is_double))?, is_double, operands))
    });
    let (error, is_double, operands) = errors.max_by(|a, b| a.0.total_cmp(&b.0))?;
    let shown = operands.iter().take(if builtin.operands == Operands::One { 1 } else { 2 });
    let shown =
        shown.map(|&value| if is_double { format!("{value:?}") } else { format!("{:?}", value as f32) }).join(", ");
    let judgement = match builtin.bound(is_double) {
        None => "the specification sets no bound".into(),
        Some(bound) if is_double => {
            format!("the specification allows {bound}, and this reference is itself only a double")
        }
        Some(bound) if error <= bound => format!("within the specification's {bound}"),
        Some(bound) if is_relaxed => format!("the build's options lift the specification's bound of {bound}"),
        Some(bound) => format!("BEYOND the specification's {bound}"),
    };
    Some(format!("{}({shown}) is off by {error:.2} ULP, the most in {} calls; {judgement}", builtin.name, calls.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_is_held_against_the_bound() {
        let root = BUILTINS.iter().find(|builtin| builtin.name == "sqrt").unwrap();
        let report = |ulps: u32| {
            let line = format!("other\n@clreplay sqrt 0 0 41100000 0 41100000 0 {:x}\n", 3f32.to_bits() + ulps);
            worst_error(root, &parse(&line)["sqrt"], false).unwrap()
        };
        assert_eq!(report(3), "sqrt(9.0) is off by 3.00 ULP, the most in 1 calls; within the specification's 3");
        assert!(report(4).contains("BEYOND"));
    }
}
