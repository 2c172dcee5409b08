use std::borrow::Cow;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::time::{Duration, Instant};

use opencl_sys::*;
use trace_format::model::{NdRange, Sizes};

use super::{Error, Kernel, Result, Shared, Storage, check};

handle!(Queue, clReleaseCommandQueue);
handle!(Event, clReleaseEvent);

/// A rejected launch may claim more dimensions than it has sizes for; no driver reads this many.
const MOST_DIMENSIONS: usize = 16;
/// Putting a thread to sleep and waking it takes longer than a small dispatch.
const WORTH_SPINNING: Duration = Duration::from_micros(100);

impl Queue {
    pub fn batch<'a>(&'a self) -> Batch<'a> {
        Batch { queue: self, written: Vec::new(), read: Vec::new(), bytes: 0, busy: false, last_read: None }
    }

    /// Looks at bytes where they lie, on a device that shares the host's memory. Images and USM are read.
    pub fn with_mapped<T>(&self, storage: &Storage, offset: u64, len: u64, look: impl FnOnce(&[u8]) -> T) -> Result<T> {
        let (queue, start, size) = (self.0, offset as usize, len as usize);
        let pointer = match storage {
            Storage::Buffer(buffer) => {
                create!(clEnqueueMapBuffer(queue, buffer.0, CL_TRUE, CL_MAP_READ, start, size, 0, null(), null_mut()))?
            }
            Storage::Shared(shared) if !shared.is_usm => {
                call!(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_READ, shared.at(offset), size, 0, null(), null_mut()))?;
                shared.at(offset)
            }
            Storage::Shared(_) | Storage::Image(..) => return Ok(look(&self.read(storage, offset, len)?)),
        };
        // SAFETY: the blocking map gave `size` bytes, and no command is enqueued before they are unmapped.
        let seen = look(unsafe { std::slice::from_raw_parts(pointer.cast(), size) });
        match storage {
            Storage::Buffer(buffer) => call!(clEnqueueUnmapMemObject(queue, buffer.0, pointer, 0, null(), null_mut()))?,
            _ => call!(clEnqueueSVMUnmap(queue, pointer, 0, null(), null_mut()))?,
        }
        call!(clFinish(queue))?;
        Ok(seen)
    }

    pub fn read(&self, storage: &Storage, offset: u64, len: u64) -> Result<Vec<u8>> {
        let mut batch = self.batch();
        batch.read(storage, offset, len)?;
        Ok(batch.finish()?.swap_remove(0))
    }
}

/// Commands that are waited for together. It owns the host memory that they use, and waits for them
/// before it lets go of it.
pub struct Batch<'a> {
    queue: &'a Queue,
    written: Vec<Cow<'a, [u8]>>,
    read: Vec<Vec<u8>>,
    bytes: usize,
    busy: bool,
    /// Of the last command, if that reads a buffer.
    last_read: Option<Event>,
}

impl<'a> Batch<'a> {
    /// How many bytes are waiting to be written.
    pub fn backlog(&self) -> usize {
        self.bytes
    }

    /// An image is written whole.
    pub fn write(&mut self, storage: &Storage, offset: u64, bytes: Cow<'a, [u8]>) -> Result<()> {
        let (queue, from, len) = (self.queue.0, bytes.as_ptr().cast_mut().cast::<c_void>(), bytes.len());
        self.written.push(bytes);
        self.bytes += len;
        (self.busy, self.last_read) = (true, None);
        match storage {
            Storage::Buffer(buffer) => {
                call!(clEnqueueWriteBuffer(
                    queue,
                    buffer.0,
                    CL_FALSE,
                    offset as usize,
                    len,
                    from,
                    0,
                    null(),
                    null_mut()
                ))
            }
            Storage::Image(memory, image) => {
                let (origin, region) = ([0; 3], whole(image, len)?);
                call!(clEnqueueWriteImage(
                    queue,
                    memory.0,
                    CL_FALSE,
                    origin.as_ptr(),
                    region.as_ptr(),
                    0,
                    0,
                    from,
                    0,
                    null(),
                    null_mut()
                ))
            }
            Storage::Shared(shared) => self.copy(shared, shared.at(offset), from, len),
        }
    }

    /// [`Batch::finish`] gives the bytes. An image is read whole.
    pub fn read(&mut self, storage: &Storage, offset: u64, len: u64) -> Result<()> {
        let mut bytes = vec![0u8; len as usize];
        let (queue, to, len) = (self.queue.0, bytes.as_mut_ptr().cast::<c_void>(), bytes.len());
        self.read.push(bytes);
        (self.busy, self.last_read) = (true, None);
        match storage {
            Storage::Buffer(buffer) => {
                let event = self.last_read.insert(Event(null_mut()));
                call!(clEnqueueReadBuffer(queue, buffer.0, CL_FALSE, offset as usize, len, to, 0, null(), &mut event.0))
            }
            Storage::Image(memory, image) => {
                let (origin, region) = ([0; 3], whole(image, len)?);
                call!(clEnqueueReadImage(
                    queue,
                    memory.0,
                    CL_FALSE,
                    origin.as_ptr(),
                    region.as_ptr(),
                    0,
                    0,
                    to,
                    0,
                    null(),
                    null_mut()
                ))
            }
            Storage::Shared(shared) => self.copy(shared, to, shared.at(offset), len),
        }
    }

