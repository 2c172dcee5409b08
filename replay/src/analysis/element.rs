//! The types that memory is read as: scalars, vectors and pixels.

use std::fmt;

use half::f16;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::padding::Padding;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Scalar {
    Char,
    UChar,
    Short,
    UShort,
    Int,
    UInt,
    Long,
    ULong,
    Half,
    Float,
    Double,
    /// A byte of a type that is not known.
    Byte,
}

/// The value of one lane.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Signed(i64),
    Unsigned(u64),
    Half(f16),
    Float(f32),
    Double(f64),
    Byte(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ElementType {
    pub scalar: Scalar,
    /// The lanes that hold values.
    pub lanes: u8,
    /// The lanes that it takes up: 4 in a vector of 3.
    pub stored_lanes: u8,
    /// Of a struct that is read as bytes.
    pub padding: Option<Padding>,
}

impl Scalar {
    const NAMED: [Self; 11] = {
        use Scalar::*;
        [Char, UChar, Short, UShort, Int, UInt, Long, ULong, Half, Float, Double]
    };

    pub fn name(self) -> &'static str {
        match self {
            Self::Char => "char",
            Self::UChar => "uchar",
            Self::Short => "short",
            Self::UShort => "ushort",
            Self::Int => "int",
            Self::UInt => "uint",
            Self::Long => "long",
            Self::ULong => "ulong",
            Self::Half => "half",
            Self::Float => "float",
            Self::Double => "double",
            Self::Byte => "byte",
        }
    }

    pub fn size(self) -> usize {
        match self {
            Self::Char | Self::UChar | Self::Byte => 1,
            Self::Short | Self::UShort | Self::Half => 2,
            Self::Int | Self::UInt | Self::Float => 4,
            Self::Long | Self::ULong | Self::Double => 8,
        }
    }

    /// Reads exactly [`Scalar::size`] little-endian bytes.
    pub fn read(self, bytes: &[u8]) -> Number {
        let mut word = [0; 8];
        word[..self.size()].copy_from_slice(bytes);
        let bits = u64::from_le_bytes(word);
        let unused = 64 - 8 * self.size();
        match self {
            Self::Char | Self::Short | Self::Int | Self::Long => Number::Signed((bits << unused) as i64 >> unused),
            Self::UChar | Self::UShort | Self::UInt | Self::ULong => Number::Unsigned(bits),
            Self::Half => Number::Half(f16::from_bits(bits as u16)),
            Self::Float => Number::Float(f32::from_bits(bits as u32)),
            Self::Double => Number::Double(f64::from_bits(bits)),
            Self::Byte => Number::Byte(bits as u8),
        }
    }
}

impl Number {
    /// Near enough to draw.
    pub fn approximate(self) -> f64 {
        match self {
            Self::Signed(value) => value as f64,
            Self::Unsigned(value) => value as f64,
            Self::Half(value) => value.into(),
            Self::Float(value) => value.into(),
            Self::Double(value) => value,
            Self::Byte(value) => value.into(),
        }
    }
}

/// Floats print with the fewest digits that read back as the same value.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Signed(value) => write!(f, "{value}"),
            Self::Unsigned(value) => write!(f, "{value}"),
            Self::Half(value) => write!(f, "{:?}", value.to_f32()),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Double(value) => write!(f, "{value:?}"),
            Self::Byte(value) => write!(f, "{value:#04x}"),
        }
    }
}

/// JSON has no NaN or infinity, so those are strings.
impl Serialize for Number {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Signed(value) => serializer.serialize_i64(value),
            Self::Unsigned(value) => serializer.serialize_u64(value),
            Self::Byte(value) => serializer.serialize_u8(value),
            Self::Half(value) if value.is_finite() => serializer.serialize_f32(value.to_f32()),
            Self::Float(value) if value.is_finite() => serializer.serialize_f32(value),
            Self::Double(value) if value.is_finite() => serializer.serialize_f64(value),
            Self::Half(_) | Self::Float(_) | Self::Double(_) => serializer.collect_str(self),
        }
    }
}

impl ElementType {
    pub const BYTE: Self = Self::packed(Scalar::Byte, 1);

    /// Lanes with no padding, as in a pixel.
    pub const fn packed(scalar: Scalar, lanes: u8) -> Self {
        Self { scalar, lanes, stored_lanes: lanes, padding: None }
    }

