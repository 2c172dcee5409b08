//! Puts different bytes where a sound kernel never looks: around its memory, and in local memory.

use anyhow::Result;
use itertools::Itertools;
use opencl_sys::CL_KERNEL_LOCAL_MEM_SIZE;
use trace_format::model::Arg;

use super::lab::{FILLS, Lab, Outcome, Setup, Subject, describe};
use crate::analysis::trial::{GUARD, Stray, Trial};

const GUARD_ZONES: &str = "guard zones";
const LOCAL_MEMORY: &str = "leftovers in local memory";

/// Evidence that the result depends on a fill.
#[derive(Default)]
pub struct Dependence {
    pub evidence: Vec<String>,
    /// The result moved, but not in the same way each time.
    pub is_erratic: bool,
    /// Only values of no known type moved.
    pub may_be_padding: bool,
}

#[derive(Default)]
pub struct Bounds {
    pub writes: Vec<String>,
    pub reads: Vec<String>,
}

/// Holds both fills at zero, as far as the devices can.
pub fn pin(lab: &mut Lab) -> Result<()> {
    let declared =
        lab.launch.function.as_ref().and_then(|function| function.work_group.number(CL_KERNEL_LOCAL_MEM_SIZE));
    let is_given = lab.launch.dispatch().args.iter().any(|arg| matches!(arg, Arg::Local(_)));
    lab.pinned.trial.local_fill = (is_given || declared != Some(0)).then_some(0);
    lab.pinned.trial.guards = Some(0);
    let pinned = lab.pinned.clone();
    let outcomes = lab.run_on(lab.subjects, |_| pinned.clone())?;
    let is_refused = |(outcome, subject): &(&Outcome, &Subject)| {
        outcome.outputs.is_none() && !outcome.died() && subject.baseline.outputs.is_some()
    };
    if let Some((refused, subject)) = outcomes.iter().zip(lab.subjects).find(is_refused) {
        let check = format!("{GUARD_ZONES} and {LOCAL_MEMORY}");
        lab.diagnosis.skip(check, format!("on {}, {}", subject.device.label, refused.excuse()));
        lab.pinned = Setup::default();
    }
    Ok(())
}

pub fn guard_zones(lab: &mut Lab) -> Result<Bounds> {
    lab.begin(GUARD_ZONES);
    if lab.pinned.trial.guards.is_none() {
        return Ok(Bounds::default());
    }
    let mut strays = Vec::new();
    let reads = sweep(lab, GUARD_ZONES, |trial| &mut trial.guards, &mut strays)?;
    let sides = strays.into_iter().into_group_map_by(|stray| (stray.region, stray.span.start >= 0));
    let mut writes = Vec::new();
    for ((region, is_after), strays) in sides.into_iter().sorted_by_key(|(side, _)| *side) {
        let reach = |stray: &Stray| match is_after {
            true => stray.span.end - lab.launch.dispatch().arena[region].len as i64,
            false => -stray.span.start,
        };
        let reach = strays.iter().map(reach).max().unwrap_or_default();
        let more = if reach as u64 >= GUARD { "at least " } else { "" };
        let side = if is_after { "past the end" } else { "before the start" };
        writes.push(format!(
            "it writes up to {more}{reach} bytes {side} of {}, into a guard zone",
            lab.launch.holder(region)
        ));
    }
    if !writes.is_empty() {
        lab.diagnosis.ruled_out.retain(|remark| remark.check != GUARD_ZONES);
    }
    Ok(Bounds { writes, reads: reads.evidence })
}

pub fn local_memory(lab: &mut Lab) -> Result<Dependence> {
    lab.begin(LOCAL_MEMORY);
    if lab.pinned.trial.local_fill.is_none() {
        return Ok(Dependence::default());
    }
    sweep(lab, LOCAL_MEMORY, |trial| &mut trial.local_fill, &mut Vec::new())
}

fn sweep(
    lab: &mut Lab,
    check: &str,
    fill_of: fn(&mut Trial) -> &mut Option<u8>,
    strays: &mut Vec<Stray>,
) -> Result<Dependence> {
    let (mut is_erratic, mut excuse) = (false, None);
    let zeroed = lab.pinned.clone();
    for subject in lab.subjects {
        let first = lab.run(subject, &zeroed)?;
        if first.outputs.is_none() {
            excuse = Some(format!("on {}, {}", subject.device.label, first.excuse()));
            continue;
        }
        strays.extend_from_slice(&first.judgement.strays);
        for fill in &FILLS[1..] {
            let mut setup = zeroed.clone();
            *fill_of(&mut setup.trial) = Some(*fill);
            let filled = lab.run(subject, &setup)?;
            strays.extend_from_slice(&filled.judgement.strays);
            let differences = lab.contrast(&first, &filled)?;
            let may_be_padding = !filled.died() && differences.iter().all(|found| found.element_type == "byte");
            let effect = match differences {
                _ if filled.died() => filled.excuse(),
                differences if differences.is_empty() => continue,
                differences => describe(&differences),
            };
            if lab.repeats(subject, [(&zeroed, &first), (&setup, &filled)])? {
                let label = &subject.device.label;
                let line =
                    format!("the result depends on {check}: with bytes {fill:#04x} for 0 there, {effect} (on {label})");
                return Ok(Dependence { evidence: vec![line], is_erratic, may_be_padding });
            }
            is_erratic = true;
        }
    }
    match excuse {
        Some(excuse) => lab.diagnosis.skip(check, excuse),
        None if is_erratic => lab.diagnosis.skip(format!("reads of {check}"), "the result varies whatever they hold"),
        None => lab.diagnosis.rule_out(check, format!("{} fills give one result", FILLS.len())),
    }
    Ok(Dependence { is_erratic, ..Dependence::default() })
}
