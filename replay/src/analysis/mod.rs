//! What can be worked out from a trace and from plain values. Nothing here calls OpenCL or prints.

pub mod align;
pub mod argument;
pub mod build_options;
pub mod caveat;
pub mod code;
pub mod colour;
pub mod compare;
pub mod device;
pub mod diff;
pub mod dispatch_set;
pub mod element;
pub mod findings;
pub mod hidden;
pub mod image;
pub mod includes;
pub mod launch;
pub mod layout;
pub mod literal;
pub mod log;
pub mod named_headers;
pub mod padding;
pub mod plane;
pub mod pointers;
pub mod provenance;
pub mod ranges;
pub mod recipe;
pub mod sealed;
pub mod sizes;
pub mod stats;
pub mod support;
pub mod timeline;
pub mod timing;
pub mod trial;
pub mod typedefs;
pub mod variation;
pub mod verdict;

/// The error for records that are each sound, and contradict each other.
pub(crate) fn damaged(what: impl Into<String>) -> trace_format::Error {
    trace_format::Error::Damaged(what.into())
}
