//! Memory that changed between two snapshots, although no command wrote it.

use std::ops::Range;

use itertools::Itertools;
use opencl_sys::CL_MEM_USE_HOST_PTR;
use rangemap::RangeMap;
use rustc_hash::{FxHashMap, FxHashSet};
use trace_format::model::{Arg, DispatchId, Fact, Id, Memory, Unseen, Write, WriteSource};
use trace_format::{Result, Trace};

use super::bytes::{self, View};
use super::{Finding, Findings, Kind, Severity};
use crate::analysis::launch::Launch;
use crate::analysis::pointers;
use crate::analysis::provenance::{History, Written};
use crate::analysis::ranges::overlap;

/// A write of more rows than this counts as one of all the bytes between them.
const MOST_ROWS: u64 = 1 << 12;
const DISPATCHES_NAMED: u64 = 6;

#[derive(Clone, PartialEq, Eq)]
struct Seen {
    post: View,
    dispatch: DispatchId,
}

#[derive(Default)]
pub struct StrayWrites {
    /// The latest post of the bytes that no command has written since.
    seen: FxHashMap<Id<Memory>, RangeMap<u64, Seen>>,
    /// What the host or another API can write at any time.
    shared: FxHashSet<Id<Memory>>,
}

impl StrayWrites {
    pub fn write(&mut self, write: &Write) {
        if write.source == WriteSource::Shared {
            self.shared.insert(write.allocation);
        }
        let [_, rows, slices] = write.span.extent;
        if rows.saturating_mul(slices) > MOST_ROWS {
            self.forget(write.allocation, write.span.offset..write.span.end());
        } else {
            write.span.rows().for_each(|row| self.forget(write.allocation, row));
        }
    }

    pub fn freed(&mut self, allocation: Id<Memory>) {
        self.seen.remove(&allocation);
        self.shared.remove(&allocation);
    }

    fn forget(&mut self, allocation: Id<Memory>, range: Range<u64>) {
        if let Some(seen) = self.seen.get_mut(&allocation).filter(|_| !range.is_empty()) {
            seen.remove(range);
        }
    }

    pub fn launch(
        &mut self,
        trace: &Trace,
        launch: &Launch,
        history: &mut History,
        findings: &mut Findings,
    ) -> Result<()> {
        let (dispatch, recorded) = (launch.dispatch(), &launch.recorded);
        for (position, region) in dispatch.arena.iter().enumerate() {
            let (Some(seen), Some(pre)) = (self.seen.get(&region.allocation), &recorded.pre) else { continue };
            let (range, pre) = (region.range(), View { contents: pre[position], offset: region.offset });
            for (known, earlier) in seen.overlapping(&range) {
                let is_same = (earlier.post.offset, earlier.post.contents.hash) == (pre.offset, pre.contents.hash);
                if is_same || trace.is_unordered(region.allocation.erased())? {
                    continue;
                }
                if let Some(change) = pre.first_change(trace, &earlier.post, &overlap(known, &range))? {
                    report(trace, Stray { launch, position, since: earlier.dispatch, change }, history, findings)?;
                    break;
                }
            }
        }
        let reaches_unknown = |arg: &Arg| matches!(arg, Arg::Unset | Arg::Dangling | Arg::SystemSvm { .. });
        if dispatch.target.is_none() || dispatch.args.iter().any(reaches_unknown) {
            self.seen.clear();
        }
        for (position, region) in dispatch.arena.iter().enumerate().filter(|(_, region)| region.len > 0) {
            let is_open =
                region.host_can_write || region.shares_host_pointer || self.shared.contains(&region.allocation);
            match recorded.post.as_ref().filter(|_| !is_open) {
                Some(post) => {
                    let seen =
                        Seen { post: View { contents: post[position], offset: region.offset }, dispatch: dispatch.id };
                    self.seen.entry(region.allocation).or_default().insert(region.range(), seen);
                }
                None => self.forget(region.allocation, region.range()),
            }
        }
        Ok(())
    }
}

/// A change that shows in the pre of a region, against the post of an earlier dispatch.
struct Stray<'a> {
    launch: &'a Launch,
    position: usize,
    since: DispatchId,
    change: Range<u64>,
}

fn report(trace: &Trace, stray: Stray, history: &mut History, findings: &mut Findings) -> Result<()> {
    let Stray { launch, position, since, change } = &stray;
    let (id, allocation) = (launch.dispatch().id, launch.dispatch().arena[*position].allocation);
    let like = allocation.to_string();
    if findings.repeats(Severity::Error, Kind::StrayWrite, &like) {
        return Ok(());
    }
    let argument = launch
        .arguments_in(*position)
        .map(|(argument, _)| argument)
        .find(|argument| !overlap(&bytes::own_bytes(launch, argument), change).is_empty());
    let what = argument.map_or_else(|| "memory".into(), ToString::to_string);
    let message = format!(
        "found {what} changed since dispatch {since}, though no command wrote it: memory {allocation}, {}",
        bytes::describe(change)
    );
    let uses_host_memory = launch.allocations[*position].flags & CL_MEM_USE_HOST_PTR != 0;
    let hint = "it uses host memory (CL_MEM_USE_HOST_PTR), which the host may write only while it is mapped";
    let finding = Finding::error(Kind::StrayWrite, message)
        .by(launch)
        .with([in_between(trace, *since, id)?])
        .with(uses_host_memory.then(|| hint.into()))
        .doubted(doubt(trace, &stray, history)?);
    let (arg, memory) = (argument.map(|argument| argument.index), Some(allocation.raw()));
    findings.add(like, Finding { arg, memory, offset: Some(change.start), ..finding });
    Ok(())
}

fn doubt(
    trace: &Trace,
    Stray { launch, position, change, .. }: &Stray,
    history: &mut History,
) -> Result<Option<&'static str>> {
    let dispatch = launch.dispatch();
    if trace.facts().contains(&Fact::Unseen(Unseen::Writes)) {
        return Ok(Some("the program can use commands whose writes are not recorded"));
    }
    if pointers::addresses(&launch.allocations[*position]).is_some() && launch.had_system_svm(trace)? {
        return Ok(Some("the device has system SVM, so a kernel may follow pointers that were not declared"));
    }
    let states = history.written(dispatch.arena[*position].allocation, change.clone(), dispatch.id)?;
    Ok(states
        .is_some_and(|states| states.contains(&Written::No))
        .then_some("nothing is known to have written those bytes before"))
}

fn in_between(trace: &Trace, since: DispatchId, until: DispatchId) -> Result<String> {
    let count = until.0.saturating_sub(since.0).saturating_sub(1);
    if count == 0 {
        return Ok("no dispatch ran in between, so look at the host, and at pointers kept after an unmap".into());
    }
    let (first, named) = (since.0 + 1, count.min(DISPATCHES_NAMED));
    let dispatches = trace.dispatches(DispatchId(first)..=DispatchId(since.0 + named))?;
    let names: Vec<_> = dispatches
        .map(|dispatch| {
            dispatch.and_then(|dispatch| Ok(format!("{} ({})", dispatch.id, Launch::kernel_name(trace, &dispatch)?)))
        })
        .try_collect()?;
    let more =
        if count > named { format!(" and {} more, up to {}", count - named, until.0 - 1) } else { String::new() };
    Ok(format!("dispatches in between, which may write out of bounds: {}{more}", names.join(", ")))
}
