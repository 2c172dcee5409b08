//! The program's calls, and how long its launches took. Host times are nanoseconds since the process first
//! called OpenCL.

use serde::{Deserialize, Serialize};

use super::{Device, DispatchId, Id, Program, Values};

/// An OpenCL function's number within one trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FunctionNumber(pub u16);

/// Describes a function, before any record that has its number.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signature {
    pub number: FunctionNumber,
    pub name: String,
    /// Without the last one, if that takes the error code.
    pub parameters: Vec<(String, Meaning)>,
    pub returns: Meaning,
}

/// How to read a [`Value`](super::Value).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Meaning {
    Nothing,
    Number,
    /// An error code or an execution status, sign-extended.
    Status,
    Truth,
    Address,
    /// An enumerant, such as what a query asks for.
    Constant,
    MemoryFlags,
    MapFlags,
    QueueFlags,
    DeviceType,
    Handle(HandleKind),
    /// Where an enqueue puts its event. After success, the value is a list with that event's handle.
    NewEvent,
    Text,
    /// An origin or a region.
    Triple,
    /// Names and values by turns.
    Properties,
    /// This and the next three have as many items as the last number before them says.
    Bytes,
    Numbers,
    Handles(HandleKind),
    Addresses,
    /// Sign-extended.
    Signed,
    MigrationFlags,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum HandleKind {
    Platform,
    Device,
    Context,
    Queue,
    Memory,
    Sampler,
    Program,
    Kernel,
    Event,
}

/// Written when the call returns, so after the records of what it made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub function: FunctionNumber,
    pub thread: u32,
    pub start: u64,
    /// With the layer's own work. `None` for a call that is logged only because it failed.
    pub duration: Option<u64>,
    pub arguments: Values,
    pub result: u64,
    /// The error code, whichever way it was given; 0 for a function that has none.
    pub status: i32,
    /// Of a launch.
    pub dispatch: Option<DispatchId>,
}

/// Written once the layer has seen the kernel end, or has stopped looking.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    pub dispatch: DispatchId,
    /// When the program's enqueue began.
    pub start: u64,
    /// The enqueue's three parts: the layer's before the driver's, the driver's, and the layer's after it,
    /// which may include waiting for the kernel.
    pub host: [u64; 3],
    pub device: Option<DeviceTimes>,
}

/// Nanoseconds from the kernel's own profiling event.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeviceTimes {
    /// On the device's clock: a moment within the driver's part of the enqueue.
    pub queued: u64,
    /// From then to the kernel's start, and from there to its end.
    pub waited: u64,
    pub ran: u64,
}

/// What a build, compile or link left for one device, if it failed or the driver had something to say.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BuildLog {
    pub program: Id<Program>,
    pub device: Id<Device>,
    pub failed: bool,
    pub text: String,
}
