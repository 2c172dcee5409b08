//! Waiting for the driver with a deadline, which none of OpenCL's own waits has.

use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use opencl_sys::{CL_COMPLETE, CL_SUCCESS};

use super::Result;
use crate::abi::Driver;
use crate::abi::types::{ClEvent, Out, Status};

/// A sleep overshoots by about this much, so shorter waits spin.
const SPIN: Duration = Duration::from_micros(200);
/// In case a callback is late.
const LOOK_AGAIN: Duration = Duration::from_millis(10);

/// What the waiting thread does meanwhile.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Idle {
    /// It leaves its core to a device that needs it.
    UntilCallback,
    /// NVIDIA's callbacks come milliseconds late.
    Polling,
}

impl Driver {
    /// The final status of a flushed command, or `None` if it has none within `patience`.
    pub fn outcome(&self, event: ClEvent, idle: Idle, patience: Duration) -> Result<Option<Status>> {
        let (start, mut bell) = (Instant::now(), None);
        loop {
            let (status, waited) = (self.event_status(event)?, start.elapsed());
            if status <= CL_COMPLETE || waited > patience {
                return Ok((status <= CL_COMPLETE).then_some(status));
            }
            let called_back = idle == Idle::UntilCallback
                && bell.get_or_insert_with(|| self.bell(event)).recv_timeout(LOOK_AGAIN)
                    != Err(mpsc::RecvTimeoutError::Disconnected);
            match called_back {
                true => {}
                false if waited < SPIN => thread::yield_now(),
                false => thread::sleep(waited / 32),
            }
        }
    }

    /// Rings once, when the event ends, and is then disconnected.
    fn bell(&self, event: ClEvent) -> Receiver<()> {
        unsafe extern "C" fn ring(_: ClEvent, _: Status, sender: Out) {
            // SAFETY: this is the box below, and a driver calls back once.
            let _ = unsafe { Box::from_raw(sender.cast::<Sender<()>>()) }.send(());
        }
        let (sender, receiver) = mpsc::channel::<()>();
        let sender = Box::into_raw(Box::new(sender));
        // SAFETY: `ring` takes the box, unless the driver refuses it.
        unsafe {
            if self.clSetEventCallback(event, CL_COMPLETE, Some(ring), sender.cast()) != CL_SUCCESS {
                drop(Box::from_raw(sender));
            }
        }
        receiver
    }
}
