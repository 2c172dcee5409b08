//! Bytes kept outside the records, as a tree of hashes over 64 KiB chunks. A snapshot that changes one
//! chunk costs that chunk and the nodes above it, whatever the size of its buffer.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_128;

use crate::block::bytes_at;
use crate::codec::decode;
use crate::error::{Error, Result, damaged};

pub const CHUNK_SIZE: usize = 64 << 10;
pub(crate) const FAN_OUT: usize = 64;
/// 1 TiB: far past any device's largest allocation.
pub(crate) const LARGEST_CONTENTS: u64 = 1 << 40;

/// XXH3-128 of a chunk, or of the hashes of a node's children. Equal bytes have equal hashes in every trace.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Hash(pub [u8; 16]);

impl Hash {
    /// The hash that [`Contents`] of these bytes have.
    pub fn of(bytes: &[u8]) -> Self {
        if bytes.len() <= CHUNK_SIZE {
            return Self::flat(bytes);
        }
        Self::of_children(bytes.chunks(child_len(bytes.len() as u64) as usize).map(Self::of))
    }

    /// XXH3's default secret, for those who compute a chunk's hash on a device.
    pub fn secret() -> &'static [u8] {
        twox_hash::xxhash3_128::SecretBuffer::default().into_secret()
    }

    pub(crate) fn flat(bytes: &[u8]) -> Self {
        Self(XxHash3_128::oneshot(bytes).to_le_bytes())
    }

    pub(crate) fn of_children(children: impl Iterator<Item = Hash>) -> Self {
        Self::flat(children.map(|hash| hash.0).collect::<Vec<_>>().as_flattened())
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_le_bytes(self.0))
    }
}

impl fmt::Debug for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Names some bytes of one trace. Compare `hash` to learn whether two are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contents {
    pub len: u64,
    pub hash: Hash,
    pub(crate) place: Place,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Place {
    /// A chunk of which only the hash is kept.
    Nowhere,
    /// As they are: a chunk, or a whole region in a staging slot.
    Plain {
        offset: u64,
    },
    Lz4 {
        offset: u64,
        size: u32,
    },
    /// A list of children; `whole` if the bytes of all of them are kept.
    Node {
        offset: u64,
        size: u32,
        whole: bool,
    },
}

/// How many bytes each child of a node holds, but for its last.
fn child_len(len: u64) -> u64 {
    let mut child = CHUNK_SIZE as u64;
    while child * (FAN_OUT as u64) < len {
        child *= FAN_OUT as u64;
    }
    child
}

impl Contents {
    /// A chunk of at most [`CHUNK_SIZE`] bytes that is known by its hash alone.
    pub fn hashed(len: u64, hash: Hash) -> Self {
        Self { len, hash, place: Place::Nowhere }
    }

    /// Whether the trace has the bytes, and not only their hashes.
    pub fn is_stored(&self) -> bool {
        !matches!(self.place, Place::Nowhere | Place::Node { whole: false, .. })
    }

    /// Children are written before their node, so a cut-off file that has the root has them all.
    pub(crate) fn lies_within(&self, file: &[u8]) -> bool {
        self.place == Place::Nowhere || self.stored(file).is_ok()
    }

    /// The offset and the size of the chunk or node in the file.
    pub(crate) fn extent(&self) -> Option<(u64, u64)> {
        match self.place {
            Place::Nowhere => None,
            Place::Plain { offset } => Some((offset, self.len)),
            Place::Lz4 { offset, size } | Place::Node { offset, size, .. } => Some((offset, size.into())),
        }
    }

    fn stored<'a>(&self, file: &'a [u8]) -> Result<&'a [u8]> {
        let (offset, len) = self.extent().ok_or(Error::OnlyHashed)?;
        bytes_at(file, offset, len).ok_or_else(|| damaged(format!("the contents at byte {offset} are cut off")))
    }

    /// One level down: equal parts, but for the last. Empty for a chunk.
    pub(crate) fn children(&self, file: &[u8]) -> Result<Vec<Contents>> {
        if self.len <= CHUNK_SIZE as u64 {
            return Ok(Vec::new());
        }
        if self.len > LARGEST_CONTENTS {
            return Err(damaged(format!("contents of {} bytes are past the limit of 1 TiB", self.len)));
        }
        let step = child_len(self.len);
        let starts = (0..self.len).step_by(step as usize);
        let children: Vec<Contents> = if let Place::Plain { offset } = self.place {
            let parts = self.stored(file)?.chunks(step as usize).zip(starts.clone());
            parts.map(|(bytes, start)| Self::plain(bytes, offset + start)).collect()
        } else {
            decode(self.stored(file)?)?
        };
        let sound = children.iter().map(|child| child.len).eq(starts.map(|start| step.min(self.len - start)))
            && Hash::of_children(children.iter().map(|child| child.hash)) == self.hash;
        if sound { Ok(children) } else { Err(self.mismatch()) }
    }

    pub(crate) fn plain(bytes: &[u8], offset: u64) -> Self {
        Self { len: bytes.len() as u64, hash: Hash::of(bytes), place: Place::Plain { offset } }
    }

    /// Visits, with their starts, the chunks that overlap `range` and differ from those of `base`.
    pub(crate) fn walk(
        &self,
        file: &[u8],
        start: u64,
        range: &Range<u64>,
        base: Option<&Contents>,
        visit: &mut impl FnMut(u64, Contents),
    ) -> Result<()> {
        let base = base.filter(|base| base.len == self.len);
        let outside = start >= range.end || start.saturating_add(self.len) <= range.start;
        if outside || base.is_some_and(|base| base.hash == self.hash) {
            return Ok(());
        }
        if self.len <= CHUNK_SIZE as u64 {
            visit(start, *self);
            return Ok(());
        }
        let base = base.map(|base| base.children(file)).transpose()?.unwrap_or_default();
        let mut start = start;
        for (position, child) in self.children(file)?.iter().enumerate() {
            child.walk(file, start, range, base.get(position), visit)?;
            start += child.len;
        }
        Ok(())
    }

    /// A chunk's bytes, checked against its hash.
    pub(crate) fn chunk_bytes<'a>(&self, file: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        let stored = self.stored(file)?;
        let bytes = match self.place {
            Place::Lz4 { .. } => {
                let mut bytes = vec![0; (self.len as usize).min(CHUNK_SIZE)];
                lz4_flex::block::decompress_into(stored, &mut bytes).map_err(|_| self.mismatch())?;
                Cow::Owned(bytes)
            }
            Place::Nowhere | Place::Plain { .. } | Place::Node { .. } => Cow::Borrowed(stored),
        };
        if bytes.len() as u64 == self.len && Hash::flat(&bytes) == self.hash { Ok(bytes) } else { Err(self.mismatch()) }
    }

    fn mismatch(&self) -> Error {
        damaged(format!("the contents named {} do not match their hash", self.hash))
    }
}
