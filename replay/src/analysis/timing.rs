//! What the times of several runs come to.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// Series of the very same kernel part by this much, however steady each is.
const JITTER_NS: u64 = 500;

/// One run of a kernel, in nanoseconds.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Lap {
    /// Its start and end as the driver's profiling gives them, unchecked.
    pub profiled: Option<(u64, u64)>,
    /// From just before the enqueue on an idle queue until that was idle again.
    pub host: u64,
}

/// In nanoseconds. The quartiles enclose the middle half of the runs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Times {
    pub min_ns: u64,
    pub lower_quartile_ns: u64,
    pub median_ns: u64,
    pub upper_quartile_ns: u64,
    pub max_ns: u64,
    /// The distance between the quartiles, as a share of the median.
    pub spread: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Timing {
    pub runs: usize,
    /// `None` where the driver's profiling is not to be believed.
    pub device_time: Option<Times>,
    /// With the cost of launching and waiting.
    pub host_time: Times,
}

impl Times {
    fn of(times: impl Iterator<Item = u64>) -> Option<Self> {
        let times = times.sorted().collect_vec();
        let last = times.len().checked_sub(1)?;
        let quartile = |number: usize| {
            let (below, above) = (times[last * number / 4], times[(last * number).div_ceil(4)]);
            below + (above - below) * (last * number % 4) as u64 / 4
        };
        let [min_ns, lower_quartile_ns, median_ns, upper_quartile_ns, max_ns] = std::array::from_fn(quartile);
        let spread = (upper_quartile_ns - lower_quartile_ns) as f64 / median_ns.max(1) as f64;
        Some(Self { min_ns, lower_quartile_ns, median_ns, upper_quartile_ns, max_ns, spread })
    }
}

impl Timing {
    pub fn of(laps: &[Lap]) -> Option<Self> {
        Some(Self {
            runs: laps.len(),
            device_time: device_times(laps).and_then(|times| Times::of(times.into_iter())),
            host_time: Times::of(laps.iter().map(|lap| lap.host))?,
        })
    }

    /// Whether it is faster beyond the noise, by a clock that timed both. A machine's state can last for a whole
    /// series of runs, so the other's best run counts as well as its quartile.
    pub fn beats(&self, other: &Self) -> bool {
        let (this, other) = self.device_time.zip(other.device_time).unwrap_or((self.host_time, other.host_time));
        this.upper_quartile_ns < other.lower_quartile_ns && this.median_ns + JITTER_NS < other.min_ns
    }

    /// The device's own times or, failing those, the host's, which are an upper bound.
    pub fn times(&self) -> &Times {
        self.device_time.as_ref().unwrap_or(&self.host_time)
    }
}

/// Some drivers answer with constants (rusticl 22.3 with zeros). A clock is believed if it advances within each run
/// and from one to the next, and never shows much more than the host waited.
fn device_times(laps: &[Lap]) -> Option<Vec<u64>> {
    /// Devices' clocks tick coarsely, and at rates of their own.
    const TICK: u64 = 10_000;
    let duration = |lap: &Lap| {
        let (start, end) = lap.profiled?;
        end.checked_sub(start).filter(|time| (1..=lap.host + lap.host / 10 + TICK).contains(time))
    };
    let advances = laps.iter().filter_map(|lap| lap.profiled).tuple_windows().all(|(one, next)| one.0 < next.0);
    laps.iter().map(duration).collect::<Option<_>>().filter(|_| advances)
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOST: u64 = 100_000;

    fn timing(stamps: &[(u64, u64)]) -> Timing {
        Timing::of(&stamps.iter().map(|&stamps| Lap { profiled: Some(stamps), host: HOST }).collect_vec()).unwrap()
    }

    #[test]
    fn quartiles_are_interpolated() {
        let times = timing(&[(0, 900), (1000, 1100), (2000, 2300), (3000, 3200)]).device_time.unwrap();
        let Times { min_ns, lower_quartile_ns, median_ns, upper_quartile_ns, max_ns, spread } = times;
        assert_eq!([min_ns, lower_quartile_ns, median_ns, upper_quartile_ns, max_ns], [100, 175, 250, 450, 900]);
        assert_eq!(spread, 1.1);
        assert_eq!(Timing::of(&[]), None);
    }

    #[test]
    fn one_fast_run_puts_a_lead_in_doubt() {
        let taking =
            |times: [u64; 5]| timing(&(0..).zip(times).map(|(start, time)| (start, start + time)).collect_vec());
        let fast = taking([2000, 2100, 2200, 2300, 9000]);
        assert!(fast.beats(&taking([3000, 9900, 9900, 9900, 9900])));
        assert!(!fast.beats(&taking([2100, 9900, 9900, 9900, 9900])) && !fast.beats(&fast));
        assert!(!taking([280, 285, 290, 320, 330]).beats(&taking([301, 500, 540, 580, 600])));
    }

    #[test]
    fn a_clock_that_stands_runs_backwards_or_outruns_the_host_is_not_believed() {
        for stamps in [[(0, 0), (0, 0)], [(2, 3), (2, 3)], [(1, 5), (9, 8)], [(1, 5), (9, 2 * HOST)]] {
            let timing = timing(&stamps);
            assert_eq!((timing.device_time, timing.times().median_ns), (None, HOST), "{stamps:?}");
        }
    }
}
