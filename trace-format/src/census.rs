//! How much of the file some contents take, when each chunk is counted once.

use rustc_hash::FxHashSet;

use crate::contents::{Contents, Place};
use crate::error::Result;
use crate::reader::Trace;

/// The chunks and nodes counted so far, by offset.
#[derive(Default)]
pub struct Census(FxHashSet<u64>);

impl Census {
    /// The stored bytes of `contents` that no earlier call has counted.
    pub fn add(&mut self, trace: &Trace, contents: &Contents) -> Result<u64> {
        let Some((offset, size)) = contents.extent() else { return Ok(0) };
        if !contents.lies_within(&trace.file) || !self.0.insert(offset) {
            return Ok(0);
        }
        let is_node = matches!(contents.place, Place::Node { .. });
        let children = if is_node { contents.children(&trace.file)? } else { Vec::new() };
        children.iter().try_fold(size, |sum, child| Ok(sum.saturating_add(self.add(trace, child)?)))
    }
}
