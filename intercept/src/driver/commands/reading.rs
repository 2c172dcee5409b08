//! Commands that bring memory to the host.

use std::ops::Range;

use super::{Commands, ORIGIN, Source};
use crate::abi::types::*;
use crate::driver::{Owned, Result};

impl Commands<'_> {
    /// Reads `len` bytes from `offset`. An image is read whole.
    ///
    /// # Safety
    /// `to` has room for `len` bytes until the command has run.
    pub unsafe fn start_read(
        &mut self,
        source: Source,
        offset: usize,
        len: usize,
        to: *mut u8,
        blocking: bool,
    ) -> Result<()> {
        let (driver, queue, blocking, to) = (self.driver, self.queue, u32::from(blocking), to as Out);
        // SAFETY: by the contract above.
        unsafe {
            match source {
                Source::Buffer { host_can_read: false, .. } | Source::Image { host_can_read: false, .. } => {
                    // The driver keeps the copy until its commands have run.
                    let copy = self.copy(source, offset, len)?;
                    self.start_read(Source::readable(copy.handle), 0, len, to.cast(), blocking != 0)
                }
                Source::Buffer { handle, .. } => self.submit("clEnqueueReadBuffer", false, |n, waits, event| {
                    driver.clEnqueueReadBuffer(queue, handle, blocking, offset, len, to, n, waits, event)
                }),
                Source::Image { handle, extent, .. } => self.submit("clEnqueueReadImage", false, |n, waits, event| {
                    driver.clEnqueueReadImage(
                        queue,
                        handle,
                        blocking,
                        ORIGIN,
                        extent.as_ptr(),
                        0,
                        0,
                        to,
                        n,
                        waits,
                        event,
                    )
                }),
                Source::Svm { address } => self.submit("clEnqueueSVMMemcpy", false, |n, waits, event| {
                    driver.clEnqueueSVMMemcpy(queue, blocking, to, (address + offset) as In, len, n, waits, event)
                }),
                Source::Usm { address, functions } => self.submit("clEnqueueMemcpyINTEL", false, |n, waits, event| {
                    functions.clEnqueueMemcpyINTEL(queue, blocking, to, (address + offset) as In, len, n, waits, event)
                }),
            }
        }
    }

    pub fn read(&mut self, source: Source, offset: usize, to: &mut [u8]) -> Result<()> {
        // SAFETY: the read is over when the call returns.
        unsafe { self.start_read(source, offset, to.len(), to.as_mut_ptr(), true) }
    }

    /// Reads several ranges, one after the other, into `to`.
    pub fn gather(
        &mut self,
        source: Source,
        ranges: impl Iterator<Item = Range<usize>> + Clone,
        mut to: &mut [u8],
    ) -> Result<()> {
        assert_eq!(ranges.clone().map(|range| range.len()).sum::<usize>(), to.len());
        let mut started = Ok(());
        for range in ranges {
            let part = to.split_off_mut(..range.len()).expect("there is room for every range");
            // SAFETY: the last read blocks, or else the queue is finished, before `to` is given back.
            started = unsafe { self.start_read(source, range.start, part.len(), part.as_mut_ptr(), to.is_empty()) };
            if started.is_err() {
                let _ = self.finish();
                break;
            }
        }
        started
    }

    /// Copies part of a buffer, or a whole image, to a new buffer.
    pub fn copy(&mut self, source: Source, offset: usize, len: usize) -> Result<Owned<ClMem>> {
        let (driver, queue) = (self.driver, self.queue);
        let copy = driver.new_buffer(self.context, len)?;
        // SAFETY: the driver checks the sizes of memory objects.
        unsafe {
            match source {
                Source::Buffer { handle, .. } => self.submit("clEnqueueCopyBuffer", false, |n, waits, event| {
                    driver.clEnqueueCopyBuffer(queue, handle, copy.handle, offset, 0, len, n, waits, event)
                }),
                Source::Image { handle, extent, .. } => {
                    self.submit("clEnqueueCopyImageToBuffer", false, |n, waits, event| {
                        driver.clEnqueueCopyImageToBuffer(
                            queue,
                            handle,
                            copy.handle,
                            ORIGIN,
                            extent.as_ptr(),
                            0,
                            n,
                            waits,
                            event,
                        )
                    })
                }
                Source::Svm { .. } | Source::Usm { .. } => unreachable!("the host can always read these"),
            }?;
        }
        Ok(copy)
    }
}
