//! The commands that the layer puts in a queue.

mod filling;
mod mapping;
mod reading;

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
