//! Owning wrappers around the OpenCL loader, which `cl3` opens at run time. They use its function table
//! directly: its own wrappers take source as UTF-8 and make an event for every command, and those of
//! `opencl3` panic when a release fails.

use std::ffi::c_void;
use std::fmt;

use opencl_sys::{CL_INVALID_OPERATION, CL_SUCCESS};
use trace_format::opencl::ErrorCode;

/// Calls a function of the loader, and gives what it returns.
macro_rules! raw {
    ($function:ident($($argument:expr),* $(,)?)) => {
        (cl3::load_library().as_ref().ok())
            .and_then(|loader| loader.$function($($argument),*))
            .ok_or($crate::worker::cl::Error::missing(stringify!($function)))
    };
}

/// Calls a function that returns a status.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        raw!($function($($argument),*)).and_then(|status| $crate::worker::cl::check(stringify!($function), status))
    };
}

/// Calls a function that returns an object, and its status through a last argument.
macro_rules! create {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let mut status = opencl_sys::CL_SUCCESS;
        raw!($function($($argument,)* &raw mut status))
            .and_then(|object| $crate::worker::cl::check(stringify!($function), status).map(|()| object))
    }};
}

/// Declares a handle that is released when it is dropped.
macro_rules! handle {
    ($name:ident, $release:ident) => {
        pub struct $name(pub(super) *mut std::ffi::c_void);

        impl Drop for $name {
            fn drop(&mut self) {
                let _ = call!($release(self.0));
            }
        }
    };
}

mod context;
mod memory;
mod program;
mod queue;

pub use context::{Context, Device};
pub use memory::{Mem, Sampler, Shared, Storage};
pub use program::{Kernel, Program};
pub use queue::{Batch, Event, Queue};

#[derive(Clone, Copy, Debug)]
pub struct Error {
    pub call: &'static str,
    pub code: i32,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    fn missing(call: &'static str) -> Self {
        Self { call, code: CL_INVALID_OPERATION }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} failed with {}", self.call, ErrorCode(self.code))
    }
}

fn check(call: &'static str, code: i32) -> Result<()> {
    if code == CL_SUCCESS { Ok(()) } else { Err(Error { call, code }) }
}

/// OpenCL wants a null pointer with a count of 0.
fn list<T>(items: &[T]) -> *const T {
    if items.is_empty() { std::ptr::null() } else { items.as_ptr() }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\0').to_owned()
}

/// The bytes up to the first NUL, and a NUL.
fn c_string(bytes: &[u8]) -> Vec<std::ffi::c_char> {
    bytes.iter().take_while(|&&byte| byte != 0).chain(&[0]).map(|&byte| byte as _).collect()
}

type Handle = *mut c_void;
