//! How much memory the program held, and how much it moved.

use rustc_hash::FxHashMap;
use serde::Serialize;
use trace_format::model::{DispatchId, Memory, MemoryKind, ObjectId, Read, UsmKind, Write, WriteSource};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Movement {
    Initial,
    Write,
    MapForWriting,
    Read,
    MapForReading,
    Copy,
    Fill,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Direction {
    ToDevice,
    ToHost,
    OnDevice,
}

impl Movement {
    /// With its bytes, unless no command moved any.
    pub(super) fn of_write(write: &Write) -> Option<(Self, u64)> {
        let movement = match write.source {
            WriteSource::Initial => Self::Initial,
            WriteSource::Host => Self::Write,
            WriteSource::Map => Self::MapForWriting,
            WriteSource::Copy { .. } => Self::Copy,
            WriteSource::Fill => Self::Fill,
            WriteSource::Shared | WriteSource::Omitted => return None,
        };
        Some((movement, write.span.size()))
    }

    pub(super) fn of_read(read: &Read) -> (Self, u64) {
        (if read.mapped { Self::MapForReading } else { Self::Read }, read.len)
    }

    pub fn direction(self) -> Direction {
        match self {
            Self::Initial | Self::Write | Self::MapForWriting => Direction::ToDevice,
            Self::Read | Self::MapForReading => Direction::ToHost,
            Self::Copy | Self::Fill => Direction::OnDevice,
        }
    }
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Peak {
    pub bytes: u64,
    pub allocations: u64,
    /// The first dispatch after it was reached. There may be none of that number.
    pub before_dispatch: u64,
}

struct Held {
    references: u64,
    storage: Storage,
}

enum Storage {
    Own(u64),
    /// It keeps this allocation alive.
    Within(ObjectId),
}

#[derive(Default)]
pub(super) struct Holdings {
    held: FxHashMap<ObjectId, Held>,
    now: Peak,
    pub peak: Peak,
}

impl Holdings {
    pub fn created(&mut self, id: ObjectId, memory: &Memory, next: DispatchId) {
        let storage = match (memory.within, memory.kind) {
            (_, MemoryKind::Usm { kind: UsmKind::Host, .. }) => return,
            (Some(location), _) => Storage::Within(location.allocation.erased()),
            (None, MemoryKind::Pipe { packet_size, max_packets }) => {
                Storage::Own(u64::from(packet_size) * u64::from(max_packets))
            }
            (None, _) => Storage::Own(memory.size),
        };
        match storage {
            Storage::Within(allocation) => self.retained(allocation),
            Storage::Own(size) => {
                let (bytes, allocations) = (self.now.bytes.saturating_add(size), self.now.allocations + 1);
                self.now = Peak { bytes, allocations, before_dispatch: next.0 };
                if bytes > self.peak.bytes {
                    self.peak = self.now;
                }
            }
        }
        self.held.insert(id, Held { references: 1, storage });
    }

    pub fn retained(&mut self, id: ObjectId) {
        self.held.entry(id).and_modify(|held| held.references += 1);
    }

    pub fn released(&mut self, mut id: ObjectId) {
        while let Some(held) = self.held.get_mut(&id) {
            held.references -= 1;
            if held.references > 0 {
                return;
            }
            match self.held.remove(&id).map(|held| held.storage) {
                Some(Storage::Within(allocation)) => id = allocation,
                Some(Storage::Own(size)) => {
                    self.now.bytes = self.now.bytes.saturating_sub(size);
                    self.now.allocations -= 1;
                }
                None => {}
            }
        }
    }
}
