//! One argument of a dispatch: its declaration, its kind, and where its contents lie in the arena.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use opencl_sys::*;
use trace_format::model::{Arg, Dispatch, Function, Id, Image, Location, Memory, MemoryKind, Parameter, Span};
use trace_format::{Contents, Error, Trace};

use super::element::ElementType;
use super::{damaged, image};

pub struct Argument {
    pub index: usize,
    pub arg: Arg,
    function: Option<Arc<Function>>,
    /// The buffer, image or pipe, or the allocation that a pointer points into.
    pub memory: Option<Arc<Memory>>,
    pub location: Option<Location>,
    pub window: Option<Window>,
}

/// The part of a region that is an argument's contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// The region's position in the arena.
    pub region: usize,
    /// From the region's start. Only an image made from a buffer has several rows.
    pub span: Span,
}

impl Argument {
    pub(super) fn new(
        trace: &Trace,
        dispatch: &Dispatch,
        function: Option<Arc<Function>>,
        index: usize,
    ) -> Result<Self, Error> {
        let arg = dispatch.args[index].clone();
        let (memory, location, span) = match arg {
            Arg::Buffer(id) | Arg::Image(id) => {
                let memory = trace.get(id)?;
                let span = match (&arg, memory.kind) {
                    (Arg::Image(_), MemoryKind::Image(image)) if image.row_pitch > image.row_size() => {
                        image.span([0; 3], image.extent)
                    }
                    (Arg::Image(_), MemoryKind::Image(image)) => {
                        Span::linear(0, image.row_size().saturating_mul(image.rows()))
                    }
                    (Arg::Buffer(_), MemoryKind::Buffer) => Span::linear(0, memory.size),
                    _ => return Err(damaged(format!("argument {index} of dispatch {} is of two kinds", dispatch.id))),
                };
                (Some(memory.clone()), Some(memory.location(id)), Some(span))
            }
            Arg::Svm(location) | Arg::Usm(location) => {
                let memory = trace.get(location.allocation)?;
                let span = Span::linear(0, memory.size.saturating_sub(location.offset));
                (Some(memory), Some(location), Some(span))
            }
            Arg::Pipe(id) => (Some(trace.get(id)?), None, None),
            Arg::Unset
            | Arg::Value(_)
            | Arg::Local(_)
            | Arg::Null
            | Arg::Sampler(_)
            | Arg::SystemSvm { .. }
            | Arg::DeviceQueue(_)
            | Arg::Dangling => (None, None, None),
        };
        let window = location.zip(span).and_then(|(location, span)| {
            let (region, offset) = dispatch.locate(location, span.end())?;
            Some(Window { region, span: Span { offset, ..span } })
        });
        Ok(Self { index, arg, function, memory, location, window })
    }

