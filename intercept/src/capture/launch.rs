//! A launch: numbers it, records it, and chooses how to take its snapshots.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use opencl_sys::CL_SUCCESS;
use smallvec::SmallVec;
use trace_format::model::{
    Capture, Dispatch, DispatchId, ExecInfo, Hidden, NdRange, ObjectId, Outcome, Phase, Plan, Record, StandIn, Target,
    Timing, Unseen,
};

use super::arena::{self, Area, Inputs};
use super::stopwatch::Lap;
use super::timeline::{Command, Kind, Predecessor, Resource};
use super::{flights, staged, thread_number, waiting};
use crate::abi::Call;
use crate::abi::types::{ClEvent, ClKernel, Enqueue, EventOut, Events, Status};
use crate::driver::Owned;
use crate::log;
use crate::objects::event::Role;
use crate::objects::function::Function;
use crate::objects::queue::Queue;
use crate::recorder::Recorder;

/// Up to this size, staging is cheaper on a CPU device than stopping its queue.
const LARGEST_SMALL_ARENA: u64 = 256 << 10;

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
    dispatch: Option<Dispatch>,
    start: u64,
    /// When the driver's own enqueue began and ended.
    in_driver: &'a Cell<[u64; 2]>,
    /// The kernel's event, and whether its snapshots would show that it failed.
    timed: Option<(Arc<Owned<ClEvent>>, bool)>,
}

impl Drop for Launch<'_> {
    fn drop(&mut self) {
        log::note_launch(self.id);
        if let Some((kernel, is_watched)) = self.timed.take() {
            flights::drain_at_exit();
            let [submitted, returned] = self.in_driver.get();
            let host = [submitted - self.start, returned - submitted, log::now() - returned];
            let timing = Timing { dispatch: self.id, start: self.start, host, device: None };
            self.queue.stopwatch.add(self.recorder, Lap { timing, kernel, is_watched }, self.command.is_finished);
        }
    }
}

pub fn launch(
    recorder: &'static Recorder,
    call: &Call<Status>,
    enqueue: Enqueue,
    kernel: ClKernel,
    range: NdRange,
    submit: Submit,
) -> Status {
    let start = log::now();
    if recorder.sink.is_stopped() {
        return call.forward();
    }
    if crate::abi::may_miss_commands() {
        recorder.sink.may_miss(Unseen::Writes);
    }
    if crate::abi::may_miss_objects() {
        recorder.sink.may_miss(Unseen::Objects);
    }
    let (Some(queue), Some(kernel)) =
        (recorder.objects.queues.get(enqueue.queue), recorder.objects.kernels.get(kernel))
    else {
        return unknown(recorder, call, range);
    };
    let context = &queue.context;
    let function = Function::of(recorder, &kernel, &queue.device);
    let mut inputs = arena::resolve(recorder, &queue, &kernel, &function);
    context.flights.make_room(recorder, &queue, inputs.size());
    let command = context.timeline.enter(recorder, &queue, &enqueue, Kind::Launch, inputs.uses());
    let (id, (ordinal, hidden)) = recorder.numbering.next(|id| {
        let hidden = inputs
            .hidden
            .iter()
            .map(|(state, resource)| Hidden { state: *state, previous: resource.last_dispatch.lock().replace(id) });
        (function.launches.fetch_add(1, Relaxed), hidden.collect())
    });
    // A snapshot behind a shut gate cannot be taken back, and would hold up a queue that the app takes for free.
    let doomed = context.gates.any_shut() && !enqueue.waits.is_empty() && !looks_valid(&range, &function);
    let obstacle = inputs
        .obstacle
        .take()
        .or_else(|| doomed.then(|| "its range looked invalid, and it waited on a user event".into()));
    let dispatch = Dispatch {
        id,
        target: Some(Target { kernel: kernel.id, function: function.id, queue: queue.id }),
        ordinal,
        thread: thread_number(),
        range,
        args: std::mem::take(&mut inputs.args),
        exec_info: std::mem::take(&mut inputs.exec_info),
        arena: inputs.areas.iter().map(|area| area.region).collect(),
        hidden,
        capture: Capture::NotSelected,
    };
    let in_driver = Cell::new([start; 2]);
    let submit = &|count, waits, event| {
        let (before, status) = (log::now(), submit(count, waits, event));
        in_driver.set([before, log::now()]);
        status
    };
    let mut launch = Launch {
        recorder,
        call,
        queue: &queue,
        function: &function,
        enqueue,
        submit,
        command,
        inputs,
        id,
        stand_in: None,
        dispatch: Some(dispatch),
        start,
        in_driver: &in_driver,
        timed: None,
    };
    if recorder.settings.selection.as_ref().is_some_and(|selection| !selection.matches(id, &kernel.name, ordinal, None))
    {
        launch.record(Capture::NotSelected);
        return launch.forward(None);
    }
    if let Some(obstacle) = obstacle.or_else(|| enqueue.malformed.then(|| "its wait list is malformed".into())) {
        return launch.uncaptured(obstacle);
    }
    launch.stand_in = launch.find_stand_in();
    let is_small = queue.device.is_cpu && launch.inputs.size() <= LARGEST_SMALL_ARENA;
    if !is_small && !launch.inputs.may_poll && launch.command.knows_waits && waiting::nothing_blocks(recorder, context)
    {
        waiting::capture(launch)
    } else {
        staged::capture(launch)
    }
}

