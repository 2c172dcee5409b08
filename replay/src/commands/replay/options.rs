//! The command line of a replay.

use std::path::PathBuf;

use itertools::Itertools;
use trace_format::selection::Selection;

use crate::analysis::compare::Criteria;
use crate::input::parse_selection;
use crate::replaying::options::{Devices, MOST_RUNS};
use crate::views::report::ReportFiles;
use crate::what_if::options::WhatIf;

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shards_count_from_one() {
        assert_eq!(parse_shard(" 4 / 4"), Ok(Shard { index: 4, count: 4 }));
        assert!(["0/4", "5/4", "1/0", "1", "1/2/3"].iter().all(|text| parse_shard(text).is_err()));
    }
}