    /// Finds an argument by its index or its name. The error says which there are.
    pub fn find<'a>(arguments: &'a [Self], wanted: &str) -> Result<&'a Self, String> {
        let wanted = wanted.trim();
        arguments.iter().find(|argument| argument.is_called(wanted)).ok_or_else(|| {
            let known = if arguments.is_empty() { "none".into() } else { arguments.iter().map(Self::label).join(", ") };
            format!("there is no argument `{wanted}`; it has {known}")
        })
    }

    /// Whether `wanted` is its index or its name.
    pub fn is_called(&self, wanted: &str) -> bool {
        wanted.parse() == Ok(self.index) || self.name() == Some(wanted)
    }

    /// Its index and its name, for a list to choose from.
    pub fn label(&self) -> String {
        format!("{} {}", self.index, self.name().unwrap_or("(unnamed)"))
    }

    pub fn parameter(&self) -> Option<&Parameter> {
        self.function.as_ref()?.parameters.get(self.index)?.as_ref()
    }

    pub fn name(&self) -> Option<&str> {
        self.parameter().map(|parameter| parameter.name.as_str()).filter(|name| !name.is_empty())
    }

    pub fn kind(&self) -> &'static str {
        match self.arg {
            Arg::Unset => "unset",
            Arg::Value(_) => "value",
            Arg::Local(_) => "local",
            Arg::Null => "null",
            Arg::Buffer(_) => "buffer",
            Arg::Image(_) => "image",
            Arg::Pipe(_) => "pipe",
            Arg::Sampler(_) => "sampler",
            Arg::Svm(_) | Arg::SystemSvm { .. } => "svm",
            Arg::Usm(_) => "usm",
            Arg::DeviceQueue(_) => "queue",
            Arg::Dangling => "dangling",
        }
    }

    /// The bytes of memory that it spans, whether or not they were recorded.
    pub fn size(&self) -> Option<u64> {
        let (memory, location) = (self.memory.as_ref()?, self.location?);
        let skipped = if let Arg::Svm(_) | Arg::Usm(_) = self.arg { location.offset } else { 0 };
        Some(memory.size.saturating_sub(skipped))
    }

    /// The allocation that it lies in, and where.
    pub fn bytes(&self) -> Option<(Id<Memory>, Range<u64>)> {
        let Location { allocation, offset } = self.location?;
        Some((allocation, offset..offset.saturating_add(self.size()?)))
    }

    /// Whether its declaration or its memory's flags forbid the kernel to read it.
    pub fn is_write_only(&self) -> bool {
        self.memory.as_ref().is_some_and(|memory| memory.flags & CL_MEM_WRITE_ONLY != 0)
            || self.parameter().is_some_and(|parameter| parameter.access_qualifier == CL_KERNEL_ARG_ACCESS_WRITE_ONLY)
    }

    pub fn is_write_only_image(&self) -> bool {
        let access = self.parameter().map(|parameter| parameter.access_qualifier);
        matches!(self.arg, Arg::Image(_)) && access == Some(CL_KERNEL_ARG_ACCESS_WRITE_ONLY)
    }

    /// What forbids the kernel to write it, if anything does.
    pub fn read_only_by(&self) -> Option<&'static str> {
        let declared = self.parameter().and_then(|parameter| match self.arg {
            Arg::Image(_) => (parameter.access_qualifier == CL_KERNEL_ARG_ACCESS_READ_ONLY).then_some("read_only"),
            _ if parameter.address_qualifier == CL_KERNEL_ARG_ADDRESS_CONSTANT => Some("constant"),
            _ => (parameter.type_qualifiers & u64::from(CL_KERNEL_ARG_TYPE_CONST) != 0).then_some("const"),
        });
        (self.memory.as_ref()?.flags & CL_MEM_READ_ONLY != 0).then_some("CL_MEM_READ_ONLY").or(declared)
    }

    pub fn image(&self) -> Option<&Image> {
        if let MemoryKind::Image(image) = &self.memory.as_ref()?.kind { Some(image) } else { None }
    }

    /// Bytes, where the declaration is unknown, a struct or a typedef.
    pub fn element_type(&self) -> ElementType {
        let declared = || ElementType::parse(&self.parameter()?.type_name);
        self.image().map(image::pixel_type).or_else(declared).unwrap_or(ElementType::BYTE)
    }

    /// A pipe that is not declared `read_only`, or whose declaration is unknown.
    pub fn may_write_pipe(&self) -> bool {
        matches!(self.arg, Arg::Pipe(_))
            && self.parameter().is_none_or(|parameter| parameter.access_qualifier != CL_KERNEL_ARG_ACCESS_READ_ONLY)
    }

    /// Why the recorded value cannot be passed to an edited kernel that declares `edited` in its place.
    pub fn misfit(&self, edited: &Parameter) -> Option<String> {
        let recorded = self.parameter();
        let both_known =
            |recorded: &Parameter| ElementType::parse(&recorded.type_name).zip(ElementType::parse(&edited.type_name));
        let is_pipe = edited.type_qualifiers & u64::from(CL_KERNEL_ARG_TYPE_PIPE) != 0;
        let is_pointer = edited.type_name.contains('*');
        let is_local = edited.address_qualifier == CL_KERNEL_ARG_ADDRESS_LOCAL;
        let is_sampler = edited.type_name == "sampler_t";
        let is_private = edited.address_qualifier == CL_KERNEL_ARG_ADDRESS_PRIVATE;
        let is_image = edited.access_qualifier != CL_KERNEL_ARG_ACCESS_NONE && !is_pointer && !is_pipe;
        let fits = recorded == Some(edited)
            || match self.arg {
                Arg::Value(_) => {
                    is_private
                        && !is_sampler
                        && !is_image
                        && recorded.and_then(both_known).is_none_or(|(old, new)| old == new)
                }
                Arg::Local(_) => is_local,
                Arg::Null | Arg::Buffer(_) | Arg::Svm(_) | Arg::Usm(_) | Arg::SystemSvm { .. } => {
                    !is_private && !is_local && !is_image && !is_pipe
                }
                Arg::Image(_) => is_image && recorded.is_none_or(|recorded| recorded.type_name == edited.type_name),
                Arg::Pipe(_) => is_pipe,
                Arg::Sampler(_) => is_sampler,
                Arg::DeviceQueue(_) => edited.type_name == "queue_t",
                Arg::Unset | Arg::Dangling => true,
            };
        let was = recorded.map_or_else(|| self.kind().to_owned(), declaration);
        (!fits).then(|| format!("{self} was recorded as `{was}`, and the edit declares `{}`", declaration(edited)))
    }
}

impl fmt::Display for Argument {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&title(self.index, self.name()))
    }
}

/// An argument as messages name it.
pub fn title(index: usize, name: Option<&str>) -> String {
    name.map_or_else(|| format!("argument {index}"), |name| format!("argument {index} ({name})"))
}

/// The flags that say what kernels may do. The host's would keep the replay from looking.
pub fn kernel_access(flags: u64) -> u64 {
    flags & (CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY)
}

/// The same, for calls that take no default.
pub fn stated_access(flags: u64) -> u64 {
    if kernel_access(flags) == 0 { CL_MEM_READ_WRITE } else { kernel_access(flags) }
}

