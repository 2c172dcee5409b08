//! Puts a dispatch together with its snapshots and outcome, and says how far they can be trusted.

use std::borrow::Cow;
use std::fmt;

use crate::contents::Contents;
use crate::error::{Result, damaged};
use crate::index::{Class, Key};
use crate::model::{Capture, Dispatch, DispatchId, Fact, Outcome, Phase, Record, Region, Snapshot};
use crate::reader::{Ending, Trace};
use crate::staging;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    Complete,
    /// Its inputs were measured and its outputs never were.
    Unfinished,
    NotStarted,
    /// The driver refused the launch, with this error.
    Rejected(i32),
    HashesOnly,
    NotSelected,
    NotCaptured(String),
}

impl State {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Complete => "complete",
            Self::Unfinished => "unfinished",
            Self::NotStarted => "not-started",
            Self::Rejected(_) => "rejected",
            Self::HashesOnly => "hashes-only",
            Self::NotSelected => "not-selected",
            Self::NotCaptured(_) => "not-captured",
        }
    }
}

/// Why the post may hold more than the kernel's work, so that a mismatch with it proves nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// The position of the region in the arena.
    UnorderedCommands(usize),
    HostWrites(usize),
    SharedHostPointer(usize),
    UnorderedHiddenState,
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::UnorderedCommands(_) => {
                "commands with no order to this dispatch used memory that changed while it ran"
            }
            Self::HostWrites(_) => "the host could write its memory while it ran",
            Self::SharedHostPointer(_) => {
                "two of its memory objects use the same host memory (CL_MEM_USE_HOST_PTR), which OpenCL leaves undefined"
            }
            Self::UnorderedHiddenState => {
                "dispatches with no order to this one used its pipes or program-scope variables"
            }
        })
    }
}

#[derive(Clone, Debug)]
pub struct Recorded {
    pub dispatch: Dispatch,
    pub state: State,
    /// One for each region of the arena, and as long.
    pub pre: Option<Vec<Contents>>,
    pub post: Option<Vec<Contents>>,
    /// The status that the kernel's event failed with.
    pub failure: Option<i32>,
    pub doubt: Option<Doubt>,
}

pub(crate) type KnownPost<'a> = (DispatchId, &'a [Contents]);

/// What the trace has about a dispatch beside its own record.
#[derive(Default)]
struct Results {
    pre: Option<Snapshot>,
    post: Option<Snapshot>,
    outcome: Option<Outcome>,
    cut_off: bool,
}

impl Trace {
    pub fn recorded(&self, dispatch: Dispatch) -> Result<Recorded> {
        self.recorded_after(dispatch, None)
    }

    /// `known` is an earlier dispatch's post, which need not be looked up again if it stands in.
    pub(crate) fn recorded_after(&self, dispatch: Dispatch, known: Option<KnownPost>) -> Result<Recorded> {
        let Results { pre, post, outcome, mut cut_off } = self.results(&dispatch)?;
        let pre = self.complete_pre(&dispatch, pre, known)?;
        let (post, unordered) = post.map_or((None, Vec::new()), |post| (Some(post.regions), post.unordered));
        let fits = |contents: &Vec<Contents>| {
            contents.iter().map(|region| region.len).eq(dispatch.arena.iter().map(|region| region.len))
        };
        if !pre.iter().chain(&post).all(fits) {
            return Err(damaged(format!("a snapshot of dispatch {} does not fit its arena", dispatch.id)));
        }
        cut_off |= self.ending() != Ending::Whole && pre.is_none();
        let state = match (&outcome, &dispatch.capture, &pre, &post) {
            (Some(Outcome::Rejected(error)), ..) => State::Rejected(*error),
            (Some(Outcome::Lost(reason)), ..) | (_, Capture::Impossible(reason), ..) => {
                State::NotCaptured(reason.clone())
            }
            (_, Capture::NotSelected, ..) => State::NotSelected,
            (_, _, Some(pre), Some(post)) if pre.iter().chain(post).all(Contents::is_stored) => State::Complete,
            (_, _, Some(_), Some(_)) => State::HashesOnly,
            (_, _, Some(_), None) => State::Unfinished,
            (_, _, None, _) if cut_off => {
                State::NotCaptured("its inputs lie past the end of what can be read of the file".into())
            }
            (_, _, None, Some(_)) => State::NotCaptured("the snapshot of its inputs was lost".into()),
            (_, _, None, None) => State::NotStarted,
        };
        let changed = |position: usize| {
            pre.as_ref().zip(post.as_ref()).is_none_or(|(pre, post)| pre[position].hash != post[position].hash)
        };
        let contended = |(position, region): (usize, &Region)| {
            (unordered.contains(&region.allocation.erased()) && changed(position)).then_some(position)
        };
        let doubt = (dispatch.arena.iter().enumerate().find_map(contended).map(Doubt::UnorderedCommands))
            .or_else(|| dispatch.arena.iter().position(|region| region.host_can_write).map(Doubt::HostWrites))
            .or_else(|| {
                dispatch.arena.iter().position(|region| region.shares_host_pointer).map(Doubt::SharedHostPointer)
            })
            .or_else(|| {
                dispatch
                    .hidden
                    .iter()
                    .any(|hidden| unordered.contains(&hidden.state.object()))
                    .then_some(Doubt::UnorderedHiddenState)
            });
        let failure = if let Some(Outcome::Failed(status)) = outcome { Some(status) } else { None };
        Ok(Recorded { dispatch, state, pre, post, failure, doubt })
    }

