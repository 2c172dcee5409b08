use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use serde::Serialize;

use super::terminal::{self, Output};
use crate::analysis::element::{ElementType, Number};
use crate::analysis::image;
use crate::commands::dump::Dump;
use crate::os;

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
    replace(path, |file| write_to(dump, format, file, false)).map_err(|error| match error.downcast::<io::Error>() {
        Ok(error) => anyhow::Error::from(error).context(format!("cannot write {}", path.display())),
        Err(other) => other,
    })
}

/// Gives `path` all of its new contents or none of them.
fn replace(path: &Path, fill: impl FnOnce(&File) -> Result<()>) -> Result<()> {
    let existing = path.metadata().ok();
    // A device or a named pipe cannot be replaced.
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        return fill(&File::options().write(true).open(path)?);
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().context("the path has no folder")?;
    os::check_writable(folder)?;
    let draft = os::draft_in(folder)?;
    os::remove_on_signal(draft.path().to_owned())?;
    if let Some(metadata) = existing {
        draft.as_file().set_permissions(metadata.permissions())?;
    }
    fill(draft.as_file())?;
    draft.persist(&path).map_err(|failed| failed.error)?;
    Ok(())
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
