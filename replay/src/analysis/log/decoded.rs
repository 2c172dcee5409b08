//! A call, with each value read as its function's signature says.

use std::fmt;

use opencl_sys::{
    CL_CONTEXT_PLATFORM, CL_DEVICE_TYPE_ALL, CL_QUEUE_PROPERTIES, CL_SAMPLER_ADDRESSING_MODE, CL_SAMPLER_FILTER_MODE,
};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use trace_format::model::{Call, HandleKind, Meaning, NdRange, Signature, Value};
use trace_format::opencl::{ErrorCode, names};

use super::shown::Shown;
use super::{Kind, Label, Log};

pub struct Decoded<'a> {
    pub(super) log: &'a Log<'a>,
    pub call: &'a Call,
    pub(super) arguments: Vec<Value<'a>>,
    pub(super) signature: &'a Signature,
    /// Of a rejected launch.
    pub(super) range: Option<Box<NdRange>>,
}

impl Decoded<'_> {
    fn parameters(&self) -> impl Iterator<Item = (&str, Meaning, &Value<'_>)> {
        self.signature
            .parameters
            .iter()
            .zip(&self.arguments)
            .map(|((name, meaning), value)| (name.as_str(), *meaning, value))
    }

    pub fn name(&self) -> &str {
        &self.signature.name
    }

    pub fn failed(&self) -> bool {
        // The one function that can fail without an error code.
        self.call.status != 0 || self.call.result == 0 && self.name() == "clSVMAlloc"
    }

    /// The object or event that it returned.
    pub fn made(&self) -> Option<Label> {
        let event = self.parameters().find(|(_, meaning, _)| *meaning == Meaning::NewEvent);
        match event.map(|(.., value)| self.value(Meaning::NewEvent, value)).or_else(|| self.result())? {
            Shown::Object(label) | Shown::Pointer(label, _) => Some(label),
            _ => None,
        }
    }

    /// Every object that it names, in order, and then the one that it returns.
    pub fn objects(&self) -> Vec<Label> {
        let mut found = Vec::new();
        self.values().map(|(_, value)| value).chain(self.result()).for_each(|value| value.objects(&mut found));
        found
    }

    /// The events that it waits for or releases, of which the program no longer held any reference.
    pub fn released_events(&self) -> Vec<Label> {
        let waits = self.parameters().filter(|(_, meaning, _)| *meaning == Meaning::Handles(HandleKind::Event));
        // Of a failed call, the log has only the address of the list.
        let lists = waits.filter(|(.., value)| matches!(value, Value::Words(_)));
        let waited = lists.flat_map(|(.., value)| value.words()).filter(|&&event| !self.log.events.has_callback(event));
        let released = waited.filter_map(|&event| self.log.events.released_before(event, self.call.start));
        released.chain(self.log.released_again.clone()).collect()
    }

    /// The program that it builds, compiles or links.
    pub fn built(&self) -> Option<Label> {
        match self.name() {
            "clBuildProgram" | "clCompileProgram" => self.objects().into_iter().find(|it| it.kind == Kind::Program),
            "clLinkProgram" => self.made(),
            _ => None,
        }
    }

    /// The options of a build, or the name of a kernel or function.
    pub fn text(&self) -> Option<String> {
        self.values().find_map(|(_, value)| if let Shown::Text(text) = value { Some(text.into_owned()) } else { None })
    }

    /// Serializes as a map from the names of the parameters.
    pub fn arguments(&self) -> impl Serialize {
        struct Arguments<'a>(&'a Decoded<'a>);
        impl Serialize for Arguments<'_> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_map(self.0.values())
            }
        }
        Arguments(self)
    }

    fn values(&self) -> impl Iterator<Item = (&str, Shown<'_>)> {
        self.parameters().map(|(name, meaning, value)| {
            let sizes = self.range.as_ref().and_then(|range| match name {
                "offset" => range.offset.as_ref(),
                "global" => range.global.as_ref(),
                "local" => range.local.as_ref(),
                _ => None,
            });
            (name, sizes.map_or_else(|| self.value(meaning, value), |sizes| Shown::Numbers(sizes)))
        })
    }

    /// `None` if it returns nothing but an error code.
    fn result(&self) -> Option<Shown<'_>> {
        match (self.signature.returns, self.call.result) {
            (Meaning::Nothing | Meaning::Status, _) => None,
            (Meaning::Handle(HandleKind::Event), event) => Some(self.word(Meaning::NewEvent, event)),
            (meaning, word) => Some(self.word(meaning, word)),
        }
    }

    fn value<'v>(&self, meaning: Meaning, value: &'v Value) -> Shown<'v> {
        let each = |words: &[u64], meaning| Shown::List(words.iter().map(|&word| self.word(meaning, word)).collect());
        match (meaning, value) {
            (Meaning::NewEvent, Value::Word(pointer @ 1..)) => Shown::Hex(*pointer),
            (_, Value::Word(word)) => self.word(meaning, *word),
            (Meaning::Text, Value::Bytes(text)) => Shown::Text(String::from_utf8_lossy(text)),
            (_, Value::Bytes(bytes)) => {
                let object = bytes[..].try_into().ok().and_then(|word| self.log.object(u64::from_le_bytes(word)));
                let can_be_argument = |label: &Label| {
                    matches!(label.kind, Kind::Buffer | Kind::Image | Kind::Pipe | Kind::Sampler | Kind::Queue)
                };
                object.filter(can_be_argument).map_or(Shown::Bytes(bytes), Shown::Object)
            }
            (Meaning::NewEvent, Value::Words(event)) => self.word(meaning, event.first().copied().unwrap_or(0)),
            (Meaning::Handles(kind), Value::Words(handles)) => each(handles, Meaning::Handle(kind)),
            (Meaning::Addresses, Value::Words(addresses)) => each(addresses, Meaning::Address),
            (Meaning::Properties, Value::Words(list)) => {
                let pairs = list.as_chunks().0.iter();
                let pair = |&[name, value]: &[u64; 2]| {
                    [self.word(Meaning::Constant, name), self.word(of_property(name), value)]
                };
                Shown::List(pairs.flat_map(pair).collect())
            }
            (_, Value::Words(numbers)) => Shown::Numbers(numbers),
        }
    }

    fn word(&self, meaning: Meaning, word: u64) -> Shown<'static> {
        let object = |label: Option<Label>| label.map_or(Shown::Hex(word), Shown::Object);
        match meaning {
            Meaning::Number => Shown::Number(word),
            Meaning::Signed => Shown::Signed(word as i64),
            Meaning::Status if (word as i64) < 0 => status(word as i32),
            Meaning::Status => Shown::Name(names::EXECUTION_STATUSES.name(word).into()),
            Meaning::Truth => Shown::Truth(word != 0),
            Meaning::Constant => names::constant(word).map_or(Shown::Hex(word), |name| Shown::Name(name.into())),
            Meaning::MemoryFlags => Shown::Flags(names::MEMORY_FLAGS.flags(word)),
            Meaning::MapFlags => Shown::Flags(names::MAP_FLAGS.flags(word)),
            Meaning::MigrationFlags => Shown::Flags(names::MIGRATION_FLAGS.flags(word)),
            Meaning::QueueFlags => Shown::Flags(names::QUEUE_PROPERTIES.flags(word)),
            Meaning::DeviceType if word == CL_DEVICE_TYPE_ALL => Shown::Flags(vec!["CL_DEVICE_TYPE_ALL".into()]),
            Meaning::DeviceType => Shown::Flags(names::DEVICE_TYPES.flags(word)),
            Meaning::Nothing => Shown::Null,
            _ if word == 0 => Shown::Null,
            Meaning::NewEvent => object(self.log.events.at(word, u64::MAX)),
            Meaning::Handle(HandleKind::Event) => object(self.log.events.at(word, self.call.start)),
            Meaning::Handle(kind) => object(self.log.object(word).filter(|label| label.kind.handle() == Some(kind))),
            Meaning::Address => {
                self.log.pointed_at(word).map_or(Shown::Hex(word), |(label, offset)| Shown::Pointer(label, offset))
            }
            // Pointers that were not followed.
            Meaning::Text
            | Meaning::Triple
            | Meaning::Properties
            | Meaning::Bytes
            | Meaning::Numbers
            | Meaning::Handles(_)
            | Meaning::Addresses => Shown::Hex(word),
        }
    }
}

