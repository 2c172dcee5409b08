//! `clreplay explain`: chooses dispatches and devices, and has the experiments made on them.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::Result;
use itertools::Itertools;
use trace_format::State;
use trace_format::model::{Dispatch, DispatchId};
use trace_format::selection::Selection;

use crate::analysis::compare::Criteria;
use crate::analysis::device::DeviceInfo;
use crate::analysis::launch::Launch;
use crate::analysis::variation::Variation;
use crate::analysis::verdict::{Class, Tally, Verdict};
use crate::experiments::{self, Diagnosis, Outcome, Subject};
use crate::input::{Input, parse_selection};
use crate::pool::choice::{self, Choice};
use crate::pool::{Answer, Device, Pool};
use crate::replaying::chosen;
use crate::replaying::options::Devices;
use crate::replaying::referee::Referee;
use crate::views::terminal;
use crate::worker::protocol::Wanted;

/// How many dispatches are sent ahead in the search for one that differs.
const WINDOW: usize = 256;
const BASELINE_RUNS: u32 = 4;
/// A changed kernel may hang. It gets this long, or this many times what the unchanged runs took.
const LEAST_LIMIT: Duration = Duration::from_secs(5);
const SLOWDOWN: u32 = 5;

#[derive(clap::Args)]
pub struct Options {
    /// The trace to read
    pub trace: PathBuf,
    /// The dispatches to explain [default: the first that differs, varies or dies]
    #[arg(short, long, value_name = "SEL", value_parser = parse_selection)]
    kernel: Option<Selection>,
    #[command(flatten)]
    devices: Devices,
    /// Print JSON Lines
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    criteria: Criteria,
}

pub struct Explanation {
    pub dispatch: DispatchId,
    pub kernel: String,
    /// The device in question, and then the recorded one if that is another and is present.
    pub subjects: Vec<Subject>,
    pub diagnosis: Diagnosis,
}

#[derive(Default)]
pub struct Summary {
    /// The verdicts of a search that found nothing to explain.
    pub searched: Option<Tally>,
    has_cause: bool,
    has_gap: bool,
}

impl Summary {
    pub fn exit_status(&self) -> u8 {
        match (&self.searched, self.has_cause, self.has_gap) {
            (Some(tally), ..) => tally.exit_status(),
            (None, true, _) => 1,
            (None, false, true) => 3,
            (None, false, false) => 0,
        }
    }
}

struct Explainer<'a> {
    input: &'a Input,
    pool: Pool,
    choices: Vec<Choice>,
    referee: Referee<'a>,
    unvaried: Rc<Variation>,
}

pub fn run(input: &Input, options: &Options, mut report: impl FnMut(&Explanation) -> Result<()>) -> Result<Summary> {
    let mut dispatches = chosen::all(input, options.kernel.as_ref())?.dispatches;
    crate::types::check_casts(input, options.kernel.as_ref(), &options.criteria.casts)?;
    let mut explainer = Explainer::new(input, options)?;
    let mut summary = Summary::default();
    if options.kernel.is_none() {
        let mut tally = Tally::default();
        let Some(first) = explainer.search(&mut tally)? else {
            return Ok(Summary { searched: Some(tally), ..summary });
        };
        explainer.pool.abandon();
        dispatches = Box::new([Ok((0, first))].into_iter());
    }
    for found in dispatches {
        let launch = Launch::new(&input.trace, found?.1)?;
        let explanation = explainer.explain(&launch, options)?;
        summary.has_cause |= !explanation.diagnosis.conclusions.is_empty();
        summary.has_gap |= explanation.subjects[0].baseline.judgement.verdict.class() == Class::NotCompared;
        report(&explanation)?;
    }
    Ok(summary)
}

impl<'a> Explainer<'a> {
    fn new(input: &'a Input, options: &Options) -> Result<Self> {
        let mut pool = Pool::new(Some(&input.path), options.devices.timeout)?;
        let choices = Choice::given(&mut pool, &options.devices.device)?;
        let unvaried = Rc::new(Variation::judged_by(&options.criteria));
        Ok(Self { input, pool, choices, referee: Referee::new(&input.trace, &unvaried), unvaried })
    }

    fn devices(&mut self, dispatch: &Dispatch) -> Result<Vec<Device>> {
        let (trace, recorded) = (&self.input.trace, Launch::device_of(&self.input.trace, dispatch)?);
        choice::devices(&mut self.choices, trace, recorded)
    }

