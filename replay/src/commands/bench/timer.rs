//! Runs one variant until its time is known.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use trace_format::model::{Dispatch, DispatchId, NdRange, Sizes};
use trace_format::opencl::Properties;

use super::{Entrant, Options, Variant, sweep};
use crate::analysis::support::Features;
use crate::analysis::timing::Timing;
use crate::analysis::variation::{LocalSize, Variation};
use crate::analysis::verdict::{Class, Judgement, Verdict};
use crate::input::Input;
use crate::pool::{Answer, Device, Pool};
use crate::replaying::referee::Referee;
use crate::worker::protocol::{Outputs, Wanted};

/// The runs at the start of a job whose times are not kept, since their memory may be new.
const WARM_UP: u32 = 2;
const FEWEST_RUNS: u32 = 5;
const MOST_RUNS: u32 = 200;
/// For the runs of one variant, with restoring and checking their memory.
const BUDGET: Duration = Duration::from_secs(1);

pub struct Timer<'t> {
    input: &'t Input,
    pool: Pool,
    referee: Referee<'t>,
    runs: Option<u32>,
}

impl<'t> Timer<'t> {
    pub fn new(input: &'t Input, pool: Pool, options: &Options) -> Self {
        let judged = Variation::judged_by(&options.criteria);
        Self { input, pool, referee: Referee::new(&input.trace, &judged), runs: options.runs }
    }

    /// The first job builds the kernel. Without `--runs`, the second shows how many runs the third can afford.
    pub fn time(&mut self, id: DispatchId, device: &Device, variant: Variant) -> Result<Entrant> {
        let (mut judgement, mut outputs) = self.job(id, device, &variant, 1)?;
        let (mut runs, mut timing) = (self.runs.unwrap_or(FEWEST_RUNS), None);
        while let Some(earlier) = outputs {
            let start = Instant::now();
            let (next, later) = self.job(id, device, &variant, WARM_UP + runs)?;
            let affordable = BUDGET.div_duration_f64(start.elapsed() / (WARM_UP + runs)) as u32;
            judgement = merge(judgement, next, later.as_ref().is_some_and(|later| later.hashes != earlier.hashes));
            let laps = later.as_ref().map_or(&[][..], |later| &later.timings.laps);
            timing = Timing::of(&laps[laps.len().saturating_sub(runs as usize)..]);
            outputs = later.filter(|_| self.runs.is_none() && runs == FEWEST_RUNS && affordable > runs);
            runs = affordable.min(MOST_RUNS);
        }
        let judgement = self.referee.review(&mut self.pool, id, device, &variant.variation, judgement)?;
        let timing = timing.filter(|_| judgement.verdict != Verdict::NoInputs);
        Ok(Entrant { device: device.clone(), variant, judgement, timing })
    }

    /// The variant with each local size that is worth trying, or as it is where it does not run at all.
    pub fn sweep(&mut self, dispatch: &Dispatch, device: &Device, auto: &Variant) -> Result<Vec<Variant>> {
        let unchanged = auto.with_local(None, &dispatch.range);
        let fits = unchanged.variation.range.check(&dispatch.range).is_ok();
        let mut variants = Vec::from_iter(fits.then_some(unchanged));
        let mut limits = None;
        for scout in variants.iter().chain([auto]) {
            if limits.is_none() {
                limits = self.limits(dispatch.id, device, scout)?;
            }
        }
        let (Some(limits), Some(global)) = (limits, &auto.range.global) else { return Ok(vec![auto.clone()]) };
        let features = Features::new((*device.info).clone());
        let allows = |local| features.explain_launch(&NdRange { local, ..auto.range.clone() }, &limits).is_none();
        variants.retain(|unchanged| allows(unchanged.range.local.clone()));
        variants.extend(allows(None).then(|| auto.clone()));
        let sizes = sweep::sizes(global, |sizes: &Sizes| allows(Some(sizes.clone())));
        variants.extend(sizes.into_iter().map(|sizes| auto.with_local(Some(LocalSize::Fixed(sizes)), &dispatch.range)));
        Ok(variants)
    }

    /// The work-group info of the variant's kernel, if it runs.
    fn limits(&mut self, id: DispatchId, device: &Device, variant: &Variant) -> Result<Option<Properties>> {
        Ok(self.job(id, device, variant, WARM_UP)?.1.map(|outputs| outputs.timings.work_group))
    }

    fn job(
        &mut self,
        id: DispatchId,
        device: &Device,
        variant: &Variant,
        runs: u32,
    ) -> Result<(Judgement, Option<Outputs>)> {
        self.pool.submit(device, id, true, Wanted { runs, timed: true, ..Wanted::VERDICT }, &variant.variation);
        match self.pool.answer(device)? {
            Answer::Judged(judgement, outputs) => Ok((judgement, outputs)),
            Answer::Unreadable(error) => bail!("cannot read dispatch {id} of {}: {error}", self.input.path.display()),
            Answer::PassedOver => unreachable!("the job runs even if it was rejected"),
        }
    }
}

/// The verdict on two jobs together: a result that was wrong once, even while warming up, is not right.
fn merge(earlier: Judgement, later: Judgement, results_differ: bool) -> Judgement {
    let worse = if earlier.verdict < later.verdict { earlier } else { later };
    if results_differ && worse.verdict.class() == Class::Disagrees && worse.verdict != Verdict::Varies {
        worse.overruled(Verdict::Varies, "runs from the same inputs gave different results")
    } else if worse.verdict == Verdict::Differs {
        // Its reason counts the runs of one job.
        Judgement { reason: None, ..worse }
    } else {
        worse
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Verdict::*;

    #[test]
    fn one_bad_job_spoils_the_verdict() {
        for (earlier, later, results_differ, merged) in [
            (Differs, Identical, true, Varies),
            (Identical, Differs, true, Varies),
            (Differs, Differs, false, Differs),
            (Identical, Crashed, false, Crashed),
            (WithinTolerance, Identical, true, WithinTolerance),
        ] {
            assert_eq!(merge(earlier.into(), later.into(), results_differ).verdict, merged);
        }
    }
}
