//! The file header, and the framing of the journal's blocks.

use twox_hash::XxHash3_64;

use crate::error::{Error, Result, damaged};

const MAGIC: &[u8; 8] = b"\x89CLTRACE";
pub(crate) const VERSION: u32 = 1;
/// Where the header keeps the offset of the latest checkpoint.
pub(crate) const CHECKPOINT_POINTER: u64 = 16;
pub(crate) const FILE_HEADER: u64 = 24;
pub(crate) const BLOCK_HEADER: usize = 8;
const KIND_BITS: u32 = 4;

pub(crate) fn file_header() -> Vec<u8> {
    [MAGIC.as_slice(), &VERSION.to_le_bytes(), &[0; 12]].concat()
}

pub(crate) fn check_file_header(file: &[u8]) -> Result<()> {
    if !MAGIC.starts_with(&file[..file.len().min(MAGIC.len())]) {
        return Err(Error::Foreign);
    }
    if file.len() < FILE_HEADER as usize {
        return Err(damaged("it ends inside its header"));
    }
    match word_at(file, 8).unwrap_or_default() as u32 {
        VERSION => Ok(()),
        0 => Err(damaged("its header has no format version")),
        other => Err(Error::Version(other)),
    }
}

pub(crate) fn bytes_at(file: &[u8], offset: u64, len: u64) -> Option<&[u8]> {
    file.get(usize::try_from(offset).ok()?..usize::try_from(offset.checked_add(len)?).ok()?)
}

pub(crate) fn word_at(file: &[u8], offset: u64) -> Option<u64> {
    Some(u64::from_le_bytes(bytes_at(file, offset, 8)?.try_into().ok()?))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Record = 1,
    /// The journal goes on at the offset in the payload.
    Continue = 2,
    Checkpoint = 3,
}

/// The word before a payload: its kind, its length and a checksum of all three.
pub(crate) fn block_head(kind: Kind, payload: &[u8]) -> u64 {
    let label = kind as u64 | (payload.len() as u64) << KIND_BITS;
    label | (checksum(payload) ^ label) << 32
}

pub(crate) fn checksum(bytes: &[u8]) -> u64 {
    XxHash3_64::oneshot(bytes)
}

pub(crate) const fn framed_len(payload_len: usize) -> usize {
    BLOCK_HEADER + payload_len.next_multiple_of(8)
}

pub(crate) struct Block<'a> {
    pub kind: Kind,
    pub payload: &'a [u8],
    /// Where the next block lies.
    pub next: u64,
}

/// Why there is no block at an offset.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum NoBlock {
    End,
    CutOff,
    Damaged,
}

pub(crate) fn block_at(file: &[u8], offset: u64) -> std::result::Result<Block<'_>, NoBlock> {
    let head = word_at(file, offset).ok_or(NoBlock::CutOff)?;
    let kind = match head % (1 << KIND_BITS) {
        _ if head == 0 => return Err(NoBlock::End),
        1 => Kind::Record,
        2 => Kind::Continue,
        3 => Kind::Checkpoint,
        _ => return Err(NoBlock::Damaged),
    };
    let payload =
        bytes_at(file, offset + BLOCK_HEADER as u64, (head as u32 >> KIND_BITS).into()).ok_or(NoBlock::CutOff)?;
    if head != block_head(kind, payload) {
        return Err(NoBlock::Damaged);
    }
    let next = match kind {
        // Only forwards, so that a walk ends.
        Kind::Continue => word_at(payload, 0).filter(|&next| next > offset).ok_or(NoBlock::Damaged)?,
        Kind::Record | Kind::Checkpoint => offset + framed_len(payload.len()) as u64,
    };
    Ok(Block { kind, payload, next })
}