/// A parameter's type with its qualifiers, as OpenCL C has them.
pub fn declaration(parameter: &Parameter) -> String {
    let qualifier = match (parameter.access_qualifier, parameter.address_qualifier) {
        (CL_KERNEL_ARG_ACCESS_READ_ONLY, _) => "read_only ",
        (CL_KERNEL_ARG_ACCESS_WRITE_ONLY, _) => "write_only ",
        (CL_KERNEL_ARG_ACCESS_READ_WRITE, _) => "read_write ",
        (_, CL_KERNEL_ARG_ADDRESS_GLOBAL) => "global ",
        (_, CL_KERNEL_ARG_ADDRESS_CONSTANT) => "constant ",
        (_, CL_KERNEL_ARG_ADDRESS_LOCAL) => "local ",
        _ => "",
    };
    let flag = |bit: u32, word| if parameter.type_qualifiers & u64::from(bit) != 0 { word } else { "" };
    let (constant, pipe) = (flag(CL_KERNEL_ARG_TYPE_CONST, "const "), flag(CL_KERNEL_ARG_TYPE_PIPE, "pipe "));
    format!("{qualifier}{constant}{pipe}{}", parameter.type_name)
}

impl Window {
    pub fn size(&self) -> u64 {
        self.span.size()
    }

    /// The contents, tightly packed, out of the whole region's bytes.
    pub fn extract<'a>(&self, region: &'a [u8]) -> Cow<'a, [u8]> {
        let row = |row: Range<u64>| &region[row.start as usize..row.end as usize];
        match self.span.rows().exactly_one() {
            Ok(only) => row(only).into(),
            Err(rows) => rows.map(row).collect::<Vec<_>>().concat().into(),
        }
    }

    /// The contents in a snapshot, in pieces of at most `piece` bytes. No piece spans two rows.
    pub fn pieces<'a>(
        &self,
        trace: &'a Trace,
        snapshot: &[Contents],
        piece: u64,
    ) -> impl Iterator<Item = Result<Vec<u8>, Error>> + use<'a> {
        let contents = snapshot[self.region];
        let cut = move |row: Range<u64>| {
            row.clone().step_by(piece as usize).map(move |start| start..row.end.min(start + piece))
        };
        self.span.rows().flat_map(cut).map(move |range| trace.read_range(&contents, range))
    }

    /// Whether the contents differ between two snapshots. `None` where hashes alone cannot tell.
    pub fn changed(&self, trace: &Trace, pre: &[Contents], post: &[Contents]) -> Result<Option<bool>, Error> {
        let (pre, post) = (&pre[self.region], &post[self.region]);
        if pre.hash == post.hash || self.size() == pre.len {
            return Ok(Some(pre.hash != post.hash));
        }
        let mut known = true;
        for (start, chunk) in trace.chunks(post, Some(pre))? {
            let overlaps = self.span.rows().map(|row| row.start.max(start)..row.end.min(start + chunk.len));
            for range in overlaps.filter(|range| !range.is_empty()) {
                let whole = range.end - range.start == chunk.len;
                let stored = pre.is_stored() && post.is_stored();
                if whole || stored && trace.read_range(pre, range.clone())? != trace.read_range(post, range)? {
                    return Ok(Some(true));
                }
                known &= stored;
            }
        }
        Ok(known.then_some(false))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parameter(type_name: &str, address_qualifier: u32) -> Parameter {
        let (name, access_qualifier) = ("x".into(), CL_KERNEL_ARG_ACCESS_NONE);
        Parameter { name, type_name: type_name.into(), address_qualifier, access_qualifier, type_qualifiers: 0 }
    }

    #[test]
    fn a_window_drops_the_padding_between_rows() {
        let window = Window { region: 0, span: Span { offset: 1, extent: [2, 2, 1], pitches: [4, 8] } };
        assert_eq!(*window.extract(&[0, 1, 2, 3, 4, 5, 6]), [1, 2, 5, 6]);
    }

    #[test]
    fn a_value_fits_neither_a_pointer_nor_another_type() {
        let function = Function {
            name: "k".into(),
            recipe: trace_format::model::Id::new(0),
            parameters: vec![Some(parameter("ulong", CL_KERNEL_ARG_ADDRESS_PRIVATE))],
            work_group: Default::default(),
        };
        let arg = Arg::Value([0; 8][..].into());
        let argument =
            Argument { index: 0, arg, function: Some(function.into()), memory: None, location: None, window: None };
        assert_eq!(argument.misfit(&parameter("my_size", CL_KERNEL_ARG_ADDRESS_PRIVATE)), None);
        assert!(argument.misfit(&parameter("double", CL_KERNEL_ARG_ADDRESS_PRIVATE)).is_some());
        let misfit = argument.misfit(&parameter("ulong*", CL_KERNEL_ARG_ADDRESS_GLOBAL)).unwrap();
        assert_eq!(misfit, "argument 0 (x) was recorded as `ulong`, and the edit declares `global ulong*`");
    }
}
