use std::ptr;

use bytemuck::Pod;
use opencl_sys::*;

use super::{Refused, Result, check};
use crate::abi::Driver;
use crate::abi::types::*;

/// A `clGet*Info` query that has yet to be made, as whichever type its answer has.
pub struct Answer<F> {
    call: &'static str,
    ask: F,
}

impl<F: Fn(usize, Out, *mut usize) -> Status> Answer<F> {
    pub fn value<T: Pod>(&self) -> Result<T> {
        let mut value = T::zeroed();
        check(self.call, (self.ask)(size_of::<T>(), (&raw mut value).cast(), ptr::null_mut())).map(|()| value)
    }

    pub fn list<T: Pod>(&self) -> Result<Vec<T>> {
        let mut size = 0;
        check(self.call, (self.ask)(0, ptr::null_mut(), &mut size))?;
        let mut items = vec![T::zeroed(); size / size_of::<T>()];
        if !items.is_empty() {
            check(self.call, (self.ask)(size_of_val(&*items), items.as_mut_ptr().cast(), ptr::null_mut()))?;
        }
        Ok(items)
    }

    pub fn text(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.list()?).trim_end_matches('\0').into())
    }

    /// As a trace keeps it.
    pub fn property(&self) -> std::result::Result<Vec<u8>, Status> {
        self.list().map_err(|Refused { status, .. }| status)
    }
}

macro_rules! queries {
    ($($method:ident: $call:ident($($arg:ident: $type:ty),*);)*) => {$(
        pub fn $method(&self, $($arg: $type,)* name: u32) -> Answer<impl Fn(usize, Out, *mut usize) -> Status> {
            // SAFETY: `Answer` passes room of the size that it states.
            let ask = move |size, value, size_out| unsafe { self.$call($($arg,)* name, size, value, size_out) };
            Answer { call: stringify!($call), ask }
        }
    )*};
}

impl Driver {
    queries! {
        platform_info: clGetPlatformInfo(platform: ClPlatform);
        device_info: clGetDeviceInfo(device: ClDevice);
        context_info: clGetContextInfo(context: ClContext);
        queue_info: clGetCommandQueueInfo(queue: ClQueue);
        memory_info: clGetMemObjectInfo(memory: ClMem);
        image_info: clGetImageInfo(image: ClMem);
        sampler_info: clGetSamplerInfo(sampler: ClSampler);
        program_info: clGetProgramInfo(program: ClProgram);
        build_info: clGetProgramBuildInfo(program: ClProgram, device: ClDevice);
        kernel_info: clGetKernelInfo(kernel: ClKernel);
        argument_info: clGetKernelArgInfo(kernel: ClKernel, index: u32);
        work_group_info: clGetKernelWorkGroupInfo(kernel: ClKernel, device: ClDevice);
        profiling_info: clGetEventProfilingInfo(event: ClEvent);
        event_info: clGetEventInfo(event: ClEvent);
    }

    /// It asks twice if it must, since callers take a refusal for a sign that a kernel has broken the context.
    pub fn event_status(&self, event: ClEvent) -> Result<Status> {
        let status = self.event_info(event, CL_EVENT_COMMAND_EXECUTION_STATUS);
        status.value().or_else(|_| status.value())
    }

    /// The number of kernels that `clCreateKernelsInProgram` makes.
    pub fn kernel_count(&self, program: ClProgram) -> Result<u32> {
        let mut count = 0;
        // SAFETY: this asks only for the count.
        check("clCreateKernelsInProgram", unsafe {
            self.clCreateKernelsInProgram(program, 0, ptr::null_mut(), &mut count)
        })
        .map(|()| count)
    }

    /// Whether an argument takes a null value, as a buffer does and a by-value argument does not.
    pub fn takes_null(&self, kernel: ClKernel, index: u32) -> bool {
        // SAFETY: a null value is not read.
        unsafe { self.clSetKernelArg(kernel, index, size_of::<ClMem>(), ptr::null()) == CL_SUCCESS }
    }
}
