//! Repeats the dispatch, and runs its work-items in another order. A driver is free to use any, and a CPU
//! driver always uses the same, which hides races.

use anyhow::Result;
use itertools::Itertools;

use super::grid::{Grid, renumbering};
use super::lab::{Lab, NO_SOURCE, describe, exceeds_rounding};
use crate::analysis::verdict::Verdict;

const REPETITION: &str = "repetition";
const ORDER: &str = "order of work-items";
const REPEATS: usize = 4;

const GROUP: &str = "get_group_id(d)";
const LOCAL: &str = "get_local_id(d)";
const GROUP_REVERSED: &str = "get_num_groups(d) - 1 - get_group_id(d)";
const LOCAL_REVERSED: &str = "get_local_size(d) - 1 - get_local_id(d)";

#[derive(Default)]
pub struct Order {
    /// How the result varies from run to run.
    pub variation: Option<String>,
    /// How it moves with the order.
    pub dependence: Option<String>,
    pub exceeds_rounding: bool,
    /// Whether it moved when its memory did, behind guard zones.
    pub follows_placement: bool,
}

impl Order {
    pub fn evidence(&self) -> Vec<String> {
        self.variation.iter().chain(&self.dependence).cloned().collect()
    }
}

pub fn run(lab: &mut Lab) -> Result<Order> {
    lab.begin(ORDER);
    if lab.program.words().any(|word| word.contains("sub_group_")) {
        lab.diagnosis
            .skip("other sub-group sizes", "the program names sub-group functions, and drivers choose the size");
    }
    let (mut order, pinned) = (Order::default(), lab.pinned.clone());
    let firsts = lab.run_on(lab.subjects, |_| pinned.clone())?;
    if firsts.iter().all(|first| first.outputs.is_none()) {
        lab.diagnosis.skip(format!("{REPETITION} and {ORDER}"), "it does not run to its end");
        return Ok(order);
    }
    for (subject, first) in lab.subjects.iter().zip(&firsts).filter(|(_, first)| first.outputs.is_some()) {
        let (label, baseline) = (&subject.device.label, &subject.baseline.judgement);
        order.follows_placement |= pinned.trial.local_fill.is_none() && first.parts_from(&subject.baseline);
        for _ in 0..REPEATS {
            let again = lab.run(subject, &pinned)?;
            if let differences @ [_, ..] = &lab.contrast(first, &again)?[..] {
                order.variation = Some(format!("from run to run on {label}, {}", describe(differences)));
                break;
            }
        }
        if order.variation.is_none() && baseline.verdict == Verdict::Varies {
            order.variation = baseline.reason.as_ref().map(|reason| format!("{reason} on {label}"));
        }
    }
    if order.variation.is_none() {
        lab.diagnosis.rule_out(REPETITION, "every run on a device gives one result");
    }
    if !lab.program.is_source || !Grid::of(lab.launch).is_uniform() {
        lab.diagnosis.skip(ORDER, if lab.program.is_source { "its work-groups differ in size" } else { NO_SOURCE });
        return Ok(order);
    }

    // These functions know the driver's own order, so a kernel that calls one must fail to build.
    let knows_order = |word: &&str| {
        let is_function =
            ["sub_group_", "get_sub_group_", "intel_sub_group_", "work_group_scan", "work_group_broadcast"];
        is_function.iter().any(|start| word.starts_with(start)) || *word == "enqueue_kernel"
    };
    let words = lab.program.words().filter(knows_order);
    let traps = words.map(|word| format!("#undef {word}\n#define {word} cannot_reorder_{word}\n")).join("");
    let mut excuse = None;
    for (what, group, local) in
        [("each group's work-items", GROUP, LOCAL_REVERSED), ("the work-groups", GROUP_REVERSED, LOCAL)]
    {
        let setup = pinned.clone().with_prelude(&renumbering(group, local, &[])).with_prelude(&traps);
        let reversed = lab.run_on(lab.subjects, |_| setup.clone())?;
        for ((subject, first), reversed) in lab.subjects.iter().zip(&firsts).zip(reversed) {
            let differences = lab.contrast(first, &reversed)?;
            if reversed.outputs.is_none() {
                excuse = Some(format!("with {what} reversed on {}, {}", subject.device.label, reversed.excuse()));
            } else if !differences.is_empty() && !order.exceeds_rounding {
                let (effect, label) = (describe(&differences), &subject.device.label);
                order.dependence = Some(format!("with {what} run in reverse, {effect} (on {label})"));
                order.exceeds_rounding = exceeds_rounding(&differences);
            }
        }
        if order.exceeds_rounding {
            break;
        }
    }
    match excuse {
        _ if order.dependence.is_some() => {}
        Some(excuse) => lab.diagnosis.skip(ORDER, excuse),
        None => lab.diagnosis.rule_out(ORDER, "reversing work-items or work-groups changes nothing"),
    }
    Ok(order)
}
