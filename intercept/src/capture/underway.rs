//! A numbered launch on its way through the driver: what each way of capturing it has in common.

use std::cell::{Cell, OnceCell};
use std::sync::Arc;

use opencl_sys::CL_SUCCESS;
use smallvec::SmallVec;
use trace_format::model::{Capture, Dispatch, DispatchId, ObjectId, Outcome, Phase, Plan, Record, StandIn, Timing};

use super::arena::{Area, Inputs};
use super::exit;
use super::stopwatch::Lap;
use super::timeline::{Command, Predecessor, Resource};
use crate::abi::Call;
use crate::abi::types::{ClEvent, Enqueue, EventOut, Events, Status};
use crate::driver::{Commands, Owned};
use crate::log;
use crate::objects::event::Role;
use crate::objects::function::Function;
use crate::objects::queue::Queue;
use crate::recorder::Recorder;

/// Enqueues the app's kernel with another wait list and event.
pub type Submit<'a> = &'a dyn Fn(u32, Events, EventOut) -> Status;

/// The conflicts that each of a dispatch's resources had seen before it.
pub struct Watch(SmallVec<[(Arc<Resource>, u64); 4]>);

impl Watch {
    /// Those that have seen more since.
    pub fn unordered(&self) -> Vec<ObjectId> {
        self.0
            .iter()
            .filter(|(resource, before)| resource.conflicts() != *before)
            .map(|(resource, _)| resource.id)
            .collect()
    }
}

/// A numbered launch that has yet to go to the driver.
pub struct Launch<'a> {
    pub recorder: &'static Recorder,
    pub call: &'a Call<'a, Status>,
    pub queue: &'a Queue,
    pub function: &'a Function,
    pub enqueue: Enqueue<'a>,
    pub submit: Submit<'a>,
    pub command: Command<'a>,
    pub inputs: Inputs,
    pub id: DispatchId,
    pub stand_in: Option<StandIn>,
    /// Until it is recorded.
    pub dispatch: Option<Dispatch>,
    /// When the app made its call.
    pub start: u64,
    pub progress: Progress,
}

#[derive(Default)]
pub struct Progress {
    /// The kernel's event, and when the driver's own enqueue began and ended.
    started: OnceCell<(Arc<Owned<ClEvent>>, [u64; 2])>,
    /// The app has asked for an event of the started kernel, and has none yet.
    owes_event: Cell<bool>,
    /// No snapshot would show that the kernel failed.
    is_unwatched: bool,
}

impl Drop for Launch<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return self.give_event(None);
        }
        log::note_launch(self.id);
        if let Some((kernel, [submitted, returned])) = self.progress.started.take() {
            exit::drain_at_exit();
            let is_watched = !self.progress.is_unwatched;
            let host = [submitted - self.start, returned - submitted, log::now() - returned];
            let timing = Timing { dispatch: self.id, start: self.start, host, device: None };
            self.queue.stopwatch.add(
                self.recorder,
                Lap { timing, kernel, is_watched },
                self.command.is_finished && self.queue.device.is_cpu,
            );
        }
    }
}

pub fn tell_uncaptured(recorder: &Recorder, reason: &str) {
    recorder.sink.gap(format!("a dispatch is not captured: {reason}"));
}

/// Records that a dispatch ran without its snapshots.
pub fn lose(recorder: &Recorder, id: DispatchId, reason: String) {
    tell_uncaptured(recorder, &reason);
    recorder.sink.append(&Record::Outcome(id, Outcome::Lost(reason)));
}

