//! `clreplay dump`: the contents of one argument, before or after a dispatch.

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use trace_format::model::{Arg, Image, Phase};
use trace_format::selection::Selection;
use trace_format::{CHUNK_SIZE, Contents, Trace};

use crate::analysis::argument::{Argument, Window};
use crate::analysis::element::ElementType;
use crate::analysis::launch::Launch;
use crate::input::{Input, parse_selection};

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("phase").required(true)))]
pub struct Options {
    /// The trace to read
    pub trace: PathBuf,
    /// The one dispatch to read
    #[arg(short, long, value_name = "SEL", value_parser = parse_selection)]
    kernel: Selection,
    /// The argument's index or name
    #[arg(short, long)]
    arg: String,
    /// The contents just before the kernel ran
    #[arg(long, group = "phase")]
    pre: bool,
    /// The contents just after it
    #[arg(long, group = "phase")]
    post: bool,
    /// Write a file: the bytes themselves if it ends in .bin, and otherwise text
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Write JSON Lines in place of text
    #[arg(long)]
    pub json: bool,
}

pub struct Dump<'a> {
    pub element: ElementType,
    pub image: Option<Image>,
    source: Source<'a>,
}

enum Source<'a> {
    Value(Vec<u8>),
    Memory(&'a Trace, Vec<Contents>, Window),
}

impl Dump<'_> {
    pub fn size(&self) -> u64 {
        match &self.source {
            Source::Value(bytes) => bytes.len() as u64,
            Source::Memory(.., window) => window.size(),
        }
    }

    /// The bytes, in pieces that end where elements do.
    pub fn pieces(&self) -> Box<dyn Iterator<Item = trace_format::Result<Vec<u8>>> + '_> {
        match &self.source {
            Source::Value(bytes) => Box::new(std::iter::once(Ok(bytes.clone()))),
            Source::Memory(trace, snapshot, window) => {
                Box::new(window.pieces(trace, snapshot, (CHUNK_SIZE * self.element.size()) as u64))
            }
        }
    }
}

pub fn run<'a>(input: &'a Input, options: &Options) -> Result<Dump<'a>> {
    let mut selected = input.select(Some(&options.kernel))?.dispatches;
    let (_, dispatch) = selected.next().expect("a selection that matches nothing is refused")?;
    if let Some((_, other)) = selected.next().transpose()? {
        bail!(
            "`{}` matches several dispatches ({}, {}, ...); choose one by number, or as NAME#N",
            options.kernel,
            dispatch.id,
            other.id
        );
    }
    let launch = Launch::new(&input.trace, dispatch)?;
    let about = |problem: String| anyhow!("dispatch {} ({}): {problem}", launch.dispatch().id, launch.kernel());
    let argument = Argument::find(&launch.arguments, &options.arg).map_err(about)?;
    let source = if let Arg::Value(bytes) = &argument.arg {
        Source::Value(bytes.to_vec())
    } else {
        let no_contents =
            || about(format!("{argument} is of the kind `{}`, and has no recorded contents", argument.kind()));
        argument.location.ok_or_else(no_contents)?;
        let snapshot = launch.snapshot(if options.pre { Phase::Pre } else { Phase::Post }).map_err(about)?;
        Source::Memory(&input.trace, snapshot.to_vec(), argument.window.ok_or_else(no_contents)?)
    };
    Ok(Dump { element: argument.element_type(), image: argument.image().copied(), source })
}
