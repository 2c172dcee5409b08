//! Hands out ranges of the file being written. Nothing refers to a range until it is filled, so
//! threads fill theirs in any order, and one that a killed process left empty does no harm.

use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use memmap2::{MmapOptions, MmapRaw};

const PAGE: u64 = 4096;

pub(crate) struct Space {
    file: File,
    /// The device and inode that the descriptor must still stand for.
    identity: (u64, u64),
    end: AtomicU64,
    limit: u64,
}

impl Space {
    pub fn new(file: File, limit: u64) -> io::Result<Self> {
        Ok(Self { identity: identity(&file)?, file, end: AtomicU64::new(0), limit })
    }

    /// An app may close every descriptor, and then get this one's number for a file of its own.
    pub fn file(&self) -> io::Result<&File> {
        let is_ours = identity(&self.file).is_ok_and(|now| now == self.identity);
        if is_ours { Ok(&self.file) } else { Err(io::Error::other("the program closed the trace's file descriptor")) }
    }

    pub fn len(&self) -> u64 {
        self.end.load(Relaxed)
    }

    fn reserve(&self, len: usize, align: u64) -> io::Result<u64> {
        let grown = |end: u64| Some(end.next_multiple_of(align) + len as u64).filter(|&end| end <= self.limit);
        let end = self.end.fetch_update(Relaxed, Relaxed, grown).map_err(|_| io::ErrorKind::FileTooLarge)?;
        Ok(end.next_multiple_of(align))
    }

    pub fn write(&self, bytes: &[u8]) -> io::Result<u64> {
        // Whole pages spare the kernel from clearing them first.
        let align = if bytes.len() >= 1 << 16 && (bytes.len() as u64).is_multiple_of(PAGE) { PAGE } else { 8 };
        let offset = self.reserve(bytes.len(), align)?;
        self.file()?.write_all_at(bytes, offset)?;
        Ok(offset)
    }

    /// Maps a new range of zeros. They are written first: a store to a hole on a full disk raises `SIGBUS`.
    pub fn map(&self, len: usize) -> io::Result<(u64, MmapRaw)> {
        let offset = self.reserve(len, PAGE)?;
        let zeros = vec![0; len.min(1 << 20)];
        for start in (0..len).step_by(zeros.len()) {
            self.file()?.write_all_at(&zeros[..zeros.len().min(len - start)], offset + start as u64)?;
        }
        Ok((offset, MmapOptions::new().offset(offset).len(len).map_raw(self.file()?)?))
    }
}

fn identity(file: &File) -> io::Result<(u64, u64)> {
    file.metadata().map(|metadata| (metadata.dev(), metadata.ino()))
}
