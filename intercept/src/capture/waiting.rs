//! Snapshots taken while the app's thread waits inside its enqueue. Nothing is staged, and on a CPU device
//! nothing is even copied, but this is safe only while [`nothing_blocks`].

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use opencl_sys::{CL_COMPLETE, CL_SUCCESS};
use trace_format::model::{Outcome, Phase, Record, Snapshot};
use trace_format::{CHUNK_SIZE, Contents};

use super::arena::Area;
use super::launch::{Launch, lose};
use super::staged;
use crate::abi::types::Status;
use crate::driver::{self, Source};
use crate::objects::Context;
use crate::objects::event::Role;
use crate::recorder::Recorder;

/// Work that takes longer may be hung, or waiting for the app in a way that no call shows. The app then gets
/// its thread back, and the snapshots are staged.
const PATIENCE: Duration = Duration::from_secs(5);
/// The most that is read at a time, which bounds the layer's memory.
const SLICE: usize = 16 << 20;

/// Whether all that is enqueued will end without anything more from the app.
pub fn nothing_blocks(recorder: &Recorder, context: &Context) -> bool {
    context.gates.all_clear() && recorder.callbacks.load(SeqCst) == 0 && !context.flights.may_be_polling()
}

pub fn capture(mut launch: Launch) -> Status {
    let (recorder, queue) = (launch.recorder, launch.queue);
    let marker = launch.measures_pre().then(|| queue.commands(launch.enqueue.waits).end_with_marker());
    // Staging waits for nothing, and leaves a failure to the driver's own rules.
    if marker.is_some_and(|marker| {
        !matches!(marker.and_then(|marker| queue.outcome(marker.handle, PATIENCE)), Ok(Some(CL_COMPLETE)))
    }) {
        launch.inputs.may_poll = true;
        return staged::capture(launch);
    }
    launch.record_plan(None, None);
    if launch.measures_pre()
        && let Err(error) = snapshot(&launch, Phase::Pre)
    {
        return launch.forward(Some(error.to_string()));
    }
    let kernel = match queue.commands(launch.enqueue.waits).end_with("the launch", launch.submit) {
        Ok(event) => event,
        Err(refused) => return launch.rejected(refused.status),
    };
    launch.call.forwarded(CL_SUCCESS);
    // NVIDIA reports a kernel's fault through every later call, and not through its event.
    let Some(status) = queue.outcome(kernel.handle, PATIENCE).unwrap_or_else(|refused| Some(refused.status)) else {
        launch.function.outlasts_patience.store(true, Relaxed);
        launch.inputs.may_poll = true;
        return staged::capture_post(launch, kernel);
    };
    launch.hand_over(Some(kernel), Role::Command);
    if status != CL_COMPLETE {
        recorder.sink.append(&Record::Outcome(launch.id, Outcome::Failed(status)));
    } else if let Err(error) = snapshot(&launch, Phase::Post) {
        lose(recorder, launch.id, error.to_string());
    } else {
        launch.command.is_finished = true;
        launch.offer_post();
    }
    CL_SUCCESS
}

fn snapshot(launch: &Launch, phase: Phase) -> driver::Result<()> {
    let regions: Vec<_> = launch.measured(phase).map(|area| measure(launch, area)).collect::<driver::Result<_>>()?;
    if let Some(regions) = regions.into_iter().collect() {
        let unordered = if phase == Phase::Post { launch.watch().unordered() } else { Vec::new() };
        launch.recorder.sink.append(&Record::Snapshot(Snapshot { dispatch: launch.id, phase, regions, unordered }));
    }
    Ok(())
}

/// `None` if recording has stopped.
fn measure(launch: &Launch, area: &Area) -> driver::Result<Option<Contents>> {
    let (sink, len) = (&launch.recorder.sink, area.region.len as usize);
    let store = |bytes: &[u8]| sink.store_chunks(&bytes.chunks(CHUNK_SIZE).collect::<Vec<_>>());
    let mut commands = launch.queue.commands(&[]);
    if let Source::Buffer { handle, host_can_read: true } = area.source
        && launch.queue.device.is_cpu
        && let Some(_turn) = area.memory.allocation.map_turn.try_write()
        && area.memory.allocation.mappings.lock().is_empty()
    {
        return Ok(commands.with_mapped(handle, len, store)?.and_then(|chunks| sink.join(&chunks)));
    }
    // An image can be read only whole, or by rows that do not fit the chunks.
    let copy = (matches!(area.source, Source::Image { .. }) && len > SLICE)
        .then(|| commands.copy(area.source, 0, len))
        .transpose()?;
    let source = copy.as_ref().map_or(area.source, |copy| Source::Buffer { handle: copy.handle, host_can_read: true });
    let (mut slice, mut chunks) = (vec![0; len.min(SLICE)], Vec::new());
    for offset in (0..len).step_by(SLICE) {
        let slice = &mut slice[..SLICE.min(len - offset)];
        commands.read(source, offset, slice)?;
        let Some(stored) = store(slice) else { return Ok(None) };
        chunks.extend(stored);
    }
    Ok(sink.join(&chunks))
}
