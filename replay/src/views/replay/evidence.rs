//! What stands under a verdict.

use itertools::Itertools;
use trace_format::model::DispatchId;

use crate::analysis::dispatch_set::DispatchSet;
use crate::analysis::pointers::Relocation;
use crate::analysis::verdict::Judgement;
use crate::views::difference;

const RANGES_SHOWN: usize = 8;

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
