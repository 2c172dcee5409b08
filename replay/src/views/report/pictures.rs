//! Expected, actual and difference pictures, small enough to lie side by side.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use png::ColorType;

use super::Compared;
use crate::analysis::colour::{Palette, value};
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
    pub block: [u64; 2],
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
        let step = plane.pixel.size();
        let block = [plane.width, plane.height].map(|side| side.div_ceil(LONGEST_SIDE).max(1));
        let size = [plane.width.div_ceil(block[0]), plane.height.div_ceil(block[1])];
        // Each block shows its worst pixel, so that a single wrong one is never lost.
        let mut shown = vec![None; (size[0] * size[1]) as usize];
        for (index, pixels) in (0..).zip(compared.expected.chunks_exact(step).zip(compared.actual.chunks_exact(step))) {
            let (x, y) = (index % plane.width / block[0], index / plane.width / block[1]);
            let (worst, error) = (&mut shown[(y * size[0] + x) as usize], error(plane, pixels));
            if worst.is_none_or(|(worst, _)| error > worst) {
                *worst = Some((error, pixels));
            }
        }
        let mut palette = Palette::new(plane);
        palette.survey(compared.expected);
        // One wild value must not turn both pictures black.
        if palette.is_flat() {
            palette.survey(compared.actual);
        }
        let errors = || shown.iter().filter_map(|shown| shown.as_ref()?.0).filter(|error| error.is_normal());
        let span = errors().reduce(f64::min).zip(errors().reduce(f64::max));
        let heat = |error: Option<f64>| match (error, span) {
            (None, _) => EQUAL,
            (Some(f64::INFINITY), _) => NOT_FINITE,
            (Some(error), Some((low, high))) if low < high => {
                gradient((error.ln() - low.ln()) / (high.ln() - low.ln()))
            }
            (Some(_), _) => gradient(1.0),
        };
        let draw = |colour: &dyn Fn(Option<f64>, (&[u8], &[u8])) -> [u8; 4]| {
            encode(
                size,
                shown.iter().map(|shown| shown.map_or(EQUAL, |(error, pixels)| colour(error, pixels))).collect(),
            )
        };
        let (black, white) = palette.range();
        Ok(Self {
            plane,
            block,
            expected: draw(&|_, (expected, _)| palette.colour(expected))?,
            actual: draw(&|_, (_, actual)| palette.colour(actual))?,
            difference: draw(&|error, _| heat(error))?,
            legend: encode([64, 1], (0..64).map(|step| gradient(f64::from(step) / 63.0)).collect())?,
            levels: format!("{} to {}", brief(black), brief(white)),
            errors: span.map(|(low, high)| [low, high].map(brief)),
        })
    }
}

/// The largest among the lanes: `None` if all have the same bits, and infinite for a NaN.
fn error(plane: Plane, (expected, actual): (&[u8], &[u8])) -> Option<f64> {
    let scalar = plane.pixel.scalar;
    let lanes = expected.chunks(scalar.size()).zip(actual.chunks(scalar.size())).take(plane.pixel.lanes.into());
    let errors = lanes
        .filter(|(expected, actual)| expected != actual)
        .map(|(expected, actual)| (value(scalar.read(expected)) - value(scalar.read(actual))).abs());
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
