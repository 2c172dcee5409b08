//! A judgement as fields of JSON, and as the lines that stand under its verdict.

use itertools::Itertools;
use serde::Serialize;
use trace_format::model::DispatchId;

use super::difference;
use crate::analysis::compare::Difference;
use crate::analysis::dispatch_set::DispatchSet;
use crate::analysis::pointers::Relocation;
use crate::analysis::verdict::Judgement;

const RANGES_SHOWN: usize = 8;

/// The fields that a judgement gives a line of JSON.
#[derive(Serialize)]
pub struct Json<'a> {
    verdict: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    log: Option<&'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    differences: &'a [Difference],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    relocations: &'a [Relocation],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    ran_first: &'a [DispatchId],
}

impl<'a> Json<'a> {
    pub fn of(judgement: &'a Judgement) -> Self {
        let Judgement { verdict, reason, log, differences, relocations, ran_first, .. } = judgement;
        Self {
            verdict: verdict.name(),
            reason: reason.as_deref(),
            log: log.as_deref(),
            differences,
            relocations,
            ran_first,
        }
    }
}

/// How much to say of each argument that differs.
#[derive(Clone, Copy)]
pub enum Depth {
    Headlines,
    Full,
}

pub fn lines(judgement: &Judgement, depth: Depth) -> Vec<String> {
    let differences = judgement.differences.iter().flat_map(|found| match depth {
        Depth::Headlines => vec![difference::headline(found)],
        Depth::Full => difference::lines(found, ["recorded", "got"]),
    });
    let relocations = judgement.relocations.iter().map(|Relocation { holder, pointers, first_byte }| {
        format!("{holder}: relocated {pointers} of its values as pointers, the first at byte {first_byte}")
    });
    let ran_first = (!judgement.ran_first.is_empty()).then(|| {
        format!("ran {} first, to rebuild its pipes or program-scope variables", numbers(&judgement.ran_first))
    });
    judgement.reason.clone().into_iter().chain(differences).chain(relocations).chain(ran_first).collect()
}

fn numbers(dispatches: &[DispatchId]) -> String {
    let set: DispatchSet = dispatches.iter().copied().collect();
    let mut ranges = set.ranges().iter().take(RANGES_SHOWN).map(|range| match (range.start(), range.end()) {
        (first, last) if first == last => first.to_string(),
        (first, last) => format!("{first}-{last}"),
    });
    let more =
        if set.ranges().len() > RANGES_SHOWN { format!(", ... ({} in all)", set.count()) } else { String::new() };
    let noun = if dispatches.len() == 1 { "dispatch" } else { "dispatches" };
    format!("{noun} {}{more}", ranges.join(", "))
}
