//! `clreplay list`: what ran.

use std::path::PathBuf;

use anyhow::Result;
use trace_format::selection::Selection;

use crate::analysis::launch::Launch;
use crate::input::{Input, parse_selection};
use crate::views::terminal;

#[derive(clap::Args)]
pub struct Options {
    /// The trace to read
    pub trace: PathBuf,
    /// The dispatches to list [default: all]
    #[arg(short, long, value_name = "SEL", value_parser = parse_selection)]
    kernel: Option<Selection>,
    /// Print JSON Lines
    #[arg(long)]
    pub json: bool,
}

pub fn run<'a>(input: &'a Input, options: &'a Options) -> Result<impl Iterator<Item = Result<Launch>>> {
    let selected = input.select(options.kernel.as_ref())?;
    if selected.candidates == 0 {
        terminal::notice("the trace has no dispatches");
    }
    let progress = terminal::progress(selected.candidates, "listing", true);
    Ok(selected.dispatches.map(move |selected| {
        let (position, dispatch) = selected?;
        progress.set_position(position);
        Ok(Launch::new(&input.trace, dispatch)?)
    }))
}
