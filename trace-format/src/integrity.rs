//! Reads all that a trace has a checksum or a hash for: each block, each index table, each node and chunk.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::block::{FILE_HEADER, Kind, NoBlock, block_at};
use crate::contents::{CHUNK_SIZE, Contents, Hash};
use crate::error::{Error, Result, damaged};
use crate::index::Key;
use crate::limits::decode_record;
use crate::model::{DispatchId, Object, Record};
use crate::reader::{Ending, Trace, unsound_block};

/// Bounds the memory. Contents that were forgotten are only read again.
const REMEMBERED: usize = 1 << 20;
/// Smaller chunks are hashed faster than they are looked up.
const WORTH_REMEMBERING: u64 = 4 << 10;
const RESIDENT_BYTES: u64 = 64 << 20;

struct Inspection<'t> {
    trace: &'t Trace,
    seen: FxHashSet<(u64, Hash)>,
    resident: u64,
}

/// Its sum over all entries does not depend on their order.
fn digest(Key(class, key): Key, offset: u64) -> u64 {
    FxBuildHasher.hash_one((class as u8, key, offset))
}

impl Trace {
    /// Tells `report` of each fault, with the dispatch whose snapshot has it. What a cut-off file lacks is no fault.
    pub fn verify(&self, mut report: impl FnMut(Option<DispatchId>, Error)) {
        let mut inspection = Inspection { trace: self, seen: FxHashSet::default(), resident: 0 };
        let in_journal = inspection.journal(&mut report).map_err(|error| report(None, error));
        let mut in_index = 0u64;
        let indexed =
            self.index.for_each(&self.file, |key, offset| in_index = in_index.wrapping_add(digest(key, offset)));
        match (indexed, in_journal) {
            (Err(error), _) => report(None, error),
            (Ok(()), Err(())) => {}
            (Ok(()), Ok(sum)) if sum != in_index => report(None, damaged("the index does not agree with the records")),
            (Ok(()), Ok(_)) => {
                if let Some(offset) = self.index.unreadable.filter(|_| self.ending() != Ending::CutOff) {
                    report(
                        None,
                        damaged(format!("the header points to an index at byte {offset}, which cannot be read")),
                    );
                }
            }
        }
    }
}

impl Inspection<'_> {
    /// The sum of the digests of what an index should hold. An error ends the walk.
    fn journal(&mut self, report: &mut impl FnMut(Option<DispatchId>, Error)) -> Result<u64> {
        let (trace, mut offset, mut sum) = (self.trace, FILE_HEADER, 0u64);
        // A process that is still running adds blocks past this end.
        while offset < trace.index.end || matches!(trace.ending(), Ending::Damaged { .. }) {
            let block = block_at(&trace.file, offset).map_err(|_: NoBlock| unsound_block(offset))?;
            if block.kind == Kind::Record {
                let record = decode_record(block.payload)?;
                sum = sum.wrapping_add(Key::of(&record).map_or(0, |key| digest(key, offset)));
                let mut verify = |dispatch, contents: &Contents| {
                    let is_cut =
                        (trace.ending() == Ending::CutOff || !trace.has_exited()) && !contents.lies_within(&trace.file);
                    if !is_cut && let Err(error) = self.contents(contents) {
                        report(dispatch, error);
                    }
                };
                match &record {
                    Record::Snapshot(snapshot) => {
                        snapshot.regions.iter().for_each(|region| verify(Some(snapshot.dispatch), region))
                    }
                    Record::Created(_, Object::Recipe(recipe)) => {
                        recipe.texts().iter().for_each(|text| verify(None, text))
                    }
                    _ => {}
                }
            }
            self.note_read(block.payload.len() as u64);
            offset = block.next;
        }
        Ok(sum)
    }

    fn contents(&mut self, contents: &Contents) -> Result<()> {
        let Some((offset, _)) = contents.extent() else { return Ok(()) };
        if self.seen.len() >= REMEMBERED {
            self.seen.clear();
        }
        if contents.len >= WORTH_REMEMBERING && !self.seen.insert((offset, contents.hash)) {
            return Ok(());
        }
        if contents.len <= CHUNK_SIZE as u64 {
            self.note_read(contents.len);
            return self.trace.chunk_bytes(contents).map(drop);
        }
        contents.children(&self.trace.file)?.iter().try_for_each(|child| self.contents(child))
    }

    fn note_read(&mut self, bytes: u64) {
        self.resident += bytes;
        if self.resident >= RESIDENT_BYTES {
            self.resident = 0;
            self.trace.give_back_pages();
        }
    }
}
