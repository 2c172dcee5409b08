use std::collections::BTreeMap;
use std::sync::Arc;

use opencl_sys::CL_CONTEXT_DEVICES;
use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;
use trace_format::model::{self, Id, ObjectId};

use super::device::Device;
use super::memory::Memory;
use super::table::Tracked;
use crate::abi::Driver;
use crate::abi::types::{ClContext, ClDevice};
use crate::capture::{Flights, Gates, Timeline, Workspaces};
use crate::recorder::Recorder;

pub struct Context {
    pub id: Id<model::Context>,
    pub handle: ClContext,
    pub driver: &'static Driver,
    pub devices: Vec<Arc<Device>>,
    /// SVM and USM by address.
    pub pointers: RwLock<BTreeMap<usize, Arc<Memory>>>,
    pub default_device_queues: Mutex<FxHashMap<ClDevice, Id<model::Queue>>>,
    pub gates: Gates,
    pub timeline: Timeline,
    pub flights: Arc<Flights>,
    /// Shared with its queues. The last of them that the app releases takes the driver's objects along.
    pub workspaces: Mutex<Option<Arc<Workspaces>>>,
}

impl Tracked for Context {
    fn id(&self) -> Option<ObjectId> {
        Some(self.id.erased())
    }

    fn last_release(&self, _: &'static Recorder) {
        let workspaces = self.workspaces.lock().take();
        drop(workspaces);
    }
}

pub fn created(driver: &'static Driver, handle: ClContext, device_type: Option<u64>) -> Option<()> {
    let recorder = Recorder::current_or_start()?;
    let devices = driver.context_info(handle, CL_CONTEXT_DEVICES).list().ok()?;
    let devices: Vec<_> =
        devices.into_iter().filter_map(|device| recorder.objects.devices.get(recorder, driver, device)).collect();
    let id =
        recorder.sink.create(model::Context { devices: devices.iter().map(|device| device.id).collect(), device_type });
    let (pointers, default_device_queues, gates, timeline, flights) = Default::default();
    let workspaces = Mutex::new(Some(Arc::default()));
    let context =
        Context { id, handle, driver, devices, pointers, default_device_queues, gates, timeline, flights, workspaces };
    let context = recorder.objects.contexts.insert(handle, context);
    crate::capture::watch_context(recorder, context);
    Some(())
}