    fn results(&self, dispatch: &Dispatch) -> Result<Results> {
        let mut results = Results::default();
        for record in self.indexed(Class::Result, Key::results(dispatch.id))? {
            match record {
                Record::Snapshot(snapshot) if !snapshot.regions.iter().all(|region| region.lies_within(&self.file)) => {
                    results.cut_off = true
                }
                Record::Snapshot(snapshot) if snapshot.phase == Phase::Pre => results.pre = Some(snapshot),
                Record::Snapshot(snapshot) => results.post = Some(snapshot),
                Record::Outcome(_, outcome) => results.outcome = Some(outcome),
                _ => {
                    return Err(damaged(format!(
                        "the index has the results of dispatch {} in the wrong place",
                        dispatch.id
                    )));
                }
            }
        }
        if results.pre.is_none() {
            results.pre = self.recover(dispatch, Phase::Pre)?;
        }
        if results.post.is_none() && results.outcome.is_none() {
            results.post = self.recover(dispatch, Phase::Post)?;
        }
        Ok(results)
    }

    /// A snapshot that was staged and never stored.
    fn recover(&self, dispatch: &Dispatch, phase: Phase) -> Result<Option<Snapshot>> {
        let Capture::Snapshots(plan) = &dispatch.capture else { return Ok(None) };
        let slot = if phase == Phase::Pre { plan.pre_slot } else { plan.post_slot };
        // After a failed user event some drivers skip a read and still set the mark.
        let Some(offset) =
            slot.filter(|_| !self.facts().iter().any(|fact| matches!(fact, Fact::UserEventFailed { .. })))
        else {
            return Ok(None);
        };
        let lens = plan.measured(&dispatch.arena, phase).map(|(_, region)| region.len);
        let Some(regions) = staging::recover(&self.file, offset, dispatch.id, phase, lens) else { return Ok(None) };
        let mut unordered = Vec::new();
        for object in dispatch.shared_objects() {
            if self.is_unordered(object)? {
                unordered.push(object);
            }
        }
        Ok(Some(Snapshot { dispatch: dispatch.id, phase, regions, unordered }))
    }

    /// Fills in the regions for which an earlier post stands in.
    fn complete_pre(
        &self,
        dispatch: &Dispatch,
        measured: Option<Snapshot>,
        known: Option<KnownPost>,
    ) -> Result<Option<Vec<Contents>>> {
        let Capture::Snapshots(plan) = &dispatch.capture else { return Ok(None) };
        let measured = measured.map(|snapshot| snapshot.regions);
        let Some(stand_in) = &plan.stand_in else { return Ok(measured) };
        let earlier = match known {
            Some((id, post)) if id == stand_in.dispatch => Some(Cow::Borrowed(post)),
            _ => self.post_of(stand_in.dispatch)?.map(Cow::Owned),
        };
        let Some(earlier) = earlier else { return Ok(None) };
        let mut measured = measured.into_iter().flatten();
        let region = |source: &Option<u32>| match source {
            Some(position) => earlier.get(*position as usize).copied(),
            None => measured.next(),
        };
        Ok(stand_in.regions.iter().map(region).collect())
    }

    fn post_of(&self, id: DispatchId) -> Result<Option<Vec<Contents>>> {
        let Some(dispatch) = self.dispatch(id)? else { return Ok(None) };
        Ok(self.results(&dispatch)?.post.map(|post| post.regions))
    }
}
