//! The layer's mirror of the app's objects, one module for each OpenCL concept.

pub mod argument;
pub mod build;
pub mod context;
pub mod device;
pub mod event;
pub mod function;
pub mod kernel;
pub mod memory;
pub mod profiling;
pub mod program;
pub mod queue;
pub mod sampler;
pub mod svm;
mod table;

pub use context::Context;
use table::Table;

use crate::abi::types::*;

#[derive(Default)]
pub struct Objects {
    pub devices: device::Devices,
    pub contexts: Table<ClContext, Context>,
    pub queues: Table<ClQueue, queue::Queue>,
    pub memory: Table<ClMem, memory::Memory>,
    pub samplers: Table<ClSampler, sampler::Sampler>,
    pub programs: Table<ClProgram, program::Program>,
    pub kernels: Table<ClKernel, kernel::Kernel>,
    pub events: Table<ClEvent, event::Event>,
    pub binaries: program::Binaries,
}