    fn answer(&mut self, id: DispatchId, device: &Device) -> Result<Option<Outcome>> {
        let Outcome { judgement, outputs } = match self.pool.answer(device)? {
            Answer::PassedOver => return Ok(None),
            answer => Outcome::of(answer)?,
        };
        let judgement = self.referee.review(&mut self.pool, id, device, &self.unvaried, judgement)?;
        Ok(Some(Outcome { judgement, outputs }))
    }

    /// The first dispatch that differs, varies or dies now, or that the recorded run died in.
    fn search(&mut self, tally: &mut Tally) -> Result<Option<Dispatch>> {
        let mut selected = chosen::all(self.input, None)?;
        let progress = terminal::progress(selected.candidates, "looking for a difference", false);
        let mut sent = VecDeque::new();
        loop {
            for found in selected.dispatches.by_ref().take(WINDOW - sent.len()) {
                let (position, dispatch) = found?;
                let devices = self.devices(&dispatch)?;
                devices
                    .iter()
                    .for_each(|device| self.pool.submit(device, dispatch.id, false, Wanted::VERDICT, &self.unvaried));
                sent.push_back((position, dispatch, devices));
            }
            let Some((position, dispatch, devices)) = sent.pop_front() else { return Ok(None) };
            progress.set_position(position);
            for device in &devices {
                let Some(outcome) = self.answer(dispatch.id, device)? else { continue };
                let verdict = outcome.judgement.verdict;
                let died_then = || anyhow::Ok(self.input.trace.recorded(dispatch.clone())?.state == State::Unfinished);
                if verdict.is_symptom() || verdict == Verdict::NoReference && died_then()? {
                    return Ok(Some(dispatch));
                }
                tally.add(verdict);
            }
        }
    }

    fn explain(&mut self, launch: &Launch, options: &Options) -> Result<Explanation> {
        let (trace, id) = (&self.input.trace, launch.dispatch().id);
        let progress = terminal::progress(experiments::STEPS, "replaying", false);
        let recorded = launch.device.map(|device| DeviceInfo::recorded(trace, device)).transpose()?;
        let home = recorded.as_ref().and_then(|recorded| choice::find_recorded(&mut self.pool, recorded));
        let is_home = |device: &Device| home.as_ref().is_some_and(|home| home.label == device.label);
        let mut devices = self.devices(launch.dispatch())?;
        devices.retain(|device| !is_home(device));
        devices.extend(home.clone());

        let (start, wanted) = (Instant::now(), Wanted { runs: BASELINE_RUNS, ..Wanted::VERDICT });
        devices.iter().for_each(|device| self.pool.submit(device, id, true, wanted, &self.unvaried));
        let mut all = Vec::new();
        for device in devices {
            all.extend(self.answer(id, &device)?.map(|baseline| Subject { device, baseline }));
        }
        // Of several devices, the first with something to explain is the one in question.
        let at_home = all.pop_if(|last| is_home(&last.device));
        let worst = all
            .iter()
            .position_min_by_key(|one| (!one.baseline.judgement.verdict.is_symptom(), one.baseline.outputs.is_none()));
        let away = worst.map(|worst| all.remove(worst));
        let subjects = away.into_iter().chain(at_home).collect_vec();

        let baseline = &subjects[0].baseline;
        let is_judged =
            baseline.judgement.verdict != Verdict::NoInputs && (baseline.outputs.is_some() || baseline.died());
        let mut diagnosis = Diagnosis::default();
        if is_judged {
            let hangs = subjects.iter().any(|subject| subject.baseline.judgement.verdict == Verdict::Timeout);
            let limit = if hangs { LEAST_LIMIT } else { LEAST_LIMIT.max(start.elapsed() * SLOWDOWN) };
            let usual = self.pool.set_timeout(limit.min(options.devices.timeout));
            diagnosis = experiments::diagnose(trace, launch, &mut self.pool, &options.criteria, &subjects, &progress)?;
            self.pool.set_timeout(usual);
        } else {
            diagnosis.skip("every experiment", "the dispatch cannot be replayed on this device");
        }
        if let (None, Some(recorded)) = (&home, recorded) {
            diagnosis.skip("experiments on the recorded device", format!("{recorded} is absent"));
        }
        for Subject { device, baseline } in all.iter().filter(|other| !other.baseline.is_as_recorded()) {
            let reason = format!("its verdict is {}; give it as the only --device", baseline.judgement.verdict.name());
            diagnosis.skip(format!("experiments on {}", device.label), reason);
        }
        Ok(Explanation { dispatch: id, kernel: launch.kernel().to_owned(), subjects, diagnosis })
    }
}
