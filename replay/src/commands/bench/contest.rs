//! The variants of one dispatch, and how their times rank.

use std::rc::Rc;

use trace_format::model::{DispatchId, NdRange};

use crate::analysis::timing::Timing;
use crate::analysis::variation::{LocalSize, Variation};
use crate::analysis::verdict::{Class, Judgement};
use crate::pool::Device;
use crate::what_if::options::WhatIf;

/// One way to run a dispatch.
#[derive(Clone)]
pub struct Variant {
    /// As the user would ask for it.
    pub what_if: WhatIf,
    pub range: NdRange,
    pub(super) variation: Rc<Variation>,
}

/// A variant on a device.
pub struct Entrant {
    pub device: Device,
    pub variant: Variant,
    pub judgement: Judgement,
    /// If every run came to its end.
    pub timing: Option<Timing>,
}

/// The entrants of one dispatch. Each device's first is the dispatch as it was recorded.
pub struct Contest {
    pub dispatch: DispatchId,
    pub kernel: String,
    pub entrants: Vec<Entrant>,
}

impl Variant {
    pub fn is_as_recorded(&self) -> bool {
        self.variation.is_none()
    }

    pub(super) fn with_local(&self, local: Option<LocalSize>, recorded: &NdRange) -> Self {
        let mut variation = Variation::clone(&self.variation);
        variation.range.local = local.clone();
        let what_if = WhatIf { local, ..self.what_if.clone() };
        Self { what_if, range: variation.range.apply(recorded), variation: variation.into() }
    }

    pub(super) fn runs_like(&self, other: &Self) -> bool {
        let (this, that) = (&self.variation, &other.variation);
        (&self.range, &this.source, &this.options, &this.arguments)
            == (&other.range, &that.source, &that.options, &that.arguments)
    }
}

impl Entrant {
    pub fn is_right(&self) -> bool {
        self.judgement.verdict.class() == Class::Agrees
    }

    pub fn median(&self) -> Option<u64> {
        self.timing.map(|timing| timing.times().median_ns)
    }
}

impl Contest {
    /// The fastest of those that gave the recorded result.
    pub fn best(&self) -> Option<&Entrant> {
        self.entrants
            .iter()
            .filter(|entrant| entrant.is_right() && entrant.timing.is_some())
            .min_by_key(|entrant| entrant.median())
    }

    /// Whether it is right, and the best is not surely faster.
    pub fn is_close(&self, entrant: &Entrant) -> bool {
        let best = self.best().filter(|best| !std::ptr::eq(*best, entrant)).and_then(|best| best.timing);
        entrant.is_right() && best.zip(entrant.timing).is_some_and(|(best, this)| !best.beats(&this))
    }

    /// The dispatch as it was recorded, on the same device.
    pub fn baseline(&self, entrant: &Entrant) -> Option<&Entrant> {
        self.entrants.iter().find(|other| other.variant.is_as_recorded() && other.device.label == entrant.device.label)
    }

    /// Whether it is neither surely faster nor surely slower than its baseline.
    pub fn is_like_baseline(&self, entrant: &Entrant) -> bool {
        let baseline =
            self.baseline(entrant).filter(|_| !entrant.variant.is_as_recorded()).and_then(|other| other.timing);
        baseline.zip(entrant.timing).is_some_and(|(baseline, this)| !this.beats(&baseline) && !baseline.beats(&this))
    }

    /// How many times faster than its baseline, if one clock timed both.
    pub fn speedup(&self, entrant: &Entrant) -> Option<f64> {
        let (this, baseline) = (entrant.timing?, self.baseline(entrant)?.timing?);
        let is_fair = this.device_time.is_some() == baseline.device_time.is_some();
        is_fair.then(|| baseline.times().median_ns as f64 / this.times().median_ns as f64)
    }
}
