//! `clreplay export`: some dispatches, in a form to hand to someone else.

mod perfetto;
mod program;
mod trace;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use trace_format::selection::Selection;

use crate::analysis::compare::Cast;
use crate::analysis::dispatch_set::DispatchSet;
use crate::analysis::hidden::Effort;
use crate::input::{Input, parse_selection};
use crate::output;
use crate::views::export::{C, PYTHON};

#[derive(clap::Args)]
pub struct Options {
    /// The trace to read
    pub trace: PathBuf,
    /// The dispatches to export [default: all]
    #[arg(short, long, value_name = "SEL", value_parser = parse_selection)]
    kernel: Option<Selection>,
    /// What to make
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    to: Format,
    /// The file or folder to write; nothing is ever replaced
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    /// Leave out the earlier dispatches that are kept only in case the program has program-scope variables
    #[arg(long)]
    alone: bool,
    /// In a program, compare an argument, by index or name, as this type: out=float4
    #[arg(long = "as", value_name = "ARG=TYPE", value_delimiter = ',')]
    casts: Vec<Cast>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// A trace of just these dispatches
    Trace,
    /// A folder with a C program that runs them and checks their results
    C,
    /// The same in Python, with PyOpenCL and NumPy
    Python,
    /// A timeline of threads and queues, for Perfetto or chrome://tracing
    Perfetto,
}

pub struct Exported {
    pub path: PathBuf,
    pub chosen: u64,
    /// Earlier dispatches that make the pipes and program-scope variables of the chosen ones.
    pub makers: u64,
    pub size: u64,
    /// What the receiver must know.
    pub notes: Vec<String>,
    pub next_step: Option<&'static str>,
}

pub fn run(input: &Input, options: &Options) -> Result<Exported> {
    match options.to {
        Format::Trace => {
            output::refuse_existing(&options.output)?;
            trace::write(&input.trace, &chosen(input, options)?, options)
        }
        Format::C => program::write(input, options, &C),
        Format::Python => program::write(input, options, &PYTHON),
        Format::Perfetto => perfetto::write(input, options),
    }
}

fn chosen(input: &Input, options: &Options) -> Result<DispatchSet> {
    let chosen = input.select_numbers(options.kernel.as_ref())?;
    ensure!(chosen.count() > 0, "there is nothing to export: the trace has no dispatches");
    Ok(chosen)
}

impl Options {
    fn effort(&self) -> Effort {
        if self.alone { Effort::Reported } else { Effort::All }
    }
}
