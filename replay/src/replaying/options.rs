//! The options of every command that runs kernels.

use std::ffi::OsString;
use std::time::Duration;

pub const MOST_RUNS: i64 = 1_000_000;

/// Where kernels run, and for how long at most.
#[derive(clap::Args)]
pub struct Devices {
    /// An index, a part of a name, an .icd file, a driver library, or `all`; may be repeated [default: the recorded device]
    #[arg(short, long, value_name = "DEVICE")]
    pub device: Vec<OsString>,
    /// How long one kernel may run; building it does not count
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = parse_seconds)]
    pub timeout: Duration,
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.trim().trim_end_matches('s').trim_end().parse().ok();
    let duration = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("it must be a number of seconds above 0")
}
