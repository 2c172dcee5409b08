//! `clreplay`: records OpenCL programs, and inspects and replays their dispatches.
//!
//! Each of `commands` computes a value, and `views` print it. `analysis` needs a trace at most. Only
//! `worker` calls OpenCL, in processes of its own that `pool` starts and watches.

mod analysis;
mod cli;
mod commands;
mod experiments;
mod extract;
mod input;
mod layer;
mod os;
mod output;
mod pool;
mod replaying;
mod reproducer;
mod text;
mod types;
mod usage;
mod views;
mod what_if;
mod worker;

pub use cli::{main, main_with};
