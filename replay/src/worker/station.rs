//! What all the contexts on one device share.

use std::cell::RefCell;
use std::path::Path;

use rustc_hash::FxHashMap;
use trace_format::model::{Device, Id};
use trace_format::{Result, Trace};

use super::beacon::Beacon;
use super::cl;
use super::printout::Printout;
use super::probe::Probes;
use super::protocol::Wanted;
use super::stopwatch::Stopwatch;
use crate::analysis::device::{DeviceInfo, Likeness};
use crate::analysis::launch::Launch;
use crate::analysis::support::Features;
use crate::analysis::variation::Variation;

pub struct Station<'a> {
    pub trace: &'a Trace,
    /// The worker's private folder.
    pub folder: &'a Path,
    pub beacon: &'a Beacon,
    pub printout: &'a Printout,
    pub device: cl::Device,
    pub features: Features,
    pub is_pocl: bool,
    pub variation: Variation,
    /// By the job at hand.
    pub wanted: Wanted,
    pub probes: Probes,
    pub stopwatch: Stopwatch,
    likeness: RefCell<FxHashMap<Id<Device>, Likeness>>,
}

impl<'a> Station<'a> {
    pub fn new(
        trace: &'a Trace,
        folder: &'a Path,
        beacon: &'a Beacon,
        printout: &'a Printout,
        device: cl::Device,
        variation: Variation,
    ) -> Self {
        let features = Features::new(device.info());
        Self {
            trace,
            folder,
            beacon,
            printout,
            device,
            is_pocl: features.info.is_pocl(),
            features,
            variation,
            wanted: Wanted::VERDICT,
            probes: Probes::default(),
            stopwatch: Stopwatch::default(),
            likeness: RefCell::default(),
        }
    }

    /// How near this device is to a recorded one.
    pub fn likeness(&self, recorded: Id<Device>) -> Result<Likeness> {
        if let Some(known) = self.likeness.borrow().get(&recorded) {
            return Ok(*known);
        }
        let likeness = DeviceInfo::recorded(self.trace, recorded)?.likeness(&self.features.info);
        self.likeness.borrow_mut().insert(recorded, likeness);
        Ok(likeness)
    }

    /// Whether the dispatch was recorded on another device, or with another version of the driver.
    pub fn is_elsewhere(&self, launch: &Launch) -> Result<bool> {
        launch.device.map_or(Ok(false), |device| Ok(self.likeness(device)? != Likeness::Same))
    }
}
