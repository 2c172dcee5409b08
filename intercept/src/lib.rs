//! `libclintercept.so`: records the OpenCL program that it is loaded into.
//!
//! Calls come in through [`abi`], which forwards each exactly once whatever else happens. [`objects`]
//! mirrors what the app makes, [`capture`] measures the memory of each dispatch, [`log`] notes the calls,
//! and [`sink`] writes it all.

mod abi;
mod capture;
mod driver;
mod log;
mod objects;
mod os;
mod panics;
mod recipe;
mod recorder;
mod sink;

/// Runs in every process that inherits `LD_PRELOAD`, so it only sets variables.
#[cfg(not(test))]
#[ctor::ctor(unsafe)]
fn on_load() {
    if recorder::is_switched_off() {
        return;
    }
    abi::announce_layer();
    for (name, value) in trace_format::settings::kernel_cache_switches() {
        os::set_variable_at_load(name, value.as_ref());
    }
}
