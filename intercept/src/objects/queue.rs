use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use opencl_sys::*;
use parking_lot::Mutex;
use trace_format::Slot;
use trace_format::model::{self, Id, ObjectId};

use super::Context;
use super::device::Device;
use super::profiling::Concealed;
use super::table::Tracked;
use crate::abi::types::{ClContext, ClDevice, ClEvent, ClMem, ClQueue, Status};
use crate::capture::{Stopwatch, Workspaces};
use crate::driver::{self, Commands, Idle, Owned};
use crate::recorder::Recorder;

pub struct Queue {
    pub id: Id<model::Queue>,
    pub handle: ClQueue,
    pub context: Arc<Context>,
    pub device: Arc<Device>,
    pub stopwatch: Arc<Stopwatch>,
    pub concealed: Option<Concealed>,
    /// The driver once refused what it takes to wait for it, which cost the layer a workspace.
    pub refused_a_wait: AtomicBool,
    in_order: AtomicBool,
    /// The source of commit marks. Each queue has its own, so that no driver orders queues by it.
    mark: Mutex<Option<Arc<Owned<ClMem>>>>,
    workspaces: Mutex<Option<Arc<Workspaces>>>,
}

impl Tracked for Queue {
    fn id(&self) -> Option<ObjectId> {
        Some(self.id.erased())
    }

    /// Lets go of what the layer holds, which would keep the queue and its context from being destroyed.
    fn last_release(&self, recorder: &'static Recorder) {
        self.context.flights.detach(recorder, self);
        self.context.stopwatches.lock().retain(|other| !Arc::ptr_eq(other, &self.stopwatch));
        self.stopwatch.stop(recorder);
        let held = (self.mark.lock().take(), self.workspaces.lock().take());
        drop(held);
    }
}

impl Queue {
    pub fn is_in_order(&self) -> bool {
        self.in_order.load(Relaxed)
    }

    pub fn commands<'a>(&self, after: &'a [ClEvent]) -> Commands<'a> {
        Commands::new(self.context.driver, self.context.handle, self.handle, self.is_in_order(), after)
    }

    /// The final status of one of its commands, or `None` if that does not end within `patience`.
    pub fn outcome(&self, event: ClEvent, patience: Duration) -> driver::Result<Option<Status>> {
        self.commands(&[]).flush()?;
        self.context.driver.outcome(event, self.idle(), patience)
    }

    pub fn idle(&self) -> Idle {
        if self.device.is_cpu { Idle::UntilCallback } else { Idle::Polling }
    }

    pub fn workspaces(&self) -> Arc<Workspaces> {
        self.workspaces.lock().clone().unwrap_or_default()
    }

    pub fn mark(&self) -> driver::Result<Arc<Owned<ClMem>>> {
        if let Some(mark) = &*self.mark.lock() {
            return Ok(mark.clone());
        }
        let made = Arc::new(self.context.driver.new_buffer_of(self.context.handle, &Slot::MARK)?);
        Ok(self.mark.lock().get_or_insert_with(|| made.clone()).clone())
    }
}

pub fn created(
    recorder: &Recorder,
    handle: ClQueue,
    context: ClContext,
    device: ClDevice,
    concealed: Option<Concealed>,
) -> Option<()> {
    let context = recorder.objects.contexts.get(context)?;
    let device = recorder.objects.devices.get(recorder, context.driver, device)?;
    let info = |name| context.driver.queue_info(handle, name);
    let added = if concealed.is_some() { CL_QUEUE_PROFILING_ENABLE } else { 0 };
    let properties = info(CL_QUEUE_PROPERTIES).value::<u64>().ok()? & !added;
    // Whoever asks for the default device queue again gets the same one, retained.
    if properties & CL_QUEUE_ON_DEVICE_DEFAULT != 0 && recorder.objects.queues.references(handle) > Some(0) {
        return recorder.objects.queues.add_reference(recorder, handle);
    }
    let size = (properties & CL_QUEUE_ON_DEVICE != 0).then(|| info(CL_QUEUE_SIZE).value().unwrap_or(0));
    let id = recorder.sink.create(model::Queue { context: context.id, device: device.id, properties, size });
    if properties & CL_QUEUE_ON_DEVICE_DEFAULT != 0 {
        context.default_device_queues.lock().insert(device.handle, id);
    }
    let in_order = AtomicBool::new(properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0);
    let stopwatch = Arc::new(Stopwatch::new(context.driver));
    context.stopwatches.lock().push(stopwatch.clone());
    let workspaces = Mutex::new(Some(context.workspaces.lock().clone().unwrap_or_default()));
    recorder.objects.queues.insert(
        recorder,
        handle,
        Queue {
            id,
            handle,
            context,
            device,
            stopwatch,
            concealed,
            refused_a_wait: false.into(),
            in_order,
            mark: Mutex::default(),
            workspaces,
        },
    );
    Some(())
}

pub fn made_default(recorder: &Recorder, handle: ClQueue) {
    if let Some(queue) = recorder.objects.queues.get(handle) {
        queue.context.default_device_queues.lock().insert(queue.device.handle, queue.id);
    }
}

pub fn properties_changed(recorder: &Recorder, handle: ClQueue) {
    if let Some(queue) = recorder.objects.queues.get(handle)
        && let Ok(properties) = queue.context.driver.queue_info(handle, CL_QUEUE_PROPERTIES).value::<u64>()
    {
        queue.in_order.store(properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0, Relaxed);
    }
}
