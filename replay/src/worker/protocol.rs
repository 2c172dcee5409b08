//! What a worker and its parent say to each other. Jobs are sent ahead, and answered in order.

use std::io::{self, Read};
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use trace_format::model::DispatchId;

use super::probe::Probed;
use crate::analysis::compare::Criteria;
use crate::analysis::device::DeviceInfo;
use crate::analysis::verdict::Judgement;

const HEADER: usize = size_of::<u32>();

/// How a replay departs from the recording.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Variation {
    pub source: Option<Edit>,
    pub criteria: Criteria,
}

impl Variation {
    /// The run as it was recorded, judged in the same way.
    pub fn unvaried(&self) -> Self {
        Self { criteria: self.criteria.clone(), ..Self::default() }
    }
}

/// A replacement for the source that holds the kernel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    /// What the compiler's messages call it, on one line.
    pub name: String,
    pub text: Vec<u8>,
    /// Headers here take the place of recorded ones.
    pub folder: Option<PathBuf>,
}

impl Edit {
    /// The text, for a compiler that would otherwise name a temporary file of its own.
    pub fn named_text(&self) -> Vec<u8> {
        // Intel's compiler takes no escapes here, so quotes, backslashes and trigraphs have to go.
        let name = self.name.replace(['"', '\\', '?'], "_");
        [format!("#line 1 \"{name}\"\n").as_bytes(), &self.text].concat()
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Job {
    pub dispatch: DispatchId,
    /// The device's position among the driver's.
    pub device: usize,
    /// Run it even if the recorded driver rejected it.
    pub even_if_rejected: bool,
    /// It has killed a worker before: leave nothing out of its hidden state.
    pub second_try: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    Run(Job),
    /// For the jobs that follow.
    Vary(Variation),
    /// This dispatch kills the worker on this device, so it is not to be run for the sake of later ones.
    Avoid(usize, DispatchId),
    /// Asks what the typedef of one argument stands for.
    Probe {
        device: usize,
        dispatch: DispatchId,
        argument: usize,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    /// The first reply.
    Devices(Vec<DeviceInfo>),
    Judged(Judgement),
    Probed(Probed),
    /// The dispatch was rejected when it was recorded.
    PassedOver,
    /// The part of the trace that the job needs cannot be read.
    Unreadable(String),
    /// The last reply of a worker that cannot go on.
    Dying(String),
}

pub fn write_frame(message: &impl Serialize, out: &mut Vec<u8>) {
    let start = out.len();
    out.extend([0; HEADER]);
    trace_format::encode(message, out);
    let len = (out.len() - start - HEADER) as u32;
    out[start..][..HEADER].copy_from_slice(&len.to_le_bytes());
}

/// Whether `bytes` start with a whole frame.
pub fn has_frame(bytes: &[u8]) -> bool {
    bytes.split_first_chunk().is_some_and(|(header, rest)| rest.len() >= u32::from_le_bytes(*header) as usize)
}

/// `None` at the end of the stream.
pub fn read_frame<T: DeserializeOwned>(stream: &mut impl Read) -> io::Result<Option<T>> {
    let mut header = [0; HEADER];
    match stream.read_exact(&mut header) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(None),
        read => read?,
    }
    let mut payload = vec![0; u32::from_le_bytes(header) as usize];
    stream.read_exact(&mut payload)?;
    trace_format::decode(&payload).map(Some).map_err(io::Error::other)
}