    /// A built-in type as a driver or a person writes it, or what a pointer to one points at. `None` for
    /// structs and typedefs.
    pub fn parse(type_name: &str) -> Option<Self> {
        const QUALIFIERS: [&str; 7] = ["const", "volatile", "restrict", "global", "constant", "local", "private"];
        if type_name.matches('*').count() > 1 {
            return None;
        }
        let words = type_name.split(|letter: char| letter == '*' || letter.is_whitespace());
        let words = words.map(|word| word.trim_start_matches("__")).filter(|word| !word.is_empty());
        let name = match words.filter(|word| !QUALIFIERS.contains(word)).collect::<Vec<_>>()[..] {
            ["unsigned"] => "uint".to_owned(),
            ["unsigned", name] | ["unsigned", name, "int"] => format!("u{name}"),
            [name] | ["signed", name] | [name, "int"] => name.trim_start_matches("atomic_").to_owned(),
            _ => return None,
        };
        let base = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let scalar = Scalar::NAMED.into_iter().find(|scalar| scalar.name() == base)?;
        let lanes = match &name[base.len()..] {
            "" => 1,
            digits => digits.parse::<u8>().ok().filter(|lanes| [2, 3, 4, 8, 16].contains(lanes))?,
        };
        Some(Self { scalar, lanes, stored_lanes: lanes.next_power_of_two(), padding: None })
    }

    pub fn size(self) -> usize {
        self.scalar.size() * usize::from(self.stored_lanes)
    }

    /// Without the fourth lane of three.
    pub fn value_size(self) -> usize {
        self.scalar.size() * usize::from(self.lanes)
    }

    pub fn has_padding(self) -> bool {
        self.lanes != self.stored_lanes || self.padding.is_some()
    }

    /// Whether a byte of an array of these holds no value.
    pub fn is_padding(self, offset: u64) -> bool {
        offset as usize % self.size() >= self.value_size() || self.padding.is_some_and(|padding| padding.covers(offset))
    }

    /// The lanes of one element, as far as `bytes` has them whole.
    pub fn read(self, bytes: &[u8]) -> impl Iterator<Item = Number> {
        bytes.chunks_exact(self.scalar.size()).take(self.lanes.into()).map(move |lane| self.scalar.read(lane))
    }

    /// One element as text. What is too short for a lane is shown in hex.
    pub fn format(self, bytes: &[u8]) -> String {
        match self.read(bytes).join(", ") {
            lanes if lanes.is_empty() => format!("bytes {}", hex::encode(bytes)),
            lane if self.lanes == 1 => lane,
            lanes => format!("({lanes})"),
        }
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.scalar.name())?;
        match self.lanes {
            1 => Ok(()),
            // No vector is laid out like this struct or pixel.
            lanes if self.stored_lanes != lanes.next_power_of_two() => {
                write!(f, "[{lanes}]")
            }
            lanes => write!(f, "{lanes}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_parse_as_drivers_spell_them() {
        let parsed = |name| ElementType::parse(name).map(|element| element.to_string());
        for (name, expected) in [
            ("float*", "float"),
            ("const __global uchar16 *", "uchar16"),
            ("unsigned int*", "uint"),
            ("unsigned", "uint"),
            ("unsigned long int", "ulong"),
            ("atomic_int*", "int"),
        ] {
            assert_eq!(parsed(name).as_deref(), Some(expected), "{name}");
        }
        for name in ["real*", "struct Pair", "float5", "float**", "image2d_t", "byte", ""] {
            assert_eq!(parsed(name), None, "{name}");
        }
    }

    #[test]
    fn the_fourth_lane_of_three_is_stored_and_not_shown() {
        let short3 = ElementType::parse("short3").unwrap();
        assert_eq!(short3.size(), 8);
        assert_eq!(short3.format(&[1, 0, 0xfe, 0xff, 3, 0, 9, 9]), "(1, -2, 3)");
    }

    #[test]
    fn floats_keep_their_sign_and_class() {
        let half = ElementType::parse("half2").unwrap();
        assert_eq!(half.format(&[0, 0x80, 0, 0x3e]), "(-0.0, 1.5)");
        let lanes: Vec<_> = half.read(&[0, 0x7c, 0, 0x3c]).collect();
        assert_eq!(serde_json::to_string(&lanes).unwrap(), r#"["inf",1.0]"#);
    }
}
