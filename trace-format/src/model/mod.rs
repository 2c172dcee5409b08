//! What a trace holds. Bit fields and enumerants keep OpenCL's own values; text that the app chose is
//! kept as bytes wherever it goes back to a driver.

mod call;
mod dispatch;
mod id;
mod memory;
mod object;
mod recipe;
mod values;

use serde::{Deserialize, Serialize};

pub use call::*;
pub use dispatch::*;
pub use id::*;
pub use memory::*;
pub use object::*;
pub use recipe::*;
pub use values::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(
    clippy::large_enum_variant,
    reason = "records are short-lived, and a box would cost each launch an allocation"
)]
pub enum Record {
    Fact(Fact),
    Created(ObjectId, Object),
    Retained(ObjectId),
    Released(ObjectId),
    /// Written before the launch goes to the driver.
    Dispatch(Dispatch),
    Snapshot(Snapshot),
    /// Only for a dispatch that did not simply run to its end.
    Outcome(DispatchId, Outcome),
    Write(Write),
    /// Commands with no order among them have used this allocation or hidden state. A snapshot says so
    /// for itself; this is for those that are recovered from staging.
    Unordered(ObjectId),
    Read(Read),
    /// From here on, this handle or address in a call stands for the object.
    Handle(ObjectId, u64),
    Signature(Signature),
    Call(Call),
    /// The program passed an object that it had released to this function. Written before the call.
    UsedAfterRelease(ObjectId, FunctionNumber),
    Timing(Timing),
    BuildLog(BuildLog),
    /// What a driver told a context's error callback.
    DriverMessage(String),
}

/// Something that holds for the run as a whole.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Fact {
    Process(Process),
    /// Something that the recorder could not record, in the words that it told the user.
    Gap(String),
    UserEventFailed {
        status: i32,
    },
    /// The process ran its exit handlers, when the file had this size.
    Exited {
        size: u64,
    },
    Unseen(Unseen),
    /// The trace was made from another. It has no calls, and its results may be those of a replay.
    Extracted,
}

/// What the program has a way to do, with no record to show for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unseen {
    Writes,
    Objects,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    pub command: Vec<String>,
    /// Whether every call is logged, and not only failures and the lifetimes of objects.
    pub logs_calls: bool,
    /// Seconds since 1970.
    pub started: u64,
    /// The version of the program that wrote the trace.
    pub recorder: String,
}
