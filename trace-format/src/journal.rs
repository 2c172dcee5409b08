//! Appends blocks through a shared mapping: no system call for each, and each outlives a killed process.

use std::io;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering::Release};

use memmap2::MmapRaw;

use crate::block::{self, BLOCK_HEADER, CHECKPOINT_POINTER, FILE_HEADER, Kind, framed_len};
use crate::codec::{LARGEST_RECORD, encode};
use crate::index::{Checkpoint, Entries, Key};
use crate::space::Space;

const FIRST_SEGMENT: usize = 16 << 10;
const LARGEST_SEGMENT: usize = 1 << 20;
/// Kept free in each segment, for the block that points to the next.
const LINK: usize = framed_len(8);
/// Kept free too, for a record that says why the file could not grow.
const LAST_WORDS: usize = 512;
/// Bounds the writer's memory, and what a reader of an abandoned trace has to scan.
const ENTRIES_PER_CHECKPOINT: usize = 1 << 15;

pub(crate) struct Journal {
    segment: MmapRaw,
    segment_offset: u64,
    used: usize,
    unindexed: Entries,
    last_checkpoint: Option<u64>,
}

impl Journal {
    pub fn start(space: &Space) -> io::Result<Self> {
        let (segment_offset, segment) = space.map(&block::file_header(), FIRST_SEGMENT)?;
        Ok(Self {
            segment,
            segment_offset,
            used: FILE_HEADER as usize,
            unindexed: Entries::default(),
            last_checkpoint: None,
        })
    }

    pub fn append(&mut self, space: &Space, key: Option<Key>, record: &[u8]) -> io::Result<()> {
        let offset = self.append_block(space, Kind::Record, record)?;
        if let Some(key) = key {
            self.unindexed.push(key, offset);
        }
        if self.unindexed.len() >= ENTRIES_PER_CHECKPOINT { self.checkpoint(space) } else { Ok(()) }
    }

    /// Appends a short record without touching the disk. Only the first is sure to find room.
    pub fn append_last(&mut self, key: Option<Key>, record: &[u8]) {
        if self.used + framed_len(record.len()) + LINK <= self.segment.len() {
            let offset = self.put(Kind::Record, record);
            key.into_iter().for_each(|key| self.unindexed.push(key, offset));
        }
    }

    /// Indexes the records since the last checkpoint.
    pub fn checkpoint(&mut self, space: &Space) -> io::Result<()> {
        let mut payload = Vec::new();
        encode(&Checkpoint { previous: self.last_checkpoint, tables: self.unindexed.write(space)? }, &mut payload);
        let offset = self.append_block(space, Kind::Checkpoint, &payload)?;
        self.unindexed = Entries::default();
        self.last_checkpoint = Some(offset);
        space.file()?.write_all_at(&offset.to_le_bytes(), CHECKPOINT_POINTER)
    }

    fn append_block(&mut self, space: &Space, kind: Kind, payload: &[u8]) -> io::Result<u64> {
        if payload.len() > LARGEST_RECORD {
            return Err(io::Error::other("a record is larger than the format allows"));
        }
        let needed = framed_len(payload.len()) + LINK + LAST_WORDS;
        if self.used + needed > self.segment.len() {
            let (offset, segment) = space.map(&[], (self.segment.len() * 2).min(LARGEST_SEGMENT).max(needed))?;
            self.put(Kind::Continue, &offset.to_le_bytes());
            (self.segment, self.segment_offset, self.used) = (segment, offset, 0);
        }
        Ok(self.put(kind, payload))
    }

    fn put(&mut self, kind: Kind, payload: &[u8]) -> u64 {
        let start = self.used;
        self.used += framed_len(payload.len());
        assert!(self.used <= self.segment.len());
        let head = block::block_head(kind, payload);
        // SAFETY: the block lies within the mapping, at a multiple of 8, and only this journal writes there.
        unsafe {
            let block = self.segment.as_mut_ptr().add(start);
            block.add(BLOCK_HEADER).copy_from_nonoverlapping(payload.as_ptr(), payload.len());
            // Last, so that a process killed here leaves the end of the journal and not half a block.
            AtomicU64::from_ptr(block.cast()).store(head.to_le(), Release);
        }
        self.segment_offset + start as u64
    }
}
