//! One snapshot of a waiting launch. On a GPU, a first run of commands fetches what is small and the hashes
//! of what is large, so that one wait is enough unless large memory has chunks that the trace lacks.

use std::ops::Range;

use smallvec::SmallVec;
use trace_format::{CHUNK_SIZE, Contents, Hash};

use super::arena::Area;
use super::workspace::{Hashing, Workspace};
use crate::driver::{self, Commands, Source};
use crate::objects::queue::Queue;
use crate::sink::Sink;

/// The most that is read at a time, which bounds the layer's memory.
const SLICE: usize = 16 << 20;
/// Up to this size, memory crosses to the host faster than a kernel starts.
const SMALL_AREA: usize = 256 << 10;
const MOST_FETCHED: usize = 4 << 20;
/// Known chunks between new ones are read too, up to this many, since a command costs as much.
const BRIDGED_CHUNKS: usize = 4;
const HASH: usize = size_of::<Hash>();

/// What the first run brings of an area, and where that lies in the workspace.
enum Fetched {
    Nothing,
    Bytes(Range<usize>),
    /// Of its whole chunks.
    Hashes(Range<usize>),
}

/// Why a snapshot was not taken.
pub enum Failure {
    Refused(driver::Refused),
    RecordingStopped,
}

impl From<driver::Refused> for Failure {
    fn from(refused: driver::Refused) -> Self {
        Self::Refused(refused)
    }
}

type Result<T> = std::result::Result<T, Failure>;

