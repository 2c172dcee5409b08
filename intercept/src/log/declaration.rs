//! What the log knows of a function: its line of the declaration list, whose types say what each value means.

use std::sync::OnceLock;

use trace_format::model::{FunctionNumber, HandleKind, Meaning, ObjectId, Signature, Values};

use crate::abi::types::*;
use crate::objects::Objects;

pub struct Declaration {
    pub number: FunctionNumber,
    pub launches: bool,
    name: &'static str,
    /// Names and types.
    parameters: &'static [(&'static str, &'static str)],
    returned: &'static str,
    meanings: OnceLock<Vec<Meaning>>,
}

/// `str::contains` cannot run at compile time.
const fn contains_any(text: &str, parts: &[&str]) -> bool {
    let [part, others @ ..] = parts else { return false };
    let (mut rest, part) = (text.as_bytes(), part.as_bytes());
    while rest.len() >= part.len() {
        let mut same = 0;
        while same < part.len() && rest[same] == part[same] {
            same += 1;
        }
        if same == part.len() {
            return true;
        }
        rest = rest.split_at(1).1;
    }
    contains_any(text, others)
}

pub const fn is_event_out(type_name: &str) -> bool {
    contains_any(type_name, &["EventOut"])
}

impl Declaration {
    pub const fn new(
        number: u16,
        name: &'static str,
        parameters: &'static [(&'static str, &'static str)],
        returned: &'static str,
    ) -> Self {
        let launches = contains_any(name, &["NDRangeKernel", "EnqueueTask"]);
        Self { number: FunctionNumber(number), launches, name, parameters, returned, meanings: OnceLock::new() }
    }

    /// Whether the function makes, keeps, builds or ends an object. A callback keeps its event.
    pub const fn is_always_logged(name: &str) -> bool {
        contains_any(
            name,
            &["clCreate", "clClone", "clRetain", "clRelease", "Alloc", "Free", "clBuild", "clCompile", "clLink"],
        ) || contains_any(name, &["clSetEventCallback"])
    }

    /// Whether it costs enough that a look at whether its objects were released does not matter.
    pub const fn checks_handles(name: &str) -> bool {
        Self::is_always_logged(name) || contains_any(name, &["clEnqueue"])
    }

    fn meanings(&self) -> &[Meaning] {
        self.meanings.get_or_init(|| self.parameters.iter().map(|(_, type_name)| meaning(type_name)).collect())
    }

    pub fn signature(&self) -> Signature {
        let names = self.parameters.iter().map(|(name, _)| (*name).to_owned());
        Signature {
            number: self.number,
            name: self.name.into(),
            parameters: names.zip(self.meanings().iter().copied()).collect(),
            returns: meaning(self.returned),
        }
    }

    /// Follows the pointers of a call that the driver `accepted`: a refused one may have bad ones.
    ///
    /// # Safety
    /// `words` are the arguments of a call to this function, which has just returned.
    pub unsafe fn values(&self, words: &[u64], accepted: bool, values: &mut Values) {
        let mut count = 0;
        for (&word, meaning) in words.iter().zip(self.meanings()) {
            let (list, len) = (word as *const u64, Values::MOST_ITEMS.min(count as usize));
            // SAFETY: the driver has read as much, by OpenCL's rules for this function.
            unsafe {
                match meaning {
                    Meaning::Text if word != 0 => values.push_bytes(text(list.cast())),
                    _ if word == 0 || !accepted => values.push_word(word),
                    Meaning::Bytes => values.push_bytes(array(list.cast(), len)),
                    Meaning::Numbers | Meaning::Handles(_) | Meaning::Addresses => values.push_words(array(list, len)),
                    Meaning::Triple => values.push_words(array(list, 3)),
                    Meaning::NewEvent => values.push_words(array(list, 1)),
                    Meaning::Properties => values.push_words(property_list(list)),
                    _ => values.push_word(word),
                }
            }
            if *meaning == Meaning::Number {
                count = word;
            }
        }
    }
}

