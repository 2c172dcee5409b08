//! The colour that stands for a pixel's values.

use opencl_sys::*;

use super::element::{Number, Scalar};
use super::image;
use super::plane::Plane;

/// No grey, and rare in photographs.
const NOT_A_NUMBER: [u8; 4] = [255, 0, 255, 255];

/// Maps values to colours. It has to [`Palette::survey`] all pixels first.
#[derive(Clone, Debug)]
pub struct Palette {
    plane: Plane,
    /// The lanes that give red, green, blue and alpha.
    sources: [Option<usize>; 4],
    /// The least and the greatest finite value of the colour channels.
    seen: (f64, f64),
    has_nan: bool,
    shows_through_alpha: bool,
}

impl Palette {
    #[expect(non_upper_case_globals, reason = "OpenCL names them so")]
    pub fn new(plane: Plane) -> Self {
        let lanes = match plane.image.map(|image| image.channel_order) {
            Some(CL_R | CL_Rx | CL_A | CL_INTENSITY | CL_LUMINANCE | CL_DEPTH) => "000-",
            Some(CL_RA) => "0001",
            Some(CL_RG | CL_RGx) => "01--",
            Some(CL_RGB | CL_RGBx | CL_sRGB | CL_sRGBx) => "012-",
            Some(CL_RGBA | CL_sRGBA) => "0123",
            Some(CL_BGRA | CL_sBGRA) => "2103",
            Some(CL_ARGB) => "1230",
            Some(CL_ABGR) => "3210",
            _ => match (plane.pixel.lanes, plane.pixel.scalar) {
                (1, _) => "000-",
                (2, _) => "01--",
                (4, Scalar::UChar) => "0123",
                _ => "012-",
            },
        };
        let sources = std::array::from_fn(|channel| lanes.as_bytes()[channel].checked_sub(b'0').map(usize::from));
        Self { plane, sources, seen: (f64::INFINITY, f64::NEG_INFINITY), has_nan: false, shows_through_alpha: false }
    }

    pub fn survey(&mut self, pixels: &[u8]) {
        for pixel in pixels.chunks_exact(self.plane.pixel.size()) {
            let [colours @ .., alpha] = self.channels(pixel);
            self.shows_through_alpha |= alpha.is_some_and(|alpha| alpha > 0.0);
            self.has_nan |= colours.iter().chain([&alpha]).flatten().any(|value| value.is_nan());
            for value in colours.into_iter().flatten().filter(|value| value.is_finite()) {
                self.seen = (self.seen.0.min(value), self.seen.1.max(value));
            }
        }
    }

    /// The values that black and white stand for.
    pub fn range(&self) -> (f64, f64) {
        let (low, high) = self.seen;
        match self.nominal_range() {
            Some((black, white)) if low >= black && high <= white => (black, white),
            _ if low < high => (low, high),
            _ if low == high && low != 0.0 => (low.min(0.0), high.max(0.0)),
            _ => (0.0, 1.0),
        }
    }

    /// Whether it has seen one finite value at most.
    pub fn is_flat(&self) -> bool {
        self.seen.0 >= self.seen.1
    }

    pub fn is_grey(&self) -> bool {
        self.sources[0] == self.sources[1] && !self.has_nan
    }

    /// An alpha that is 0 throughout, or has no fixed scale, is not one.
    pub fn has_alpha(&self) -> bool {
        self.shows_through_alpha && self.nominal_range().is_some()
    }

    /// Red, green, blue and alpha.
    pub fn colour(&self, pixel: &[u8]) -> [u8; 4] {
        let [red, green, blue, alpha] = self.channels(pixel);
        if [red, green, blue, alpha].iter().flatten().any(|value| value.is_nan()) {
            return NOT_A_NUMBER;
        }
        // Halved, since the width of a range of doubles can overflow.
        let level = |value: f64, (low, high): (f64, f64)| {
            ((value / 2.0 - low / 2.0) / (high / 2.0 - low / 2.0) * 255.0).round() as u8
        };
        let range = self.range();
        let [red, green, blue] = [red, green, blue].map(|value| value.map_or(0, |value| level(value, range)));
        [
            red,
            green,
            blue,
            alpha.zip(self.nominal_range()).map_or(255, |(alpha, (_, opaque))| level(alpha, (0.0, opaque))),
        ]
    }

