//! The chunk store: writes each distinct chunk once.

use std::cell::RefCell;
use std::io;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::codec::encode;
use crate::contents::{CHUNK_SIZE, Contents, FAN_OUT, Hash, Place};
use crate::space::Space;

/// What to keep of bytes that the trace does not have yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    Bytes,
    Hashes,
}

const SHARDS: usize = 16;
/// With two generations in each shard, the store remembers 28 GiB to 56 GiB of full chunks in under 64 MiB.
const GENERATION: usize = 28 << 10;
/// Large enough for the kernel's fast path, small enough to stay in a core's cache.
pub(crate) const WRITE_SIZE: usize = 256 << 10;
const PROBE_SIZE: usize = 1 << 10;

/// Where chunks lie. It forgets those unused for longest, so that a long run has flat memory.
#[derive(Default)]
struct Known {
    young: FxHashMap<Hash, Place>,
    old: FxHashMap<Hash, Place>,
}

impl Known {
    fn get(&mut self, hash: Hash) -> Option<Place> {
        self.young.get(&hash).copied().or_else(|| self.old.remove(&hash).inspect(|&place| self.insert(hash, place)))
    }

    fn insert(&mut self, hash: Hash, place: Place) {
        if self.young.len() >= GENERATION {
            std::mem::swap(&mut self.young, &mut self.old);
            self.young.clear();
        }
        self.young.insert(hash, place);
    }
}

#[derive(Default)]
pub(crate) struct ChunkStore {
    shards: [Mutex<Known>; SHARDS],
}

/// New chunks on their way to one write.
#[derive(Default)]
struct Batch {
    bytes: Vec<u8>,
    compressed: Vec<u8>,
    /// Positions in the caller's results whose offsets still count from the start of `bytes`.
    pending: Vec<usize>,
}

thread_local!(static BATCH: RefCell<Batch> = RefCell::default());

impl ChunkStore {
    fn shard(&self, hash: Hash) -> &Mutex<Known> {
        &self.shards[usize::from(hash.0[15]) % SHARDS]
    }

    fn find(&self, len: u64, hash: Hash) -> Option<Contents> {
        self.shard(hash).lock().get(hash).map(|place| Contents { len, hash, place })
    }

    /// A chunk that needs no writing.
    pub fn known(&self, len: u64, hash: Hash, keep: Keep) -> Option<Contents> {
        self.find(len, hash).or((keep == Keep::Hashes).then(|| Contents::hashed(len, hash)))
    }

    /// Only once it is in the file, so that no other thread's record can name bytes that are not.
    pub fn remember(&self, chunk: &Contents) {
        self.shard(chunk.hash).lock().insert(chunk.hash, chunk.place);
    }

    pub fn put(&self, space: &Space, chunks: &[&[u8]], keep: Keep) -> io::Result<Vec<Contents>> {
        assert!(chunks.iter().all(|chunk| chunk.len() <= CHUNK_SIZE));
        // Exit handlers record too, and run after a thread's locals are gone.
        let mut batch = BATCH.try_with(RefCell::take).unwrap_or_default();
        let mut stored: Vec<Contents> = Vec::with_capacity(chunks.len());
        let mut last_was_new = false;
        for &chunk in chunks {
            // New chunks come in runs. Within one, skip the look in place, since the copy is hashed anyway.
            if !last_was_new && let Some(known) = self.known(chunk.len() as u64, Hash::flat(chunk), keep) {
                stored.push(known);
                continue;
            }
            last_was_new = self.add(&mut batch, chunk, &mut stored);
            if batch.bytes.len() >= WRITE_SIZE {
                self.flush(space, &mut batch, &mut stored)?;
            }
        }
        self.flush(space, &mut batch, &mut stored)?;
        let _ = BATCH.try_with(|kept| kept.replace(batch));
        Ok(stored)
    }

