use serde::{Deserialize, Serialize};

use super::{Id, Memory, Recipe};
use crate::opencl::Properties;

/// A type that [`Object`] can hold.
pub trait ObjectKind: Into<Object> + Send + Sync + 'static {
    const NAME: &str;
    fn from_object(object: Object) -> Option<Self>;
}

macro_rules! objects {
    ($($kind:ident $name:literal,)*) => {
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        pub enum Object {
            $($kind($kind),)*
        }
        $(
            impl From<$kind> for Object {
                fn from(object: $kind) -> Self {
                    Self::$kind(object)
                }
            }

            impl ObjectKind for $kind {
                const NAME: &str = $name;

                fn from_object(object: Object) -> Option<Self> {
                    if let Object::$kind(object) = object { Some(object) } else { None }
                }
            }
        )*
    };
}

objects! {
    Platform "platform",
    Device "device",
    Context "context",
    Queue "queue",
    Program "program",
    Recipe "recipe",
    Kernel "kernel",
    Function "function",
    Memory "memory",
    Sampler "sampler",
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Platform {
    pub properties: Properties,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Device {
    pub platform: Id<Platform>,
    /// Of a sub-device.
    pub parent: Option<Id<Device>>,
    pub properties: Properties,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Context {
    pub devices: Vec<Id<Device>>,
    /// The `cl_device_type` that it was made from, if not from a list of devices.
    pub device_type: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Queue {
    pub context: Id<Context>,
    pub device: Id<Device>,
    /// `cl_command_queue_properties`.
    pub properties: u64,
    /// `CL_QUEUE_SIZE`, of a queue on the device.
    pub size: Option<u32>,
}

/// A `cl_program`, with the recipe that it started from. Each build makes a further recipe.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Program {
    pub context: Id<Context>,
    pub recipe: Id<Recipe>,
}

/// A `cl_kernel`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kernel {
    pub program: Id<Program>,
    pub name: String,
    pub cloned_from: Option<Id<Kernel>>,
}

/// A kernel function as built for one device. Every `cl_kernel` of that name and build shares it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    pub recipe: Id<Recipe>,
    /// One for each argument; `None` where the driver would not say.
    pub parameters: Vec<Option<Parameter>>,
    /// The answers of `clGetKernelWorkGroupInfo`.
    pub work_group: Properties,
}

/// The answers of `clGetKernelArgInfo`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parameter {
    pub name: String,
    pub type_name: String,
    pub address_qualifier: u32,
    pub access_qualifier: u32,
    pub type_qualifiers: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sampler {
    pub context: Id<Context>,
    pub normalized_coordinates: bool,
    pub addressing_mode: u32,
    pub filter_mode: u32,
}
