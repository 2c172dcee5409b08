//! The parent's side of replaying: a worker process for each driver, jobs sent ahead to keep them busy,
//! and a verdict for the job that kills one.

pub mod choice;
mod drivers;
mod lane;
mod process;

use std::ffi::OsString;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use tempfile::TempDir;
use trace_format::model::DispatchId;

use self::drivers::Driver;
use self::lane::{Lane, NO_DEVICE, Setup};
use crate::analysis::device::DeviceInfo;
use crate::analysis::variation::Variation;
use crate::analysis::verdict::Judgement;
use crate::os;
use crate::worker::probe::Probed;
use crate::worker::protocol::{Job, Outputs, Request, Wanted};

/// A device that a worker can replay on.
#[derive(Clone)]
pub struct Device {
    pub info: Rc<DeviceInfo>,
    /// What results call it. No two devices of a pool have the same.
    pub label: Rc<str>,
    lane: usize,
    position: usize,
}

#[allow(clippy::large_enum_variant, reason = "nearly every answer is a judgement")]
pub enum Answer {
    /// With the outputs, if it ran to its end.
    Judged(Judgement, Option<Outputs>),
    /// The dispatch was rejected when it was recorded, and was not asked for by number.
    PassedOver,
    /// The part of the trace that it needs cannot be read.
    Unreadable(String),
}

pub struct Pool {
    lanes: Vec<Lane>,
    /// For each lane, its devices or why it has none.
    offers: Vec<Result<Vec<Device>, String>>,
    /// For jobs that cannot wait behind those that were sent ahead.
    side_lanes: Vec<Lane>,
    setup: Rc<Setup>,
    _scratch: TempDir,
}

impl Pool {
    /// Starts no process yet. `timeout` is for each run of a kernel.
    pub fn new(trace: Option<&Path>, timeout: Duration) -> Result<Self> {
        let scratch = os::private_folder().context("cannot make a temporary folder")?;
        os::remove_on_signal(scratch.path().to_owned())?;
        let setup = Setup {
            scratch: scratch.path().to_owned(),
            trace: trace.map(Path::to_owned),
            timeout: timeout.into(),
            environment: Vec::new(),
        };
        Ok(Self {
            lanes: Vec::new(),
            offers: Vec::new(),
            side_lanes: Vec::new(),
            setup: setup.into(),
            _scratch: scratch,
        })
    }

    /// The devices of all installed drivers, in the order of their indices. It is an error to have none.
    pub fn installed(&mut self) -> Result<Vec<Device>> {
        self.devices_of(&Driver::installed())
            .context("no OpenCL device is available (on Debian or Ubuntu, install pocl-opencl-icd)")
    }

    fn devices_of(&mut self, drivers: &[Driver]) -> Result<Vec<Device>> {
        // All start before any is waited for, since drivers are slow to load.
        for driver in drivers {
            if !self.lanes.iter().any(|lane| lane.driver == *driver) {
                let mut lane = Lane::new(driver.clone(), self.setup.clone());
                lane.start()?;
                self.lanes.push(lane);
                self.side_lanes.push(Lane::new(driver.clone(), self.setup.clone()));
            }
        }
        for lane in self.offers.len()..self.lanes.len() {
            let offer = self.lanes[lane].devices()?.map(|infos| {
                let mut devices = Vec::<Device>::new();
                for (position, info) in infos.into_iter().enumerate() {
                    let name = info.to_string();
                    let label =
                        match self.known().chain(&devices).filter(|other| other.info.to_string() == name).count() {
                            0 => name,
                            twins => format!("{name} #{}", twins + 1),
                        };
                    devices.push(Device { label: label.into(), info: info.into(), lane, position });
                }
                devices
            });
            self.offers.push(offer);
        }
        let offers = drivers.iter().filter_map(|driver| {
            let (_, offer) = self.lanes.iter().zip(&self.offers).find(|(lane, _)| lane.driver == *driver)?;
            Some(offer.clone().map_err(|reason| format!("{driver}: {reason}")))
        });
        let (devices, reasons): (Vec<_>, Vec<_>) = offers.partition_result();
        if devices.is_empty() {
            bail!("{}", reasons.join("; "));
        }
        Ok(devices.concat())
    }

