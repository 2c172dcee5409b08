use std::borrow::Cow;
use std::fs::File;
use std::ops::{Range, RangeInclusive};
use std::path::Path;
use std::sync::Arc;

use memmap2::{Mmap, UncheckedAdvice};
use parking_lot::RwLock;
use rustc_hash::FxHashMap;

use crate::block::{self, FILE_HEADER, Kind, NoBlock, block_at};
use crate::contents::Contents;
use crate::error::{Error, Result, damaged};
use crate::index::{Class, Index};
use crate::limits::decode_record;
use crate::model::{Dispatch, DispatchId, Fact, Id, ObjectId, ObjectKind, Record};

/// Bounds the memory of a pass over a trace that makes objects throughout.
const CACHED_OBJECTS: usize = 1 << 14;

/// How the journal ends. Everything before that point can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Whole,
    CutOff,
    Damaged { offset: u64 },
}

/// An open trace. Records and contents are read, and checked, when they are asked for.
pub struct Trace {
    pub(crate) file: Mmap,
    pub(crate) index: Index,
    ending: Ending,
    facts: Vec<Fact>,
    objects: RwLock<FxHashMap<u64, Arc<dyn std::any::Any + Send + Sync>>>,
}

impl Trace {
    pub fn open(path: &Path) -> Result<Self> {
        // Before opening, which would wait on a named pipe.
        match path.metadata()? {
            metadata if !metadata.is_file() => return Err(Error::NotAFile),
            metadata if metadata.len() == 0 => return Err(Error::Empty),
            _ => {}
        }
        // SAFETY: a recorder only adds to its file, and all that is read from the mapping is bounds-checked.
        let file = unsafe { Mmap::map(&File::open(path)?)? };
        block::check_file_header(&file)?;
        let (index, ending) = Index::load(&file);
        let mut trace = Self { file, index, ending, facts: Vec::new(), objects: RwLock::default() };
        for record in trace.indexed(Class::Fact, 0..=0)? {
            if let Record::Fact(fact) = record {
                trace.facts.push(fact);
            }
        }
        if let (Ending::Whole, Some(size)) = (trace.ending, trace.size_at_exit())
            && trace.size() < size
        {
            trace.ending = Ending::CutOff;
        }
        Ok(trace)
    }

    pub fn size(&self) -> u64 {
        self.file.len() as u64
    }

    fn size_at_exit(&self) -> Option<u64> {
        self.facts.iter().find_map(|fact| if let Fact::Exited { size } = fact { Some(*size) } else { None })
    }

    /// Whether the process came to its exit handlers.
    pub fn has_exited(&self) -> bool {
        self.size_at_exit().is_some()
    }

    pub fn ending(&self) -> Ending {
        self.ending
    }

    pub fn facts(&self) -> &[Fact] {
        &self.facts
    }

    /// Every record, in the order written.
    pub fn records(&self) -> impl Iterator<Item = Result<Record>> {
        self.payloads(FILE_HEADER).map(|payload| decode_record(payload?))
    }

    pub(crate) fn payloads(&self, from: u64) -> impl Iterator<Item = Result<&[u8]>> {
        let mut next = Some(from);
        std::iter::from_fn(move || {
            loop {
                // What a live process has added since the trace was opened is not in the index.
                let offset = next
                    .take()
                    .filter(|&offset| offset < self.index.end || matches!(self.ending, Ending::Damaged { .. }))?;
                match block_at(&self.file, offset) {
                    Ok(block) => {
                        next = Some(block.next);
                        if block.kind == Kind::Record {
                            return Some(Ok(block.payload));
                        }
                    }
                    Err(NoBlock::End | NoBlock::CutOff) if offset >= self.index.end => return None,
                    Err(NoBlock::End | NoBlock::CutOff | NoBlock::Damaged) => return Some(Err(unsound_block(offset))),
                }
            }
        })
    }

    /// For a long pass, which would otherwise hold the whole file as resident memory.
    pub fn give_back_pages(&self) {
        // SAFETY: the mapping is shared and read-only, so its pages come back from the file as they were.
        // If this fails, they stay resident, which is harmless.
        let _ = unsafe { self.file.unchecked_advise(UncheckedAdvice::DontNeed) };
    }

    /// Whether commands with no order among them ever used this object.
    pub fn is_unordered(&self, object: ObjectId) -> Result<bool> {
        Ok(!self.index.find(&self.file, Class::Unordered, object.0..=object.0)?.is_empty())
    }

    fn record_at(&self, offset: u64) -> Result<Record> {
        let block = block_at(&self.file, offset).ok().filter(|block| block.kind == Kind::Record);
        decode_record(block.ok_or_else(|| unsound_block(offset))?.payload)
    }

