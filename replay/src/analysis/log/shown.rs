//! One argument or result, as text and as JSON.

use std::borrow::Cow;
use std::fmt;

use itertools::Itertools;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::Label;

pub enum Shown<'a> {
    Null,
    Number(u64),
    Signed(i64),
    Truth(bool),
    /// An address, or a handle or constant that has no name.
    Hex(u64),
    Name(Cow<'static, str>),
    Flags(Vec<String>),
    Text(Cow<'a, str>),
    Bytes(&'a [u8]),
    Numbers(&'a [u64]),
    Object(Label),
    /// Into SVM or USM, with the offset.
    Pointer(Label, u64),
    List(Vec<Self>),
}

impl Shown<'_> {
    pub fn objects(self, found: &mut Vec<Label>) {
        match self {
            Self::Object(label) | Self::Pointer(label, _) => found.push(label),
            Self::List(items) => items.into_iter().for_each(|item| item.objects(found)),
            _ => {}
        }
    }
}

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Number(number) => number.fmt(f),
            Self::Signed(number) => number.fmt(f),
            Self::Truth(truth) => f.write_str(if *truth { "CL_TRUE" } else { "CL_FALSE" }),
            Self::Hex(word) => write!(f, "{word:#x}"),
            Self::Name(name) => f.write_str(name),
            Self::Flags(flags) if flags.is_empty() => f.write_str("0"),
            Self::Flags(flags) => flags.iter().format("|").fmt(f),
            Self::Text(text) => write!(f, "{text:?}"),
            Self::Bytes(bytes) => write!(f, "<{}>", hex::encode(bytes)),
            Self::Numbers(numbers) => write!(f, "{numbers:?}"),
            Self::Object(label) | Self::Pointer(label, 0) => label.fmt(f),
            Self::Pointer(label, offset) => write!(f, "{label} + {offset}"),
            Self::List(items) => write!(f, "[{}]", items.iter().format(", ")),
        }
    }
}

impl Serialize for Shown<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_none(),
            Self::Number(number) => number.serialize(serializer),
            Self::Signed(number) => number.serialize(serializer),
            Self::Truth(truth) => truth.serialize(serializer),
            Self::Hex(_) => serializer.collect_str(self),
            Self::Name(name) => name.serialize(serializer),
            Self::Text(text) => text.serialize(serializer),
            Self::Flags(flags) => flags.serialize(serializer),
            Self::Bytes(bytes) => hex::encode(bytes).serialize(serializer),
            Self::Numbers(numbers) => numbers.serialize(serializer),
            Self::Object(label) => label.serialize(serializer),
            Self::Pointer(label, offset) => {
                let mut map = serializer.serialize_map(None)?;
                map.serialize_entry("kind", &label.kind)?;
                map.serialize_entry("id", &label.id)?;
                map.serialize_entry("offset", offset)?;
                map.end()
            }
            Self::List(items) => items.serialize(serializer),
        }
    }
}
