use std::sync::{Arc, OnceLock};

use opencl_sys::*;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use trace_format::model::{self, Id};
use trace_format::opencl::{DEVICE_PROPERTIES, PLATFORM_PROPERTIES, Properties};

use crate::abi::types::{ClDevice, ClPlatform, Status};
use crate::abi::{Driver, Usm};
use crate::recorder::Recorder;

pub struct Platform {
    id: Id<model::Platform>,
    pub extensions: Usm,
    /// PoCL gives argument info for a linked program only with the option, which others refuse in a link.
    pub links_with_argument_info: bool,
}

pub struct Device {
    pub id: Id<model::Device>,
    pub handle: ClDevice,
    pub platform: &'static Platform,
    pub parent: Option<Arc<Device>>,
    pub is_cpu: bool,
    pub shares_host_memory: bool,
    /// OpenCL 1.2 or later.
    pub has_argument_info: bool,
    pub reports_variables: bool,
    /// How it answers a profiling query in a queue without profiling, once that has been tried.
    pub profiling_refusal: OnceLock<Option<Status>>,
}

/// Platforms and devices are recorded when a context first has them.
#[derive(Default)]
pub struct Devices {
    platforms: Mutex<FxHashMap<ClPlatform, &'static Platform>>,
    devices: Mutex<FxHashMap<ClDevice, Arc<Device>>>,
}

impl Devices {
    pub fn get(&self, recorder: &Recorder, driver: &Driver, handle: ClDevice) -> Option<Arc<Device>> {
        if let Some(known) = self.devices.lock().get(&handle) {
            return Some(known.clone());
        }
        let platform = self.platform(recorder, driver, driver.device_info(handle, CL_DEVICE_PLATFORM).value().ok()?);
        let parent = driver
            .device_info(handle, CL_DEVICE_PARENT_DEVICE)
            .value()
            .ok()
            .filter(|&parent: &ClDevice| parent.0 != 0 && parent != handle);
        let parent = parent.and_then(|parent| self.get(recorder, driver, parent));
        let properties = Properties::gather(DEVICE_PROPERTIES, |code| driver.device_info(handle, code).property());
        let number = |code| properties.number(code).unwrap_or(0);
        let version = properties.text(CL_DEVICE_VERSION);
        // Oclgrind claims to be every type.
        let is_cpu = number(CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU != 0;
        let device = Device {
            handle,
            platform,
            is_cpu,
            shares_host_memory: is_cpu || number(CL_DEVICE_HOST_UNIFIED_MEMORY) != 0,
            has_argument_info: !version.starts_with("OpenCL 1.0") && !version.starts_with("OpenCL 1.1"),
            reports_variables: number(CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE) > 0,
            id: recorder.sink.create(model::Device {
                platform: platform.id,
                parent: parent.as_ref().map(|parent| parent.id),
                properties,
            }),
            parent,
            profiling_refusal: OnceLock::new(),
        };
        recorder.sink.name(device.id.erased(), handle.0);
        Some(self.devices.lock().entry(handle).or_insert(Arc::new(device)).clone())
    }

    fn platform(&self, recorder: &Recorder, driver: &Driver, handle: ClPlatform) -> &'static Platform {
        if let Some(known) = self.platforms.lock().get(&handle) {
            return known;
        }
        let properties = Properties::gather(PLATFORM_PROPERTIES, |code| driver.platform_info(handle, code).property());
        let platform = Platform {
            extensions: Usm::of(driver, Some(handle)),
            links_with_argument_info: properties.text(CL_PLATFORM_NAME) == "Portable Computing Language",
            id: recorder.sink.create(model::Platform { properties }),
        };
        recorder.sink.name(platform.id.erased(), handle.0);
        self.platforms.lock().entry(handle).or_insert_with(|| Box::leak(Box::new(platform)))
    }

    /// New sub-devices may have the handles of released ones.
    pub fn forget_parts(&self) {
        self.devices.lock().retain(|_, device| device.parent.is_none());
    }
}
