//! How the bytes of an element become values.

use opencl_sys::*;
use trace_format::model::Image;

use crate::analysis::argument::Argument;
use crate::analysis::element::{ElementType, Scalar};
use crate::analysis::image;
use crate::analysis::padding::Padding;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reading {
    /// As it lies in memory.
    pub stored: ElementType,
    encoding: Encoding,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Encoding {
    Plain,
    /// Integers that stand for 0 to 1, or -1 to 1.
    Normalised,
    /// Normalised channels that share one integer.
    Packed(&'static [image::Field]),
}

impl Reading {
    pub fn plain(stored: ElementType) -> Self {
        Self { stored, encoding: Encoding::Plain }
    }

    /// Of an argument whose contents are taken for `element`s.
    pub fn of(argument: &Argument, element: ElementType) -> Self {
        argument.image().filter(|image| image::pixel_type(image) == element).map_or(Self::plain(element), Self::pixels)
    }

    pub fn pixels(image: &Image) -> Self {
        let encoding = match image.channel_type {
            CL_SNORM_INT8 | CL_SNORM_INT16 | CL_UNORM_INT8 | CL_UNORM_INT16 => Encoding::Normalised,
            _ => image::packed_fields(image).map_or(Encoding::Plain, Encoding::Packed),
        };
        Self { stored: image::pixel_type(image), encoding }
    }

    /// What [`Reading::unpack`] gives.
    pub(super) fn values(&self) -> ElementType {
        match self.encoding {
            Encoding::Packed(fields) => ElementType::packed(Scalar::UInt, fields.len() as u8),
            Encoding::Plain | Encoding::Normalised => self.stored,
        }
    }

    /// What one step of each stored lane is worth. Empty unless they are normalised.
    pub(super) fn steps(&self) -> Vec<f64> {
        let step = |bits: u32| 1.0 / ((1u64 << bits) - 1) as f64;
        match self.encoding {
            Encoding::Plain => Vec::new(),
            Encoding::Normalised => {
                let sign = u32::from(matches!(self.stored.scalar, Scalar::Char | Scalar::Short));
                vec![step(8 * self.stored.scalar.size() as u32 - sign); self.stored.stored_lanes.into()]
            }
            Encoding::Packed(fields) => fields.iter().map(|&(_, bits)| step(bits)).collect(),
        }
    }

    /// The bits of one element, or one struct, that hold values, if some hold none.
    pub fn mask(&self) -> Option<Vec<u8>> {
        let mut mask = match self.encoding {
            Encoding::Packed(fields) => {
                fields.iter().map(|&(low, bits)| ((1u64 << bits) - 1) << low).sum::<u64>().to_le_bytes().to_vec()
            }
            _ if !self.stored.has_padding() => return None,
            _ => {
                let size = self.stored.padding.map_or(self.stored.size() as u64, Padding::period);
                return Some((0..size).map(|at| if self.stored.is_padding(at) { 0 } else { u8::MAX }).collect());
            }
        };
        mask.resize(self.stored.size(), 0);
        mask.iter().any(|&byte| byte != u8::MAX).then_some(mask)
    }

    /// How many bytes of an argument the mask is repeated over.
    pub fn masked_len(&self) -> u64 {
        self.stored.padding.map_or(u64::MAX, Padding::reach)
    }

    /// Gives each channel of packed pixels a lane of its own, in `room`. Other bytes stay as they are.
    pub(super) fn unpack<'a>(&self, bytes: &'a [u8], room: &'a mut Vec<u8>) -> &'a [u8] {
        let Encoding::Packed(fields) = self.encoding else { return bytes };
        room.clear();
        for pixel in bytes.chunks_exact(self.stored.size()) {
            let word = pixel.iter().rfold(0u32, |word, &byte| word << 8 | u32::from(byte));
            fields.iter().for_each(|&(low, bits)| room.extend((word >> low & ((1 << bits) - 1)).to_le_bytes()));
        }
        room
    }

    pub(super) fn name(&self) -> String {
        match self.encoding {
            Encoding::Plain => self.stored.to_string(),
            Encoding::Normalised => format!("normalised {}", self.stored),
            Encoding::Packed(fields) => {
                format!("packed {}", fields.iter().map(|(_, bits)| bits.to_string()).collect::<Vec<_>>().join(":"))
            }
        }
    }
}
