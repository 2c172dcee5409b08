//! Turns a panic into a value, in silence: the app's standard error gets one line about it, from the sink.

use std::panic::{self, AssertUnwindSafe};
use std::sync::OnceLock;

#[derive(Debug, thiserror::Error)]
#[error("an internal error ({0})")]
pub struct Panic(&'static str);

/// Where the first panic happened, and why. It may have been on a thread of the layer's own.
static FIRST: OnceLock<String> = OnceLock::new();

/// This library has a standard library of its own, so an app that is written in Rust keeps its hook.
pub fn silence() {
    panic::set_hook(Box::new(|panic| _ = FIRST.set(panic.to_string().replace("panicked ", "").replace('\n', " "))));
}

#[inline]
pub fn caught<T>(work: impl FnOnce() -> T) -> Result<T, Panic> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|_| Panic(FIRST.get().map_or("", String::as_str)))
}
