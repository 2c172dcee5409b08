//! Text and JSON of the values that commands compute. All of it goes through [`terminal`].

pub mod bench;
pub mod calls;
pub mod check;
pub mod devices;
pub mod diff;
pub mod difference;
pub mod dump;
pub mod explain;
pub mod export;
pub mod installation;
mod judgement;
pub mod list;
pub mod npy;
pub mod perfetto;
mod png;
mod properties;
pub mod replay;
pub mod report;
pub mod show;
pub mod stats;
pub mod terminal;
