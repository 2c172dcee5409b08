//! `clreplay bench`: times variants of a dispatch from its recorded inputs, and checks what each computes.

mod options;
mod sweep;
mod timer;

use std::rc::Rc;

use anyhow::{Result, ensure};
use itertools::Itertools;
use trace_format::model::{Dispatch, DispatchId, NdRange};

pub use self::options::Options;
use self::timer::Timer;
use crate::analysis::launch::Launch;
use crate::analysis::timing::Timing;
use crate::analysis::variation::{LocalSize, Variation};
use crate::analysis::verdict::{Class, Judgement};
use crate::input::{Input, parse_selection};
use crate::pool::choice::{self, Choice};
use crate::pool::{Device, Pool};
use crate::replaying::chosen;
use crate::replaying::vendor::DroppedOptions;
use crate::views::terminal;
use crate::what_if;
use crate::what_if::options::WhatIf;

/// One way to run a dispatch.
#[derive(Clone)]
pub struct Variant {
    /// As the user would ask for it.
    pub what_if: WhatIf,
    pub range: NdRange,
    variation: Rc<Variation>,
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

    fn with_local(&self, local: Option<LocalSize>, recorded: &NdRange) -> Self {
        let mut variation = Variation::clone(&self.variation);
        variation.range.local = local.clone();
        let what_if = WhatIf { local, ..self.what_if.clone() };
        Self { what_if, range: variation.range.apply(recorded), variation: variation.into() }
    }

    fn runs_like(&self, other: &Self) -> bool {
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

/// Gives `report` each contest, in dispatch order. One kernel runs at a time, so that none disturbs another.
pub fn run(input: &Input, options: &Options, mut report: impl FnMut(Contest) -> Result<()>) -> Result<()> {
    let (trace, selection) = (&input.trace, Some(&options.kernel));
    let selected = chosen::all(input, selection)?;
    crate::types::check_casts(input, selection, &options.criteria.casts)?;
    let mut pool = Pool::new(Some(&input.path), options.devices.timeout)?;
    let mut choices = Choice::given(&mut pool, &options.devices.device)?;
    pool.rest();
    let scratch = pool.scratch().to_owned();
    let (mut timer, mut dropped) = (Timer::new(input, pool, options), DroppedOptions::default());
    let mut has_reported = false;
    for found in selected.dispatches {
        let launch = Launch::new(trace, found?.1)?;
        let dispatch = launch.dispatch();
        if launch.is_rejected() && !chosen::is_by_number(input, selection, dispatch.id) {
            continue;
        }
        let asked = variants(input, options, dispatch, &scratch)?;
        let mut entrants = Vec::new();
        for device in &choice::devices(&mut choices, trace, launch.device)? {
            dropped.note(trace, dispatch, device)?;
            entrants.extend(time_all(&mut timer, dispatch, device, &asked)?);
        }
        report(Contest { dispatch: dispatch.id, kernel: launch.kernel().into(), entrants })?;
        has_reported = true;
    }
    dropped.announce();
    ensure!(has_reported, chosen::ALL_REJECTED);
    Ok(())
}

/// Each with whether its local size is to be swept.
fn variants(
    input: &Input,
    options: &Options,
    dispatch: &Dispatch,
    scratch: &std::path::Path,
) -> Result<Vec<(Variant, bool)>> {
    let only = parse_selection(&dispatch.id.to_string())?;
    let variant = |(what_if, is_swept)| {
        let variation = what_if::variation(input, Some(&only), &what_if, &options.criteria, scratch)?;
        let range = variation.range.apply(&dispatch.range);
        Ok((Variant { what_if, range, variation: variation.into() }, is_swept))
    };
    options.combinations().map(variant).collect()
}

fn time_all(
    timer: &mut Timer,
    dispatch: &Dispatch,
    device: &Device,
    asked: &[(Variant, bool)],
) -> Result<Vec<Entrant>> {
    let progress = terminal::progress(0, "timing", false);
    let mut variants = Vec::<Variant>::new();
    for (variant, is_swept) in asked {
        for variant in if *is_swept { timer.sweep(dispatch, device, variant)? } else { vec![variant.clone()] } {
            if !variants.iter().any(|other| other.runs_like(&variant)) {
                variants.push(variant);
            }
        }
    }
    progress.set_length(variants.len() as u64);
    let timed = progress.wrap_iter(variants.into_iter()).map(|variant| timer.time(dispatch.id, device, variant));
    let mut entrants: Vec<_> = timed.try_collect()?;
    // Every speed-up rests on the first, which met the device at its coldest.
    if let [first, _, ..] = &mut entrants[..]
        && first.timing.is_some()
    {
        let again = timer.time(dispatch.id, device, first.variant.clone())?;
        let rank = |entrant: &Entrant| (entrant.judgement.verdict, entrant.median());
        if rank(&again) < rank(first) {
            *first = again;
        }
    }
    Ok(entrants)
}
