//! Stores many chunks at once, on all the threads of the current pool.

use std::io;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use crate::chunks::{ChunkStore, Keep, WRITE_SIZE, may_shrink};
use crate::contents::{CHUNK_SIZE, Contents, Hash, Place};
use crate::space::{Part, Space};

/// The chunks that are hashed before any is written, so that they are still in the processor's cache.
const WINDOW: usize = 256;
/// The chunks that a thread takes at a time.
const SHARE: usize = 8;
/// A file takes one `write` at a time. Page faults cost twice as much, but run side by side.
const THREADS_WORTH_A_MAPPING: usize = 4;
const CHUNKS_WORTH_A_MAPPING: usize = 64;

enum Look {
    Known(Contents),
    /// New, whole, and not worth compressing, so its room is known beforehand.
    Plain(Hash),
    Other,
}

impl ChunkStore {
    pub fn put_in_parallel(&self, space: &Space, chunks: &[&[u8]], keep: Keep) -> io::Result<Vec<Contents>> {
        let mut stored = Vec::with_capacity(chunks.len());
        for window in chunks.chunks(WINDOW) {
            stored.extend(self.put_window(space, window, keep)?);
        }
        Ok(stored)
    }

    fn look(&self, chunk: &[u8], keep: Keep) -> Look {
        let hash = Hash::flat(chunk);
        match self.known(chunk.len() as u64, hash, keep) {
            Some(known) => Look::Known(known),
            None if chunk.len() == CHUNK_SIZE && !may_shrink(chunk) => Look::Plain(hash),
            None => Look::Other,
        }
    }

    fn put_window(&self, space: &Space, chunks: &[&[u8]], keep: Keep) -> io::Result<impl Iterator<Item = Contents>> {
        let looks: Vec<_> = chunks.par_iter().with_min_len(SHARE).map(|chunk| self.look(chunk, keep)).collect();
        let (mut stored, mut plain, mut others) = (vec![None; chunks.len()], Vec::new(), Vec::new());
        let mut seen = FxHashSet::default();
        for (position, look) in looks.into_iter().enumerate() {
            match look {
                Look::Known(known) => stored[position] = Some(known),
                Look::Plain(hash) if seen.insert(hash) => plain.push(position),
                Look::Plain(_) | Look::Other => others.push(position),
            }
        }
        let at = |positions: &[usize]| positions.iter().map(|&position| chunks[position]).collect::<Vec<_>>();
        let mut new = self.put_plain(space, &at(&plain))?;
        let shares = others.par_chunks(SHARE).map(|share| self.put(space, &at(share), keep));
        new.extend(shares.collect::<io::Result<Vec<_>>>()?.into_iter().flatten());
        plain.into_iter().chain(others).zip(new).for_each(|(position, chunk)| stored[position] = Some(chunk));
        Ok(stored.into_iter().flatten())
    }

    fn put_plain(&self, space: &Space, chunks: &[&[u8]]) -> io::Result<Vec<Contents>> {
        if chunks.is_empty() {
            return Ok(Vec::new());
        }
        let mapped = rayon::current_num_threads() >= THREADS_WORTH_A_MAPPING && chunks.len() >= CHUNKS_WORTH_A_MAPPING;
        let extent = space.extent(chunks.len() * CHUNK_SIZE, mapped)?;
        let written = extent
            .shares()
            .into_par_iter()
            .with_max_len(1)
            .map(|share| fill(&chunks[share.start / CHUNK_SIZE..share.end / CHUNK_SIZE], extent.part(share)));
        let stored = written.collect::<io::Result<Vec<_>>>()?.concat();
        stored.iter().for_each(|chunk| self.remember(chunk));
        Ok(stored)
    }
}

/// Names each chunk by a copy of it, since the app may be writing the original.
fn fill(chunks: &[&[u8]], mut part: Part) -> io::Result<Vec<Contents>> {
    let (mut copy, mut stored) = (Vec::with_capacity(WRITE_SIZE), Vec::with_capacity(chunks.len()));
    for batch in chunks.chunks(WRITE_SIZE / CHUNK_SIZE) {
        copy.clear();
        batch.iter().for_each(|chunk| copy.extend_from_slice(chunk));
        let offsets = (part.append(&copy)?..).step_by(CHUNK_SIZE);
        stored.extend(copy.chunks(CHUNK_SIZE).zip(offsets).map(|(chunk, offset)| Contents {
            len: CHUNK_SIZE as u64,
            hash: Hash::flat(chunk),
            place: Place::Plain { offset },
        }));
    }
    Ok(stored)
}
