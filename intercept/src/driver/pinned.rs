//! Host memory that a GPU can write at full speed, and without stopping the thread that asks.

use opencl_sys::*;

use super::{Commands, Owned, Result, Source};
use crate::abi::Driver;
use crate::abi::types::*;

/// A buffer in host memory, mapped for as long as it lives.
pub struct Pinned {
    driver: &'static Driver,
    context: ClContext,
    buffer: Owned<ClMem>,
    /// Of its own, since it outlives the app's.
    queue: Owned<ClQueue>,
    address: usize,
    len: usize,
}

impl Pinned {
    pub fn new(driver: &'static Driver, context: ClContext, device: ClDevice, len: usize) -> Result<Self> {
        let queue = driver.new_queue(context, device)?;
        // SAFETY: there is no host pointer.
        let buffer = Owned::create(driver, "clCreateBuffer", |status| unsafe {
            driver.clCreateBuffer(context, CL_MEM_ALLOC_HOST_PTR, len, std::ptr::null_mut(), status)
        })?;
        let mut commands = Commands::new(driver, context, queue.handle, true, &[]);
        let address = commands.map(Source::readable(buffer.handle), len, CL_MAP_READ | CL_MAP_WRITE)? as usize;
        Ok(Self { driver, context, buffer, queue, address, len })
    }

    /// A run in its own queue, which is in order and has no profiling.
    pub fn commands<'a>(&self, after: &'a [ClEvent]) -> Commands<'a> {
        Commands::new(self.driver, self.context, self.queue.handle, true, after)
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: this much is mapped until the drop.
        unsafe { std::slice::from_raw_parts_mut(self.address as *mut u8, self.len) }
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        let _ = self.commands(&[]).unmap(Source::readable(self.buffer.handle), self.address as *mut u8);
    }
}
