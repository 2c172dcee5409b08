//! What an object is called.

use std::fmt;
use std::rc::Rc;

use opencl_sys::{CL_DEVICE_NAME, CL_MEM_USE_HOST_PTR, CL_PLATFORM_NAME};
use serde::{Serialize, Serializer};
use strum::IntoStaticStr;
use trace_format::model::{HandleKind, Location, MemoryKind, Object, ObjectId};

use crate::analysis::image;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, IntoStaticStr, Serialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    Platform,
    Device,
    Context,
    Queue,
    Program,
    Kernel,
    Buffer,
    Image,
    Pipe,
    Svm,
    Usm,
    Sampler,
    /// Numbered apart from the others.
    Event,
    /// One that the trace does not describe.
    Object,
}

impl Kind {
    /// Those that calls can name.
    pub const ALL: [Self; 13] = [
        Self::Platform,
        Self::Device,
        Self::Context,
        Self::Queue,
        Self::Program,
        Self::Kernel,
        Self::Buffer,
        Self::Image,
        Self::Pipe,
        Self::Svm,
        Self::Usm,
        Self::Sampler,
        Self::Event,
    ];

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub(super) fn handle(self) -> Option<HandleKind> {
        Some(match self {
            Self::Platform => HandleKind::Platform,
            Self::Device => HandleKind::Device,
            Self::Context => HandleKind::Context,
            Self::Queue => HandleKind::Queue,
            Self::Program => HandleKind::Program,
            Self::Kernel => HandleKind::Kernel,
            Self::Buffer | Self::Image | Self::Pipe => HandleKind::Memory,
            Self::Sampler => HandleKind::Sampler,
            Self::Event => HandleKind::Event,
            Self::Svm | Self::Usm | Self::Object => return None,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Label {
    pub kind: Kind,
    pub id: u64,
    /// A kernel's, device's or platform's name, an image's shape, or where a sub-buffer lies.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "as_text")]
    pub name: Option<Rc<str>>,
}

fn as_text<S: Serializer>(name: &Option<Rc<str>>, serializer: S) -> Result<S::Ok, S::Error> {
    name.as_deref().serialize(serializer)
}

impl Label {
    pub(super) fn plain(kind: Kind, id: u64) -> Self {
        Self { kind, id, name: None }
    }

    /// `None` for what the program has no handle to.
    pub(super) fn of(id: ObjectId, object: &Object) -> Option<Self> {
        let (kind, name) = match object {
            Object::Platform(platform) => (Kind::Platform, Some(platform.properties.text(CL_PLATFORM_NAME))),
            Object::Device(device) => (Kind::Device, Some(device.properties.text(CL_DEVICE_NAME))),
            Object::Context(_) => (Kind::Context, None),
            Object::Queue(_) => (Kind::Queue, None),
            Object::Program(_) => (Kind::Program, None),
            Object::Kernel(kernel) => (Kind::Kernel, Some(kernel.name.clone())),
            Object::Sampler(_) => (Kind::Sampler, None),
            Object::Memory(memory) => match &memory.kind {
                MemoryKind::Buffer => {
                    // What uses a host pointer may lie in SVM.
                    let whole = if memory.flags & CL_MEM_USE_HOST_PTR == 0 { "buffer" } else { "memory" };
                    let place =
                        |at: Location| format!("{} bytes at {} of {whole} {}", memory.size, at.offset, at.allocation);
                    (Kind::Buffer, memory.within.map(place))
                }
                MemoryKind::Image(shape) => (Kind::Image, Some(image::describe(shape))),
                MemoryKind::Pipe { .. } => (Kind::Pipe, None),
                MemoryKind::Svm { .. } => (Kind::Svm, None),
                MemoryKind::Usm { .. } => (Kind::Usm, None),
            },
            Object::Recipe(_) | Object::Function(_) => return None,
        };
        Some(Self { kind, id: id.0, name: name.map(|name| name.trim().into()) })
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.name(), self.id)?;
        self.name.iter().try_for_each(|name| write!(f, " ({name})"))
    }
}