fn of_property(name: u64) -> Meaning {
    match u32::try_from(name) {
        Ok(CL_QUEUE_PROPERTIES) => Meaning::QueueFlags,
        Ok(CL_SAMPLER_ADDRESSING_MODE | CL_SAMPLER_FILTER_MODE) => Meaning::Constant,
        _ if name == CL_CONTEXT_PLATFORM as u64 => Meaning::Handle(HandleKind::Platform),
        _ => Meaning::Number,
    }
}

fn status(code: i32) -> Shown<'static> {
    // Apart, so that the usual case needs no search.
    let name = if code == 0 { Some("CL_SUCCESS") } else { ErrorCode(code).name() };
    name.map_or(Shown::Signed(code.into()), |name| Shown::Name(name.into()))
}

impl fmt::Display for Decoded<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        f.write_str("(")?;
        for (position, (name, value)) in self.values().enumerate() {
            [if position == 0 { "" } else { ", " }, name, "="].into_iter().try_for_each(|part| f.write_str(part))?;
            value.fmt(f)?;
        }
        match (self.result(), self.call.status) {
            (Some(result), 0) => write!(f, ") = {result}"),
            (None, 0) if self.signature.returns == Meaning::Nothing => f.write_str(")"),
            (None, 0) => f.write_str(") = CL_SUCCESS"),
            (_, error) => write!(f, ") = {}", ErrorCode(error)),
        }
    }
}

impl Serialize for Decoded<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("function", self.name())?;
        map.serialize_entry("args", &self.arguments())?;
        map.serialize_entry("result", &self.result())?;
        map.serialize_entry("status", &status(self.call.status))?;
        map.end()
    }
}
