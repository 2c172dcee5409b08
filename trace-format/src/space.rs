//! Hands out ranges of the file being written. Nothing refers to a range until it is filled, so
//! threads fill theirs in any order, and one that a killed process left empty does no harm.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use memmap2::{Advice, MmapOptions, MmapRaw};
use rustix::fs::{FallocateFlags, fallocate};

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

    /// A new range for several threads to fill. Allocating its blocks at once spares doing so for each page.
    pub fn extent(&self, len: usize, mapped: bool) -> io::Result<Extent<'_>> {
        let (offset, file) = (self.reserve(len, PAGE)?, self.file()?);
        let allocated = fallocate(file, FallocateFlags::empty(), offset, len as u64).is_ok();
        let map = (allocated && mapped).then(|| MmapOptions::new().offset(offset).len(len).map_raw(file).ok());
        Ok(Extent { space: self, offset, map: map.flatten() })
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

pub(crate) struct Extent<'a> {
    space: &'a Space,
    offset: u64,
    map: Option<MmapRaw>,
}

/// The part of an extent that one thread fills, from its start.
pub(crate) struct Part<'a> {
    extent: &'a Extent<'a>,
    map: Option<&'a MmapRaw>,
    left: Range<usize>,
}

impl Extent<'_> {
    pub fn part(&self, start: usize, len: usize) -> Part<'_> {
        // This fails where a store would raise `SIGBUS`, and a write then gives the reason.
        let map = self.map.as_ref().filter(|map| map.advise_range(Advice::PopulateWrite, start, len).is_ok());
        Part { extent: self, map, left: start..start + len }
    }
}

impl Part<'_> {
    /// Returns where the bytes lie in the file.
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<u64> {
        let (start, offset) = (self.left.start, self.extent.offset + self.left.start as u64);
        self.left.start += bytes.len();
        assert!(self.left.start <= self.left.end && self.map.is_none_or(|map| self.left.end <= map.len()));
        match self.map {
            // SAFETY: the bytes lie within the mapping, to which nothing holds a reference.
            Some(map) => unsafe { map.as_mut_ptr().add(start).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) },
            None => self.extent.space.file()?.write_all_at(bytes, offset)?,
        }
        Ok(offset)
    }
}

fn identity(file: &File) -> io::Result<(u64, u64)> {
    file.metadata().map(|metadata| (metadata.dev(), metadata.ino()))
}
