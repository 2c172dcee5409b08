//! The recorder's settings. The layer reads them from the environment; `clreplay record` checks its
//! options with the same parsers, and sets the same variables.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use bytesize::ByteSize;

use crate::Keep;
use crate::selection::{Purpose, Selection};

/// One setting: its variable, and what `--help` says of it.
pub struct Variable {
    pub name: &'static str,
    pub help: &'static str,
}

/// The variables that switch libraries' kernel caches off, less those that the user has set. With a warm
/// cache a library loads binaries, whose source would never reach the trace.
pub fn kernel_cache_switches() -> impl Iterator<Item = (&'static str, &'static str)> {
    let switches = [("PYOPENCL_NO_CACHE", "1"), ("OPENCV_OPENCL_CACHE_ENABLE", "0")];
    switches.into_iter().filter(|(name, _)| std::env::var_os(name).is_none())
}

pub const OUTPUT: Variable = Variable {
    name: "CLINTERCEPT_OUTPUT",
    help: "The trace's path; %p is the process id, %q{NAME} an environment variable [default: trace.bin]",
};
pub const KERNEL: Variable = Variable {
    name: "CLINTERCEPT_KERNEL",
    help: "Keep contents only for these dispatches; the others stay listed and keep their numbers [default: all]",
};
pub const CONTENTS: Variable =
    Variable { name: "CLINTERCEPT_CONTENTS", help: "What to keep of memory: full or hashes [default: full]" };
pub const MAX_SIZE: Variable = Variable {
    name: "CLINTERCEPT_MAX_SIZE",
    help: "Past this size, such as 500M or 2GiB, go on with hashes [default: 32 GiB or half the free disk, whichever is less]",
};
pub const FILL: Variable = Variable {
    name: "CLINTERCEPT_FILL",
    help: "Fill memory that the program leaves uninitialised: zero, nan, or a hex pattern such as deadbeef [default: off]",
};
pub const CALLS: Variable =
    Variable { name: "CLINTERCEPT_CALLS", help: "Log every API call, not only failures and the lifetimes of objects" };
/// Set by `clreplay record`: a file to which each process that starts a trace appends its path and a NUL.
pub const REPORT_VARIABLE: &str = "CLINTERCEPT_REPORT";
/// Set for processes that must not be recorded though they inherit the layer, such as replay workers.
pub const OFF_VARIABLE: &str = "CLINTERCEPT_OFF";

#[derive(Debug)]
pub struct Settings {
    pub output: PathBuf,
    pub selection: Option<Selection>,
    pub keep: Keep,
    pub max_size: Option<u64>,
    pub fill: Option<Vec<u8>>,
    pub logs_calls: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("{variable}={value:?}: {problem}")]
pub struct BadSetting {
    pub variable: &'static str,
    pub value: OsString,
    pub problem: String,
}

type Parsed<T> = Result<T, String>;

impl Settings {
    /// Reads the settings of process `pid` through `lookup`. An empty variable counts as unset.
    pub fn read(pid: u32, lookup: impl Fn(&OsStr) -> Option<OsString>) -> Result<Self, BadSetting> {
        fn setting<T>(
            variable: &Variable,
            value: Option<OsString>,
            parse: impl Fn(&OsStr) -> Parsed<T>,
        ) -> Result<Option<T>, BadSetting> {
            let Some(value) = value.filter(|value| !value.is_empty()) else { return Ok(None) };
            parse(&value).map(Some).map_err(|problem| BadSetting { variable: variable.name, value, problem })
        }
        let value = |variable: &Variable| lookup(variable.name.as_ref());
        let word = |text: &OsStr| text.to_string_lossy().trim().to_ascii_lowercase();
        let selection = |text: &OsStr| {
            Selection::parse(&text.to_string_lossy(), Purpose::Recording).map_err(|error| error.to_string())
        };
        Ok(Self {
            output: setting(&OUTPUT, value(&OUTPUT), |text| expand_output(text, pid, &lookup))?
                .unwrap_or_else(|| "trace.bin".into()),
            selection: setting(&KERNEL, value(&KERNEL), selection)?,
            keep: setting(&CONTENTS, value(&CONTENTS), |text| parse_keep(&word(text)))?.unwrap_or(Keep::Bytes),
            max_size: setting(&MAX_SIZE, value(&MAX_SIZE), |text| parse_size(&word(text)))?,
            fill: setting(&FILL, value(&FILL), |text| parse_fill(&word(text)))?.flatten(),
            logs_calls: setting(&CALLS, value(&CALLS), |text| parse_switch(&word(text)))?.unwrap_or(false),
        })
    }
}

fn expand_output(template: &OsStr, pid: u32, lookup: impl Fn(&OsStr) -> Option<OsString>) -> Parsed<PathBuf> {
    let mut path = Vec::new();
    let mut rest = template.as_bytes();
    loop {
        rest = match rest {
            [] => return Ok(OsString::from_vec(path).into()),
            [b'%', b'p', after @ ..] => {
                path.extend(pid.to_string().bytes());
                after
            }
            [b'%', b'q', b'{', after @ ..] => {
                let end = after.iter().position(|&byte| byte == b'}').ok_or("`%q{` lacks its `}`")?;
                let name = OsStr::from_bytes(&after[..end]);
                path.extend(
                    lookup(name).ok_or_else(|| format!("the variable {} is not set", name.display()))?.into_vec(),
                );
                &after[end + 1..]
            }
            [byte @ b'%', b'%', after @ ..] | [byte, after @ ..] => {
                path.push(*byte);
                after
            }
        };
    }
}

fn parse_keep(word: &str) -> Parsed<Keep> {
    match word {
        "full" => Ok(Keep::Bytes),
        "hashes" => Ok(Keep::Hashes),
        _ => Err("it must be `full` or `hashes`".into()),
    }
}

fn parse_switch(word: &str) -> Parsed<bool> {
    match word {
        "1" | "on" | "yes" | "true" | "all" => Ok(true),
        "0" | "off" | "no" | "false" => Ok(false),
        _ => Err("it must be `on` or `off`".into()),
    }
}

fn parse_size(word: &str) -> Parsed<u64> {
    word.parse::<ByteSize>().map(|size| size.0).map_err(|_| "it must be a size such as 500M or 2GiB".into())
}

/// The bytes of the pattern, in the order written.
fn parse_fill(word: &str) -> Parsed<Option<Vec<u8>>> {
    let digits = match word {
        "off" => return Ok(None),
        "zero" => "00",
        // A NaN as a half, a float and a double alike.
        "nan" => "ff",
        _ => word.trim_start_matches("0x"),
    };
    let pattern =
        hex::decode(digits.replace(' ', "")).ok().filter(|bytes| bytes.len().is_power_of_two() && bytes.len() <= 128);
    Ok(Some(pattern.ok_or("it must be `zero`, `nan`, or 1, 2, 4, ... 128 bytes in hex, such as deadbeef")?))
}
