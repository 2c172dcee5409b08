//! The ways in. One declaration [`list`] gives the exported symbols, the loader layer's tables, the
//! extension functions, and the table of what to call next.

mod call;
mod exports;
mod extensions;
mod layer;
mod list;
mod next;
pub mod types;

pub use call::Call;
pub use exports::is_probing;
pub use extensions::{Usm, may_miss_commands, may_miss_objects};
#[cfg(not(test))]
pub use layer::announce as announce_layer;
pub use next::{Driver, Slots};