    /// Names the chunk by a copy of it: the app may be writing the original, and a chunk stored under a
    /// wrong name would spoil every later snapshot that has it. Returns whether it is new.
    fn add(&self, batch: &mut Batch, chunk: &[u8], stored: &mut Vec<Contents>) -> bool {
        let start = batch.bytes.len();
        batch.bytes.extend_from_slice(chunk);
        let (len, hash) = (chunk.len() as u64, Hash::flat(&batch.bytes[start..]));
        let twin = batch.pending.iter().map(|&position| stored[position]).find(|pending| pending.hash == hash);
        if twin.is_some() {
            batch.pending.push(stored.len());
        }
        if let Some(known) = twin.or_else(|| self.find(len, hash)) {
            batch.bytes.truncate(start);
            stored.push(known);
            return false;
        }
        let offset = start as u64;
        let place = match compress(&batch.bytes[start..], &mut batch.compressed) {
            Some(compressed) => {
                batch.bytes.truncate(start);
                batch.bytes.extend_from_slice(compressed);
                Place::Lz4 { offset, size: compressed.len() as u32 }
            }
            None => Place::Plain { offset },
        };
        batch.pending.push(stored.len());
        stored.push(Contents { len, hash, place });
        true
    }

    fn flush(&self, space: &Space, batch: &mut Batch, stored: &mut [Contents]) -> io::Result<()> {
        if batch.pending.is_empty() {
            return Ok(());
        }
        let base = space.write(&batch.bytes)?;
        batch.bytes.clear();
        for position in batch.pending.drain(..) {
            let chunk = &mut stored[position];
            if let Place::Plain { offset } | Place::Lz4 { offset, .. } = &mut chunk.place {
                *offset += base;
            }
            self.remember(chunk);
        }
        Ok(())
    }

    pub fn join(&self, space: &Space, chunks: &[Contents]) -> io::Result<Contents> {
        match chunks {
            [] => Ok(Contents::plain(&[], 0)),
            [only] => Ok(*only),
            _ => {
                let nodes = chunks.chunks(FAN_OUT).map(|children| self.node(space, children));
                self.join(space, &nodes.collect::<io::Result<Vec<_>>>()?)
            }
        }
    }

    fn node(&self, space: &Space, children: &[Contents]) -> io::Result<Contents> {
        if let [only] = children {
            return Ok(*only);
        }
        let mut bytes = Vec::new();
        encode(&children, &mut bytes);
        // Known by its encoding, which has the children's places, and apart from a chunk of the same bytes.
        let name = Hash(Hash::flat(&bytes).0.map(|byte| !byte));
        let known = self.shard(name).lock().get(name);
        let place = match known {
            Some(place) => place,
            None => {
                let whole = children.iter().all(Contents::is_stored);
                let place = Place::Node { offset: space.write(&bytes)?, size: bytes.len() as u32, whole };
                self.shard(name).lock().insert(name, place);
                place
            }
        };
        let hash = Hash::of_children(children.iter().map(|child| child.hash));
        Ok(Contents { len: children.iter().map(|child| child.len).sum(), hash, place })
    }
}

/// Whether a sample from its middle shrinks by a third.
pub(crate) fn may_shrink(chunk: &[u8]) -> bool {
    let mut out = [0; lz4_flex::block::get_maximum_output_size(PROBE_SIZE)];
    let sample = chunk.get(chunk.len() / 2..chunk.len() / 2 + PROBE_SIZE.min(chunk.len() / 16).max(128));
    sample.is_some_and(|sample| {
        lz4_flex::block::compress_into(sample, &mut out).is_ok_and(|size| size <= sample.len() * 2 / 3)
    })
}

/// Compresses a chunk if that saves a quarter.
fn compress<'a>(chunk: &[u8], out: &'a mut Vec<u8>) -> Option<&'a [u8]> {
    if !may_shrink(chunk) {
        return None;
    }
    out.resize(lz4_flex::block::get_maximum_output_size(CHUNK_SIZE), 0);
    let size = lz4_flex::block::compress_into(chunk, out).ok()?;
    (size <= chunk.len() * 3 / 4).then(|| &out[..size])
}
