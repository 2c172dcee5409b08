//! Text and JSON of the values that commands compute. All of it goes through [`terminal`].

pub mod difference;
pub mod dump;
pub mod list;
pub mod replay;
pub mod show;
pub mod terminal;
