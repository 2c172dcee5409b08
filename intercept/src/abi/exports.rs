//! The exported `cl*` symbols. If the loader behind them has started this library as a layer they only
//! forward, and the layer records; otherwise they record. So each call is recorded once.

#![allow(non_snake_case, reason = "these are OpenCL's functions")]

use std::cell::Cell;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::Driver;
use super::call::hooked;
use super::list::{core_functions, names::*};
use super::next::core::Position;
use crate::log::logged;
use crate::os;

const UNKNOWN: u8 = 0;
const LAYER_RECORDS: u8 = 1;
const EXPORTS_RECORD: u8 = 2;
static WHO_RECORDS: AtomicU8 = AtomicU8::new(UNKNOWN);

thread_local! {
    /// While this thread tests the loader: whether its call has come out at the layer.
    static PROBE: Cell<Option<bool>> = const { Cell::new(None) };
}

/// Whether this thread's call is the layer's own.
pub fn is_probing() -> bool {
    PROBE.get().is_some()
}

pub fn note_call() {
    PROBE.set(PROBE.get().map(|_| true));
}

#[inline(always)]
fn loader() -> &'static Driver {
    static LOADER: OnceLock<Driver> = OnceLock::new();
    LOADER.get().unwrap_or_else(|| {
        // Found outside the cell: opening a library runs its constructors, which may call here.
        let found = find_loader();
        LOADER.get_or_init(|| found)
    })
}

#[cold]
fn find_loader() -> Driver {
    let own = os::own_library();
    let is_other = |address: &usize| os::library_at(*address) != own;
    for library in os::opencl_libraries().map(std::mem::ManuallyDrop::new) {
        if os::symbol(&library, "clGetPlatformIDs").is_some_and(|address| is_other(&address)) {
            return Driver::find(|name| os::symbol(&library, name).filter(is_other));
        }
    }
    os::tell("there is no OpenCL library to forward to: libOpenCL.so.1 is missing, or is this library itself");
    Driver::find(|_| None)
}

#[inline(always)]
fn exports_record() -> bool {
    match WHO_RECORDS.load(Relaxed) {
        UNKNOWN => probe_loader(),
        who => who == EXPORTS_RECORD,
    }
}

#[cold]
fn probe_loader() -> bool {
    // A driver that is starting up may call these symbols.
    if is_probing() {
        return false;
    }
    PROBE.set(Some(false));
    // SAFETY: this asks only for the count.
    unsafe { loader().clGetPlatformIDs(0, ptr::null_mut(), &mut 0) };
    let reached_layer = PROBE.take() == Some(true);
    WHO_RECORDS.store(if reached_layer { LAYER_RECORDS } else { EXPORTS_RECORD }, Relaxed);
    !reached_layer
}

macro_rules! define_exports {
    ($($name:ident($($arg:ident: $type:ty),* $(; $status:ident)?) -> $returned:ty { $($hook:tt)* })*) => {
        /// Each function with its hook, for any door.
        #[allow(clippy::too_many_arguments, clippy::unused_unit)]
        pub mod recording {
            use super::*;
            $(
                #[inline]
                pub unsafe fn $name(next: &'static Driver, $($arg: $type,)* $($status: StatusOut)?) -> $returned {
                    // SAFETY: the arguments are the app's own.
                    unsafe {
                        logged!(Position::$name as u16, $name($($arg: $type),* $(; $status)?) -> $returned,
                            hooked!(next, next.$name($($arg,)* $($status)?), $($hook)*))
                    }
                }
            )*
        }

        $(
            #[unsafe(no_mangle)]
            #[allow(clippy::unused_unit)]
            unsafe extern "C" fn $name($($arg: $type,)* $($status: StatusOut)?) -> $returned {
                #[inline(never)]
                #[allow(clippy::too_many_arguments)]
                unsafe fn record($($arg: $type,)* $($status: StatusOut)?) -> $returned {
                    // SAFETY: the arguments are the app's own.
                    unsafe { recording::$name(loader(), $($arg,)* $($status)?) }
                }
                // SAFETY: the arguments are the app's own.
                unsafe { if exports_record() { record($($arg,)* $($status)?) } else { loader().$name($($arg,)* $($status)?) } }
            }
        )*
    };
}

core_functions!(define_exports);