    fn nominal_range(&self) -> Option<(f64, f64)> {
        match (self.plane.image.map(|image| image.channel_type), self.plane.pixel.scalar) {
            _ if self.fields().is_some() => Some((0.0, 1.0)),
            (Some(CL_HALF_FLOAT | CL_FLOAT), _) => Some((0.0, 1.0)),
            (Some(CL_UNORM_INT16), _) => Some((0.0, u16::MAX.into())),
            (Some(CL_SNORM_INT16), _) => Some((i16::MIN.into(), i16::MAX.into())),
            (_, Scalar::UChar | Scalar::Byte) => Some((0.0, u8::MAX.into())),
            (_, Scalar::Char) => Some((i8::MIN.into(), i8::MAX.into())),
            _ => None,
        }
    }

    fn fields(&self) -> Option<&'static [image::Field]> {
        image::packed_fields(&self.plane.image?)
    }

    fn channels(&self, pixel: &[u8]) -> [Option<f64>; 4] {
        let mut stored = self.plane.pixel.read(pixel).map(Number::approximate);
        let mut lanes = [(); 4].map(|()| stored.next());
        if let (Some(fields), Some(packed)) = (self.fields(), lanes[0]) {
            let field = |&(shift, width): &(u32, u32)| {
                let full = (1 << width) - 1;
                f64::from(packed as u32 >> shift & full) / f64::from(full)
            };
            lanes = std::array::from_fn(|lane| fields.get(lane).map(field));
        }
        self.sources.map(|source| lanes[source?])
    }
}

#[cfg(test)]
mod tests {
    use trace_format::model::Image;

    use super::*;
    use crate::analysis::element::ElementType;
    use crate::analysis::image::pixel_type;

    fn colours(plane: Plane, pixels: &[u8]) -> Vec<[u8; 4]> {
        let mut palette = Palette::new(plane);
        palette.survey(pixels);
        pixels.chunks(plane.pixel.size()).map(|pixel| palette.colour(pixel)).collect()
    }

    fn colour(channel_order: u32, channel_type: u32, pixel: &[u8]) -> [u8; 4] {
        let (image_type, size) = (CL_MEM_OBJECT_IMAGE2D, pixel.len() as u64);
        let image =
            Image { image_type, channel_order, channel_type, pixel_size: size, extent: [1; 3], row_pitch: size };
        colours(Plane { width: 1, height: 1, pixel: pixel_type(&image), image: Some(image) }, pixel)[0]
    }

    #[test]
    fn channels_are_put_in_order_and_unpacked() {
        assert_eq!(colour(CL_BGRA, CL_UNORM_INT8, &[1, 2, 3, 4]), [3, 2, 1, 4]);
        assert_eq!(colour(CL_ARGB, CL_UNSIGNED_INT8, &[1, 2, 3, 4]), [2, 3, 4, 1]);
        assert_eq!(colour(CL_RG, CL_UNORM_INT16, &[255, 255, 128, 128]), [255, 128, 0, 255]);
        assert_eq!(colour(CL_RGB, CL_UNORM_SHORT_565, &0xf810u16.to_le_bytes()), [255, 0, 132, 255]);
        assert_eq!(colour(CL_RGBA, CL_UNORM_INT_101010_2, &0x003f_f001u32.to_le_bytes()), [0, 255, 0, 85]);
    }

    #[test]
    fn floats_span_their_finite_range() {
        let values = [-10.0, 0.0, 30.0, f32::INFINITY, f32::NAN].map(f32::to_le_bytes).concat();
        let plane = Plane::of_width(5, ElementType::packed(Scalar::Float, 1), 20);
        let grey = |level| [level, level, level, 255];
        assert_eq!(colours(plane, &values), [grey(0), grey(64), grey(255), grey(255), NOT_A_NUMBER]);
    }
}
