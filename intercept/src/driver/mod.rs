//! The layer's own calls to the driver, as safe functions. They take only handles that the app holds for
//! the length of the call being recorded, or that the layer owns.

mod commands;
mod hasher;
mod held;
mod owned;
mod pinned;
mod queries;
pub mod unbacked;
mod wait;

pub use commands::{Commands, Source};
pub use hasher::Hasher;
pub use held::HeldEvents;
pub use owned::Owned;
pub use pinned::Pinned;
use trace_format::opencl::ErrorCode;
pub use wait::Idle;

use crate::abi::types::Status;

/// One of the layer's own calls failed.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error("the driver answered the layer's {call} with {}", ErrorCode(*.status))]
pub struct Refused {
    pub call: &'static str,
    pub status: Status,
}

pub type Result<T> = std::result::Result<T, Refused>;

fn check(call: &'static str, status: Status) -> Result<()> {
    if status == opencl_sys::CL_SUCCESS { Ok(()) } else { Err(Refused { call, status }) }
}
