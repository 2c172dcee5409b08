use std::collections::BTreeMap;
use std::sync::Arc;

use opencl_sys::CL_CONTEXT_DEVICES;
use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;
use trace_format::model::{self, Id, ObjectId, Record};

use super::device::Device;
use super::memory::Memory;
use super::table::Tracked;
use crate::abi::types::{ClContext, ClDevice, ErrorNotify, In, Out, Text, text};
use crate::abi::{Call, Driver, Slots};
use crate::capture::{Flights, Gates, Stopwatch, Timeline, Workspaces};
use crate::log::Word;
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
    /// Those of the queues that the app has not released.
    pub stopwatches: Mutex<Vec<Arc<Stopwatch>>>,
    /// Shared with its queues. The last of them that the app releases takes the driver's objects along.
    pub workspaces: Mutex<Option<Arc<Workspaces>>>,
}

impl Context {
    /// Lets go of what the layer holds for work that has ended.
    pub fn tidy(&self, recorder: &'static Recorder) {
        self.flights.land_all(recorder, self);
        let stopwatches = self.stopwatches.lock().clone();
        stopwatches.iter().for_each(|stopwatch| stopwatch.collect(recorder));
    }
}

impl Tracked for Context {
    const HELD_BY_LAYER: usize = 1;

    fn id(&self) -> Option<ObjectId> {
        Some(self.id.erased())
    }

    fn last_release(&self, _: &'static Recorder) {
        let workspaces = self.workspaces.lock().take();
        drop(workspaces);
    }
}

/// Makes a context whose error callback is the layer's, which records each message and passes it on.
pub fn create(
    call: &Call<ClContext>,
    device_type: Option<u64>,
    notify: ErrorNotify,
    data: Out,
    create_with: impl FnOnce(ErrorNotify) -> ClContext,
) -> ClContext {
    /// The app's own callbacks. They cannot travel as user data, which Oclgrind 21.10 does not hand back.
    static CALLBACKS: Slots<usize, 4> = Slots::new();
    unsafe extern "C" fn told<const CALLBACK: usize>(message: Text, details: In, size: usize, data: Out) {
        // SAFETY: the address is that of the app's callback, or 0, and the rest is what the driver has for it.
        unsafe {
            if let Some(recorder) = Recorder::current() {
                let message = String::from_utf8_lossy(text(message)).into_owned();
                Recorder::guarded(|| recorder.sink.append(&Record::DriverMessage(message)));
            }
            if let Some(notify) = std::mem::transmute::<usize, ErrorNotify>(*CALLBACKS.at(CALLBACK)) {
                notify(message, details, size, data);
            }
        }
    }
    // Data without a callback is an error that the driver must see.
    let slot = CALLBACKS.place(notify.word() as usize).filter(|_| notify.is_some() || data.is_null());
    let handle = match slot {
        Some(slot) => call.forwarded(create_with(Some([told::<0>, told::<1>, told::<2>, told::<3>][slot]))),
        None => call.forward(),
    };
    if handle.0 != 0 {
        created(call.next, handle, device_type);
    }
    handle
}

fn created(driver: &'static Driver, handle: ClContext, device_type: Option<u64>) -> Option<()> {
    let recorder = Recorder::current_or_start()?;
    let devices = driver.context_info(handle, CL_CONTEXT_DEVICES).list().ok()?;
    let devices: Vec<_> =
        devices.into_iter().filter_map(|device| recorder.objects.devices.get(recorder, driver, device)).collect();
    let id =
        recorder.sink.create(model::Context { devices: devices.iter().map(|device| device.id).collect(), device_type });
    let (pointers, default_device_queues, gates, timeline, flights, stopwatches) = Default::default();
    let workspaces = Mutex::new(Some(Arc::default()));
    let context = Context {
        id,
        handle,
        driver,
        devices,
        pointers,
        default_device_queues,
        gates,
        timeline,
        flights,
        stopwatches,
        workspaces,
    };
    let context = recorder.objects.contexts.insert(recorder, handle, context);
    crate::capture::watch_context(recorder, context);
    Some(())
}
