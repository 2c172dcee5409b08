//! `clreplay show`: what a dispatch ran with.

mod program;

use std::path::PathBuf;
use std::rc::Rc;

use anyhow::Result;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::Serialize;
use trace_format::Trace;
use trace_format::model::{Arg, MemoryKind, UsmKind};
use trace_format::opencl::names;
use trace_format::selection::Selection;

pub use self::program::{Program, sources};
use crate::analysis::argument::{self, Argument};
use crate::analysis::device::DeviceInfo;
use crate::analysis::element::{ElementType, Scalar};
use crate::analysis::image;
use crate::analysis::launch::Launch;
use crate::analysis::provenance::{History, Origin, Shelf, recent_origins};
use crate::input::{Input, parse_selection};
use crate::types::Types;

/// For more dispatches than this, one pass over the whole run is cheaper than a search back from each.
const MOST_SHORT_SEARCHES: usize = 32;

#[derive(clap::Args)]
pub struct Options {
    /// The trace to read
    pub trace: PathBuf,
    /// The dispatches to show [default: all]
    #[arg(short, long, value_name = "SEL", value_parser = parse_selection)]
    kernel: Option<Selection>,
    /// Print the program's source
    #[arg(long)]
    pub source: bool,
    /// Also resolve typedefs, which takes a driver's compiler and a moment for each kernel
    #[arg(long)]
    types: bool,
    /// Search the whole run for what wrote each input, however long that takes
    #[arg(long)]
    whole_run: bool,
    /// Print JSON Lines
    #[arg(long)]
    pub json: bool,
}

pub struct Shown {
    pub launch: Launch,
    pub device: Option<String>,
    pub args: Vec<ShownArgument>,
    pub program: Rc<Program>,
}

#[derive(Serialize)]
pub struct ShownArgument {
    pub index: usize,
    pub name: Option<String>,
    #[serde(rename = "type")]
    pub type_name: Option<String>,
    pub declaration: Option<String>,
    /// The built-in type of its value or elements.
    pub element: Option<String>,
    pub address_qualifier: Option<String>,
    pub access_qualifier: Option<String>,
    pub type_qualifiers: Option<Vec<String>>,
    pub kind: &'static str,
    /// The value, or what the memory is.
    pub value: String,
    /// Of its contents, in bytes.
    pub size: Option<u64>,
    /// The id of the allocation, which arguments that alias share, and the offset in it.
    pub memory: Option<u64>,
    pub offset: Option<u64>,
    /// Those that its memory was made with.
    pub flags: Option<Vec<String>>,
    pub changed: Option<bool>,
    pub origin: Option<ShownOrigin>,
}

/// The last to write any of an input.
#[derive(Serialize)]
pub struct ShownOrigin {
    #[serde(flatten)]
    pub origin: Origin,
    /// Of the writer, if that is a dispatch.
    pub kernel: Option<String>,
}

pub fn run(
    input: &Input,
    options: &Options,
    view: impl FnOnce(&mut dyn Iterator<Item = Result<Shown>>) -> Result<()>,
) -> Result<()> {
    let trace = &input.trace;
    let shelf = Shelf::default();
    let mut history = History::new(trace, &shelf);
    let mut latest = (None, Rc::default());
    let mut types = options.types.then(|| Types::new(input, &[]));
    view(&mut input.select(options.kernel.as_ref())?.dispatches.enumerate().map(|(position, selected)| {
        let launch = Launch::new(trace, selected?.1)?;
        let recipe = launch.function.as_ref().map(|function| function.recipe);
        if recipe != latest.0 {
            let program = recipe.map(|id| program::describe(trace, id, options.source)).transpose()?;
            latest = (recipe, Rc::new(program.unwrap_or_default()));
        }
        let whole_run = options.whole_run || position >= MOST_SHORT_SEARCHES;
        // Damage elsewhere in the trace must not keep a sound dispatch from being shown.
        let mut origins = origins(trace, &launch, whole_run.then_some(&mut history)).unwrap_or_default();
        let args = launch.arguments.iter().map(|argument| {
            let resolved = types.as_mut().map(|types| types.of_argument(&launch, argument.index));
            show_argument(
                trace,
                &launch,
                argument,
                resolved.unwrap_or_else(|| argument.element_type()),
                origins.remove(&argument.index),
            )
        });
        Ok(Shown {
            device: launch.device.map(|id| DeviceInfo::recorded(trace, id)).transpose()?.map(|info| info.to_string()),
            args: args.try_collect()?,
            program: latest.1.clone(),
            launch,
        })
    }))
}

