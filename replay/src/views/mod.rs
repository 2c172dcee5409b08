//! Text and JSON of the values that commands compute. All of it goes through [`terminal`].

pub mod bench;
pub mod devices;
pub mod diff;
pub mod difference;
pub mod dump;
pub mod explain;
pub mod export;
pub mod list;
pub mod npy;
mod png;
mod properties;
pub mod replay;
pub mod report;
pub mod show;
pub mod terminal;
