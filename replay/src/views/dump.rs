use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use png::ColorType;
use serde::Serialize;

use super::npy;
use super::terminal::{self, Output};
use crate::analysis::colour::Palette;
use crate::analysis::element::{Number, Scalar};
use crate::analysis::image;
use crate::commands::dump::Dump;
use crate::output;

const BYTES_PER_LINE: usize = 16;

#[derive(Clone, Copy)]
enum Format {
    Text,
    Json,
    Bytes,
    Npy,
    Png,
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
        Some("npy") => Format::Npy,
        Some("png") => Format::Png,
        _ => text,
    };
    output::write_file(path, |file| write_to(dump, format, file, false))
}

fn write_to(dump: &Dump, format: Format, mut writer: impl Write, is_stdout: bool) -> Result<()> {
    ensure!(dump.width.is_none() || matches!(format, Format::Npy | Format::Png), "--width is for .npy and .png files");
    let progress = terminal::progress(dump.size(), "dumping", is_stdout);
    let pieces = || {
        progress.reset();
        dump.pieces().map(|piece| Ok(piece.inspect(|bytes| progress.inc(bytes.len() as u64))?))
    };
    match format {
        Format::Text | Format::Json => write_values(dump, format, writer, pieces()),
        Format::Bytes => pieces().try_for_each(|piece| Ok(writer.write_all(&piece?)?)),
        Format::Npy => npy::write(dump, writer, pieces()),
        Format::Png => draw(dump, writer, pieces),
    }
}

/// Reads the contents twice: first for their range.
fn draw<P: Iterator<Item = Result<Vec<u8>>>>(dump: &Dump, writer: impl Write, pieces: impl Fn() -> P) -> Result<()> {
    let plane =
        dump.plane.context("it is no image and the range has one dimension; give a row's length with --width")?;
    let mut palette = Palette::new(plane);
    pieces().try_for_each(|piece| piece.map(|pixels| palette.survey(&pixels)))?;
    let kind = match (palette.is_grey(), palette.has_alpha()) {
        (true, false) => ColorType::Grayscale,
        (true, true) => ColorType::GrayscaleAlpha,
        (false, false) => ColorType::Rgb,
        (false, true) => ColorType::Rgba,
    };
    let colours =
        |pixels: Vec<u8>| pixels.chunks_exact(plane.pixel.size()).map(|pixel| palette.colour(pixel)).collect();
    super::png::write(writer, [plane.width, plane.height], kind, pieces().map_ok(colours))?;
    let (black, white) = palette.range();
    terminal::notice(format_args!(
        "drew {}x{} pixels; black is {black:?} and white is {white:?}",
        plane.width, plane.height
    ));
    Ok(())
}

fn write_values(
    dump: &Dump,
    format: Format,
    writer: impl Write,
    pieces: impl Iterator<Item = Result<Vec<u8>>>,
) -> Result<()> {
    let element = dump.element;
    // Memory of no known type is shown in rows.
    let in_rows = matches!(format, Format::Text) && element.scalar == Scalar::Byte && dump.image.is_none();
    let (step, indices) = if in_rows { (BYTES_PER_LINE, BYTES_PER_LINE as u64) } else { (element.size(), 1) };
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