fn unknown(recorder: &Recorder, call: &Call<Status>, range: NdRange) -> Status {
    let reason = "its kernel or queue was made by a call that the layer does not know";
    let (id, ()) = recorder.numbering.next(|_| ());
    let (thread, capture) = (thread_number(), Capture::Impossible(reason.into()));
    let (args, arena, hidden) = Default::default();
    recorder.sink.append(&Record::Dispatch(Dispatch {
        id,
        target: None,
        ordinal: 0,
        thread,
        range,
        args,
        exec_info: ExecInfo::default(),
        arena,
        hidden,
        capture,
    }));
    let status = call.forward();
    log::note_launch(id);
    if status == CL_SUCCESS {
        tell_uncaptured(recorder, reason);
    } else {
        recorder.sink.append(&Record::Outcome(id, Outcome::Rejected(status)));
    }
    status
}

fn tell_uncaptured(recorder: &Recorder, reason: &str) {
    recorder.sink.gap(format!("a dispatch is not captured: {reason}"));
}

/// Records that a dispatch ran without its snapshots.
pub fn lose(recorder: &Recorder, id: DispatchId, reason: String) {
    tell_uncaptured(recorder, &reason);
    recorder.sink.append(&Record::Outcome(id, Outcome::Lost(reason)));
}

fn looks_valid(range: &NdRange, function: &Function) -> bool {
    let Some(global) = &range.global else { return false };
    range.local.as_ref().is_none_or(|local| {
        let divides = global.iter().zip(local).all(|(global, local)| global.is_multiple_of(*local));
        let size = local.iter().copied().fold(1, u64::saturating_mul);
        function.largest_work_group.is_none_or(|largest| size <= largest) && (divides || !function.needs_uniform_groups)
    })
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
            match self.queue.commands(self.enqueue.waits).end_with("the launch", self.submit) {
                Ok(kernel) => self.hand_over(Some(kernel), Role::Command),
                Err(refused) => return self.rejected(refused.status),
            }
            self.timed.iter_mut().for_each(|(_, is_watched)| *is_watched = lost.is_some());
        }
        if self.inputs.may_poll {
            self.queue.context.flights.note_unwatched(self.command.stamp);
        }
        if let Some(reason) = lost {
            lose(self.recorder, self.id, reason);
        }
        CL_SUCCESS
    }

    /// The driver has the kernel: gives the app this event, if it asked for one.
    pub fn hand_over(&mut self, event: Option<Owned<ClEvent>>, role: Role) {
        self.call.forwarded(CL_SUCCESS);
        if let Some(event) = event.as_ref().filter(|_| self.enqueue.wants_event()) {
            self.enqueue.give_event(event.clone().into_handle());
        }
        let kernel = if let Role::Proxy(kernel) = &role { Some(kernel.clone()) } else { event.map(Arc::new) };
        self.timed = kernel.map(|kernel| (kernel, true));
        self.command.accepted(&self.enqueue, role);
    }

    pub fn rejected(&self, status: Status) -> Status {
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

    fn find_stand_in(&self) -> Option<StandIn> {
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
