//! The set-up that every example needs. The examples know nothing of the recorder.

use anyhow::{Context as _, Result, anyhow};
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device};
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE, ClMem};
use opencl3::platform::get_platforms;
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

/// A context and an in-order queue on the first device.
pub struct Host {
    pub queue: CommandQueue,
    pub context: Context,
}

impl Host {
    pub fn open() -> Result<Self> {
        let platforms = get_platforms().context("no OpenCL driver is installed")?;
        // A platform without devices answers with an error.
        let mut devices = platforms.iter().flat_map(|platform| platform.get_devices(CL_DEVICE_TYPE_ALL)).flatten();
        let device = Device::new(devices.next().context("no OpenCL driver has a device")?);
        let context = Context::from_device(&device)?;
        Ok(Self { queue: CommandQueue::create_default(&context, 0)?, context })
    }

    pub fn build(&self, source: &str) -> Result<Program> {
        self.build_with(source, "")
    }

    pub fn build_with(&self, source: &str, options: &str) -> Result<Program> {
        Program::create_and_build_from_source(&self.context, source, options).map_err(|log| anyhow!(log))
    }

    pub fn upload<T: Copy>(&self, values: &[T]) -> Result<Buffer<T>> {
        // SAFETY: no host pointer is given, and the write is blocking and as long as the buffer.
        unsafe {
            let mut buffer = Buffer::create(&self.context, CL_MEM_READ_WRITE, values.len(), std::ptr::null_mut())?;
            self.queue.enqueue_write_buffer(&mut buffer, CL_BLOCKING, 0, values, &[])?;
            Ok(buffer)
        }
    }

    pub fn download<T: Copy + Default>(&self, buffer: &Buffer<T>) -> Result<Vec<T>> {
        let mut values = vec![T::default(); buffer.size()? / size_of::<T>()];
        // SAFETY: the read is blocking and as long as the buffer.
        unsafe { self.queue.enqueue_read_buffer(buffer, CL_BLOCKING, 0, &mut values, &[]) }?;
        Ok(values)
    }
}
