//! Puts different bytes into global memory that nothing had written.

use std::ops::Range;

use anyhow::Result;
use itertools::Itertools;
use trace_format::model::{DispatchId, Id, Memory, Region, WriteSource};
use trace_format::{CHUNK_SIZE, State, Step};

use super::lab::{FILLS, Lab, Setup, Subject, describe};
use crate::analysis::launch::Launch;
use crate::analysis::provenance::{Coverage, Moment, Provenance, Written};
use crate::analysis::trial::Overwrite;

const CHECK: &str = "memory that nothing wrote";
const MOST_EARLIER_RUNS: usize = 16;

/// Bytes of a region that seem unwritten.
struct Blank {
    region: usize,
    overwrite: Overwrite,
    /// The first earlier dispatches that could reach the allocation.
    earlier: Vec<DispatchId>,
}

pub fn run(lab: &mut Lab) -> Result<Vec<String>> {
    lab.begin(CHECK);
    let Some(subject) = lab.subjects.iter().rfind(|subject| subject.baseline.outputs.is_some()).or(lab.subjects.last())
    else {
        return Ok(Vec::new());
    };
    let (mut evidence, skipped) = (Vec::new(), lab.diagnosis.untested.len());
    let blanks = blanks(lab)?;
    let detail = if blanks.is_empty() { "there is none" } else { "other fills change nothing else" };
    for mut blank in blanks {
        if effect(lab, subject, &blank)?.is_none() {
            continue;
        }
        if !discount_silent_writes(lab, subject, &mut blank)? {
            let reason = "the result depends on bytes that never changed, and not every earlier dispatch could be \
                          run to see whether it wrote them; record with --fill nan";
            lab.diagnosis.skip(format!("{CHECK} in {}", lab.launch.holder(blank.region)), reason);
        } else if let Some(effect) = effect(lab, subject, &blank)? {
            let bytes: u64 = blank.overwrite.ranges.iter().map(|range| range.end - range.start).sum();
            let holder = lab.launch.holder(blank.region);
            evidence.push(format!(
                "nothing had written {bytes} bytes of {holder}, and the result depends on them: {effect}"
            ));
        }
    }
    if evidence.is_empty() && lab.diagnosis.untested.len() == skipped {
        lab.diagnosis.rule_out(CHECK, detail);
    }
    Ok(evidence)
}

fn blanks(lab: &Lab) -> Result<Vec<Blank>> {
    let (id, arena) = (lab.launch.dispatch().id, &lab.launch.dispatch().arena);
    let mut earlier = vec![Vec::new(); arena.len()];
    let mut copied = Vec::<(Id<Memory>, Range<u64>)>::new();
    let mut is_before = true;
    let provenance = Provenance::read(lab.trace, |step| {
        match step {
            Step::Dispatch(recorded) if recorded.dispatch.id >= id => is_before = false,
            Step::Dispatch(recorded) if !matches!(recorded.state, State::Rejected(_)) => {
                for (region, earlier) in arena.iter().zip(&mut earlier) {
                    let reaches = recorded.dispatch.arena.iter().any(|other| other.allocation == region.allocation);
                    if reaches && earlier.len() <= MOST_EARLIER_RUNS {
                        earlier.push(recorded.dispatch.id);
                    }
                }
            }
            // Its source may have been written unseen, by a kernel that stored what was there.
            Step::Write(write) if is_before && matches!(write.source, WriteSource::Copy { .. }) => {
                let copy = (write.allocation, write.span.offset..write.span.end());
                if arena.iter().any(|region| region.allocation == write.allocation) && copied.last() != Some(&copy) {
                    copied.push(copy);
                }
            }
            Step::Dispatch(_) | Step::Write(_) => {}
        }
        Ok(())
    })?;
    let (mut coverage, mut blanks) = (Coverage::new(&provenance), Vec::new());
    for ((position, region), earlier) in arena.iter().enumerate().zip(earlier) {
        let (allocation, end) = (region.allocation, region.offset + region.len);
        let mut ranges = Vec::new();
        for start in (region.offset..end).step_by(CHUNK_SIZE) {
            let piece = Region { offset: start, len: (end - start).min(CHUNK_SIZE as u64), ..*region };
            let Some(mut states) = coverage.of(allocation, start..start + piece.len, Moment::before(id))? else {
                break;
            };
            for (allocation, range) in &copied {
                let copy = Overwrite { allocation: *allocation, ranges: vec![range.clone()], fill: 0 };
                copy.within(&piece).for_each(|part| states[part].fill(Written::Yes));
            }
            // A lone byte that seems unwritten is a part of a value that was written.
            let words = states.chunks(4).positions(|word| word.iter().all(|&state| state == Written::No));
            ranges.extend(joined(words.map(|word| start + 4 * word as u64..end.min(start + 4 * word as u64 + 4))));
        }
        if !ranges.is_empty() {
            blanks.push(Blank { region: position, overwrite: Overwrite { allocation, ranges, fill: 0 }, earlier });
        }
    }
    Ok(blanks)
}

