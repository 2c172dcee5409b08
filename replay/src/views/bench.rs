//! A benchmark's contests, as JSON Lines or as text.

use std::io::{self, Stdout};

use itertools::Itertools;
use serde::Serialize;
use trace_format::model::DispatchId;

use super::replay::Outcome;
use super::replay::evidence::{self, Depth};
use super::replay::table::{letter, print_aligned};
use super::terminal::duration;
use super::terminal::{Output, counted};
use crate::analysis::timing::Timing;
use crate::analysis::variation::{LocalSize, Shape};
use crate::analysis::verdict::{Class, Tally};
use crate::commands::bench::{Contest, Trial, Variant};
use crate::commands::replay::options::{Adjustments, WhatIf};

const LOG_LINES: usize = 12;

#[derive(Serialize)]
struct Json<'a> {
    dispatch: DispatchId,
    kernel: &'a str,
    device: &'a str,
    variant: String,
    source: Option<String>,
    options: Option<&'a String>,
    local: Option<&'a [u64]>,
    best: bool,
    within_noise_of_best: bool,
    speedup: Option<f64>,
    #[serde(flatten)]
    timing: Option<Timing>,
    #[serde(flatten)]
    outcome: Outcome<'a>,
}

pub struct View {
    output: Output<Stdout>,
    json: bool,
    pub tally: Tally,
}

impl View {
    pub fn new(json: bool) -> Self {
        Self { output: Output::stdout(), json, tally: Tally::default() }
    }

    pub fn add(&mut self, contest: &Contest) -> io::Result<()> {
        let is_first = self.tally.total() == 0;
        contest.trials.iter().for_each(|trial| self.tally.add(trial.judgement.verdict));
        if self.json {
            contest.trials.iter().try_for_each(|trial| self.output.json(&json(contest, trial)))?;
        } else {
            if !is_first {
                self.output.line("")?;
            }
            print(contest, &mut self.output)?;
        }
        self.output.flush()
    }
}

fn json<'a>(contest: &'a Contest, trial: &'a Trial) -> Json<'a> {
    let Variant { what_if, range, .. } = &trial.variant;
    Json {
        dispatch: contest.dispatch,
        kernel: &contest.kernel,
        device: &trial.device.label,
        variant: name(&trial.variant),
        source: what_if.source.as_ref().map(|path| path.to_string_lossy().into()),
        options: what_if.options.first(),
        local: range.local.as_deref(),
        best: contest.best().is_some_and(|best| std::ptr::eq(best, trial)),
        within_noise_of_best: contest.is_close(trial),
        speedup: contest.speedup(trial),
        timing: trial.timing,
        outcome: Outcome::of(&trial.judgement),
    }
}

fn print(contest: &Contest, output: &mut Output<Stdout>) -> io::Result<()> {
    let devices = contest.trials.iter().map(|trial| &*trial.device.label).unique().collect_vec();
    let title = |trial: &Trial| match devices.iter().position(|device| *device == &*trial.device.label) {
        Some(column) if devices.len() > 1 => format!("{} {}", letter(column), name(&trial.variant)),
        _ => name(&trial.variant),
    };
    output.line(format_args!("dispatch {} ({}): {}", contest.dispatch, contest.kernel, answer(contest)))?;
    let close = contest.trials.iter().filter(|trial| contest.is_close(trial)).sorted_by_key(|trial| trial.median());
    let close = close.map(title).collect_vec();
    if !close.is_empty() {
        output.line(format_args!("within the noise of that: {}", close.join("; ")))?;
    }
    if let Some(best) = contest.best().map(Trial::median) {
        let is_tempting = |trial: &&Trial| {
            trial.judgement.verdict.class() == Class::Disagrees && trial.timing.is_some() && trial.median() < best
        };
        if let count @ 1.. = contest.trials.iter().filter(is_tempting).count() as u64 {
            output.line(format_args!("{} faster, but wrong", counted(count, "variant is", "variants are")))?;
        }
    }
    for (column, device) in devices.iter().enumerate() {
        let mark = if devices.len() > 1 { letter(column) } else { "on".into() };
        output.line(format_args!("  {mark} {device}"))?;
    }
    output.line("")?;

    let rank = |trial: &&Trial| (!trial.is_right(), trial.timing.is_none(), trial.median());
    let ranked = contest.trials.iter().sorted_by_key(rank).collect_vec();
    let heading = ["variant", "median", "minimum", "spread", "runs", "speed-up", "output"].map(String::from).to_vec();
    let lines = ranked.iter().map(|trial| [vec![title(trial)], cells(contest, trial)].concat());
    print_aligned(&std::iter::once(heading).chain(lines).collect_vec(), output)?;
    if ranked.iter().filter_map(|trial| trial.timing).any(|timing| timing.device_time.is_none()) {
        output.line("* by the host's clock, launch included: the driver's profiling gave no usable time")?;
    }

    if ranked.iter().any(|trial| contest.is_like_baseline(trial) && contest.speedup(trial).is_some()) {
        output.line("a speed-up in brackets is within the noise")?;
    }

    let wrong = ranked.iter().filter(|trial| !trial.is_right() || trial.judgement.reason.is_some());
    let accounts = wrong.map(|trial| {
        let log = trial.judgement.log.iter().flat_map(|log| log.lines().take(LOG_LINES)).map(String::from);
        let mut lines = evidence::lines(&trial.judgement, Depth::Headlines).into_iter().chain(log);
        (title(trial), lines.join("\n"))
    });
    for (account, alike) in &accounts.chunk_by(|(_, account)| account.clone()) {
        output.line("")?;
        output.line(format_args!("{}:", alike.map(|(title, _)| title).join("; ")))?;
        output.block("  ", &account)?;
    }
    Ok(())
}

