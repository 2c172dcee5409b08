use std::cell::RefCell;
use std::fs::File;
use std::io;

use parking_lot::Mutex;

use crate::chunks::{ChunkStore, Keep};
use crate::codec::encode;
use crate::contents::{CHUNK_SIZE, Contents, Hash};
use crate::index::Key;
use crate::journal::Journal;
use crate::model::{DispatchId, Fact, Phase, Record};
use crate::space::Space;
use crate::staging::{Slot, Staging};

/// Writes a trace, from any number of threads. Nothing is buffered: what a call has written is in the
/// file when it returns, even if the process is then killed.
pub struct Writer {
    space: Space,
    journal: Mutex<Journal>,
    chunks: ChunkStore,
    staging: Staging,
}

thread_local!(static ENCODED: RefCell<Vec<u8>> = RefCell::default());

impl Writer {
    /// Starts a trace in an empty file that is open for reading and writing. A write past the process's file size
    /// limit fails with `FileTooLarge`, and one to a file that has been deleted with `NotFound`.
    pub fn new(file: File) -> io::Result<Self> {
        let space = Space::new(file)?;
        let journal = Mutex::new(Journal::start(&space)?);
        Ok(Self { space, journal, chunks: ChunkStore::default(), staging: Staging::default() })
    }

    /// The size of the file.
    pub fn size(&self) -> u64 {
        self.space.len()
    }

    pub fn append(&self, record: &Record) -> io::Result<()> {
        let mut encoded = ENCODED.try_with(RefCell::take).unwrap_or_default();
        encoded.clear();
        encode(record, &mut encoded);
        let appended = self.journal.lock().append(&self.space, Key::of(record), &encoded);
        let _ = ENCODED.try_with(|kept| kept.replace(encoded));
        appended
    }

    /// Says, in a line, why nothing more is written. There is room for that even on a full disk.
    pub fn give_up(&self, reason: &str) {
        let (record, mut encoded) = (Record::Fact(Fact::Gap(format!("{reason:.400}"))), Vec::new());
        encode(&record, &mut encoded);
        self.journal.lock().append_last(Key::of(&record), &encoded);
    }

    pub fn store(&self, bytes: &[u8], keep: Keep) -> io::Result<Contents> {
        self.join(&self.store_chunks(&bytes.chunks(CHUNK_SIZE).collect::<Vec<_>>(), keep)?)
    }

    /// Stores pieces of at most [`CHUNK_SIZE`] bytes, for callers that share the work among threads or
    /// have the bytes a part at a time.
    pub fn store_chunks(&self, chunks: &[&[u8]], keep: Keep) -> io::Result<Vec<Contents>> {
        self.chunks.put(&self.space, chunks, keep)
    }

    /// The same, on all the threads of the current `rayon` pool.
    pub fn store_chunks_in_parallel(&self, chunks: &[&[u8]], keep: Keep) -> io::Result<Vec<Contents>> {
        self.chunks.put_in_parallel(&self.space, chunks, keep)
    }

    /// A chunk whose bytes are not needed: the store remembers it, or keeps only hashes.
    pub fn known_chunk(&self, len: u64, hash: Hash, keep: Keep) -> Option<Contents> {
        self.chunks.known(len, hash, keep)
    }

    /// The contents made of these chunks, of which only the last may be short.
    pub fn join(&self, chunks: &[Contents]) -> io::Result<Contents> {
        self.chunks.join(&self.space, chunks)
    }

    /// A staging slot for regions of these lengths, unless the file would grow past `budget`.
    pub fn slot(
        &self,
        dispatch: DispatchId,
        phase: Phase,
        lens: impl Iterator<Item = u64>,
        budget: u64,
    ) -> io::Result<Option<Slot>> {
        self.staging.slot(&self.space, dispatch, phase, lens, budget)
    }

    /// Indexes everything so far, and clears idle staging. Writing may go on afterwards.
    pub fn finish(&self) -> io::Result<()> {
        self.staging.wipe();
        self.journal.lock().checkpoint(&self.space)
    }
}
