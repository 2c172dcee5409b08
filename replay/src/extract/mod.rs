//! Copies some dispatches into a new trace, with all that they need and nothing else. They keep their
//! numbers; objects get new ids.

mod headers;
mod objects;
mod recipes;
mod writes;

use std::fs::File;

use anyhow::{Context, Result};
use rustc_hash::{FxHashMap, FxHashSet};
use trace_format::model::{
    self, Capture, Dispatch, DispatchId, Fact, Id, ObjectId, Outcome, Phase, Plan, Record, Snapshot, Write,
};
use trace_format::{Contents, Doubt, Hash, Keep, Recorded, State, Trace, Writer};

use self::writes::Writes;
use crate::analysis::device::DeviceInfo;
use crate::analysis::dispatch_set::DispatchSet;
use crate::analysis::hidden::Effort;
use crate::analysis::variation::Variation;

/// How the new trace departs from the old. By default, it does not.
#[derive(Default)]
pub struct Changes {
    pub variation: Variation,
    /// The devices that take the place of recorded ones.
    pub devices: FxHashMap<Id<model::Device>, DeviceInfo>,
}

pub struct Extract<'t> {
    trace: &'t Trace,
    writer: Writer,
    changes: Changes,
    writes: Writes<'t>,
    /// The new id of each object, by its old one and the way that it was changed.
    copies: FxHashMap<(ObjectId, objects::Form), ObjectId>,
    next_id: u64,
}

/// The chosen dispatches, and those that make their pipes and program-scope variables.
pub fn with_makers(trace: &Trace, chosen: &DispatchSet, effort: Effort) -> Result<DispatchSet> {
    let mut makers = FxHashSet::default();
    for id in chosen.iter() {
        let mut open = vec![id];
        while let Some(id) = open.pop() {
            let Some(dispatch) = trace.dispatch(id)? else {
                makers.remove(&id);
                continue;
            };
            let earlier = dispatch.hidden.iter().filter(|link| effort.covers(link)).filter_map(|link| link.previous);
            open.extend(earlier.filter(|&maker| !chosen.contains(maker) && makers.insert(maker)));
        }
    }
    Ok(chosen.iter().chain(makers).collect())
}

impl<'t> Extract<'t> {
    /// Starts a trace in an empty file. `kept` are the dispatches that will be added.
    pub fn new(trace: &'t Trace, file: &File, kept: &DispatchSet, changes: Changes) -> Result<Self> {
        crate::os::make_private(file)?;
        let writer = Writer::new(file.try_clone()?)?;
        for fact in trace.facts() {
            match fact {
                Fact::Process(_) | Fact::Gap(_) | Fact::Unseen(_) => writer.append(&Record::Fact(fact.clone()))?,
                Fact::UserEventFailed { .. } | Fact::Exited { .. } | Fact::Extracted => {}
            }
        }
        writer.append(&Record::Fact(Fact::Extracted))?;
        let writes = Writes::new(trace, kept)?;
        Ok(Self { trace, writer, changes, writes, copies: FxHashMap::default(), next_id: 0 })
    }

    /// Puts new bytes into the new trace.
    pub fn store(&self, bytes: &[u8]) -> Result<Contents> {
        Ok(self.writer.store(bytes, Keep::Bytes)?)
    }

    /// Brings contents of the old trace into the new one.
    pub fn copy(&self, contents: &Contents) -> Result<Contents> {
        let copy = |(_, chunk): (u64, Contents)| match self.writer.known_chunk(chunk.len, chunk.hash, Keep::Bytes) {
            Some(known) => Ok(known),
            None if chunk.is_stored() => self.store(&self.trace.chunk_bytes(&chunk)?),
            None => Ok(chunk),
        };
        let chunks = self.trace.chunks(contents, None)?.into_iter().map(copy).collect::<Result<Vec<_>>>()?;
        Ok(self.writer.join(&chunks)?)
    }

    /// Brings in whichever of `candidates` has this hash.
    pub fn copy_by_hash(&self, hash: Hash, mut candidates: impl Iterator<Item = Contents>) -> Result<Contents> {
        self.copy(&candidates.find(|contents| contents.hash == hash).context("a worker withheld a result")?)
    }

    /// Adds the next dispatch, after `extra` writes. Its snapshots are contents of the new trace; its ids are those of the old.
    pub fn add(&mut self, recorded: Recorded, extra: Vec<Write>) -> Result<()> {
        let Recorded { dispatch, state, pre, post, failure, doubt } = recorded;
        let id = dispatch.id;
        for write in self.writes.before(id)?.into_iter().chain(extra) {
            let write = self.write(write)?;
            self.writer.append(&Record::Write(write))?;
        }
        let capture = match &state {
            State::NotSelected => Capture::NotSelected,
            State::NotCaptured(reason) => Capture::Impossible(reason.clone()),
            State::Complete | State::Unfinished | State::NotStarted | State::Rejected(_) | State::HashesOnly => {
                Capture::Snapshots(Plan::default())
            }
        };
        let has_snapshots = matches!(capture, Capture::Snapshots(_));
        let dispatch = self.dispatch(Dispatch { capture, ..dispatch })?;
        let unordered = match doubt {
            Some(Doubt::UnorderedCommands(region)) => vec![dispatch.arena[region].allocation.erased()],
            Some(Doubt::UnorderedHiddenState) => dispatch.hidden.iter().map(|link| link.state.object()).collect(),
            Some(Doubt::HostWrites(_) | Doubt::SharedHostPointer(_)) | None => Vec::new(),
        };
        self.writer.append(&Record::Dispatch(dispatch))?;
        for (phase, regions, unordered) in [(Phase::Pre, pre, Vec::new()), (Phase::Post, post, unordered)] {
            if let Some(regions) = regions.filter(|_| has_snapshots) {
                self.writer.append(&Record::Snapshot(Snapshot { dispatch: id, phase, regions, unordered }))?;
            }
        }
        self.outcome(id, &state, failure)
    }

    fn outcome(&self, id: DispatchId, state: &State, failure: Option<i32>) -> Result<()> {
        let rejection = if let State::Rejected(error) = *state { Some(Outcome::Rejected(error)) } else { None };
        let outcome = rejection.or(failure.map(Outcome::Failed));
        Ok(outcome.map_or(Ok(()), |outcome| self.writer.append(&Record::Outcome(id, outcome)))?)
    }

    /// Completes the file, and gives its size.
    pub fn finish(self) -> Result<u64> {
        // The size lets a reader tell a copy that was cut off.
        self.writer.append(&Record::Fact(Fact::Exited { size: self.writer.size() }))?;
        self.writer.finish()?;
        Ok(self.writer.size())
    }
}
