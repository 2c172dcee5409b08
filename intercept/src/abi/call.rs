use std::cell::Cell;

use super::Driver;
use super::types::{Handle, Status};
use crate::recorder::Recorder;

/// One call of the app's, on its way to the driver.
pub struct Call<'a, R> {
    pub next: &'static Driver,
    as_made: &'a dyn Fn() -> R,
    result: Cell<Option<R>>,
}

impl<R: Copy> Call<'_, R> {
    /// Runs a hook. If that panics, the call still reaches the driver once and the app gets its result.
    #[inline(always)]
    pub fn run(next: &'static Driver, as_made: &dyn Fn() -> R, hook: impl FnOnce(&Call<R>) -> R) -> R {
        let call = Call { next, as_made, result: Cell::new(None) };
        Recorder::guarded(|| hook(&call)).or(call.result.get()).unwrap_or_else(as_made)
    }

    #[inline(always)]
    pub fn forward(&self) -> R {
        self.forwarded((self.as_made)())
    }

    /// Notes the result of forwarding the call with other arguments.
    #[inline(always)]
    pub fn forwarded(&self, result: R) -> R {
        self.result.set(Some(result));
        result
    }
}

impl Call<'_, Status> {
    /// Forwards the call, and then runs `accepted` unless the driver refused it.
    #[inline(always)]
    pub fn then<T>(&self, accepted: impl FnOnce() -> T) -> Status {
        let status = self.forward();
        if status == opencl_sys::CL_SUCCESS {
            accepted();
        }
        status
    }
}

impl<H: Handle> Call<'_, H> {
    /// Forwards the call, and then runs `created` on the object that it made, if any. That gives `None` if
    /// the layer cannot follow the object.
    pub fn create(&self, created: impl FnOnce(H) -> Option<()>) -> H {
        let handle = self.forward();
        if handle.address() != 0 && created(handle).is_none() {
            super::note_unknown_object();
        }
        handle
    }
}

/// The body of a function that records: runs the hook that the declaration list gives it, if any.
macro_rules! hooked {
    ($next:expr, $as_made:expr,) => {
        $as_made
    };
    ($next:expr, $as_made:expr, |$call:ident| $hook:expr) => {
        $crate::abi::Call::run($next, &|| $as_made, |$call| $hook)
    };
    ($next:expr, $as_made:expr, |$recorder:ident, $call:ident| $hook:expr) => {
        match $crate::recorder::Recorder::current() {
            Some($recorder) => $crate::abi::call::hooked!($next, $as_made, |$call| $hook),
            None => $as_made,
        }
    };
}

pub(super) use hooked;
