//! Pictures as PNG.

use std::io::{self, Write};

use anyhow::{Context, Result};
use png::{ColorType, Encoder};

/// Takes red, green, blue and alpha, and keeps those that `kind` has. Missing pixels at the end are black.
pub fn write(
    writer: impl Write,
    [width, height]: [u64; 2],
    kind: ColorType,
    pieces: impl Iterator<Item = Result<Vec<[u8; 4]>>>,
) -> Result<()> {
    let side = |size: u64| i32::try_from(size).map(i32::unsigned_abs).context("the picture is too large for PNG");
    let mut encoder = Encoder::new(writer, side(width)?, side(height)?);
    encoder.set_color(kind);
    let mut file = encoder.write_header().map_err(io::Error::from)?;
    let mut rows = file.stream_writer()?;
    let kept: &[usize] = match kind {
        ColorType::Grayscale | ColorType::Indexed => &[0],
        ColorType::GrayscaleAlpha => &[0, 3],
        ColorType::Rgb => &[0, 1, 2],
        ColorType::Rgba => &[0, 1, 2, 3],
    };
    let mut missing = width * height;
    for piece in pieces {
        let piece = piece?;
        missing -= piece.len() as u64;
        rows.write_all(&piece.iter().flat_map(|pixel| kept.iter().map(|&channel| pixel[channel])).collect::<Vec<_>>())?;
    }
    rows.write_all(&vec![0; missing as usize * kept.len()])?;
    rows.finish().map_err(io::Error::from)?;
    Ok(file.finish().map_err(io::Error::from)?)
}
