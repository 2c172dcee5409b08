use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use opencl_sys::*;
use trace_format::opencl::{DEVICE_PROPERTIES, ErrorCode, PLATFORM_PROPERTIES, Properties};

use super::{Handle, Queue, Result};
use crate::analysis::device::DeviceInfo;

#[derive(Clone, Copy)]
pub struct Device {
    platform: Handle,
    pub(super) handle: Handle,
}

impl Device {
    /// The error says why there is none to list.
    pub fn all() -> std::result::Result<Vec<Self>, String> {
        if !cl3::is_opencl_runtime_available() {
            return Err("the OpenCL loader, libOpenCL.so.1, cannot be opened".into());
        }
        let platforms =
            cl3::platform::get_platform_ids().map_err(|code| format!("it has no platform: {}", ErrorCode(code)))?;
        let of_platform = |platform| {
            let devices = cl3::device::get_device_ids(platform, CL_DEVICE_TYPE_ALL).unwrap_or_default();
            devices.into_iter().map(move |handle| Self { platform, handle })
        };
        Ok(platforms.into_iter().flat_map(of_platform).collect())
    }

    pub fn info(&self) -> DeviceInfo {
        DeviceInfo {
            platform: Properties::gather(PLATFORM_PROPERTIES, |code| {
                cl3::platform::get_platform_data(self.platform, code)
            }),
            device: Properties::gather(DEVICE_PROPERTIES, |code| cl3::device::get_device_data(self.handle, code)),
        }
    }

    /// # Safety
    /// `F` must be the `Option` of a function pointer with that function's signature.
    unsafe fn extension<F>(&self, name: &CStr) -> F {
        let address: *mut c_void =
            raw!(clGetExtensionFunctionAddressForPlatform(self.platform, name.as_ptr())).unwrap_or(null_mut());
        // SAFETY: by the caller's promise `F` is a nullable pointer to this function.
        unsafe { std::mem::transmute_copy(&address) }
    }
}

/// The functions of `cl_intel_unified_shared_memory`.
#[derive(Clone, Copy, Default)]
pub(super) struct Usm {
    pub host_alloc: clHostMemAllocINTEL_fn,
    pub device_alloc: clDeviceMemAllocINTEL_fn,
    pub shared_alloc: clSharedMemAllocINTEL_fn,
    pub free: clMemBlockingFreeINTEL_fn,
    pub copy: clEnqueueMemcpyINTEL_fn,
    pub set_argument: clSetKernelArgMemPointerINTEL_fn,
}

/// A context of one device.
pub struct Context {
    pub(super) handle: Handle,
    pub(super) device: Device,
    pub(super) usm: Usm,
}

impl Context {
    pub fn new(device: Device, with_usm: bool) -> Result<Self> {
        let properties = [CL_CONTEXT_PLATFORM as cl_context_properties, device.platform as cl_context_properties, 0];
        let handle = create!(clCreateContext(properties.as_ptr(), 1, &device.handle, None, null_mut()))?;
        // SAFETY: each field's type is that of the function that it is named after.
        let usm = with_usm.then(|| unsafe {
            Usm {
                host_alloc: device.extension(c"clHostMemAllocINTEL"),
                device_alloc: device.extension(c"clDeviceMemAllocINTEL"),
                shared_alloc: device.extension(c"clSharedMemAllocINTEL"),
                free: device.extension(c"clMemBlockingFreeINTEL"),
                copy: device.extension(c"clEnqueueMemcpyINTEL"),
                set_argument: device.extension(c"clSetKernelArgMemPointerINTEL"),
            }
        });
        Ok(Self { handle, device, usm: usm.unwrap_or_default() })
    }

    pub fn queue(&self, profiling: bool) -> Result<Queue> {
        let properties = if profiling { CL_QUEUE_PROFILING_ENABLE } else { 0 };
        create!(clCreateCommandQueue(self.handle, self.device.handle, properties)).map(Queue)
    }

    pub fn device_queue(&self, properties: u64, size: Option<u32>) -> Result<Queue> {
        let mut list = vec![u64::from(CL_QUEUE_PROPERTIES), properties];
        list.extend(size.into_iter().flat_map(|size| [u64::from(CL_QUEUE_SIZE), size.into()]));
        list.push(0);
        create!(clCreateCommandQueueWithProperties(self.handle, self.device.handle, list.as_ptr())).map(Queue)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let _ = call!(clReleaseContext(self.handle));
    }
}
