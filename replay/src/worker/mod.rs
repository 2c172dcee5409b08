//! The process that replays dispatches on one driver. Kernels crash and hang, and some drivers cannot
//! share a process, so this is the only code that calls OpenCL.

mod arena;
mod arguments;
pub mod beacon;
mod builder;
mod cl;
mod failure;
mod guards;
mod judge;
mod leftovers;
mod memory;
mod mirror;
pub mod printout;
pub mod probe;
mod programs;
pub mod protocol;
mod session;
mod station;
pub mod stopwatch;

use std::io::{BufReader, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use rustc_hash::FxHashSet;
use trace_format::Trace;

use self::beacon::{Beacon, Stage};
use self::failure::Failure;
use self::judge::Judge;
use self::printout::Printout;
use self::protocol::{Reply, Request};
use self::station::Station;
use crate::analysis::variation::Variation;
use crate::os;

/// The hidden command that starts a worker.
pub const COMMAND: &str = "internal-worker";
/// A region may be larger than any message.
const PIECE: usize = 1 << 20;

#[derive(clap::Args)]
pub struct Options {
    /// A private folder, which the parent removes.
    folder: PathBuf,
    /// Absent for a worker that is only asked for its devices.
    trace: Option<PathBuf>,
}

/// Announces the driver's devices, then answers each job in turn until the parent hangs up.
pub fn serve(options: &Options) -> Result<()> {
    let channel = os::take_channel()?;
    let mut frame = Vec::new();
    let mut send = |reply: &Reply| {
        frame.clear();
        protocol::write_frame(reply, &mut frame);
        (&channel).write_all(&frame)
    };
    let beacon = Beacon::open(&options.folder)?;
    let printout = Printout::open(&options.folder)?;
    let trace = options.trace.as_deref().map(Trace::open).transpose()?;
    let devices = match cl::Device::all() {
        Ok(devices) => devices,
        Err(reason) => return Ok(send(&Reply::Dying(reason))?),
    };
    send(&Reply::Devices(devices.iter().map(cl::Device::info).collect()))?;

    let mut requests = BufReader::new(&channel);
    let mut fatal = FxHashSet::default();
    let mut judges: Vec<Option<Judge>> = devices.iter().map(|_| None).collect();
    let mut variation = Variation::default();
    while let Some(request) = protocol::read_frame(&mut requests)? {
        let job = match request {
            Request::Run(job) => job,
            Request::Vary(next) => {
                variation = *next;
                fatal.clear();
                judges.iter_mut().for_each(|judge| drop(judge.take_if(|judge| !judge.adopt(&variation))));
                continue;
            }
            Request::Avoid(device, dispatch) => {
                fatal.insert((device, dispatch));
                continue;
            }
            Request::Probe { device, dispatch, argument } => {
                let station = |(trace, &device)| {
                    Station::new(trace, &options.folder, &beacon, &printout, device, Variation::default())
                };
                let station = trace.as_ref().zip(devices.get(device)).map(station);
                send(&Reply::Probed(station.and_then(|station| station.probe_argument(dispatch, argument))))?;
                continue;
            }
        };
        let trace = trace.as_ref().context("the worker was given no trace")?;
        let judge = judges.get_mut(job.device).context("the driver has lost a device")?.get_or_insert_with(|| {
            Judge::new(Station::new(trace, &options.folder, &beacon, &printout, devices[job.device], variation.clone()))
        });
        beacon.enter(Stage::Preparing, job.dispatch);
        let reply = match judge.judge(&job, &|dispatch| fatal.contains(&(job.device, dispatch))) {
            Ok(None) => Reply::PassedOver,
            Ok(Some((judgement, outputs))) => {
                for (region, bytes) in outputs.bytes {
                    bytes.chunks(PIECE).try_for_each(|piece| send(&Reply::Bytes(region, piece.to_vec().into())))?;
                }
                if job.wanted.timed {
                    send(&Reply::Timed(*outputs.timings))?;
                }
                Reply::Judged(judgement, Some(outputs.hashes))
            }
            Err(Failure::Verdict(judgement)) => Reply::Judged(*judgement, None),
            Err(Failure::Unreadable(error)) => Reply::Unreadable(error.to_string()),
            Err(Failure::DeviceLost(reason)) => {
                send(&Reply::Dying(reason))?;
                // Releasing the objects of a lost device can hang.
                std::process::abort();
            }
        };
        send(&reply)?;
    }
    Ok(())
}
