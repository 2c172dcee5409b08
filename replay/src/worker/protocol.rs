//! What a worker and its parent say to each other. Jobs are sent ahead, and answered in order.

use std::collections::BTreeMap;
use std::io::{self, Read};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use trace_format::Hash;
use trace_format::model::DispatchId;

use super::probe::Probed;
use super::stopwatch::Timings;
use crate::analysis::device::DeviceInfo;
use crate::analysis::variation::Variation;
use crate::analysis::verdict::Judgement;

const HEADER: usize = size_of::<u32>();

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Job {
    pub dispatch: DispatchId,
    /// The device's position among the driver's.
    pub device: usize,
    /// Run it even if the recorded driver rejected it.
    pub even_if_rejected: bool,
    /// It has killed a worker before: leave nothing out of its hidden state.
    pub second_try: bool,
    pub wanted: Wanted,
}

/// What a job asks for beside a verdict. Unlike a [`Variation`], changing it costs no build.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Wanted {
    /// How often to run it, each time from the same inputs.
    pub runs: u32,
    /// Whether to send [`Outputs::bytes`].
    pub bytes: bool,
    /// Whether to send [`Outputs::timings`].
    pub timed: bool,
}

impl Wanted {
    pub const VERDICT: Self = Self { runs: 1, bytes: false, timed: false };
}

/// The arena after a run, to compare with another run's or to keep.
#[derive(Clone, Debug, Default)]
pub struct Outputs {
    /// One for each region. Padding, such as the fourth lane of three, is hashed as it was recorded.
    pub hashes: Vec<Hash>,
    /// If they were wanted, the regions that differ from the recorded post or, without one, from the pre.
    pub bytes: BTreeMap<usize, Vec<u8>>,
    /// If they were wanted, of the runs that kept their memory: those that confirm a mismatch are left out.
    pub timings: Box<Timings>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    Run(Job),
    /// For the jobs that follow.
    Vary(Box<Variation>),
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
    /// The next piece of a region of [`Outputs::bytes`], for the judgement that follows.
    Bytes(usize, ByteBuf),
    /// [`Outputs::timings`], for the judgement that follows.
    Timed(Timings),
    /// With [`Outputs::hashes`], if it ran to its end.
    Judged(Judgement, Option<Vec<Hash>>),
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