impl Launch<'_> {
    /// Writes the dispatch's record. The process may die before the enqueue returns.
    pub fn record(&mut self, capture: Capture) {
        if let Some(dispatch) = self.dispatch.take() {
            self.recorder.sink.append(&Record::Dispatch(Dispatch { capture, ..dispatch }));
        }
    }

    pub fn record_plan(&mut self, pre_slot: Option<u64>, post_slot: Option<u64>) {
        self.record(Capture::Snapshots(Plan { stand_in: self.stand_in.clone(), pre_slot, post_slot }));
    }

    pub fn uncaptured(mut self, reason: String) -> Status {
        self.record(Capture::Impossible(reason.clone()));
        let status = self.forward(None);
        if status == CL_SUCCESS {
            tell_uncaptured(self.recorder, &reason);
        }
        status
    }

    /// Forwards the launch as the app made it. `lost` says why, if it was meant to be captured.
    pub fn forward(&mut self, lost: Option<String>) -> Status {
        if self.enqueue.malformed {
            let status = self.call.forward();
            if status != CL_SUCCESS {
                return self.rejected(status);
            }
            self.command.accepted(&self.enqueue, Role::Command);
        } else {
            if let Err(status) = self.start_kernel(self.queue.commands(self.enqueue.waits)) {
                return status;
            }
            self.hand_over(None, Role::Command);
            self.progress.is_unwatched = lost.is_none();
        }
        if self.inputs.may_poll {
            self.queue.context.flights.note_unwatched(self.command.stamp);
        }
        if let Some(reason) = lost {
            lose(self.recorder, self.id, reason);
        }
        CL_SUCCESS
    }

    /// Enqueues the kernel at the end of a run. The error is the driver's answer, which is the app's too.
    pub fn start_kernel(&self, before: Commands) -> Result<Arc<Owned<ClEvent>>, Status> {
        let submitted = log::now();
        // SAFETY: a run passes its own wait list and event.
        let submit = |count, waits, event| unsafe { self.enqueue.on_behalf((count, waits, event), self.submit) };
        let kernel = Arc::new(before.end_with("the launch", submit).map_err(|refused| self.rejected(refused.status))?);
        self.call.forwarded(CL_SUCCESS);
        self.progress.owes_event.set(self.enqueue.wants_event());
        Ok(self.progress.started.get_or_init(|| (kernel, [submitted, log::now()])).0.clone())
    }

    /// Ends a started launch. If the app asked for an event, it gets `proxy` or else the kernel's own.
    pub fn hand_over(&mut self, proxy: Option<Owned<ClEvent>>, role: Role) {
        self.give_event(proxy);
        self.command.accepted(&self.enqueue, role);
    }

    fn give_event(&self, proxy: Option<Owned<ClEvent>>) {
        if let Some((kernel, _)) = self.progress.started.get().filter(|_| self.progress.owes_event.take()) {
            self.enqueue.give_event(proxy.unwrap_or_else(|| Owned::clone(kernel)).into_handle());
        }
    }

    fn rejected(&self, status: Status) -> Status {
        self.recorder.sink.append(&Record::Outcome(self.id, Outcome::Rejected(status)));
        self.call.forwarded(status)
    }

    /// The areas that a phase's own snapshot holds.
    pub fn measured(&self, phase: Phase) -> impl Iterator<Item = &Area> + Clone {
        let stand_ins = self.stand_in.as_ref().filter(|_| phase == Phase::Pre);
        let is_measured = move |position: usize| stand_ins.is_none_or(|stand_in| stand_in.regions[position].is_none());
        self.inputs.areas.iter().enumerate().filter(move |(position, _)| is_measured(*position)).map(|(_, area)| area)
    }

    /// Whether the pre needs a snapshot of its own, if only to show that the kernel's turn has come.
    pub fn measures_pre(&self) -> bool {
        self.stand_in.is_none() || self.measured(Phase::Pre).next().is_some()
    }

    pub fn watch(&self) -> Watch {
        Watch(
            self.inputs
                .uses()
                .into_iter()
                .zip(&self.command.conflicts)
                .map(|(used, &before)| (used.resource, before))
                .collect(),
        )
    }

    /// Lets this dispatch's post stand in for the next one's pre.
    pub fn offer_post(&mut self) {
        let regions = self
            .inputs
            .areas
            .iter()
            .zip(&self.command.conflicts)
            .map(|(area, &conflicts)| (area.region, conflicts))
            .collect();
        self.command.successor = Some(Predecessor { dispatch: self.id, queue: self.queue.id.raw(), regions });
    }

    pub fn find_stand_in(&self) -> Option<StandIn> {
        let earlier = self.command.predecessor.as_ref()?;
        let follows_at_once =
            earlier.queue == self.queue.id.raw() && self.queue.is_in_order() && self.command.knows_waits;
        if !follows_at_once || !self.queue.context.gates.all_clear() || crate::abi::may_miss_commands() {
            return None;
        }
        let position = |area: &Area| {
            let unchanged = (area.region, area.memory.allocation.resource.conflicts());
            Some(earlier.regions.iter().position(|region| *region == unchanged).filter(|_| area.is_private())? as u32)
        };
        let regions: SmallVec<_> = self.inputs.areas.iter().map(position).collect();
        regions.iter().any(Option::is_some).then_some(StandIn { dispatch: earlier.dispatch, regions })
    }
}
