//! Snapshots as non-blocking reads in the app's own queue, around the kernel, into slots of the trace
//! file. Nothing waits, so nothing can deadlock, and a slot outlives a kernel that kills the process.

use std::sync::Arc;

use opencl_sys::CL_SUCCESS;
use smallvec::SmallVec;
use trace_format::Slot;
use trace_format::model::Phase;

use super::landing::Flight;
use super::underway::{Launch, lose};
use crate::abi::types::{ClEvent, Status};
use crate::driver::{self, Commands, Owned};
use crate::objects::event::Role;

const NO_ROOM: &str = "there is no room within the trace's size limit to stage its memory";

pub fn capture(mut launch: Launch) -> Status {
    let pre = if launch.measures_pre() { slot(&launch, Phase::Pre).map(Some) } else { Some(None) };
    let (Some(pre), Some(post)) = (pre, slot(&launch, Phase::Post)) else { return launch.uncaptured(NO_ROOM.into()) };
    launch.record_plan(pre.as_ref().map(Slot::offset), Some(post.offset()));
    fly(launch, pre, post, |launch, flight| {
        let mut before = launch.queue.commands(launch.enqueue.waits).holding(launch.queue.context.gates.held());
        if let Some(slot) = &flight.pre
            && let Err(error) = stage(launch, &mut before, Phase::Pre, slot, false)
        {
            return launch.forward(Some(error.to_string()));
        }
        let kernel = match launch.start_kernel(before) {
            Ok(kernel) => kernel,
            Err(status) => return status,
        };
        follow(launch, flight, kernel);
        if !flight.abandoned {
            launch.offer_post();
        }
        CL_SUCCESS
    })
}

/// For a kernel that is running already. Its record does not name the slot, so a reader could not recover
/// this post, and it stands in for no pre.
pub fn capture_post(mut launch: Launch, kernel: Arc<Owned<ClEvent>>) -> Status {
    let Some(post) = slot(&launch, Phase::Post) else {
        lose(launch.recorder, launch.id, NO_ROOM.into());
        launch.queue.context.flights.note_unwatched(launch.command.stamp);
        launch.hand_over(None, Role::Command);
        return CL_SUCCESS;
    };
    fly(launch, None, post, |launch, flight| {
        follow(launch, flight, kernel);
        CL_SUCCESS
    })
}

fn slot(launch: &Launch, phase: Phase) -> Option<Slot> {
    launch.recorder.sink.slot(launch.id, phase, launch.measured(phase).map(|area| area.region.len))
}

fn fly(
    mut launch: Launch,
    pre: Option<Slot>,
    post: Slot,
    enqueue: impl FnOnce(&mut Launch, &mut Flight) -> Status,
) -> Status {
    let mut flight = Flight {
        dispatch: launch.id,
        stamp: launch.command.stamp,
        pre,
        post,
        kernel: None,
        abandoned: true,
        may_poll: launch.inputs.may_poll,
        watch: launch.watch(),
        leases: launch.inputs.areas.iter().filter_map(|area| area.memory.lease.clone()).collect(),
    };
    let status = enqueue(&mut launch, &mut flight);
    // Whatever happened, reads may be on their way to its slots.
    launch.queue.context.flights.push(flight);
    status
}

/// Stages the post behind the kernel.
fn follow(launch: &mut Launch, flight: &mut Flight, kernel: Arc<Owned<ClEvent>>) {
    let gates = &launch.queue.context.gates;
    // In an in-order queue, Intel's runtime fails only the commands that wait on the user event themselves.
    let may_fail = if gates.all_clear() || !launch.queue.is_in_order() { &[] } else { launch.enqueue.waits };
    let waits: SmallVec<[ClEvent; 4]> = may_fail.iter().copied().chain([kernel.handle]).collect();
    let mut after = launch.queue.commands(&waits).holding(gates.held());
    match stage(launch, &mut after, Phase::Post, &flight.post, launch.enqueue.wants_event()) {
        Ok(()) => {
            (flight.kernel, flight.abandoned) = (Some(kernel.clone()), false);
            launch.hand_over(after.into_last_event(), Role::Proxy(kernel));
        }
        Err(error) => {
            lose(launch.recorder, launch.id, error.to_string());
            launch.hand_over(None, Role::Command);
        }
    }
}

fn stage(launch: &Launch, commands: &mut Commands, phase: Phase, slot: &Slot, wants_event: bool) -> driver::Result<()> {
    let mark = launch.queue.mark()?;
    // SAFETY: the slot was cut for these areas, and its flight keeps it until the driver has done with it.
    unsafe {
        for (position, area) in launch.measured(phase).enumerate() {
            commands.start_read(area.source, 0, area.region.len as usize, slot.region(position), false)?;
        }
        commands.end_with_mark(mark.handle, slot.mark(), wants_event)
    }
}
