//! Finds NaNs and infinities in bytes.

use crate::analysis::element::{ElementType, Scalar};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Nan,
    Infinity,
}

/// A lane whose exponent is all ones.
#[derive(Clone, Copy, Debug)]
pub struct Special {
    /// From the start of the bytes that were searched.
    pub at: usize,
    /// The top of its payload, which arithmetic and conversions pass on.
    pub mark: u16,
}

/// How many bits of a payload a half has.
const MARK_BITS: u32 = 9;

/// The bits of the exponent, and of the fraction.
fn fields(scalar: Scalar) -> Option<(u32, u32)> {
    match scalar {
        Scalar::Half => Some((5, 10)),
        Scalar::Float => Some((8, 23)),
        Scalar::Double => Some((11, 52)),
        _ => None,
    }
}

pub fn is_float(element: ElementType) -> bool {
    fields(element.scalar).is_some()
}

/// Those of a class in `bytes`, which start at a lane, `offset` bytes into an array of `element`.
pub fn find(bytes: &[u8], offset: u64, element: ElementType, class: Class) -> impl Iterator<Item = Special> {
    let (size, (exponent, fraction)) = (element.scalar.size(), fields(element.scalar).unwrap_or((0, 0)));
    let ones = ((1u64 << exponent) - 1) << fraction;
    let has_any = match element.scalar {
        Scalar::Half => any(bytes, |lane| u16::from_le_bytes(lane) & ones as u16 == ones as u16),
        Scalar::Float => any(bytes, |lane| u32::from_le_bytes(lane) & ones as u32 == ones as u32),
        Scalar::Double => any(bytes, |lane| u64::from_le_bytes(lane) & ones == ones),
        _ => false,
    };
    let bytes = if has_any { bytes } else { &[] };
    bytes.chunks_exact(size).enumerate().filter_map(move |(lane, bytes)| {
        let (at, bits) = (lane * size, bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)));
        let found = if bits & ((1 << fraction) - 1) == 0 { Class::Infinity } else { Class::Nan };
        let mark = (bits >> (fraction - 1 - MARK_BITS) & ((1 << MARK_BITS) - 1)) as u16;
        (bits & ones == ones && found == class && !element.is_padding(offset + at as u64))
            .then_some(Special { at, mark })
    })
}

/// Without an early exit, so that it is vectorised.
fn any<const SIZE: usize>(bytes: &[u8], is_special: impl Fn([u8; SIZE]) -> bool) -> bool {
    bytes.as_chunks().0.iter().fold(false, |any, &lane| any | is_special(lane))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(bytes: &[u8], name: &str, class: Class) -> Vec<(usize, u16)> {
        find(bytes, 0, ElementType::parse(name).unwrap(), class).map(|special| (special.at, special.mark)).collect()
    }

    #[test]
    fn classes_are_told_apart_and_padding_is_skipped() {
        let floats = [f32::MAX, f32::NEG_INFINITY, f32::NAN, f32::NAN].map(f32::to_le_bytes).concat();
        assert_eq!(found(&floats, "float3", Class::Nan), [(8, 0)]);
        assert_eq!(found(&floats, "float3", Class::Infinity), [(4, 0)]);
        assert_eq!(found(&floats, "int", Class::Nan), []);
    }

    #[test]
    fn a_fill_has_the_same_mark_in_every_width() {
        for name in ["half", "float", "double"] {
            assert_eq!(found(&[0xff; 8], name, Class::Nan)[0], (0, 511), "{name}");
        }
    }
}
