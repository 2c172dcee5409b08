//! Scalars and vectors as people type them, turned into the bytes of a declared type.

use half::f16;
use itertools::Itertools;
use regex::regex;

use super::element::{ElementType, Scalar};

/// The bytes of `1.5`, `0xff`, `1,2,3`, `(1, 2, 3)` or `(int3)(1, 2, 3)` as a `declared`. The error says
/// what the text is instead.
pub fn parse(text: &str, declared: ElementType) -> Result<Vec<u8>, String> {
    let cast_pattern = regex!(r"^\(?\s*([a-z][a-z0-9 ]*?)\s*(?:\)|:|\()(.+)$");
    let text = text.trim();
    let cast =
        cast_pattern.captures(text).and_then(|parts| Some((ElementType::parse(&parts[1])?, parts.get(2)?.as_str())));
    if let Some((stated, _)) = cast.filter(|(stated, _)| *stated != declared) {
        return Err(format!("`{text}` is of type {stated}"));
    }
    let lanes = lanes(cast.map_or(text, |(_, rest)| rest));
    // As in OpenCL C, a cast spreads one value over all lanes.
    let copies = if cast.is_some() && lanes.len() == 1 { declared.lanes.into() } else { 1 };
    if lanes.len() * copies != usize::from(declared.lanes) {
        return Err(describe(text));
    }
    let lanes: Vec<_> = lanes.iter().map(|lane| scalar(lane, declared.scalar, text)).try_collect()?;
    let mut bytes = lanes.concat().repeat(copies);
    bytes.resize(declared.size(), 0);
    Ok(bytes)
}

/// What a text is by its looks, for an error.
pub fn describe(text: &str) -> String {
    let lanes = lanes(text);
    let is_number = |lane: &&str| integer(lane).is_some() || float(lane).parse::<f64>().is_ok();
    if lanes.is_empty() || !lanes.iter().all(is_number) {
        return format!("`{text}` is no number");
    }
    let scalar = if lanes.iter().all(|lane| integer(lane).is_some()) { "int" } else { "float" };
    let width = if lanes.len() > 1 { lanes.len().to_string() } else { String::new() };
    format!("`{text}` is of type {scalar}{width}")
}

fn lanes(text: &str) -> Vec<&str> {
    let inside = text.trim_matches(|letter: char| letter.is_whitespace() || "()[]{}".contains(letter));
    inside.split(',').flat_map(str::split_whitespace).collect()
}

fn integer(text: &str) -> Option<i128> {
    let text = text.to_ascii_lowercase();
    let (sign, digits) = text.strip_prefix('-').map_or((1, text.strip_prefix('+').unwrap_or(&text)), |rest| (-1, rest));
    let digits = digits.trim_end_matches(['u', 'l']);
    let (digits, radix) = digits.strip_prefix("0x").map_or((digits, 10), |digits| (digits, 16));
    let is_number = !digits.is_empty() && digits.chars().all(|digit| digit.is_digit(radix));
    is_number.then(|| sign * i128::from_str_radix(digits, radix).unwrap_or(i128::MAX))
}

/// Without C's suffix, which `inf` only seems to have.
fn float(text: &str) -> &str {
    let bare = text.strip_suffix(['f', 'F', 'h', 'H']);
    bare.filter(|bare| bare.ends_with(|last: char| last.is_ascii_digit() || last == '.')).unwrap_or(text)
}

fn scalar(lane: &str, scalar: Scalar, whole: &str) -> Result<Vec<u8>, String> {
    let outside = |range: String| format!("{lane} is outside the range of {}{range}", scalar.name());
    let whole_number = |signed: bool| {
        let bits = 8 * scalar.size() as u32;
        let range = if signed { -(1 << (bits - 1))..=(1 << (bits - 1)) - 1 } else { 0..=(1i128 << bits) - 1 };
        match integer(lane) {
            Some(value) if range.contains(&value) => Ok(value.to_le_bytes()[..scalar.size()].to_vec()),
            Some(_) => Err(outside(format!(", {} to {}", range.start(), range.end()))),
            None => Err(describe(whole)),
        }
    };
    let real = |round: fn(&str, f64) -> (f64, Vec<u8>)| {
        let text = float(lane);
        let (value, bytes) = round(text, text.parse().map_err(|_| format!("`{lane}` is no decimal number"))?);
        let digits = text.split(['e', 'E']).next().unwrap_or_default();
        let is_ordinary = digits.contains(|digit| ('1'..='9').contains(&digit));
        if is_ordinary && (value == 0.0 || value.is_infinite()) { Err(outside(String::new())) } else { Ok(bytes) }
    };
    match scalar {
        Scalar::Char | Scalar::Short | Scalar::Int | Scalar::Long => whole_number(true),
        Scalar::UChar | Scalar::UShort | Scalar::UInt | Scalar::ULong | Scalar::Byte => whole_number(false),
        Scalar::Half => real(|_, value| (f16::from_f64(value).into(), f16::from_f64(value).to_le_bytes().into())),
        // From the text, since rounding twice can give another float.
        Scalar::Float => real(|text, value| {
            let value = text.parse().unwrap_or(value as f32);
            (value.into(), f32::to_le_bytes(value).into())
        }),
        Scalar::Double => real(|_, value| (value, value.to_le_bytes().into())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(text: &str, declared: &str) -> String {
        let declared = ElementType::parse(declared).unwrap();
        parse(text, declared).map_or_else(|error| error, |bytes| declared.format(&bytes))
    }

    #[test]
    fn values_are_read_as_people_write_them() {
        for (text, declared, expected) in [
            (" -128", "char", "-128"),
            ("0xFFu", "uchar", "255"),
            ("18446744073709551615", "ulong", "18446744073709551615"),
            ("2", "float", "2.0"),
            ("-0.0f", "float", "-0.0"),
            ("-INF", "double", "-inf"),
            ("1.5h", "half", "1.5"),
            ("(1, -2, 3)", "int3", "(1, -2, 3)"),
            ("(nan,1)", "float2", "(NaN, 1.0)"),
            ("(float2)(0.5f)", "float2", "(0.5, 0.5)"),
            ("uint:7", "uint", "7"),
        ] {
            assert_eq!(shown(text, declared), expected);
        }
    }

    #[test]
    fn nothing_is_converted_or_clamped() {
        for (text, declared, expected) in [
            ("1.5", "int", "`1.5` is of type float"),
            ("1,2", "float4", "`1,2` is of type int2"),
            ("1,5", "float", "`1,5` is of type int2"),
            ("(uint)1", "int", "`(uint)1` is of type uint"),
            ("-1", "uint", "-1 is outside the range of uint, 0 to 4294967295"),
            ("70000", "half", "70000 is outside the range of half"),
            ("1e-60", "float", "1e-60 is outside the range of float"),
            ("", "int", "`` is no number"),
        ] {
            assert_eq!(shown(text, declared), expected);
        }
    }
}