fn answer(contest: &Contest) -> String {
    let Some((best, timing)) = contest.best().and_then(|best| Some((best, best.timing?))) else {
        return match &contest.trials[..] {
            [only @ Trial { timing: Some(timing), .. }] => format!("{}, but {}", median(timing), outcome(only)),
            [only] => format!("not timed: {}", outcome(only)),
            _ => "no variant is known to give the recorded result, so none is the best".into(),
        };
    };
    if contest.trials.len() == 1 {
        return format!("{}, {}", median(&timing), outcome(best));
    }
    let has_rivals = contest.trials.iter().any(|trial| trial.device.label != best.device.label);
    let place = if has_rivals { format!(" on {}", best.device.label) } else { String::new() };
    let is_sure = contest.baseline(best).is_some_and(|baseline| !contest.is_close(baseline));
    let speedup = contest.speedup(best).filter(|_| is_sure && !best.variant.is_as_recorded());
    let gain = speedup.map(|speedup| format!(", {speedup:.2} times as fast as recorded")).unwrap_or_default();
    format!("fastest is {}{place}: {}{gain}", name(&best.variant), median(&timing))
}

fn median(timing: &Timing) -> String {
    let clock = if timing.device_time.is_some() { "" } else { " by the host's clock" };
    format!("{}{clock}", duration(timing.times().median_ns))
}

fn outcome(trial: &Trial) -> String {
    let verdict = trial.judgement.verdict;
    if verdict.class() == Class::Disagrees { format!("WRONG ({})", verdict.name()) } else { verdict.name().into() }
}

fn cells(contest: &Contest, trial: &Trial) -> Vec<String> {
    let figures = trial.timing.map_or(["-"; 5].map(String::from), |timing| {
        let (times, mark) = (timing.times(), if timing.device_time.is_some() { "" } else { "*" });
        [
            duration(times.median_ns) + mark,
            duration(times.min_ns) + mark,
            format!("{:.1}%", 100. * times.spread),
            timing.runs.to_string(),
            contest.speedup(trial).map_or("-".into(), |speedup| match contest.is_like_baseline(trial) {
                true => format!("({speedup:.2})"),
                false => format!("{speedup:.2}"),
            }),
        ]
    });
    figures.into_iter().chain([outcome(trial)]).collect()
}

/// What sets it apart from the recording.
fn name(variant: &Variant) -> String {
    let WhatIf { source, options, local, adjustments: Adjustments { drop_option, set, global, offset } } =
        &variant.what_if;
    let local = local.iter().map(|local| match local {
        LocalSize::Auto => "local auto".into(),
        LocalSize::Fixed(sizes) => format!("local {}", Shape(&sizes[..])),
    });
    let mut changes = itertools::chain!(
        source.iter().map(|path| path.display().to_string()),
        options.iter().map(|text| text.trim().to_owned()),
        drop_option.iter().map(|pattern| format!("without {pattern}")),
        set.iter().map(|setting| format!("{}={}", setting.argument, setting.value)),
        global.iter().map(|sizes| format!("global {}", Shape(sizes))),
        offset.iter().map(|sizes| format!("offset {}", Shape(sizes))),
        local,
    );
    if variant.is_as_recorded() { "as recorded".into() } else { changes.join(", ") }
}
