//! Snapshots taken while the app's thread waits inside its enqueue. Nothing is staged, and on a CPU device
//! nothing is even copied, but this is safe only while [`nothing_blocks`].

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use opencl_sys::{CL_COMPLETE, CL_SUCCESS};
use trace_format::Contents;
use trace_format::model::{Outcome, Phase, Record, Snapshot};

use super::staged;
use super::survey::{Failure, Survey};
use super::underway::{Launch, lose};
use super::workspace::{Room, Workspace};
use crate::abi::types::{ClEvent, Status};
use crate::driver::{self, Commands, Owned};
use crate::objects::Context;
use crate::objects::event::Role;
use crate::recorder::Recorder;

/// Work that takes longer may be hung, or waiting for the app in a way that no call shows. The app then gets
/// its thread back, and the snapshots are staged.
const PATIENCE: Duration = Duration::from_secs(5);

/// Whether all that is enqueued will end without anything more from the app.
pub fn nothing_blocks(recorder: &Recorder, context: &Context) -> bool {
    context.gates.all_clear() && recorder.callbacks.load(SeqCst) == 0 && !context.flights.may_be_polling()
}

/// A workspace that the driver may be writing. Unless that is seen to end, it is never freed.
struct Lent(std::mem::ManuallyDrop<Workspace>);

pub fn capture(mut launch: Launch) -> Status {
    let (recorder, queue) = (launch.recorder, launch.queue);
    let workspaces = queue.workspaces();
    let mut lent = Lent(std::mem::ManuallyDrop::new(workspaces.borrow(queue.device.handle)));
    let give_back = |lent: Lent| workspaces.give_back(std::mem::ManuallyDrop::into_inner(lent.0));

    let mut pre = None;
    if launch.measures_pre() {
        let mut survey = Survey::plan(&recorder.sink, queue, launch.measured(Phase::Pre), &mut lent.0);
        let drained = drain(&launch, &mut survey, &mut lent).inspect_err(|_| queue.refused_a_wait.store(true, Relaxed));
        if drained != Ok(Some(CL_COMPLETE)) {
            // Staging waits for nothing, and leaves a failure to the driver's own rules.
            drop(survey);
            launch.inputs.may_poll = true;
            return staged::capture(launch);
        }
        pre = Some(survey.finish(&mut lent.0));
    }
    launch.record_plan(None, None);
    if let Some(Err(refused)) = pre.map(|regions| record(&launch, Phase::Pre, regions)) {
        give_back(lent);
        return launch.forward(Some(refused.to_string()));
    }

    let mut survey = Survey::plan(&recorder.sink, queue, launch.measured(Phase::Post), &mut lent.0);
    let kernel = match launch.start_kernel(queue.commands(launch.enqueue.waits)) {
        Ok(event) => event,
        Err(status) => {
            give_back(lent);
            return status;
        }
    };
    let Some(status) = follow(&launch, &kernel, &mut survey, &mut lent) else {
        drop(survey);
        launch.function.outlasts_patience.store(true, Relaxed);
        launch.inputs.may_poll = true;
        return staged::capture_post(launch, kernel);
    };
    if status != CL_COMPLETE {
        drop(survey);
        recorder.sink.append(&Record::Outcome(launch.id, Outcome::Failed(status)));
    } else {
        match record(&launch, Phase::Post, survey.finish(&mut lent.0)) {
            Ok(()) => launch.offer_post(),
            Err(refused) => lose(recorder, launch.id, refused.to_string()),
        }
        launch.command.is_finished = true;
        give_back(lent);
    }
    launch.hand_over(None, Role::Command);
    CL_SUCCESS
}

fn start<'a>(mut commands: Commands<'a>, survey: &mut Survey, lent: &mut Lent) -> Commands<'a> {
    // SAFETY: a lent workspace is used again only once its commands are seen to be complete.
    unsafe { survey.start(&mut commands, &mut lent.0) };
    commands
}

/// Waits for all that comes before the kernel, and for the survey's first run.
fn drain(launch: &Launch, survey: &mut Survey, lent: &mut Lent) -> driver::Result<Option<Status>> {
    let mut commands = launch.queue.commands(launch.enqueue.waits);
    commands.follow_all()?;
    launch.queue.outcome(start(commands, survey, lent).end_with_marker()?.handle, PATIENCE)
}

/// Waits for the kernel and the survey's first run. `None` if they take too long.
fn follow(launch: &Launch, kernel: &Owned<ClEvent>, survey: &mut Survey, lent: &mut Lent) -> Option<Status> {
    let (queue, after) = (launch.queue, [kernel.handle]);
    let commands = match &lent.0.room {
        // On NVIDIA a read costs twice as much in a queue that has profiling.
        Room::Pinned(pinned) if survey.can_run_aside() && queue.commands(&[]).flush().is_ok() => {
            pinned.commands(&after)
        }
        _ => queue.commands(if queue.is_in_order() { &[] } else { &after }),
    };
    let commands = start(commands.with_events(), survey, lent);
    let flushed = commands.flush();
    // There is time for that now.
    queue.stopwatch.collect(launch.recorder);
    let last = commands.into_last_event();
    let last = last.as_ref().unwrap_or(kernel).handle;
    let outcome = || queue.outcome(last, PATIENCE);
    let first = flushed.and_then(|()| queue.context.driver.outcome(last, queue.idle(), PATIENCE));
    // NVIDIA reports a kernel's fault through every later call, and not through its event. One refusal is no proof.
    let status = first.or_else(|_| outcome()).unwrap_or_else(|refused| Some(refused.status))?;
    Some(queue.context.driver.event_status(kernel.handle).ok().filter(|own| *own < CL_COMPLETE).unwrap_or(status))
}

fn record(launch: &Launch, phase: Phase, regions: Result<Vec<Contents>, Failure>) -> driver::Result<()> {
    match regions {
        Ok(regions) => {
            let unordered = if phase == Phase::Post { launch.watch().unordered() } else { Vec::new() };
            launch.recorder.sink.append(&Record::Snapshot(Snapshot { dispatch: launch.id, phase, regions, unordered }));
            Ok(())
        }
        Err(Failure::Refused(refused)) => Err(refused),
        Err(Failure::RecordingStopped) => Ok(()),
    }
}
