//! The command line of a replay.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use itertools::Itertools;
use trace_format::model::Sizes;
use trace_format::selection::Selection;

use crate::analysis::compare::Criteria;
use crate::analysis::variation::LocalSize;
use crate::input::parse_selection;
use crate::views::report::ReportFiles;

pub const WHAT_IF: &str = "What if";
pub const MOST_RUNS: i64 = 1_000_000;

#[derive(clap::Args)]
pub struct Options {
    /// The trace to replay
    #[arg(group = "Options")]
    pub trace: PathBuf,
    /// The dispatches to replay [default: all that were kept]
    #[arg(short, long, value_name = "SEL", value_parser = parse_selection)]
    pub(super) kernel: Option<Selection>,
    #[command(flatten)]
    pub(super) devices: Devices,
    /// Run each dispatch this many times, to see whether it always gives the same
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u32).range(1..=MOST_RUNS))]
    pub repeat: u32,
    /// Replay only the I-th of N equal shares of the dispatches, counting from 1
    #[arg(long, value_name = "I/N", value_parser = parse_shard)]
    pub(super) shard: Option<Shard>,
    /// Write the results as a new trace
    #[arg(long, value_name = "TRACE")]
    pub save: Option<PathBuf>,
    /// Print JSON Lines
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub report: ReportFiles,
    #[command(flatten)]
    pub(super) criteria: Criteria,
    #[command(flatten)]
    pub(super) what_if: WhatIf,
}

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

#[derive(clap::Args, Clone, Default)]
pub struct WhatIf {
    /// Build this file in place of the source that holds the kernel
    #[arg(long, value_name = "FILE", help_heading = WHAT_IF)]
    pub source: Option<PathBuf>,
    /// Add these build options; one that sets a recorded macro or `name=` again replaces it
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, help_heading = WHAT_IF)]
    pub options: Vec<String>,
    /// Another work-group size, or `auto` for the driver's choice
    #[arg(long, value_name = "SIZES", value_parser = parse_local, help_heading = WHAT_IF)]
    pub local: Option<LocalSize>,
    #[command(flatten)]
    pub adjustments: Adjustments,
}

#[derive(clap::Args, Clone, Default)]
pub struct Adjustments {
    /// Leave out the recorded build options that match this glob
    #[arg(long, value_name = "GLOB", allow_hyphen_values = true, help_heading = WHAT_IF)]
    pub drop_option: Vec<String>,
    /// Give an argument, by index or name, another value: 0.5, 1,2,3, a local size, null or @FILE
    #[arg(long, value_name = "ARG=VALUE", value_parser = parse_setting, help_heading = WHAT_IF)]
    pub set: Vec<Setting>,
    /// Another global size, such as 64x64
    #[arg(long, value_name = "SIZES", value_parser = parse_extent, help_heading = WHAT_IF)]
    pub global: Option<Sizes>,
    /// Another global offset
    #[arg(long, value_name = "SIZES", value_parser = parse_sizes, help_heading = WHAT_IF)]
    pub offset: Option<Sizes>,
}

#[derive(Clone)]
pub struct Setting {
    pub argument: String,
    pub value: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shard {
    pub index: u64,
    pub count: u64,
}

impl Shard {
    /// Shards take the chosen dispatches in turn.
    pub fn has(self, position: u64) -> bool {
        position % self.count == self.index - 1
    }
}

fn parse_shard(text: &str) -> Result<Shard, &'static str> {
    let numbers = text.split('/').map(|number| number.trim().parse().ok()).collect_tuple();
    match numbers {
        Some((Some(index), Some(count))) if (1..=count).contains(&index) => Ok(Shard { index, count }),
        _ => Err("it must be I/N with I from 1 to N, such as 1/4"),
    }
}

fn parse_setting(text: &str) -> Result<Setting, &'static str> {
    match text.split_once('=').map(|(argument, value)| (argument.trim(), value.trim())) {
        Some(("", _) | (_, "")) | None => {
            Err("it must be an argument's index or name, `=` and a value, as in rate=0.25")
        }
        Some((argument, value)) => Ok(Setting { argument: argument.into(), value: value.into() }),
    }
}

fn parse_sizes(text: &str) -> Result<Sizes, &'static str> {
    let parts = text.trim().trim_matches(['(', ')', '[', ']']).trim_end_matches(',').split(['x', 'X', '×', ',']);
    let sizes = parts.map(|size| size.trim().parse().ok()).collect::<Option<Sizes>>();
    sizes.filter(|sizes| sizes.len() <= 3).ok_or("it must be one to three whole numbers, such as 4096, 64x64 or 64,64")
}

fn parse_extent(text: &str) -> Result<Sizes, &'static str> {
    let sizes = parse_sizes(text)?;
    match sizes.iter().try_fold(1u64, |items, &size| items.checked_mul(size)) {
        Some(0) => Err("no size may be 0"),
        Some(_) => Ok(sizes),
        None => Err("that is more work-items than 64 bits can count"),
    }
}

pub fn parse_local(text: &str) -> Result<LocalSize, &'static str> {
    match &*text.trim().to_ascii_lowercase() {
        "auto" | "none" | "null" => Ok(LocalSize::Auto),
        sizes => parse_extent(sizes).map(LocalSize::Fixed),
    }
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.trim().trim_end_matches('s').trim_end().parse().ok();
    let duration = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("it must be a number of seconds above 0")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_in_every_usual_spelling() {
        for text in ["64x8", "64,8", " 64 X 8 ", "(64, 8)", "(64, 8,)"] {
            assert_eq!(parse_extent(text).unwrap()[..], [64, 8], "{text}");
        }
        for text in ["", "64x", "0x8", "-1", "1,2,3,4", "1.5", "4294967296x4294967296"] {
            assert!(parse_extent(text).is_err(), "{text}");
        }
    }

    #[test]
    fn shards_count_from_one() {
        assert_eq!(parse_shard(" 4 / 4"), Ok(Shard { index: 4, count: 4 }));
        assert!(["0/4", "5/4", "1/0", "1", "1/2/3"].iter().all(|text| parse_shard(text).is_err()));
    }
}
