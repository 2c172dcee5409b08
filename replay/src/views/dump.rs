use std::io::{self, Write};
use std::path::Path;

use anyhow::{Result, bail};
use itertools::Itertools;
use serde::Serialize;

use super::terminal::{self, Output};
use crate::analysis::element::{ElementType, Number};
use crate::analysis::image;
use crate::commands::dump::Dump;
use crate::output;

const BYTES_PER_LINE: usize = 16;

#[derive(Clone, Copy)]
enum Format {
    Text,
    Json,
    Bytes,
}

#[derive(Serialize)]
struct Json {
    index: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pixel: Option<Vec<u64>>,
    value: Value,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Value {
    Scalar(Number),
    Lanes(Vec<Number>),
}

pub fn write(dump: &Dump, path: Option<&Path>, json: bool) -> Result<()> {
    let text = if json { Format::Json } else { Format::Text };
    let Some(path) = path else { return write_to(dump, text, io::stdout(), true) };
    let format = match path.extension().map(|extension| extension.to_string_lossy().to_lowercase()).as_deref() {
        Some("bin") => Format::Bytes,
        Some(other @ ("npy" | "png")) => bail!("cannot write .{other} files; use .bin for the bytes, or .txt"),
        _ => text,
    };
    output::write_file(path, |file| write_to(dump, format, file, false))
}

fn write_to(dump: &Dump, format: Format, mut writer: impl Write, is_stdout: bool) -> Result<()> {
    let progress = terminal::progress(dump.size(), "dumping", is_stdout);
    let pieces = dump.pieces().inspect(|piece| progress.inc(piece.as_ref().map_or(0, |bytes| bytes.len() as u64)));
    let element = dump.element;
    // Memory of no known type is shown in rows.
    let in_rows = matches!(format, Format::Text) && element == ElementType::BYTE && dump.image.is_none();
    let (step, indices) = if in_rows { (BYTES_PER_LINE, BYTES_PER_LINE as u64) } else { (element.size(), 1) };
    if let Format::Bytes = format {
        return pieces.into_iter().try_for_each(|piece| Ok(writer.write_all(&piece?)?));
    }
    let (mut output, mut index) = (Output::new(writer), 0);
    for piece in pieces {
        for bytes in piece?.chunks(step) {
            let pixel = dump.image.as_ref().map(|image| image::coordinates(image, index));
            match (format, pixel) {
                (Format::Json, pixel) => {
                    let value = element
                        .read(bytes)
                        .exactly_one()
                        .map_or_else(|lanes| Value::Lanes(lanes.collect()), Value::Scalar);
                    output.json(&Json { index, pixel, value })?;
                }
                _ if in_rows => output.line(format_args!("{index}: {:02x}", bytes.iter().format(" ")))?,
                (_, Some(pixel)) => {
                    output.line(format_args!("{}: {}", pixel.iter().format(","), element.format(bytes)))?
                }
                (_, None) => output.line(format_args!("{index}: {}", element.format(bytes)))?,
            }
            index += indices;
        }
    }
    Ok(output.flush()?)
}
