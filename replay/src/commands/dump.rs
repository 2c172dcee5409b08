//! `clreplay dump`: the contents of one argument, before or after a dispatch.

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use trace_format::model::{Arg, Image, Phase};
use trace_format::selection::Selection;
use trace_format::{CHUNK_SIZE, Contents, Trace};

use crate::analysis::argument::{Argument, Window};
use crate::analysis::compare::parse_type;
use crate::analysis::element::ElementType;
use crate::analysis::launch::Launch;
use crate::analysis::plane::Plane;
use crate::input::{Input, parse_selection};
use crate::types::Types;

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
    /// Write a file: raw bytes (.bin), a NumPy array (.npy), a picture (.png), or otherwise text
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Read the contents as this type, such as float4 [default: the declared type]
    #[arg(long = "as", value_name = "TYPE", value_parser = parse_cast)]
    cast: Option<(Option<String>, ElementType)>,
    /// The elements in a row of a .npy or .png file
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    width: Option<u64>,
    /// Write JSON Lines in place of text
    #[arg(long)]
    pub json: bool,
}

pub struct Dump<'a> {
    pub element: ElementType,
    /// The user named the type.
    pub is_cast: bool,
    /// The image, if the elements are its pixels.
    pub image: Option<Image>,
    pub width: Option<u64>,
    /// How to draw it, if that is known.
    pub plane: Option<Plane>,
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
    let about = |problem: String| anyhow!("{}: {problem}", launch.title());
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
    let declared = || match &options.output {
        // Raw bytes need no compiler to resolve a typedef.
        Some(path) if path.extension().is_some_and(|end| end.eq_ignore_ascii_case("bin")) => ElementType::BYTE,
        _ => Types::new(input, &[]).of_argument(&launch, argument.index),
    };
    let element = match &options.cast {
        Some((Some(name), _)) if !argument.is_called(name) => {
            return Err(about(format!("--as names `{name}`, and it is {argument} that is dumped")));
        }
        Some((_, element)) => *element,
        None => declared(),
    };
    let image = argument.image().copied().filter(|image| image.pixel_size == element.size() as u64);
    let dump = Dump { element, is_cast: options.cast.is_some(), image, width: options.width, plane: None, source };
    let (size, step) = (dump.size(), element.size() as u64);
    let is_padded = argument.window.is_some_and(|window| window.span.extent[0] < size);
    if is_padded && argument.image().is_some_and(|image| !image.row_size().is_multiple_of(step)) {
        return Err(about(format!("the rows of {argument} are no whole number of {element}")));
    }
    let plane = match options.width {
        Some(width) if width > size / step => {
            return Err(about(format!("{argument} has {} of {element}, fewer than a row of {width}", size / step)));
        }
        Some(width) => Some(Plane::of_width(width, element, size)),
        None => Plane::of(&launch, argument, element, size),
    };
    Ok(Dump { plane, ..dump })
}

/// Takes `ARG=TYPE` too, as the other commands do.
fn parse_cast(text: &str) -> Result<(Option<String>, ElementType), String> {
    let (argument, element) =
        text.split_once('=').map_or((None, text), |(argument, element)| (Some(argument), element));
    Ok((argument.map(|name| name.trim().to_owned()), parse_type(element)?))
}