    pub(crate) fn indexed(&self, class: Class, keys: RangeInclusive<u64>) -> Result<Vec<Record>> {
        self.index.find(&self.file, class, keys)?.into_iter().map(|(_, offset)| self.record_at(offset)).collect()
    }

    pub fn dispatch_count(&self) -> u64 {
        self.index.count(Class::Dispatch)
    }

    /// The lowest and highest dispatch numbers. Some between them may be absent.
    pub fn dispatch_span(&self) -> Option<RangeInclusive<DispatchId>> {
        self.index.span(Class::Dispatch).map(|span| DispatchId(*span.start())..=DispatchId(*span.end()))
    }

    /// The dispatches numbered within `range`, in order. [`Trace::recorded`] adds what became of each.
    pub fn dispatches(
        &self,
        range: RangeInclusive<DispatchId>,
    ) -> Result<impl ExactSizeIterator<Item = Result<Dispatch>>> {
        let found = self.index.find(&self.file, Class::Dispatch, range.start().0..=range.end().0)?;
        if let Some(pair) = found.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(damaged(format!("it has two dispatches with the number {}", pair[0].0)));
        }
        Ok(found.into_iter().map(|(number, offset)| match self.record_at(offset)? {
            Record::Dispatch(dispatch) if dispatch.id.0 == number => Ok(dispatch),
            _ => Err(damaged(format!("the index has dispatch {number} in the wrong place"))),
        }))
    }

    pub fn dispatch(&self, id: DispatchId) -> Result<Option<Dispatch>> {
        self.dispatches(id..=id)?.next().transpose()
    }

    pub fn get<T: ObjectKind>(&self, id: Id<T>) -> Result<Arc<T>> {
        let missing = || damaged(format!("it lacks {} {id}", T::NAME));
        if let Some(cached) = self.objects.read().get(&id.raw()) {
            return cached.clone().downcast().map_err(|_| missing());
        }
        let Some(Record::Created(_, object)) = self.indexed(Class::Object, id.raw()..=id.raw())?.pop() else {
            return Err(missing());
        };
        let object = Arc::new(T::from_object(object).ok_or_else(missing)?);
        let mut cache = self.objects.write();
        if cache.len() >= CACHED_OBJECTS {
            cache.clear();
        }
        cache.insert(id.raw(), object.clone());
        Ok(object)
    }

    /// Every object of one kind, oldest first. It reads all objects to find them.
    pub fn all<T: ObjectKind>(&self) -> Result<Vec<(Id<T>, T)>> {
        let mut found = Vec::new();
        for (_, offset) in self.index.find(&self.file, Class::Object, 0..=u64::MAX)? {
            if let Record::Created(id, object) = self.record_at(offset)? {
                found.extend(T::from_object(object).map(|object| (Id::new(id.0), object)));
            }
        }
        Ok(found)
    }

    /// The chunks of `contents`, each with its start. Given a `base` from this trace, only those that
    /// differ from it, found without a look at the others.
    pub fn chunks(&self, contents: &Contents, base: Option<&Contents>) -> Result<Vec<(u64, Contents)>> {
        self.chunks_within(contents, &(0..u64::MAX), base)
    }

    /// Those of [`Trace::chunks`] that overlap `range`.
    pub fn chunks_within(
        &self,
        contents: &Contents,
        range: &Range<u64>,
        base: Option<&Contents>,
    ) -> Result<Vec<(u64, Contents)>> {
        let mut chunks = Vec::new();
        contents.walk(&self.file, 0, range, base, &mut |start, chunk| chunks.push((start, chunk)))?;
        Ok(chunks)
    }

    /// The bytes of one of [`Trace::chunks`], checked against its hash.
    pub fn chunk_bytes(&self, chunk: &Contents) -> Result<Cow<'_, [u8]>> {
        chunk.chunk_bytes(&self.file)
    }

    pub fn read(&self, contents: &Contents) -> Result<Vec<u8>> {
        self.read_range(contents, 0..contents.len)
    }

    pub fn read_range(&self, contents: &Contents, range: Range<u64>) -> Result<Vec<u8>> {
        if range.start > range.end || range.end > contents.len {
            return Err(damaged(format!("bytes {range:?} lie outside contents of {} bytes", contents.len)));
        }
        let len = range.end - range.start;
        // First, since this checks the length against the hash.
        let chunks = self.chunks_within(contents, &range, None)?;
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(len as usize).map_err(|_| Error::TooLarge(len))?;
        for (start, chunk) in chunks {
            let wanted = range.start.saturating_sub(start) as usize..(range.end - start).min(chunk.len) as usize;
            bytes.extend_from_slice(&self.chunk_bytes(&chunk)?[wanted]);
        }
        Ok(bytes)
    }
}

pub(crate) fn unsound_block(offset: u64) -> Error {
    damaged(format!("the record at byte {offset} fails its checksum"))
}
