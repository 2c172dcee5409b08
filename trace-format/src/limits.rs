//! What no real run comes near. A record past these limits is refused as it is read, so that no command sizes
//! a loop or an allocation by it. `docs/limits.md` lists them.

use crate::codec::decode;
use crate::contents::Contents;
use crate::error::{Result, damaged};
use crate::model::{Arg, Dispatch, Image, Memory, MemoryKind, Object, Record, Span, Write, WriteSource};

/// What a 64-bit processor can address.
const LARGEST_MEMORY: u64 = 1 << 48;
const LARGEST_TEXT: u64 = 1 << 30;
const LARGEST_PIXEL: u64 = 256;
const MOST_ROWS: u64 = 1 << 32;
const EMPTY_ROWS: u64 = 1 << 20;
const MOST_ARGUMENTS: u64 = 1 << 16;
const HIGHEST_NUMBER: u64 = 1 << 48;

pub(crate) fn decode_record(payload: &[u8]) -> Result<Record> {
    let record = decode(payload)?;
    match &record {
        Record::Created(id, object) => {
            at_most("an object's id", id.0, HIGHEST_NUMBER)?;
            match object {
                Object::Memory(memory) => check_memory(memory)?,
                Object::Recipe(recipe) => recipe.texts().iter().try_for_each(check_text)?,
                _ => {}
            }
        }
        Record::Dispatch(dispatch) => check_dispatch(dispatch)?,
        Record::Write(write) => check_write(write)?,
        _ => {}
    }
    Ok(record)
}

#[inline]
fn at_most(what: &str, value: u64, limit: u64) -> Result<()> {
    if value <= limit { Ok(()) } else { Err(damaged(format!("{what} is {value}, past the limit of {limit}"))) }
}

fn check_text(text: &Contents) -> Result<()> {
    at_most("the size of a source, header or binary", text.len, LARGEST_TEXT)
}

fn check_memory(memory: &Memory) -> Result<()> {
    let start = memory.within.map_or(0, |within| within.offset);
    at_most("the end of a memory object", start.saturating_add(memory.size), LARGEST_MEMORY)?;
    // A driver may let a program make an image that overruns its buffer.
    let room = if memory.within.is_some() { LARGEST_MEMORY } else { memory.size };
    if let MemoryKind::Image(image) = &memory.kind { check_image(image, room) } else { Ok(()) }
}

fn check_image(image: &Image, size: u64) -> Result<()> {
    at_most("a pixel's size", image.pixel_size, LARGEST_PIXEL)?;
    at_most("an image's row pitch", image.row_pitch, LARGEST_MEMORY)?;
    let bytes = image.extent.iter().fold(image.pixel_size.max(1), |bytes, &side| bytes.saturating_mul(side.max(1)));
    at_most("the size of an image's pixels", bytes, size.max(LARGEST_PIXEL))
}

fn check_dispatch(dispatch: &Dispatch) -> Result<()> {
    at_most("a dispatch's number", dispatch.id.0.max(dispatch.ordinal), HIGHEST_NUMBER)?;
    at_most("the number of a dispatch's arguments", dispatch.args.len() as u64, MOST_ARGUMENTS)?;
    for arg in &dispatch.args {
        if let Arg::Svm(location) | Arg::Usm(location) = arg {
            at_most("a pointer's offset", location.offset, LARGEST_MEMORY)?;
        }
    }
    let mut ends = dispatch.arena.iter().map(|region| region.offset.saturating_add(region.len));
    ends.try_for_each(|end| at_most("the end of a region", end, LARGEST_MEMORY))
}

fn check_write(write: &Write) -> Result<()> {
    let check = |span: &Span| {
        let rows = span.extent[1].max(1).saturating_mul(span.extent[2].max(1));
        // A copy of SVM may have any length, since no driver has to check it.
        let reach = if rows == 1 { span.offset } else { span.end() };
        at_most("a write's reach", reach, LARGEST_MEMORY)?;
        // Each row takes a byte at least, unless the driver let an empty rectangle pass.
        at_most("the number of a write's rows", rows, (span.end() - span.offset).clamp(EMPTY_ROWS, MOST_ROWS))
    };
    check(&write.span)?;
    if let WriteSource::Copy { span, .. } = &write.source { check(span) } else { Ok(()) }
}