fn meaning(type_name: &str) -> Meaning {
    let kind = |name: &str| {
        Some(match name {
            "ClPlatform" => HandleKind::Platform,
            "ClDevice" => HandleKind::Device,
            "ClContext" => HandleKind::Context,
            "ClQueue" => HandleKind::Queue,
            "ClMem" => HandleKind::Memory,
            "ClSampler" => HandleKind::Sampler,
            "ClProgram" => HandleKind::Program,
            "ClKernel" => HandleKind::Kernel,
            "ClEvent" => HandleKind::Event,
            _ => return None,
        })
    };
    // `stringify!` promises nothing about spaces.
    match type_name.replace(char::is_whitespace, "").as_str() {
        "()" => Meaning::Nothing,
        "u32" | "u64" | "usize" => Meaning::Number,
        "i32" => Meaning::Signed,
        "Status" => Meaning::Status,
        "Truth" => Meaning::Truth,
        "Constant" => Meaning::Constant,
        "MemoryFlags" => Meaning::MemoryFlags,
        "MapFlags" => Meaning::MapFlags,
        "MigrationFlags" => Meaning::MigrationFlags,
        "QueueFlags" => Meaning::QueueFlags,
        "DeviceType" => Meaning::DeviceType,
        "EventOut" => Meaning::NewEvent,
        "Events" => Meaning::Handles(HandleKind::Event),
        "Text" => Meaning::Text,
        "Triple" => Meaning::Triple,
        "Properties" => Meaning::Properties,
        "ByValue" => Meaning::Bytes,
        "*constusize" => Meaning::Numbers,
        "Addresses" | "*constIn" => Meaning::Addresses,
        other => match other.strip_prefix("*const") {
            Some(item) => kind(item).map_or(Meaning::Address, Meaning::Handles),
            None => kind(other).map_or(Meaning::Address, Meaning::Handle),
        },
    }
}

/// An argument or a result, as the log takes it.
pub trait Word: Copy {
    fn word(self) -> u64;

    /// The error code, if this is one.
    fn status(self) -> Status {
        opencl_sys::CL_SUCCESS
    }

    /// The object that this handle stood for, if the app has released it.
    fn released(self, _: &Objects) -> Option<ObjectId> {
        None
    }
}

macro_rules! words {
    ($(impl $(<$generic:ident>)? for $type:ty: |$value:ident| $word:expr $(, $table:ident)?;)*) => {$(
        impl$(<$generic>)? Word for $type {
            #[inline(always)]
            fn word(self) -> u64 {
                let $value = self;
                $word
            }

            $(fn released(self, objects: &Objects) -> Option<ObjectId> {
                objects.$table.released(self).filter(|_| !crate::abi::may_miss_objects())
            })?
        }
    )*};
}

// Events have no ids, so their misuse is found in the log.
words! {
    impl for (): |_nothing| 0;
    impl for u32: |number| number.into();
    impl for u64: |number| number;
    impl for usize: |number| number as u64;
    impl<T> for *const T: |pointer| pointer as u64;
    impl<T> for *mut T: |pointer| pointer as u64;
    impl<H> for Notify<H>: |function| function.map_or(0, |function| function as usize as u64);
    impl for EventNotify: |function| function.map_or(0, |function| function as usize as u64);
    impl for ErrorNotify: |function| function.map_or(0, |function| function as usize as u64);
    impl for ClPlatform: |handle| handle.0 as u64;
    impl for ClDevice: |handle| handle.0 as u64;
    impl for ClContext: |handle| handle.0 as u64, contexts;
    impl for ClQueue: |handle| handle.0 as u64, queues;
    impl for ClEvent: |handle| handle.0 as u64;
    impl for ClMem: |handle| handle.0 as u64, memory;
    impl for ClSampler: |handle| handle.0 as u64, samplers;
    impl for ClProgram: |handle| handle.0 as u64, programs;
    impl for ClKernel: |handle| handle.0 as u64, kernels;
}

impl Word for Status {
    fn word(self) -> u64 {
        i64::from(self) as u64
    }

    fn status(self) -> Status {
        self
    }
}
