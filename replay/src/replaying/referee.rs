//! Keeps a fault of the recording from being blamed on a kernel or a driver.

use std::rc::Rc;

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;
use trace_format::Trace;
use trace_format::model::{self, DispatchId, Id};

use crate::analysis::caveat::Caveats;
use crate::analysis::device::{DeviceInfo, Likeness};
use crate::analysis::launch::Launch;
use crate::analysis::variation::Variation;
use crate::analysis::verdict::{Judgement, Verdict};
use crate::pool::{Answer, Device, Pool, choice};
use crate::worker::protocol::Wanted;

pub struct Referee<'t> {
    trace: &'t Trace,
    caveats: Caveats<'t>,
    unvaried: Rc<Variation>,
    /// This machine's own of each recorded device.
    devices: FxHashMap<Id<model::Device>, Option<Device>>,
}

impl<'t> Referee<'t> {
    pub fn new(trace: &'t Trace, variation: &Variation) -> Self {
        Self {
            trace,
            caveats: Caveats::new(trace),
            unvaried: variation.unvaried().into(),
            devices: FxHashMap::default(),
        }
    }

    pub fn review(
        &mut self,
        pool: &mut Pool,
        id: DispatchId,
        device: &Device,
        variation: &Variation,
        judgement: Judgement,
    ) -> Result<Judgement> {
        if !judgement.verdict.is_symptom() {
            return Ok(judgement);
        }
        let launch = Launch::new(self.trace, self.trace.dispatch(id)?.context("the trace changed during the replay")?)?;
        let (Some(caveat), Some(recorded)) = (self.caveats.find(&launch, &judgement)?, launch.device) else {
            return Ok(judgement);
        };
        let info = DeviceInfo::recorded(self.trace, recorded)?;
        let is_the_recorded_run = device.info.likeness(&info) == Likeness::Same && variation.is_none();
        if !is_the_recorded_run
            && let Some(own) = self.devices.entry(recorded).or_insert_with(|| choice::find_recorded(pool, &info))
            && let Answer::Judged(Judgement { verdict: Verdict::Identical | Verdict::WithinTolerance, .. }, _) =
                pool.run(own, id, Wanted::VERDICT, &self.unvaried)?
        {
            return Ok(judgement);
        }
        Ok(judgement.overruled(caveat.verdict, caveat.reason))
    }
}
