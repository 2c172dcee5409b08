use serde::{Deserialize, Serialize};

use super::{Device, Id};
use crate::Contents;

/// One step in making a program. A step refers only to recipes with lower ids. Options are the app's
/// own, without the one that the layer adds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Recipe {
    /// The app's strings, joined.
    Source(Contents),
    Il(Contents),
    Binaries(Vec<Binary>),
    /// Kernel names, separated by semicolons.
    BuiltIn(String),
    /// `clBuildProgram`.
    Build(Compilation),
    /// `clCompileProgram`.
    Compile(Compilation),
    Link {
        inputs: Vec<Id<Recipe>>,
        options: Vec<u8>,
    },
}

impl Recipe {
    /// The sources, headers and binaries of this step alone.
    pub fn texts(&self) -> Vec<Contents> {
        match self {
            Self::Source(text) | Self::Il(text) => vec![*text],
            Self::Binaries(binaries) => binaries.iter().map(|binary| binary.bytes).collect(),
            Self::Build(step) | Self::Compile(step) => step.headers().map(|header| header.text).collect(),
            Self::BuiltIn(_) | Self::Link { .. } => Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Binary {
    pub device: Id<Device>,
    pub bytes: Contents,
    /// The build, compile or link that gave these bytes, if it happened in this run.
    pub origin: Option<Id<Recipe>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Compilation {
    pub input: Id<Recipe>,
    pub options: Vec<u8>,
    /// Specialisation constants by id.
    pub constants: Vec<(u32, Vec<u8>)>,
    /// The headers given to `clCompileProgram`, by their include names.
    pub embedded: Vec<Header>,
    pub includes: Includes,
}

impl Compilation {
    /// The embedded ones, and then the files.
    pub fn headers(&self) -> impl Iterator<Item = &Header> {
        self.embedded.iter().chain(&self.includes.files)
    }
}

/// The files that the compiler could reach through `#include`, whether or not its conditions let it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Includes {
    /// What relative `-I` options and include names start from. Empty where nothing is included.
    pub working_directory: Vec<u8>,
    /// By absolute path, with `.` and `..` resolved in the text of the path. One that is reached through
    /// another folder, as in `sub/../a.h`, is listed again under that path.
    pub files: Vec<Header>,
    /// Directives for which no file was found, as written. Most lie in branches that are not compiled.
    pub unresolved: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub path: Vec<u8>,
    pub text: Contents,
}