fn joined(ranges: impl Iterator<Item = Range<u64>>) -> Vec<Range<u64>> {
    ranges.coalesce(|a, b| if a.end == b.start { Ok(a.start..b.end) } else { Err((a, b)) }).collect()
}

fn filled(lab: &Lab, blank: &Blank, fill: u8) -> Setup {
    let mut setup = lab.pinned.clone();
    setup.trial.overwrites = vec![Overwrite { fill, ..blank.overwrite.clone() }];
    setup
}

/// The bytes of `region`, among those that `overwrite` covers, that two runs both left as they were filled.
fn untouched(overwrite: &Overwrite, region: &Region, runs: [(&[u8], u8); 2]) -> Vec<Range<u64>> {
    let kept = overwrite.within(region).flatten().filter(|&at| runs.iter().all(|(bytes, fill)| bytes[at] == *fill));
    joined(kept.map(|at| at as u64..at as u64 + 1))
}

/// What another fill does to the result, beside staying where it was put.
fn effect(lab: &mut Lab, subject: &Subject, blank: &Blank) -> Result<Option<String>> {
    if blank.overwrite.ranges.is_empty() {
        return Ok(None);
    }
    let (zeroed, arena) = (filled(lab, blank, 0), &lab.launch.dispatch().arena);
    let first = lab.run(subject, &zeroed)?;
    let mut excuse = first.outputs.is_none().then(|| first.excuse());
    for fill in FILLS[1..].iter().copied().filter(|_| first.outputs.is_some()) {
        let setup = filled(lab, blank, fill);
        let other = lab.run(subject, &setup)?;
        let ignored = |region, [a, b]: [&[u8]; 2]| untouched(&blank.overwrite, &arena[region], [(a, 0), (b, fill)]);
        let effect = match lab.contrast_except(&first, &other, ignored)? {
            _ if other.died() => other.excuse(),
            differences if differences.is_empty() => continue,
            differences => describe(&differences),
        };
        if lab.repeats(subject, [(&zeroed, &first), (&setup, &other)])? {
            return Ok(Some(format!("with bytes {fill:#04x} for 0 there, {effect}")));
        }
        excuse = Some("the result varies whatever it holds".into());
    }
    if let Some(excuse) = excuse {
        lab.diagnosis.skip(format!("{CHECK} in {}", lab.launch.holder(blank.region)), excuse);
    }
    Ok(None)
}

/// A trace cannot show a write of the value that was there, such as 0 to new memory. Running the earlier
/// dispatches on other fills does. Returns whether all that matter ran.
fn discount_silent_writes(lab: &mut Lab, subject: &Subject, blank: &mut Blank) -> Result<bool> {
    for &id in blank.earlier.iter().take(MOST_EARLIER_RUNS) {
        let Some(dispatch) = lab.trace.dispatch(id)? else { return Ok(false) };
        let launch = Launch::new(lab.trace, dispatch)?;
        let [a, b] = [FILLS[1], FILLS[2]].map(|fill| filled(lab, blank, fill));
        let (a, b) = (lab.run_launch(subject, &launch, a)?, lab.run_launch(subject, &launch, b)?);
        if a.outputs.is_none() || b.outputs.is_none() {
            return Ok(false);
        }
        for (position, region) in launch.dispatch().arena.iter().enumerate() {
            if region.allocation != blank.overwrite.allocation {
                continue;
            }
            let (a, b) = (lab.bytes(&launch, &a, position)?, lab.bytes(&launch, &b, position)?);
            let is_unwritten = |at: &u64| {
                let place = at.checked_sub(region.offset).filter(|&place| place < region.len);
                place.is_none_or(|place| (a[place as usize], b[place as usize]) == (FILLS[1], FILLS[2]))
            };
            let ranges = &mut blank.overwrite.ranges;
            *ranges = joined(ranges.iter().cloned().flatten().filter(is_unwritten).map(|at| at..at + 1));
        }
        if blank.overwrite.ranges.is_empty() {
            return Ok(true);
        }
    }
    Ok(blank.earlier.len() <= MOST_EARLIER_RUNS)
}