    /// The drivers that failed to start, each with the reason.
    pub fn broken(&self) -> impl Iterator<Item = String> {
        let reasons =
            self.lanes.iter().zip(&self.offers).filter_map(|(lane, offer)| Some((lane, offer.as_ref().err()?)));
        reasons.filter(|(_, reason)| *reason != NO_DEVICE).map(|(lane, reason)| format!("{}: {reason}", lane.driver))
    }

    /// A private folder that the workers can read, and that goes with the pool.
    pub fn scratch(&self) -> &Path {
        &self.setup.scratch
    }

    /// Every device that has been found so far.
    pub fn known(&self) -> impl Iterator<Item = &Device> {
        self.offers.iter().flatten().flatten()
    }

    /// Ends the workers that have no jobs.
    pub fn rest(&mut self) {
        self.lanes.iter_mut().for_each(Lane::rest);
    }

    /// Drops the jobs that were sent ahead, with the workers that have them.
    pub fn abandon(&mut self) {
        self.lanes.iter_mut().for_each(|lane| *lane = Lane::new(lane.driver.clone(), self.setup.clone()));
    }

    pub fn submit(
        &mut self,
        device: &Device,
        dispatch: DispatchId,
        even_if_rejected: bool,
        wanted: Wanted,
        variation: &Rc<Variation>,
    ) {
        let job = Job { dispatch, device: device.position, even_if_rejected, second_try: false, wanted };
        self.lanes[device.lane].submit(job, variation.clone());
    }

    /// The answer to the oldest job that was submitted to this device's driver.
    pub fn answer(&mut self, device: &Device) -> Result<Answer> {
        if !self.lanes[device.lane].has_answer() {
            self.lanes.iter_mut().for_each(Lane::flush);
        }
        self.lanes[device.lane].answer()
    }

    /// What the typedef of an argument stands for. Asked while this device's driver has no jobs.
    pub fn probe(&mut self, device: &Device, dispatch: DispatchId, argument: usize) -> Result<Probed, String> {
        self.lanes[device.lane].probe(&Request::Probe { device: device.position, dispatch, argument })
    }

    /// Sets the time for each run of a kernel from now on, and gives the old one.
    pub fn set_timeout(&self, timeout: Duration) -> Duration {
        self.setup.timeout.replace(timeout)
    }

    /// Runs one dispatch on a library's first device, in a worker of its own that has these variables.
    pub fn run_apart(
        &self,
        library: &Path,
        environment: Vec<(&'static str, OsString)>,
        timeout: Duration,
        dispatch: DispatchId,
        variation: Variation,
    ) -> Result<Answer> {
        let (scratch, trace) = (self.setup.scratch.clone(), self.setup.trace.clone());
        let setup = Setup { scratch, trace, timeout: timeout.into(), environment };
        let mut lane = Lane::new(Driver::at(library)?, setup.into());
        let job = Job { dispatch, device: 0, even_if_rejected: true, second_try: true, wanted: Wanted::VERDICT };
        lane.submit(job, variation.into());
        lane.answer()
    }

    /// Runs one dispatch now, whatever is waiting.
    pub fn run(
        &mut self,
        device: &Device,
        dispatch: DispatchId,
        wanted: Wanted,
        variation: &Rc<Variation>,
    ) -> Result<Answer> {
        let lane = &mut self.side_lanes[device.lane];
        lane.submit(
            Job { dispatch, device: device.position, even_if_rejected: true, second_try: false, wanted },
            variation.clone(),
        );
        lane.answer()
    }
}
