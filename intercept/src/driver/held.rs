//! PoCL 3.1 aborts when a command fails and nobody holds its event. The layer therefore holds the events of
//! its own commands for as long as a user event could fail them.

use std::collections::VecDeque;

use opencl_sys::CL_COMPLETE;
use parking_lot::Mutex;

use super::Owned;
use crate::abi::Driver;
use crate::abi::types::ClEvent;

#[derive(Default)]
pub struct HeldEvents(Mutex<VecDeque<Owned<ClEvent>>>);

impl HeldEvents {
    pub(super) fn hold(&self, event: Owned<ClEvent>) {
        self.0.lock().push_back(event);
    }

    /// Lets go of all, or while more may fail, of the oldest that have ended.
    pub fn release(&self, driver: &Driver, more_may_fail: bool) {
        let oldest = || self.0.lock().pop_front();
        while let Some(event) = oldest() {
            match driver.event_status(event.handle) {
                // PoCL still visits a failed command when the rest of its wait list ends.
                Ok(status) if status < CL_COMPLETE => std::mem::forget(event),
                Ok(status) if status > CL_COMPLETE && more_may_fail => return self.0.lock().push_front(event),
                _ => {}
            }
        }
    }
}
