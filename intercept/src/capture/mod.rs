//! Measures each dispatch's arena before and after it, without changing what the app sees.
//!
//! A snapshot is [`staged`] in the queue's own order, which cannot deadlock, or taken while [`waiting`]
//! inside the enqueue, which is cheaper where [`gates`] say that it is safe. The [`timeline`] knows which
//! commands have no order to a dispatch, and so may spoil its snapshots.

mod arena;
mod clock;
mod exit;
mod flights;
mod gates;
mod landing;
pub mod launch;
mod numbering;
mod staged;
mod stopwatch;
mod survey;
pub mod sync;
mod timeline;
pub mod transfer;
mod underway;
mod waiting;
mod workspace;

pub use clock::Clock;
pub use exit::{store_at_exit, watch_context};
pub use flights::Flights;
pub use gates::{Gate, Gates};
pub use numbering::{Numbering, thread_number};
pub use stopwatch::Stopwatch;
pub use timeline::{Resource, Timeline};
pub use workspace::Workspaces;
