//! The trace: what it holds ([`model`]), how it is written ([`Writer`]) and read ([`Trace`]), and the
//! logic that the recorder and `clreplay` share. Nothing here calls OpenCL.

mod block;
mod bulk;
mod census;
mod chunks;
mod codec;
mod contents;
mod error;
mod index;
mod integrity;
mod journal;
mod limits;
pub mod model;
pub mod opencl;
mod reader;
mod recorded;
pub mod selection;
mod sequence;
pub mod settings;
mod space;
mod staging;
mod writer;

pub use census::Census;
pub use chunks::Keep;
pub use codec::{decode, encode};
pub use contents::{CHUNK_SIZE, Contents, Hash};
pub use error::{Error, Result};
pub use reader::{Ending, Trace};
pub use recorded::{Doubt, Recorded, State};
pub use sequence::{Sequence, Step};
pub use staging::Slot;
pub use writer::Writer;
