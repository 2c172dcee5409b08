//! Times a queue's kernels by their own events, whether or not the app asked for profiling.

use std::collections::VecDeque;
use std::sync::Arc;

use opencl_sys::*;
use parking_lot::Mutex;
use trace_format::model::{DeviceTimes, Outcome, Record, Timing};

use crate::abi::Driver;
use crate::abi::types::ClEvent;
use crate::driver::Owned;
use crate::recorder::Recorder;

/// A launch looks for kernels that have ended once this many are pending.
const WORTH_A_LOOK: usize = 64;

pub struct Lap {
    pub timing: Timing,
    pub kernel: Arc<Owned<ClEvent>>,
    /// Whether anything else would record that the kernel failed.
    pub is_watched: bool,
}

pub struct Stopwatch {
    driver: &'static Driver,
    pending: Mutex<VecDeque<Lap>>,
}

impl Stopwatch {
    pub fn new(driver: &'static Driver) -> Self {
        Self { driver, pending: Mutex::default() }
    }

    pub fn add(&self, recorder: &Recorder, lap: Lap, has_ended: bool) {
        if has_ended {
            return self.record(recorder, lap, CL_COMPLETE);
        }
        let pending = {
            let mut pending = self.pending.lock();
            pending.push_back(lap);
            pending.len()
        };
        if pending.is_multiple_of(WORTH_A_LOOK) {
            self.collect(recorder);
        }
    }

    /// Records the kernels up to the first that has not ended, and lets go of their events.
    pub fn collect(&self, recorder: &Recorder) {
        let oldest = || self.pending.lock().pop_front();
        while let Some(lap) = oldest() {
            match self.driver.event_status(lap.kernel.handle) {
                Ok(status) if status > CL_COMPLETE => return self.pending.lock().push_front(lap),
                status => self.record(recorder, lap, status.unwrap_or_else(|refused| refused.status)),
            }
        }
    }

    /// Records all, with or without a device time.
    pub fn stop(&self, recorder: &Recorder) {
        let pending = std::mem::take(&mut *self.pending.lock());
        for lap in pending {
            let status = self.driver.event_status(lap.kernel.handle).unwrap_or(CL_QUEUED);
            self.record(recorder, lap, status);
        }
    }

    fn record(&self, recorder: &Recorder, lap: Lap, status: i32) {
        let device = (status == CL_COMPLETE).then(|| self.times(lap.kernel.handle)).flatten();
        recorder.sink.append(&Record::Timing(Timing { device, ..lap.timing }));
        if status < CL_COMPLETE && !lap.is_watched {
            recorder.sink.append(&Record::Outcome(lap.timing.dispatch, Outcome::Failed(status)));
        }
        // PoCL aborts when a command fails and nobody holds its event, and visits it again afterwards.
        if status < CL_COMPLETE {
            std::mem::forget(lap.kernel);
        }
    }

    fn times(&self, kernel: ClEvent) -> Option<DeviceTimes> {
        let time = |name| self.driver.profiling_info(kernel, name).value::<u64>().ok();
        // rusticl 22.3 answers the four queries with 0, 1, 2 and 3.
        let end = time(CL_PROFILING_COMMAND_END).filter(|&end| end > 3)?;
        let (queued, start) = (time(CL_PROFILING_COMMAND_QUEUED)?, time(CL_PROFILING_COMMAND_START)?);
        Some(DeviceTimes {
            queued: queued.min(start),
            waited: start.saturating_sub(queued),
            ran: end.checked_sub(start)?,
        })
    }
}