    fn copy(&self, shared: &Shared, to: *mut c_void, from: *const c_void, len: usize) -> Result<()> {
        const COPY_USM: &str = "clEnqueueMemcpyINTEL";
        if !shared.is_usm {
            return call!(clEnqueueSVMMemcpy(self.queue.0, CL_FALSE, to, from, len, 0, null(), null_mut()));
        }
        let copy = shared.context.usm.copy.ok_or(Error::missing(COPY_USM))?;
        // SAFETY: one side is memory that this batch owns, and the other lies in `shared`.
        check(COPY_USM, unsafe { copy(self.queue.0, CL_FALSE, to, from, len, 0, null(), null_mut()) })
    }

    pub fn launch(&mut self, kernel: &Kernel, range: &NdRange) -> Result<Event> {
        let padded = |sizes: &Sizes| std::array::from_fn(|axis| sizes.get(axis).map_or(1, |&size| size as usize));
        let sizes: [Option<[usize; MOST_DIMENSIONS]>; 3] =
            [&range.offset, &range.global, &range.local].map(|sizes| sizes.as_ref().map(padded));
        let [offset, global, local] =
            sizes.each_ref().map(|sizes| sizes.as_ref().map_or(null(), |sizes| sizes.as_ptr()));
        let (dimensions, mut event) = (range.dimensions.min(MOST_DIMENSIONS as u32), null_mut());
        (self.busy, self.last_read) = (true, None);
        call!(clEnqueueNDRangeKernel(
            self.queue.0,
            kernel.0,
            dimensions,
            offset,
            global,
            local,
            0,
            null(),
            &mut event
        ))?;
        Ok(Event(event))
    }

    pub fn flush(&self) -> Result<()> {
        call!(clFlush(self.queue.0))
    }

    /// Waits for everything so far, and gives what was read, in the order asked for.
    pub fn finish(&mut self) -> Result<Vec<Vec<u8>>> {
        if let Some(read) = self.last_read.take() {
            self.flush()?;
            let start = Instant::now();
            while read.status()? > CL_COMPLETE && start.elapsed() < WORTH_SPINNING {
                std::thread::yield_now();
            }
            // rusticl 22.3's `clFinish` does not wait for commands that were flushed before it.
            match call!(clWaitForEvents(1, &read.0)) {
                Err(error) if error.code != CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST => return Err(error),
                _ => {}
            }
        }
        if self.busy {
            call!(clFinish(self.queue.0))?;
        }
        self.written.clear();
        (self.bytes, self.busy) = (0, false);
        Ok(std::mem::take(&mut self.read))
    }
}

impl Drop for Batch<'_> {
    fn drop(&mut self) {
        if self.finish().is_err() {
            // The driver may still be using them.
            std::mem::forget((std::mem::take(&mut self.written), std::mem::take(&mut self.read)));
        }
    }
}

/// The region of a whole image, if `len` bytes hold it.
fn whole(image: &trace_format::model::Image, len: usize) -> Result<[usize; 3]> {
    let fits = image.row_size().checked_mul(image.rows()) == Some(len as u64);
    check("the transfer of an image", if fits { CL_SUCCESS } else { CL_INVALID_IMAGE_SIZE })?;
    Ok(image.extent.map(|size| size as usize))
}

impl Event {
    /// When a complete command started and ended, by the device's clock. Unlike the recorder's times, these take in
    /// the kernels that it enqueued, or a variant that left its work to those would be the fastest.
    pub fn profile(&self) -> Option<(u64, u64)> {
        let time = |name| {
            let mut time = 0u64;
            call!(clGetEventProfilingInfo(self.0, name, size_of_val(&time), (&raw mut time).cast(), null_mut()))
                .map(|()| time)
                .ok()
        };
        if self.0.is_null() {
            return None;
        }
        let end = time(CL_PROFILING_COMMAND_END).max(time(CL_PROFILING_COMMAND_COMPLETE));
        time(CL_PROFILING_COMMAND_START).zip(end)
    }

    /// `CL_QUEUED` down to `CL_COMPLETE`, or an error below that.
    pub fn status(&self) -> Result<i32> {
        // Some drivers make no event for a range with no work-items.
        if self.0.is_null() {
            return Ok(CL_COMPLETE);
        }
        let mut status = CL_COMPLETE;
        call!(clGetEventInfo(
            self.0,
            CL_EVENT_COMMAND_EXECUTION_STATUS,
            size_of_val(&status),
            (&raw mut status).cast(),
            null_mut()
        ))?;
        Ok(status)
    }
}
