//! One module for each command: its options, and the value that it computes.

pub mod bench;
pub mod calls;
pub mod check;
pub mod devices;
pub mod diff;
pub mod dump;
pub mod explain;
pub mod export;
pub mod list;
pub mod record;
pub mod replay;
pub mod show;
pub mod stats;
