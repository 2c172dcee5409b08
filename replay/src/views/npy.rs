//! Contents as a NumPy array.

use std::io::Write;

use anyhow::{Result, ensure};
use npyz::{DType, TypeStr, WriteOptions, WriterBuilder};

use super::terminal;
use crate::analysis::element::Scalar;
use crate::analysis::image;
use crate::commands::dump::Dump;

pub fn write(dump: &Dump, writer: impl Write, pieces: impl Iterator<Item = Result<Vec<u8>>>) -> Result<()> {
    let element = dump.element;
    let dtype = DType::Plain(type_str(element.scalar)?);
    let header = WriteOptions::new_header_only().dtype(dtype).shape(&shape(dump)?);
    let mut writer = header.writer(writer).write_header_only()?;
    // A vector of three loses its padding.
    let kept = element.value_size();
    for piece in pieces {
        let mut piece = piece?;
        piece.truncate(piece.len() - piece.len() % element.size());
        if kept == element.size() {
            writer.write_all(&piece)?;
        } else {
            writer
                .write_all(&piece.chunks(element.size()).flat_map(|one| &one[..kept]).copied().collect::<Vec<_>>())?;
        }
    }
    Ok(())
}

pub fn type_str(scalar: Scalar) -> Result<TypeStr> {
    let kind = match scalar {
        Scalar::Char | Scalar::Short | Scalar::Int | Scalar::Long => 'i',
        Scalar::UChar | Scalar::UShort | Scalar::UInt | Scalar::ULong | Scalar::Byte => 'u',
        Scalar::Half | Scalar::Float | Scalar::Double => 'f',
    };
    Ok(format!("<{kind}{}", scalar.size()).parse()?)
}

/// The slowest axis first, and the lanes last.
fn shape(dump: &Dump) -> Result<Vec<u64>> {
    let (size, element) = (dump.size(), dump.element);
    let count = size / element.size() as u64;
    // Memory pools hand out odd sizes, but where the type is a guess, bytes to spare speak against it.
    let spare = size % element.size() as u64;
    ensure!(
        spare == 0 || count > 0 && !dump.is_cast,
        "its {size} bytes are no whole number of {element}; choose another type with --as, such as {}",
        if size.is_multiple_of(element.scalar.size() as u64) { element.scalar.name() } else { "uchar" },
    );
    let mut shape = match (dump.width, &dump.image) {
        (Some(width), _) => {
            ensure!(count.is_multiple_of(width), "its {count} elements do not fill rows of {width}");
            vec![count / width, width]
        }
        (None, Some(image)) => image.extent[..image::dimensions(image)].iter().rev().copied().collect(),
        (None, None) => vec![count],
    };
    shape.extend((element.lanes > 1).then_some(u64::from(element.lanes)));
    if spare > 0 {
        terminal::notice(format!(
            "left out: {} after the last whole {element}",
            terminal::counted(spare, "byte", "bytes")
        ));
    }
    Ok(shape)
}
