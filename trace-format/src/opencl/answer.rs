//! What the bytes of a driver's answer to a query mean.

use std::fmt;

use bytesize::ByteSize;
use opencl_sys::{CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN, CL_NAME_VERSION_MAX_NAME_SIZE};

use super::{ErrorCode, PropertyType, Unit, names};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Text(String),
    Number(u64, Unit),
    Bool(bool),
    Sizes(Vec<u64>),
    /// The bits of a bit field.
    Flags(Vec<String>),
    List(Vec<String>),
    Failed(ErrorCode),
    /// It has not the size of its type.
    Malformed(Vec<u8>),
}

impl Answer {
    pub(super) fn decode(value_type: PropertyType, answer: &Result<Vec<u8>, i32>) -> Self {
        match answer {
            Ok(bytes) => Self::read(value_type, bytes).unwrap_or_else(|| Self::Malformed(bytes.clone())),
            Err(code) => Self::Failed(ErrorCode(*code)),
        }
    }

    fn read(value_type: PropertyType, bytes: &[u8]) -> Option<Self> {
        Some(match value_type {
            PropertyType::Text => Self::Text(text(bytes)),
            PropertyType::Words => {
                let text = text(bytes);
                Self::List(text.split([' ', ';']).filter(|word| !word.is_empty()).map(str::to_owned).collect())
            }
            PropertyType::Number(unit) => Self::Number(number(bytes)?, unit),
            PropertyType::Handle => Self::Number(number(bytes)?, Unit::Identifier),
            PropertyType::Bool => Self::Bool(number(bytes)? != 0),
            PropertyType::Sizes => Self::Sizes(array(bytes, size_of::<u64>(), number)?),
            PropertyType::Version => Self::Text(version(number(bytes)?)),
            PropertyType::NamedVersions => {
                Self::List(array(bytes, size_of::<u32>() + CL_NAME_VERSION_MAX_NAME_SIZE, |entry| {
                    let (packed, name) = entry.split_at(size_of::<u32>());
                    Some(format!("{} {}", text(name), version(number(packed)?)))
                })?)
            }
            PropertyType::Enumerant(names) => Self::Text(names.name(number(bytes)?)),
            PropertyType::Flags(names) => Self::Flags(names.flags(number(bytes)?)),
            PropertyType::Partitions => {
                let kinds = array(bytes, size_of::<u64>(), number)?.into_iter().filter(|&kind| kind != 0);
                Self::List(kinds.map(|kind| names::PARTITIONS.name(kind)).collect())
            }
            PropertyType::Partition => Self::List(partition(&array(bytes, size_of::<u64>(), number)?)),
        })
    }
}

pub(super) fn number(bytes: &[u8]) -> Option<u64> {
    bytes.try_into().map(u64::from_le_bytes).or(bytes.try_into().map(|word| u32::from_le_bytes(word).into())).ok()
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).trim().to_owned()
}

fn array<T>(bytes: &[u8], size: usize, read: impl Fn(&[u8]) -> Option<T>) -> Option<Vec<T>> {
    bytes.len().is_multiple_of(size).then(|| bytes.chunks(size).map(read).collect())?
}

fn version(packed: u64) -> String {
    format!("{}.{}.{}", packed >> 22, packed >> 12 & 0x3ff, packed & 0xfff)
}

/// The kind of partition that made a sub-device, and its operands.
fn partition(list: &[u64]) -> Vec<String> {
    let [kind @ (1..), operands @ ..] = list else { return Vec::new() };
    let by_domain = *kind == CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN as u64;
    let operand = |&value: &u64| if by_domain { names::AFFINITY_DOMAINS.name(value) } else { value.to_string() };
    let operands = operands.iter().take_while(|&&value| value != 0).map(operand);
    std::iter::once(names::PARTITIONS.name(*kind)).chain(operands).collect()
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => f.write_str(text),
            Self::Number(bytes @ 1024.., Unit::Bytes) => write!(f, "{} ({bytes} bytes)", ByteSize(*bytes)),
            Self::Number(1, Unit::Bytes) => f.write_str("1 byte"),
            Self::Number(value, Unit::Identifier) => write!(f, "{value:#x}"),
            Self::Number(value, unit) => match unit.name() {
                Some(unit) => write!(f, "{value} {unit}"),
                None => write!(f, "{value}"),
            },
            Self::Bool(value) => f.write_str(if *value { "yes" } else { "no" }),
            Self::Sizes(sizes) => f.write_str(&sizes.iter().map(u64::to_string).collect::<Vec<_>>().join("x")),
            Self::Flags(items) | Self::List(items) if items.is_empty() => f.write_str("none"),
            Self::Flags(flags) => f.write_str(&flags.join(" | ")),
            Self::List(items) => f.write_str(&items.join(", ")),
            Self::Failed(error) => write!(f, "failed with {error}"),
            Self::Malformed(bytes) => write!(f, "an answer of the wrong size: bytes {}", hex::encode(bytes)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(value_type: PropertyType, words: &[u64]) -> String {
        Answer::decode(value_type, &Ok(words.iter().flat_map(|word| word.to_le_bytes()).collect())).to_string()
    }

    #[test]
    fn answers_are_shown_in_their_units_and_by_name() {
        assert_eq!(shown(PropertyType::Number(Unit::Bytes), &[65536]), "64.0 KiB (65536 bytes)");
        assert_eq!(shown(PropertyType::Number(Unit::Megahertz), &[1980]), "1980 MHz");
        assert_eq!(shown(PropertyType::Partition, &[0x1087, 3, 1, 0, 0]), "CL_DEVICE_PARTITION_BY_COUNTS, 3, 1");
        assert_eq!(shown(PropertyType::Partition, &[0]), "none");
    }

    #[test]
    fn an_answer_of_the_wrong_size_is_shown_as_it_came() {
        let answer = Answer::decode(PropertyType::NamedVersions, &Ok(vec![1, 2, 3]));
        assert_eq!(answer.to_string(), "an answer of the wrong size: bytes 010203");
    }
}
