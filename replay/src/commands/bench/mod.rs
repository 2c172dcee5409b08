//! `clreplay bench`: times variants of a dispatch from its recorded inputs, and checks what each computes.

mod contest;
mod options;
mod sweep;
mod timer;

use std::path::Path;

use anyhow::{Result, ensure};
use itertools::Itertools;
use trace_format::model::Dispatch;

pub use self::contest::{Contest, Entrant, Variant};
pub use self::options::Options;
use self::timer::Timer;
use crate::analysis::launch::Launch;
use crate::input::{Input, parse_selection};
use crate::pool::choice::{self, Choice};
use crate::pool::{Device, Pool};
use crate::replaying::chosen;
use crate::replaying::vendor::DroppedOptions;
use crate::views::terminal;
use crate::what_if;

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
fn variants(input: &Input, options: &Options, dispatch: &Dispatch, scratch: &Path) -> Result<Vec<(Variant, bool)>> {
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
