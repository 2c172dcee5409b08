//! The steps of a host program, in no particular language.

use opencl_sys::*;
use trace_format::model::{Image, NdRange, Sampler, UsmKind};
use trace_format::opencl::names;

use crate::analysis::element::Scalar;

/// A variable. It is an identifier in every language, whatever the trace holds.
pub type Name = String;
/// A path in the folder, made of such identifiers.
pub type FileName = String;

/// Text in here comes from the trace, and must be quoted.
pub enum Statement {
    Heading(String),
    Program {
        name: Name,
        from: Code,
    },
    Specialize {
        program: Name,
        id: u32,
        value: Vec<u8>,
    },
    Build {
        program: Name,
        folder: Vec<u8>,
        options: Vec<u8>,
    },
    Compile {
        program: Name,
        folder: Vec<u8>,
        options: Vec<u8>,
        headers: Vec<(Vec<u8>, FileName)>,
    },
    Link {
        name: Name,
        inputs: Vec<Name>,
        options: Vec<u8>,
    },
    /// `first_origin` is the lowest offset at which a kernel is given a part of it.
    Buffer {
        name: Name,
        flags: u64,
        size: u64,
        first_origin: u64,
    },
    /// A sub-buffer, or a buffer that uses SVM.
    Part {
        name: Name,
        whole: Name,
        flags: u64,
        origin: u64,
        size: u64,
    },
    Image {
        name: Name,
        flags: u64,
        image: Image,
        row_pitch: u64,
        over: Option<Name>,
    },
    Svm {
        name: Name,
        flags: u64,
        size: u64,
        address: u64,
    },
    Usm {
        name: Name,
        kind: UsmKind,
        size: u64,
        address: u64,
    },
    Pipe {
        name: Name,
        packet_size: u32,
        max_packets: u32,
    },
    Sampler {
        name: Name,
        sampler: Sampler,
    },
    DeviceQueue {
        name: Name,
        properties: u64,
        size: u32,
    },
    /// The allocations that stored pointers may point into, from here on.
    Relocate(Vec<Name>),
    Upload {
        memory: Name,
        offset: u64,
        file: FileName,
    },
    Kernel {
        name: Name,
        program: Name,
        function: String,
    },
    Argument {
        kernel: Name,
        index: usize,
        binding: Binding,
        declaration: String,
    },
    Indirect {
        kernel: Name,
        allocations: Vec<Name>,
    },
    Launch {
        kernel: Name,
        title: String,
        range: NdRange,
    },
    Compare {
        memory: Name,
        offset: u64,
        file: FileName,
        arguments: Vec<Values>,
    },
    /// `unseen` is what could not be compared, and `doubt` why a difference would prove nothing.
    Verdict {
        unseen: Option<String>,
        doubt: Option<String>,
    },
    NoVerdict(String),
}

pub enum Code {
    Source(FileName),
    Il(FileName),
    Binary(FileName),
    BuiltIn(String),
}

pub enum Binding {
    Unset,
    /// Finite numbers or bytes, as C and Python both write them but for a suffix.
    Value(Scalar, Vec<String>),
    Local(u64),
    Null,
    Memory(Name),
    Pointer(Name, u64),
    Sampler(Name),
    Queue(Name),
}

/// One argument's values among the bytes of a region.
pub struct Values {
    pub label: String,
    pub scalar: Scalar,
    /// Where they lie and how they are laid out: the fields that the support code has, less those at their default.
    pub layout: Vec<(&'static str, u64)>,
    /// The padding of a struct.
    pub gaps: &'static [std::ops::Range<u64>],
}

/// The constant for an image's type, and the sizes that `cl_image_desc` has for it.
pub fn image_shape(image: &Image) -> (String, Vec<(&'static str, u64)>) {
    let sizes: &[_] = match image.image_type {
        CL_MEM_OBJECT_IMAGE1D | CL_MEM_OBJECT_IMAGE1D_BUFFER => &["width"],
        CL_MEM_OBJECT_IMAGE1D_ARRAY => &["width", "array_size"],
        CL_MEM_OBJECT_IMAGE2D => &["width", "height"],
        CL_MEM_OBJECT_IMAGE2D_ARRAY => &["width", "height", "array_size"],
        _ => &["width", "height", "depth"],
    };
    (names::CONSTANTS.name(image.image_type.into()), sizes.iter().copied().zip(image.extent).collect())
}
