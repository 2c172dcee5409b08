//! Commands that let the host look at memory where it lies.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr;

use opencl_sys::*;

use super::{Commands, Source};
use crate::abi::types::*;
use crate::driver::Result;

impl Commands<'_> {
    /// Lends the first `len` bytes of a buffer or of SVM where they lie, if the device shares the host's memory.
    pub fn with_mapped<T>(&mut self, source: Source, len: usize, look: impl FnOnce(&[u8]) -> T) -> Result<T> {
        let mapped = self.map(source, len, CL_MAP_READ)?;
        // SAFETY: a blocking map gives `len` bytes, which stay until the unmap.
        let bytes = unsafe { array(mapped, len) };
        // Not even a panic may leave the app's memory mapped.
        let seen = catch_unwind(AssertUnwindSafe(|| look(bytes)));
        let unmapped = self.unmap(source, mapped).and_then(|()| self.finish());
        let seen = seen.unwrap_or_else(|panic| resume_unwind(panic));
        unmapped.map(|()| seen)
    }

    pub(in crate::driver) fn map(&mut self, source: Source, len: usize, flags: u64) -> Result<*mut u8> {
        let (driver, queue) = (self.driver, self.queue);
        let mut mapped = ptr::null_mut();
        // SAFETY: the range lies within the allocation.
        self.submit("map", false, |n, waits, event| unsafe {
            let mut status = CL_SUCCESS;
            match source {
                Source::Buffer { handle, .. } => {
                    mapped =
                        driver.clEnqueueMapBuffer(queue, handle, CL_TRUE, flags, 0, len, n, waits, event, &mut status)
                }
                Source::Svm { address } => {
                    mapped = address as Out;
                    status = driver.clEnqueueSVMMap(queue, CL_TRUE, flags, mapped, len, n, waits, event)
                }
                Source::Image { .. } | Source::Usm { .. } => unreachable!("these are never mapped"),
            }
            status
        })?;
        Ok(mapped.cast())
    }

    pub(in crate::driver) fn unmap(&mut self, source: Source, mapped: *mut u8) -> Result<()> {
        let (driver, queue) = (self.driver, self.queue);
        // SAFETY: the pointer is one that `map` gave for this source.
        self.submit("unmap", false, |n, waits, event| unsafe {
            match source {
                Source::Buffer { handle, .. } | Source::Image { handle, .. } => {
                    driver.clEnqueueUnmapMemObject(queue, handle, mapped.cast(), n, waits, event)
                }
                Source::Svm { .. } | Source::Usm { .. } => {
                    driver.clEnqueueSVMUnmap(queue, mapped.cast(), n, waits, event)
                }
            }
        })
    }
}
