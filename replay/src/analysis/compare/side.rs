//! One side of a comparison, read a chunk at a time.

use std::borrow::Cow;
use std::ops::Range;

use trace_format::{CHUNK_SIZE, Contents, Hash, Result, Trace};

use crate::analysis::damaged;

pub(super) const CHUNK: u64 = CHUNK_SIZE as u64;

/// A whole region of an arena.
#[derive(Clone, Copy)]
pub enum Side<'a> {
    Stored(&'a Trace, &'a Contents),
    Bytes(&'a [u8]),
}

impl Side<'_> {
    pub(super) fn size(&self) -> u64 {
        match self {
            Self::Stored(_, contents) => contents.len,
            Self::Bytes(bytes) => bytes.len() as u64,
        }
    }
}

pub(super) struct Cursor<'a> {
    side: Side<'a>,
    chunks: Vec<(u64, Contents)>,
    /// The chunk that was read last, by number.
    open: (Option<u64>, Cow<'a, [u8]>),
}

impl<'a> Cursor<'a> {
    pub fn new(side: Side<'a>) -> Result<Self> {
        let chunks = if let Side::Stored(trace, contents) = side { trace.chunks(contents, None)? } else { Vec::new() };
        Ok(Self { side, chunks, open: Default::default() })
    }

    /// The hash of the chunk that holds the byte at `offset`, if the trace has it ready.
    pub fn hash(&self, offset: u64) -> Option<Hash> {
        self.chunks.get((offset / CHUNK) as usize).map(|(_, chunk)| chunk.hash)
    }

    /// `range` lies within one chunk.
    pub fn read(&mut self, range: Range<u64>) -> Result<&[u8]> {
        if range.end > self.side.size() {
            return Err(damaged(format!("bytes {range:?} lie outside contents of {} bytes", self.side.size())));
        }
        let (number, len) = (range.start / CHUNK, (range.end - range.start) as usize);
        match self.side {
            Side::Bytes(bytes) => Ok(&bytes[range.start as usize..][..len]),
            Side::Stored(trace, _) => {
                if self.open.0 != Some(number) {
                    self.open = (Some(number), trace.chunk_bytes(&self.chunks[number as usize].1)?);
                }
                Ok(&self.open.1[(range.start % CHUNK) as usize..][..len])
            }
        }
    }
}
