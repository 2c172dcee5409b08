//! The commands that the layer puts in a queue.

use std::ops::Range;
use std::ptr;

use opencl_sys::*;
use smallvec::SmallVec;

use super::{HeldEvents, Owned, Result, check};
use crate::abi::types::*;
use crate::abi::{Driver, Usm};

/// How to reach some memory, from its first byte.
#[derive(Clone, Copy)]
pub enum Source {
    Buffer { handle: ClMem, host_can_read: bool },
    Image { handle: ClMem, extent: [usize; 3], host_can_read: bool },
    Svm { address: usize },
    Usm { address: usize, functions: &'static Usm },
}

impl Source {
    pub fn readable(handle: ClMem) -> Self {
        Self::Buffer { handle, host_can_read: true }
    }
}

/// A run of commands in one queue, each of which starts only after those before it.
pub struct Commands<'a> {
    driver: &'static Driver,
    context: ClContext,
    queue: ClQueue,
    in_order: bool,
    /// Every command waits for these, so that none runs if one of them fails.
    after: &'a [ClEvent],
    /// Whether every command has an event, as it must in an out-of-order queue.
    keeps_events: bool,
    /// The previous command, if it has an event.
    last: Option<Owned<ClEvent>>,
    held: Option<&'a HeldEvents>,
}

const ORIGIN: Triple = [0usize; 3].as_ptr();

impl<'a> Commands<'a> {
    pub fn new(
        driver: &'static Driver,
        context: ClContext,
        queue: ClQueue,
        in_order: bool,
        after: &'a [ClEvent],
    ) -> Self {
        Self { driver, context, queue, in_order, after, keeps_events: !in_order, last: None, held: None }
    }

    /// For a run whose last event will be asked for.
    pub fn with_events(self) -> Self {
        Self { keeps_events: true, ..self }
    }

    /// For a run that a user event may fail: puts the event of each command in `held`.
    pub fn holding(self, held: Option<&'a HeldEvents>) -> Self {
        Self { held, ..self }
    }

    fn submit(
        &mut self,
        call: &'static str,
        wants_event: bool,
        enqueue: impl FnOnce(u32, Events, EventOut) -> Status,
    ) -> Result<()> {
        let last = self.last.as_ref().filter(|_| !self.in_order).map(|last| last.handle);
        // In an out-of-order queue, Intel's runtime frees a command twice if a failure reaches it by two ways.
        let after = if last.is_some() && self.held.is_some() { &[] } else { self.after };
        let waits: SmallVec<[ClEvent; 4]> = after.iter().copied().chain(last).collect();
        let mut event = ClEvent::default();
        let wants_event = wants_event || self.keeps_events || self.held.is_some();
        let list = if waits.is_empty() { ptr::null() } else { waits.as_ptr() };
        check(call, enqueue(waits.len() as u32, list, if wants_event { &raw mut event } else { ptr::null_mut() }))?;
        self.last = wants_event.then(|| Owned::adopt(self.driver, event));
        if let (Some(held), Some(event)) = (self.held, &self.last) {
            held.hold(event.clone());
        }
        Ok(())
    }

    /// Ends the run with a command whose event the caller needs.
    pub fn end_with(
        mut self,
        call: &'static str,
        enqueue: impl FnOnce(u32, Events, EventOut) -> Status,
    ) -> Result<Owned<ClEvent>> {
        self.submit(call, true, enqueue)?;
        Ok(self.last.expect("an event was asked for"))
    }

    /// Ends the run by copying the eight bytes of `mark` to `to`.
    ///
    /// # Safety
    /// `to` stays valid until the command has run.
    pub unsafe fn end_with_mark(&mut self, mark: ClMem, to: *mut u8, wants_event: bool) -> Result<()> {
        let (driver, queue) = (self.driver, self.queue);
        // SAFETY: by the contract above.
        self.submit("clEnqueueReadBuffer", wants_event, |n, waits, event| unsafe {
            driver.clEnqueueReadBuffer(queue, mark, CL_FALSE, 0, 8, to.cast(), n, waits, event)
        })
    }

    /// Puts the rest of the run after everything in the queue, the app's commands too.
    pub fn follow_all(&mut self) -> Result<()> {
        let (driver, queue) = (self.driver, self.queue);
        if self.in_order {
            return Ok(());
        }
        // SAFETY: only a handle is passed.
        self.submit("clEnqueueMarkerWithWaitList", true, |_, _, event| unsafe {
            driver.clEnqueueMarkerWithWaitList(queue, 0, ptr::null(), event)
        })
    }

    /// Ends the run with a command that does nothing.
    pub fn end_with_marker(self) -> Result<Owned<ClEvent>> {
        let (driver, queue) = (self.driver, self.queue);
        // SAFETY: only handles are passed.
        self.end_with("clEnqueueMarkerWithWaitList", |n, waits, event| unsafe {
            driver.clEnqueueMarkerWithWaitList(queue, n, waits, event)
        })
    }

    pub fn launch(&mut self, kernel: ClKernel, items: usize, group: usize) -> Result<()> {
        let (driver, queue) = (self.driver, self.queue);
        // SAFETY: the range has one dimension.
        self.submit("clEnqueueNDRangeKernel", false, |n, waits, event| unsafe {
            driver.clEnqueueNDRangeKernel(queue, kernel, 1, ptr::null(), &items, &group, n, waits, event)
        })
    }

    pub fn into_last_event(self) -> Option<Owned<ClEvent>> {
        self.last
    }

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

    /// Lends the first `len` bytes of a buffer or of SVM where they lie, if the device shares the host's memory.
    pub fn with_mapped<T>(&mut self, source: Source, len: usize, look: impl FnOnce(&[u8]) -> T) -> Result<T> {
        let mapped = self.map(source, len, CL_MAP_READ)?;
        // SAFETY: a blocking map gives `len` bytes, which stay until the unmap.
        let seen = look(unsafe { array(mapped, len) });
        self.unmap(source, mapped)?;
        self.finish().map(|()| seen)
    }

    pub(super) fn map(&mut self, source: Source, len: usize, flags: u64) -> Result<*mut u8> {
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

    pub(super) fn unmap(&mut self, source: Source, mapped: *mut u8) -> Result<()> {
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

    pub fn flush(&self) -> Result<()> {
        // SAFETY: only a handle is passed.
        check("clFlush", unsafe { self.driver.clFlush(self.queue) })
    }

    /// Waits for everything in the queue, the app's commands too.
    pub fn finish(&self) -> Result<()> {
        // SAFETY: only a handle is passed.
        check("clFinish", unsafe { self.driver.clFinish(self.queue) })
    }
}
