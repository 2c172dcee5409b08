//! Notes how long each run of a timed job took.

use std::cell::RefCell;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use trace_format::opencl::Properties;

use super::cl::{Device, Event, Kernel};
use crate::analysis::timing::Lap;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Timings {
    pub laps: Vec<Lap>,
    /// The work-group info of the kernel, as this device built it.
    pub work_group: Properties,
}

#[derive(Default)]
pub struct Stopwatch(RefCell<Timings>);

impl Stopwatch {
    /// Called as soon as the kernel has ended.
    pub fn note(&self, enqueued: Instant, event: &Event, kernel: &Kernel, device: Device) {
        let host = enqueued.elapsed().as_nanos() as u64;
        let mut timings = self.0.borrow_mut();
        if timings.laps.is_empty() {
            timings.work_group = kernel.work_group(device);
        }
        timings.laps.push(Lap { profiled: event.profile(), host });
    }

    pub fn take(&self) -> Timings {
        self.0.take()
    }
}
