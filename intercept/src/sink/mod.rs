//! The trace file as the recorder sees it: writing never fails, it only stops, and the user is told once.

mod claim;

use std::fmt::Display;
use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Once, OnceLock};
use std::time::SystemTime;

use bytesize::ByteSize;
use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};
use rustc_hash::FxHashSet;
use trace_format::model::{DispatchId, Fact, Id, ObjectId, ObjectKind, Phase, Process, Record, Unseen};
use trace_format::settings::{MAX_SIZE, REPORT_VARIABLE, Settings};
use trace_format::{CHUNK_SIZE, Contents, Hash, Keep, Slot, Writer};

use crate::{os, panics};

const DEFAULT_BUDGET: u64 = 32 << 30;
/// More threads only queue up for memory and for the file.
const MOST_THREADS: usize = 12;
const CHUNKS_WORTH_THREADS: usize = 16;

pub struct Sink {
    writer: Writer,
    path: PathBuf,
    keep: Keep,
    budget: u64,
    next_object: AtomicU64,
    stopped: AtomicBool,
    over_budget: AtomicBool,
    gaps: Mutex<FxHashSet<String>>,
    /// One for each kind of `Unseen`.
    unseen: [Once; 2],
    threads: OnceLock<Option<ThreadPool>>,
}

impl Sink {
    pub fn open(settings: &Settings) -> io::Result<Self> {
        let (path, file) = claim::claim(&settings.output)?;
        let room = os::room_for(&file);
        let writer = panics::caught(|| Writer::new(file)).map_err(io::Error::other).flatten();
        let writer = writer.inspect_err(|_| drop(std::fs::remove_file(&path)))?;
        report(&path);
        let budget = settings.max_size.unwrap_or(DEFAULT_BUDGET.min(room / 2));
        let (next_object, stopped, over_budget, gaps, threads) = Default::default();
        let unseen = [const { Once::new() }; 2];
        let sink = Self {
            writer,
            path,
            keep: settings.keep,
            budget,
            next_object,
            stopped,
            over_budget,
            gaps,
            unseen,
            threads,
        };
        sink.append(&Record::Fact(Fact::Process(Process {
            pid: std::process::id(),
            command: std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect(),
            logs_calls: settings.logs_calls,
            started: SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs()),
            recorder: env!("CARGO_PKG_VERSION").into(),
        })));
        Ok(sink)
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped.load(Relaxed)
    }

    pub fn stop(&self, cause: &dyn Display) {
        if !self.stopped.swap(true, Relaxed) {
            let message = format!("recording stopped early: {cause}");
            self.writer.give_up(&message);
            os::tell(format_args!("{message}; {} holds what came before", self.path.display()));
        }
    }

    #[cold]
    fn fail(&self, error: &io::Error) {
        if error.kind() != io::ErrorKind::NotFound {
            self.stop(error);
        } else if !self.stopped.swap(true, Relaxed) {
            os::tell(format_args!("recording stopped: {} was deleted while the program ran", self.path.display()));
        }
    }

    fn attempt<T>(&self, write: impl FnOnce(&Writer) -> io::Result<T>) -> Option<T> {
        (!self.is_stopped()).then(|| write(&self.writer).inspect_err(|error| self.fail(error)).ok())?
    }

    pub fn append(&self, record: &Record) {
        self.attempt(|writer| writer.append(record));
    }

    pub fn create<T: ObjectKind>(&self, object: T) -> Id<T> {
        let id = Id::new(self.next_object.fetch_add(1, Relaxed));
        self.append(&Record::Created(id.erased(), object.into()));
        id
    }

    /// Tells the log's reader which object a handle or an address stands for.
    pub fn name(&self, object: ObjectId, handle: usize) {
        self.append(&Record::Handle(object, handle as u64));
    }

    /// Every object made from now on has at least this id.
    #[inline]
    pub fn next_object(&self) -> u64 {
        self.next_object.load(Relaxed)
    }

    /// Tells the user, once for each message, of something that is not recorded.
    pub fn gap(&self, message: String) {
        if !self.is_stopped() && self.gaps.lock().insert(message.clone()) {
            os::tell(&message);
            self.append(&Record::Fact(Fact::Gap(message)));
        }
    }

    /// Tells the trace's reader, once, not to draw conclusions from the lack of a record.
    pub fn may_miss(&self, what: Unseen) {
        self.unseen[what as usize].call_once(|| self.append(&Record::Fact(Fact::Unseen(what))));
    }

    /// Stores a source, header or binary, whatever is kept of memory.
    pub fn store_text(&self, bytes: &[u8]) -> Contents {
        self.attempt(|writer| writer.store(bytes, Keep::Bytes))
            .unwrap_or_else(|| Contents::hashed(bytes.len() as u64, Hash::of(bytes)))
    }

    fn keep(&self) -> Keep {
        if self.keep == Keep::Hashes || self.writer.size() < self.budget {
            return self.keep;
        }
        if !self.over_budget.swap(true, Relaxed) {
            self.gap(format!(
                "the trace has reached {} and keeps only hashes from here on; {} raises the limit",
                ByteSize(self.budget),
                MAX_SIZE.name
            ));
        }
        Keep::Hashes
    }

    /// Stores chunks of the app's memory, on several threads if there are many bytes.
    pub fn store_chunks(&self, mut chunks: &[&[u8]]) -> Option<Vec<Contents>> {
        let mut stored = Vec::with_capacity(chunks.len());
        while !chunks.is_empty() {
            // No more at a time than the size limit has room for.
            let count = match self.keep() {
                Keep::Bytes => (self.budget.saturating_sub(self.writer.size()) as usize / CHUNK_SIZE).max(1),
                Keep::Hashes => usize::MAX,
            };
            stored.extend(self.store_together(chunks.split_off(..count.min(chunks.len()))?)?);
        }
        Some(stored)
    }

    fn store_together(&self, chunks: &[&[u8]]) -> Option<Vec<Contents>> {
        let large = chunks.iter().filter(|chunk| chunk.len() == CHUNK_SIZE).count() >= CHUNKS_WORTH_THREADS;
        self.attempt(|writer| match large.then(|| self.threads()).flatten() {
            Some(threads) => threads.install(|| writer.store_chunks_in_parallel(chunks, self.keep())),
            None => writer.store_chunks(chunks, self.keep()),
        })
    }

    /// A chunk whose bytes the trace has, or does not want.
    pub fn known_chunk(&self, hash: Hash) -> Option<Contents> {
        self.writer.known_chunk(CHUNK_SIZE as u64, hash, self.keep())
    }

    /// How much staging is in proportion to the size limit.
    pub fn staging_share(&self) -> u64 {
        self.budget / 8
    }

    pub fn join(&self, chunks: &[Contents]) -> Option<Contents> {
        self.attempt(|writer| writer.join(chunks))
    }

    /// `None` if there is no room.
    pub fn slot(&self, dispatch: DispatchId, phase: Phase, lens: impl Iterator<Item = u64>) -> Option<Slot> {
        self.attempt(|writer| writer.slot(dispatch, phase, lens, self.budget))?
    }

    /// Runs `work` off the app's thread, if the process may have more threads.
    pub fn in_background(&self, work: impl FnOnce() + Send + 'static) {
        match self.threads() {
            Some(threads) => threads.spawn(work),
            None => work(),
        }
    }

    fn threads(&self) -> Option<&ThreadPool> {
        let count = || std::thread::available_parallelism().map_or(1, |count| count.get().min(MOST_THREADS));
        let build = || ThreadPoolBuilder::new().num_threads(count()).thread_name(|_| "clintercept".into()).build().ok();
        self.threads.get_or_init(|| os::with_signals_blocked(build)).as_ref()
    }

    pub fn finish(&self, dispatches: u64) {
        self.append(&Record::Fact(Fact::Exited { size: self.writer.size() }));
        if self.attempt(Writer::finish).is_some() {
            let plural = if dispatches == 1 { "" } else { "es" };
            os::tell(format_args!(
                "wrote {}: {dispatches} dispatch{plural}, {}",
                self.path.display(),
                ByteSize(self.writer.size())
            ));
        }
    }
}

/// Tells `clreplay record` that there is a trace.
fn report(trace: &Path) {
    if let Some(Ok(mut report)) =
        std::env::var_os(REPORT_VARIABLE).map(|path| OpenOptions::new().append(true).create(true).open(path))
    {
        let path = std::path::absolute(trace).unwrap_or_else(|_| trace.into());
        let _ = report.write_all(&[path.as_os_str().as_encoded_bytes(), b"\0"].concat());
    }
}
