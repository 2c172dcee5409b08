//! Hands out ranges of the file being written. Nothing refers to a range until it is filled, so
//! threads fill theirs in any order, and one that a killed process left empty does no harm.

use std::fs::{File, Metadata};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use memmap2::{Advice, MmapOptions, MmapRaw, UncheckedAdvice};
use rustix::fs::{FallocateFlags, fallocate};
use rustix::process::{Resource, getrlimit};

use crate::contents::CHUNK_SIZE;

const PAGE: u64 = 4096;
const HUGE_PAGE: usize = 2 << 20;

pub(crate) struct Space {
    file: File,
    /// The device and inode that the descriptor must still stand for.
    identity: (u64, u64),
    /// Whether it had a name to begin with.
    is_named: bool,
    end: AtomicU64,
}

impl Space {
    pub fn new(file: File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        Ok(Self { identity: identity(&metadata), is_named: metadata.nlink() > 0, file, end: AtomicU64::new(0) })
    }

    /// An app may close every descriptor, and then get this one's number for a file of its own.
    pub fn file(&self) -> io::Result<&File> {
        match self.file.metadata().ok().filter(|now| identity(now) == self.identity) {
            None => Err(io::Error::other("the program closed the trace's file descriptor")),
            Some(now) if self.is_named && now.nlink() == 0 => Err(io::ErrorKind::NotFound.into()),
            Some(_) => Ok(&self.file),
        }
    }

    pub fn len(&self) -> u64 {
        self.end.load(Relaxed)
    }

    /// A write past the process's limit, which may change at any time, would be answered with `SIGXFSZ`.
    fn reserve(&self, len: usize, align: u64) -> io::Result<u64> {
        let limit = getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX);
        let grown = |end: u64| Some(end.next_multiple_of(align) + len as u64).filter(|&end| end <= limit);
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
        let (offset, file) = (self.reserve(len, if mapped { CHUNK_SIZE as u64 } else { PAGE })?, self.file()?);
        let allocated = fallocate(file, FallocateFlags::empty(), offset, len as u64).is_ok();
        let map =
            (allocated && mapped).then(|| MmapOptions::new().offset(offset).len(len).map_raw(file).ok()).flatten();
        // Each fault then brings in one huge page. Otherwise one thread reads ahead for all, five times slower.
        let map =
            map.filter(|map| [Advice::HugePage, Advice::Random].into_iter().all(|advice| map.advise(advice).is_ok()));
        Ok(Extent { space: self, offset, len, map })
    }

    /// Maps a new range that holds `head` and then zeros. They are written first: a store to a hole on a full
    /// disk raises `SIGBUS`.
    pub fn map(&self, head: &[u8], len: usize) -> io::Result<(u64, MmapRaw)> {
        let offset = self.reserve(len, PAGE)?;
        let mut piece = vec![0; len.min(1 << 20)];
        piece[..head.len()].copy_from_slice(head);
        for start in (0..len).step_by(piece.len()) {
            self.file()?.write_all_at(&piece[..piece.len().min(len - start)], offset + start as u64)?;
            piece[..head.len()].fill(0);
        }
        let map = MmapOptions::new().offset(offset).len(len).map_raw(self.file()?)?;
        // All its pages will be written, and a fault for each costs more.
        let _ = map.advise(Advice::PopulateWrite);
        Ok((offset, map))
    }
}

pub(crate) struct Extent<'a> {
    space: &'a Space,
    offset: u64,
    len: usize,
    map: Option<MmapRaw>,
}

/// The part of an extent that one thread fills, from its start.
pub(crate) struct Part<'a> {
    extent: &'a Extent<'a>,
    map: Option<&'a MmapRaw>,
    range: Range<usize>,
    filled: usize,
}

impl Extent<'_> {
    /// Cuts it where the file's huge pages begin, to the nearest chunk.
    pub fn shares(&self) -> Vec<Range<usize>> {
        let first = (self.offset.next_multiple_of(HUGE_PAGE as u64) - self.offset) as usize;
        let cuts = (first.next_multiple_of(CHUNK_SIZE)..self.len).step_by(HUGE_PAGE).chain([self.len]);
        cuts.scan(0, |start, end| Some(std::mem::replace(start, end)..end)).filter(|share| !share.is_empty()).collect()
    }

    pub fn part(&self, range: Range<usize>) -> Part<'_> {
        assert!(range.end <= self.len);
        // This fails where a store would raise `SIGBUS`, and a write then gives the reason.
        let populated = |map: &&MmapRaw| map.advise_range(Advice::PopulateWrite, range.start, range.len()).is_ok();
        let map = self.map.as_ref().filter(|_| range.len() == HUGE_PAGE).filter(populated);
        Part { extent: self, map, range, filled: 0 }
    }
}

impl Part<'_> {
    /// Returns where the bytes lie in the file.
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<u64> {
        let start = self.range.start + self.filled;
        let offset = self.extent.offset + start as u64;
        self.filled += bytes.len();
        assert!(self.filled <= self.range.len());
        match self.map {
            // SAFETY: the bytes lie within the mapping, to which nothing holds a reference.
            Some(map) => unsafe { map.as_mut_ptr().add(start).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) },
            None => self.extent.space.file()?.write_all_at(bytes, offset)?,
        }
        Ok(offset)
    }
}

impl Drop for Part<'_> {
    /// Unmaps its own pages, which would otherwise all be left to one thread.
    fn drop(&mut self) {
        if let Some(map) = self.map {
            // SAFETY: the mapping is shared, so the file keeps the bytes.
            let _ =
                unsafe { map.unchecked_advise_range(UncheckedAdvice::DontNeed, self.range.start, self.range.len()) };
        }
    }
}

fn identity(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}
