//! Commands that give new memory the user's pattern.

use super::{Commands, ORIGIN, Source};
use crate::abi::types::*;
use crate::driver::Result;

impl Commands<'_> {
    /// Repeats `pattern` over `len` bytes. An image is filled whole.
    pub fn fill(&mut self, target: Source, len: usize, pattern: &[u8]) -> Result<()> {
        let whole = len - len % pattern.len();
        let (driver, queue) = (self.driver, self.queue);
        if let Source::Image { handle, extent, .. } = target {
            let filled = driver.new_buffer(self.context, len)?;
            self.fill(Source::readable(filled.handle), len, pattern)?;
            // SAFETY: the driver checks the sizes of memory objects.
            return self.submit("clEnqueueCopyBufferToImage", false, |n, waits, event| unsafe {
                driver.clEnqueueCopyBufferToImage(
                    queue,
                    filled.handle,
                    handle,
                    0,
                    ORIGIN,
                    extent.as_ptr(),
                    n,
                    waits,
                    event,
                )
            });
        }
        let tail = (whole..len).zip(pattern.chunks(1)).map(|(offset, byte)| (offset, 1, byte));
        for (offset, len, pattern) in [(0, whole, pattern)].into_iter().filter(|_| whole > 0).chain(tail) {
            let (bytes, size) = (pattern.as_ptr().cast(), pattern.len());
            // SAFETY: the driver copies the pattern, and the range lies within the allocation.
            self.submit("fill", false, |n, waits, event| unsafe {
                match target {
                    Source::Buffer { handle, .. } | Source::Image { handle, .. } => {
                        driver.clEnqueueFillBuffer(queue, handle, bytes, size, offset, len, n, waits, event)
                    }
                    Source::Svm { address } => {
                        driver.clEnqueueSVMMemFill(queue, (address + offset) as Out, bytes, size, len, n, waits, event)
                    }
                    Source::Usm { address, functions } => functions.clEnqueueMemFillINTEL(
                        queue,
                        (address + offset) as Out,
                        bytes,
                        size,
                        len,
                        n,
                        waits,
                        event,
                    ),
                }
            })?;
        }
        Ok(())
    }
}