pub struct Survey<'a> {
    sink: &'a Sink,
    queue: &'a Queue,
    areas: SmallVec<[(&'a Area, Fetched); 4]>,
    /// The hashes come first in the workspace, and then the bytes.
    hashes: usize,
}

fn len_of(area: &Area) -> usize {
    area.region.len as usize
}

impl<'a> Survey<'a> {
    /// Decides what to fetch, and makes room for it. This may wait for the device, so the launch's own
    /// commands come later.
    pub fn plan(
        sink: &'a Sink,
        queue: &'a Queue,
        areas: impl Iterator<Item = &'a Area> + Clone,
        workspace: &mut Workspace,
    ) -> Self {
        let mut survey = Self { sink, queue, areas: SmallVec::new(), hashes: 0 };
        if queue.device.is_cpu {
            survey.areas.extend(areas.map(|area| (area, Fetched::Nothing)));
            return survey;
        }
        let is_hashable = |area: &&Area| {
            len_of(area) > SMALL_AREA && area.memory.kernels_can_read && !matches!(area.source, Source::Image { .. })
        };
        let chunks: usize = areas.clone().filter(is_hashable).map(|area| len_of(area) / CHUNK_SIZE).sum();
        let hasher = workspace.hashing.for_another(queue, (chunks * CHUNK_SIZE) as u64);
        survey.hashes = hasher.and_then(|hasher| hasher.reserve(chunks).ok()).map_or(0, |()| chunks);
        let (mut hashes_end, mut bytes_end) = (0, survey.hashes * HASH);
        let next = |end: &mut usize, len| std::mem::replace(end, *end + len)..*end;
        for area in areas {
            let fetched = if survey.hashes > 0 && is_hashable(&area) {
                Fetched::Hashes(next(&mut hashes_end, len_of(area) / CHUNK_SIZE * HASH))
            } else if len_of(area) <= SMALL_AREA && bytes_end < MOST_FETCHED {
                Fetched::Bytes(next(&mut bytes_end, len_of(area)))
            } else {
                Fetched::Nothing
            };
            survey.areas.push((area, fetched));
        }
        workspace.room.take(queue, bytes_end);
        if !workspace.room.is_pinned() {
            survey.forget_fetched();
        }
        survey
    }

    /// Whether the first run only reads memory that the driver keeps alive for it, so that it may outlast the
    /// app's queue.
    pub fn can_run_aside(&self) -> bool {
        self.areas.iter().all(|(area, fetched)| {
            matches!((fetched, area.source), (Fetched::Bytes(_), Source::Buffer { host_can_read: true, .. }))
                && area.is_private()
        })
    }

    fn forget_fetched(&mut self) {
        self.hashes = 0;
        self.areas.iter_mut().for_each(|(_, fetched)| *fetched = Fetched::Nothing);
    }

    /// Enqueues the first run. What the driver refuses of it is read later instead.
    ///
    /// # Safety
    /// The workspace is neither used nor dropped until the commands have run.
    pub unsafe fn start(&mut self, commands: &mut Commands, workspace: &mut Workspace) {
        let room = workspace.room.bytes().as_mut_ptr();
        let fetch = |commands: &mut Commands, source, place: &Range<usize>| {
            // SAFETY: `plan` made room for each place, and the caller keeps it.
            unsafe { commands.start_read(source, 0, place.len(), room.add(place.start), false) }
        };
        let mut enqueue = || {
            for (area, fetched) in &self.areas {
                match (fetched, &mut workspace.hashing) {
                    (Fetched::Bytes(place), _) => fetch(commands, area.source, place)?,
                    (Fetched::Hashes(place), Hashing::Ready(hasher)) => {
                        hasher.start(commands, area.source, place.len() / HASH, place.start / HASH)?
                    }
                    (Fetched::Nothing, _) => {}
                    (Fetched::Hashes(_), _) => unreachable!("the plan had a hasher"),
                }
            }
            match &workspace.hashing {
                Hashing::Ready(hasher) if self.hashes > 0 => {
                    fetch(commands, hasher.results(), &(0..self.hashes * HASH))
                }
                _ => Ok(()),
            }
        };
        if enqueue().is_err() {
            workspace.hashing = Hashing::Never;
            self.forget_fetched();
        }
    }

    /// Stores each area, once the first run is complete.
    pub fn finish(self, workspace: &mut Workspace) -> Result<Vec<Contents>> {
        // Further reads use the same room.
        let room = workspace.room.bytes();
        let hashes = room[..self.hashes * HASH].to_vec();
        let small = self.areas.iter().filter_map(|(_, fetched)| match fetched {
            Fetched::Bytes(place) => Some(room[place.clone()].chunks(CHUNK_SIZE)),
            Fetched::Nothing | Fetched::Hashes(_) => None,
        });
        let small = self.store(&small.flatten().collect::<SmallVec<[_; 4]>>())?;
        let mut small = small.as_slice();
        let mut measure = |(area, fetched): &(&Area, Fetched)| match fetched {
            Fetched::Bytes(place) => {
                self.join(small.split_off(..place.len().div_ceil(CHUNK_SIZE)).expect("each small area was stored"))
            }
            Fetched::Hashes(place) => match self.read_new(area, hashes[place.clone()].as_chunks().0, workspace)? {
                Some(chunks) => self.join(&chunks),
                None => {
                    workspace.hashing = Hashing::Never;
                    self.join(&self.read_all(area, workspace)?)
                }
            },
            Fetched::Nothing => self.join(&self.read_all(area, workspace)?),
        };
        self.areas.iter().map(&mut measure).collect()
    }

    fn store(&self, chunks: &[&[u8]]) -> Result<Vec<Contents>> {
        self.sink.store_chunks(chunks).ok_or(Failure::RecordingStopped)
    }

    fn store_bytes(&self, bytes: &[u8]) -> Result<Vec<Contents>> {
        self.store(&bytes.chunks(CHUNK_SIZE).collect::<Vec<_>>())
    }

    fn join(&self, chunks: &[Contents]) -> Result<Contents> {
        self.sink.join(chunks).ok_or(Failure::RecordingStopped)
    }

    fn read_all(&self, area: &Area, workspace: &mut Workspace) -> Result<Vec<Contents>> {
        let (len, allocation) = (len_of(area), &area.memory.allocation);
        let mut commands = self.queue.commands(&[]);
        if matches!(area.source, Source::Buffer { host_can_read: true, .. } | Source::Svm { .. })
            && self.queue.device.is_cpu
            && let Some(_turn) = allocation.map_turn.try_write()
            && allocation.mappings.lock().is_empty()
        {
            return commands.with_mapped(area.source, len, |bytes| self.store_bytes(bytes))?;
        }
        // An image can be read only whole, or by rows that do not fit the chunks.
        let copy = (matches!(area.source, Source::Image { .. }) && len > SLICE)
            .then(|| commands.copy(area.source, 0, len))
            .transpose()?;
        let source = copy.as_ref().map_or(area.source, |copy| Source::readable(copy.handle));
        let mut chunks = Vec::new();
        for offset in (0..len).step_by(SLICE) {
            let slice = workspace.room.take(self.queue, SLICE.min(len - offset));
            commands.read(source, offset, slice)?;
            chunks.extend(self.store_bytes(slice)?);
        }
        Ok(chunks)
    }

    /// Reads the chunks that the trace lacks. `None` if one of them is not what the device said.
    fn read_new(&self, area: &Area, hashes: &[[u8; HASH]], workspace: &mut Workspace) -> Result<Option<Vec<Contents>>> {
        let (len, mut commands) = (len_of(area), self.queue.commands(&[]));
        let count = len.div_ceil(CHUNK_SIZE);
        let mut chunks = Vec::with_capacity(count);
        // A slice at a time, so that a chunk which repeats is known when it comes again.
        while chunks.len() < count {
            let first = chunks.len();
            let known: Vec<_> = (first..count.min(first + SLICE / CHUNK_SIZE))
                .map(|position| self.sink.known_chunk(Hash(*hashes.get(position)?)))
                .collect();
            let bytes = |run: &Range<usize>| (first + run.start) * CHUNK_SIZE..len.min((first + run.end) * CHUNK_SIZE);
            let reads: Vec<_> = missing_runs(&known).collect();
            let room = workspace.room.take(self.queue, reads.iter().map(|run| bytes(run).len()).sum());
            commands.gather(area.source, reads.iter().map(bytes), room)?;
            let mut read = self.store_bytes(room)?.into_iter();
            let mut slice = known;
            for position in reads.into_iter().flatten() {
                let chunk = read.next().expect("each chunk of a run was stored");
                if hashes.get(first + position).is_some_and(|hash| *hash != chunk.hash.0) {
                    return Ok(None);
                }
                slice[position] = Some(chunk);
            }
            chunks.extend(slice.into_iter().flatten());
        }
        Ok(Some(chunks))
    }
}

/// Ranges that cover every `None`.
fn missing_runs<T>(items: &[Option<T>]) -> impl Iterator<Item = Range<usize>> {
    let mut missing = (0..items.len()).filter(|&position| items[position].is_none()).peekable();
    std::iter::from_fn(move || {
        let start = missing.next()?;
        let mut end = start + 1;
        while let Some(position) = missing.next_if(|&position| position <= end + BRIDGED_CHUNKS) {
            end = position + 1;
        }
        Some(start..end)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn near_chunks_are_read_together() {
        let items: Vec<_> = "..x....x.....xx.".chars().map(|mark| (mark == '.').then_some(())).collect();
        assert_eq!(missing_runs(&items).collect::<Vec<_>>(), [2..8, 13..15]);
    }
}
