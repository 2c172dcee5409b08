//! A launch: numbers it, records it, and chooses how to take its snapshots.

use std::sync::atomic::Ordering::Relaxed;

use opencl_sys::CL_SUCCESS;
use trace_format::model::{Capture, Dispatch, ExecInfo, Hidden, NdRange, Outcome, Record, Target, Unseen};

use super::timeline::Kind;
use super::underway::{Launch, Progress, Submit, tell_uncaptured};
use super::{arena, staged, thread_number, waiting};
use crate::abi::Call;
use crate::abi::types::{ClKernel, Enqueue, Status};
use crate::log;
use crate::objects::function::Function;
use crate::recorder::Recorder;

/// Up to this size, staging is cheaper on a CPU device than stopping its queue.
const LARGEST_SMALL_ARENA: u64 = 256 << 10;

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
        progress: Progress::default(),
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
    let may_wait = !launch.inputs.may_poll && launch.command.knows_waits && !queue.refused_a_wait.load(Relaxed);
    if !is_small && may_wait && waiting::nothing_blocks(recorder, context) {
        waiting::capture(launch)
    } else {
        staged::capture(launch)
    }
}

fn unknown(recorder: &Recorder, call: &Call<Status>, range: NdRange) -> Status {
    let reason =
        "its kernel or queue was made by a call that the layer does not know, or the driver would not describe it";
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
        crate::abi::note_unknown_object();
        tell_uncaptured(recorder, reason);
    } else {
        recorder.sink.append(&Record::Outcome(id, Outcome::Rejected(status)));
    }
    status
}

fn looks_valid(range: &NdRange, function: &Function) -> bool {
    let Some(global) = &range.global else { return false };
    range.local.as_ref().is_none_or(|local| {
        let divides = global.iter().zip(local).all(|(global, local)| global.is_multiple_of(*local));
        let size = local.iter().copied().fold(1, u64::saturating_mul);
        function.largest_work_group.is_none_or(|largest| size <= largest) && (divides || !function.needs_uniform_groups)
    })
}