/// By the index of the argument.
fn origins(trace: &Trace, launch: &Launch, history: Option<&mut History>) -> Result<FxHashMap<usize, ShownOrigin>> {
    let id = launch.dispatch().id;
    let inputs = launch.arguments.iter().filter(|argument| !argument.is_write_only());
    let (indices, inputs): (Vec<_>, Vec<_>) = inputs.filter_map(|input| Some((input.index, input.bytes()?))).unzip();
    let found = match history {
        Some(history) => inputs.into_iter().map(|(memory, range)| history.origin(memory, range, id)).try_collect()?,
        None => recent_origins(trace, id, &inputs)?,
    };
    let shown = |origin: Origin| origin.writer.kernel(trace).map(|kernel| ShownOrigin { origin, kernel });
    indices.into_iter().zip(found).map(|(index, origin)| Ok((index, shown(origin)?))).collect()
}

fn show_argument(
    trace: &Trace,
    launch: &Launch,
    argument: &Argument,
    element: ElementType,
    origin: Option<ShownOrigin>,
) -> Result<ShownArgument> {
    let parameter = argument.parameter();
    let changed = match (argument.window, &launch.recorded.pre, &launch.recorded.post) {
        (Some(window), Some(pre), Some(post)) => window.changed(trace, pre, post)?,
        _ => None,
    };
    Ok(ShownArgument {
        index: argument.index,
        name: argument.name().map(str::to_owned),
        type_name: parameter.map(|parameter| parameter.type_name.clone()),
        declaration: parameter.map(argument::declaration),
        element: (element.scalar != Scalar::Byte).then(|| element.to_string()),
        address_qualifier: parameter.map(|known| names::ADDRESS_QUALIFIERS.name(known.address_qualifier.into())),
        access_qualifier: parameter.map(|known| names::ACCESS_QUALIFIERS.name(known.access_qualifier.into())),
        type_qualifiers: parameter.map(|known| names::TYPE_QUALIFIERS.flags(known.type_qualifiers)),
        kind: argument.kind(),
        value: describe(trace, argument, element)?,
        size: match &argument.arg {
            Arg::Value(bytes) => Some(bytes.len() as u64),
            Arg::Local(size) => Some(*size),
            _ => argument.size(),
        },
        memory: argument.location.map(|location| location.allocation.raw()),
        offset: argument.location.map(|location| location.offset),
        flags: argument.memory.as_ref().map(|memory| names::MEMORY_FLAGS.flags(memory.flags)),
        changed,
        origin,
    })
}

fn describe(trace: &Trace, argument: &Argument, element: ElementType) -> Result<String> {
    Ok(match &argument.arg {
        Arg::Unset => "never set".into(),
        Arg::Value(bytes) if element.scalar != Scalar::Byte && element.size() == bytes.len() => element.format(bytes),
        Arg::Value(bytes) => format!("bytes {}", hex::encode(bytes)),
        Arg::Local(size) => format!("{size} bytes"),
        Arg::Null => "NULL".into(),
        Arg::Sampler(id) => image::describe_sampler(&*trace.get(*id)?),
        Arg::SystemSvm { address } => format!("system pointer {address:#x}, of unknown extent"),
        Arg::DeviceQueue(id) => format!("device queue {id}"),
        Arg::Dangling => "a handle that was released, or never valid".into(),
        Arg::Buffer(_) | Arg::Image(_) | Arg::Pipe(_) | Arg::Svm(_) | Arg::Usm(_) => {
            let size = argument.size().unwrap_or(0);
            let what = match argument.memory.as_ref().map_or(MemoryKind::Buffer, |memory| memory.kind) {
                MemoryKind::Image(image) => image::describe(&image),
                MemoryKind::Pipe { packet_size, max_packets } => {
                    format!("up to {max_packets} packets of {packet_size} bytes")
                }
                MemoryKind::Buffer | MemoryKind::Svm { .. } => format!("{size} bytes"),
                MemoryKind::Usm { kind: UsmKind::Host, .. } => format!("{size} bytes on the host"),
                MemoryKind::Usm { kind: UsmKind::Device, .. } => format!("{size} bytes on the device"),
                MemoryKind::Usm { kind: UsmKind::Shared, .. } => format!("{size} shared bytes"),
            };
            match (argument.location, &argument.arg) {
                (Some(at), _) if at.offset == 0 => format!("{what}, memory {}", at.allocation),
                (Some(at), _) => format!("{what}, memory {} from byte {}", at.allocation, at.offset),
                (None, Arg::Pipe(id)) => format!("{what}, memory {id}"),
                (None, _) => what,
            }
        }
    })
}
