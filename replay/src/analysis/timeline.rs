//! Puts kernels, which are timed by their device's clock, on the host's.

use rustc_hash::FxHashMap;
use trace_format::model::{Device, DeviceTimes, Id, Queue, Timing};

/// One of a queue's rows. Kernels that overlap get different ones.
#[derive(Clone, Copy)]
struct Lane {
    device_end: u64,
    host_end: u64,
}

#[derive(Default)]
pub struct Placer {
    /// What to add to a device's time.
    offsets: FxHashMap<Id<Device>, i128>,
    lanes: FxHashMap<Id<Queue>, Vec<Lane>>,
}

impl Placer {
    /// The kernel's lane, and its start in host time.
    pub fn place(&mut self, device: Id<Device>, queue: Id<Queue>, timing: &Timing, times: DeviceTimes) -> (usize, u64) {
        // The kernel was queued within the driver's enqueue. The offset moves only as far as that demands,
        // which follows clocks that drift apart.
        let entered = timing.start.saturating_add(timing.host[0]);
        let least = i128::from(entered) - i128::from(times.queued);
        let offset = self.offsets.entry(device).or_insert(least);
        *offset = (*offset).clamp(least, least + i128::from(timing.host[1]));
        let device_start = times.queued.saturating_add(times.waited);
        let start = u64::try_from(i128::from(device_start) + *offset).unwrap_or(u64::MAX);

        let lanes = self.lanes.entry(queue).or_default();
        let position = lanes.iter().position(|lane| lane.device_end <= device_start).unwrap_or_else(|| {
            lanes.push(Lane { device_end: 0, host_end: 0 });
            lanes.len() - 1
        });
        let start = start.max(lanes[position].host_end).max(entered.saturating_add(1));
        lanes[position] =
            Lane { device_end: device_start.saturating_add(times.ran), host_end: start.saturating_add(times.ran) };
        (position, start)
    }
}

#[cfg(test)]
mod tests {
    use trace_format::model::DispatchId;

    use super::*;

    #[test]
    fn kernels_keep_their_distances_and_those_that_overlap_get_lanes() {
        let mut placer = Placer::default();
        let mut place = |start, queued, waited| {
            let timing = Timing { dispatch: DispatchId(0), start, host: [10, 20, 5], device: None };
            placer.place(Id::new(0), Id::new(1), &timing, DeviceTimes { queued, waited, ran: 500 })
        };
        assert_eq!(place(100, 9000, 50), (0, 160));
        assert_eq!(place(200, 9110, 40), (1, 260));
        assert_eq!(place(300, 9205, 345), (0, 660));
        // The device's clock has gained a microsecond.
        assert_eq!(place(5000, 14900, 50), (0, 5080));
    }
}
