//! The ways in. One declaration [`list`] gives the exported symbols, the loader layer's tables, the
//! extension functions, and the table of what to call next.

mod blind_spots;
mod call;
mod exports;
mod extensions;
mod layer;
mod list;
mod next;
pub mod types;

pub use blind_spots::{may_miss_commands, may_miss_objects, note_unknown_object};
pub use call::Call;
pub use exports::is_probing;
pub use extensions::Usm;
#[cfg(not(test))]
pub use layer::announce as announce_layer;
pub use next::{Driver, Slots};
