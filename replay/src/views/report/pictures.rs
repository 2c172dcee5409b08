//! Expected, actual and difference pictures, small enough to lie side by side.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use png::ColorType;

use super::Compared;
use crate::analysis::colour::Palette;
use crate::analysis::plane::Plane;
use crate::views;

/// The page never draws a picture smaller than this, so that no pixel is dropped.
const LONGEST_SIDE: u64 = 320;
const EQUAL: [u8; 4] = [16, 18, 24, 255];
const NOT_FINITE: [u8; 4] = [0, 229, 255, 255];
/// The gradient starts near black, which would hide the smallest errors.
const DARKEST: f64 = 0.3;

pub struct Pictures {
    pub plane: Plane,
    /// The pixels across and down that one of the pictures' stands for.
    pub block: u64,
    /// Each a PNG in Base64.
    pub expected: String,
    pub actual: String,
    pub difference: String,
    pub legend: String,
    /// The values of black and white.
    pub levels: String,
    /// The absolute errors at the two ends of the legend.
    pub errors: Option<[String; 2]>,
}

impl Pictures {
    pub fn new(plane: Plane, compared: &Compared) -> Result<Self> {
        let block = plane.width.max(plane.height).div_ceil(LONGEST_SIDE);
        let size = [plane.width, plane.height].map(|side| side.div_ceil(block));
        let shown = shrink(plane, compared, block as usize);
        let mut palette = Palette::new(plane);
        shown.iter().flatten().for_each(|dot| palette.survey(dot.expected));
        // One wild value must not turn both pictures black.
        if palette.is_flat() {
            shown.iter().flatten().for_each(|dot| palette.survey(dot.actual));
        }
        let errors = || shown.iter().flatten().filter_map(|dot| dot.error).filter(|error| error.is_normal());
        let span = errors().reduce(f64::min).zip(errors().reduce(f64::max));
        let heat = |error: Option<f64>| match (error, span) {
            (None, _) => EQUAL,
            (Some(f64::INFINITY), _) => NOT_FINITE,
            (Some(error), Some((low, high))) if low < high => {
                gradient((error.ln() - low.ln()) / (high.ln() - low.ln()))
            }
            (Some(_), _) => gradient(1.0),
        };
        let draw = |colour: &dyn Fn(&Dot) -> [u8; 4]| {
            encode(size, shown.iter().map(|dot| dot.as_ref().map_or(EQUAL, colour)).collect())
        };
        let (black, white) = palette.range();
        Ok(Self {
            plane,
            block,
            expected: draw(&|dot| palette.colour(dot.expected))?,
            actual: draw(&|dot| palette.colour(dot.actual))?,
            difference: draw(&|dot| heat(dot.error))?,
            legend: encode([64, 1], (0..64).map(|step| gradient(f64::from(step) / 63.0)).collect())?,
            levels: format!("{} to {}", brief(black), brief(white)),
            errors: span.map(|(low, high)| [low, high].map(brief)),
        })
    }
}

/// The pixel that stands for a block.
#[derive(Clone, Copy)]
struct Dot<'a> {
    expected: &'a [u8],
    actual: &'a [u8],
    error: Option<f64>,
}

/// The worst pixel of each block, so that a single wrong one is never lost. `None` past the last pixel.
fn shrink<'a>(plane: Plane, compared: &Compared<'a>, block: usize) -> Vec<Option<Dot<'a>>> {
    let (step, [width, height]) = (plane.pixel.size(), [plane.width, plane.height].map(|side| side as usize));
    let pairs = |(expected, actual): (&'a [u8], &'a [u8]), len| expected.chunks(len).zip(actual.chunks(len));
    let len = compared.expected.len().min(compared.actual.len()) / step * step;
    let mut dots: Vec<Option<Dot>> = vec![None; width.div_ceil(block) * height.div_ceil(block)];
    for (y, row) in pairs((&compared.expected[..len], &compared.actual[..len]), width * step).enumerate() {
        for (dot, run) in dots[y / block * width.div_ceil(block)..].iter_mut().zip(pairs(row, block * step)) {
            for (expected, actual) in pairs(run, step).take(if run.0 == run.1 { 1 } else { block }) {
                let error = error(plane, expected, actual);
                if dot.is_none_or(|worst| error > worst.error) {
                    *dot = Some(Dot { expected, actual, error });
                }
            }
        }
    }
    dots
}

/// The largest among the lanes: `None` if all have the same bits, and infinite for a NaN.
fn error(plane: Plane, expected: &[u8], actual: &[u8]) -> Option<f64> {
    let scalar = plane.pixel.scalar;
    let lanes = expected.chunks(scalar.size()).zip(actual.chunks(scalar.size())).take(plane.pixel.lanes.into());
    let errors = lanes
        .filter(|(expected, actual)| expected != actual)
        .map(|(expected, actual)| (scalar.read(expected).approximate() - scalar.read(actual).approximate()).abs());
    errors.map(|error| if error.is_nan() { f64::INFINITY } else { error }).reduce(f64::max)
}

fn gradient(position: f64) -> [u8; 4] {
    let colour = colorous::INFERNO.eval_continuous(DARKEST + (1.0 - DARKEST) * position.clamp(0.0, 1.0));
    [colour.r, colour.g, colour.b, 255]
}

fn encode(size: [u64; 2], pixels: Vec<[u8; 4]>) -> Result<String> {
    let mut file = Vec::new();
    views::png::write(&mut file, size, ColorType::Rgb, [Ok(pixels)].into_iter())?;
    Ok(BASE64_STANDARD.encode(file))
}

fn brief(value: f64) -> String {
    if value == 0.0 || (0.01..1e6).contains(&value.abs()) {
        ((value * 1e3).round() / 1e3).to_string()
    } else {
        format!("{value:.2e}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::element::ElementType;

    #[test]
    fn one_wrong_pixel_survives_shrinking() {
        let (expected, element) = (vec![7; 1000 * 1000], ElementType::BYTE);
        let mut actual = expected.clone();
        actual[999 * 1000 + 5] = 8;
        let compared = Compared { arg: 0, element, expected: &expected, actual: &actual };
        let pictures = Pictures::new(Plane::of_width(1000, element, 1000 * 1000), &compared).unwrap();
        let mut wanted = vec![EQUAL; 250 * 250];
        wanted[249 * 250 + 1] = gradient(1.0);
        assert_eq!(pictures.difference, encode([250, 250], wanted).unwrap());
    }
}
