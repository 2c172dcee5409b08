//! Snapshots as non-blocking reads in the app's own queue, around the kernel, into slots of the trace
//! file. Nothing waits, so nothing can deadlock, and a slot outlives a kernel that kills the process.

use std::sync::Arc;

use opencl_sys::CL_SUCCESS;
use trace_format::Slot;
use trace_format::model::Phase;

use super::flights::Flight;
use super::launch::{Launch, lose};
use crate::abi::types::Status;
use crate::driver::{self, Commands, Owned};
use crate::objects::event::Role;

pub fn capture(mut launch: Launch) -> Status {
    let slot = |phase| launch.recorder.sink.slot(launch.id, phase, launch.measured(phase).map(|area| area.region.len));
    let pre = if launch.measures_pre() { slot(Phase::Pre).map(Some) } else { Some(None) };
    let (Some(pre), Some(post)) = (pre, slot(Phase::Post)) else {
        return launch.uncaptured("there is no room within the trace's size limit to stage its memory".into());
    };
    launch.record_plan(pre.as_ref().map(Slot::offset), Some(post.offset()));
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

fn enqueue(launch: &mut Launch, flight: &mut Flight) -> Status {
    let mut before = launch.queue.commands(launch.enqueue.waits);
    if let Some(slot) = &flight.pre
        && let Err(error) = stage(launch, &mut before, Phase::Pre, slot, false)
    {
        return launch.forward(Some(error.to_string()));
    }
    let kernel = match before.end_with("the launch", launch.submit) {
        Ok(kernel) => Arc::new(kernel),
        Err(refused) => return launch.rejected(refused.status),
    };
    launch.call.forwarded(CL_SUCCESS);
    let wants_event = launch.enqueue.wants_event();
    let kernel_done = [kernel.handle];
    let mut after = launch.queue.commands(&kernel_done);
    let (event, role) = match stage(launch, &mut after, Phase::Post, &flight.post, wants_event) {
        Ok(()) => {
            (flight.kernel, flight.abandoned) = (Some(kernel.clone()), false);
            launch.offer_post();
            (after.into_last_event(), Role::Proxy(kernel))
        }
        Err(error) => {
            lose(launch.recorder, launch.id, error.to_string());
            (Some(Owned::clone(&kernel)), Role::Command)
        }
    };
    if let Some(event) = event.filter(|_| wants_event) {
        launch.enqueue.give_event(event.into_handle());
    }
    launch.command.accepted(&launch.enqueue, role);
    CL_SUCCESS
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
