//! `clreplay stats`: where time and memory went.

use std::path::PathBuf;

use anyhow::Result;

use crate::analysis::stats::Stats;
use crate::input::Input;

#[derive(clap::Args)]
pub struct Options {
    /// The trace to read
    pub trace: PathBuf,
    /// Print every row of each table, not only the 20 largest
    #[arg(long)]
    pub all: bool,
    /// Print JSON Lines
    #[arg(long)]
    pub json: bool,
}

pub fn run(input: &Input) -> Result<Stats> {
    Ok(Stats::of(&input.trace)?)
}
