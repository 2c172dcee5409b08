//! A benchmark's contests, as JSON Lines or as text.

use std::io::{self, Stdout};

use itertools::Itertools;
use serde::Serialize;
use trace_format::model::DispatchId;

use super::judgement::{self, Depth};
use super::terminal::{Output, counted, duration, letter};
use crate::analysis::sizes::Crossed;
use crate::analysis::timing::Timing;
use crate::analysis::variation::LocalSize;
use crate::analysis::verdict::{Class, Tally};
use crate::commands::bench::{Contest, Entrant, Variant};
use crate::what_if::options::{Adjustments, WhatIf};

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
    outcome: judgement::Json<'a>,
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
        contest.entrants.iter().for_each(|entrant| self.tally.add(entrant.judgement.verdict));
        if self.json {
            contest.entrants.iter().try_for_each(|entrant| self.output.json(&json(contest, entrant)))?;
        } else {
            if !is_first {
                self.output.line("")?;
            }
            print(contest, &mut self.output)?;
        }
        self.output.flush()
    }
}

fn json<'a>(contest: &'a Contest, entrant: &'a Entrant) -> Json<'a> {
    let Variant { what_if, range, .. } = &entrant.variant;
    Json {
        dispatch: contest.dispatch,
        kernel: &contest.kernel,
        device: &entrant.device.label,
        variant: name(&entrant.variant),
        source: what_if.source.as_ref().map(|path| path.to_string_lossy().into()),
        options: what_if.options.first(),
        local: range.local.as_deref(),
        best: contest.best().is_some_and(|best| std::ptr::eq(best, entrant)),
        within_noise_of_best: contest.is_close(entrant),
        speedup: contest.speedup(entrant),
        timing: entrant.timing,
        outcome: judgement::Json::of(&entrant.judgement),
    }
}

fn print(contest: &Contest, output: &mut Output<Stdout>) -> io::Result<()> {
    let devices = contest.entrants.iter().map(|entrant| &*entrant.device.label).unique().collect_vec();
    let title = |entrant: &Entrant| match devices.iter().position(|device| *device == &*entrant.device.label) {
        Some(column) if devices.len() > 1 => format!("{} {}", letter(column), name(&entrant.variant)),
        _ => name(&entrant.variant),
    };
    output.line(format_args!("dispatch {} ({}): {}", contest.dispatch, contest.kernel, answer(contest)))?;
    let close =
        contest.entrants.iter().filter(|entrant| contest.is_close(entrant)).sorted_by_key(|entrant| entrant.median());
    let close = close.map(title).collect_vec();
    if !close.is_empty() {
        output.line(format_args!("within the noise of that: {}", close.join("; ")))?;
    }
    if let Some(best) = contest.best().map(Entrant::median) {
        let is_tempting = |entrant: &&Entrant| {
            entrant.judgement.verdict.class() == Class::Disagrees && entrant.timing.is_some() && entrant.median() < best
        };
        if let count @ 1.. = contest.entrants.iter().filter(is_tempting).count() as u64 {
            output.line(format_args!("{} faster, but wrong", counted(count, "variant is", "variants are")))?;
        }
    }
    for (column, device) in devices.iter().enumerate() {
        let mark = if devices.len() > 1 { letter(column) } else { "on".into() };
        output.line(format_args!("  {mark} {device}"))?;
    }
    output.line("")?;

    let rank = |entrant: &&Entrant| (!entrant.is_right(), entrant.timing.is_none(), entrant.median());
    let ranked = contest.entrants.iter().sorted_by_key(rank).collect_vec();
    let heading = ["variant", "median", "minimum", "spread", "runs", "speed-up", "output"].map(String::from).to_vec();
    let lines = ranked.iter().map(|entrant| [vec![title(entrant)], cells(contest, entrant)].concat());
    output.table(&std::iter::once(heading).chain(lines).collect_vec())?;
    if ranked.iter().filter_map(|entrant| entrant.timing).any(|timing| timing.device_time.is_none()) {
        output.line("* by the host's clock, launch included: the driver's profiling gave no usable time")?;
    }

    if ranked.iter().any(|entrant| contest.is_like_baseline(entrant) && contest.speedup(entrant).is_some()) {
        output.line("a speed-up in brackets is within the noise")?;
    }

    let wrong = ranked.iter().filter(|entrant| !entrant.is_right() || entrant.judgement.reason.is_some());
    let accounts = wrong.map(|entrant| {
        let log = entrant.judgement.log.iter().flat_map(|log| log.lines().take(LOG_LINES)).map(String::from);
        let mut lines = judgement::lines(&entrant.judgement, Depth::Headlines).into_iter().chain(log);
        (title(entrant), lines.join("\n"))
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
        return match &contest.entrants[..] {
            [only @ Entrant { timing: Some(timing), .. }] => format!("{}, but {}", median(timing), outcome(only)),
            [only] => format!("not timed: {}", outcome(only)),
            _ => "no variant is known to give the recorded result, so none is the best".into(),
        };
    };
    if contest.entrants.len() == 1 {
        return format!("{}, {}", median(&timing), outcome(best));
    }
    let has_rivals = contest.entrants.iter().any(|entrant| entrant.device.label != best.device.label);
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

fn outcome(entrant: &Entrant) -> String {
    let verdict = entrant.judgement.verdict;
    if verdict.class() == Class::Disagrees { format!("WRONG ({})", verdict.name()) } else { verdict.name().into() }
}

fn cells(contest: &Contest, entrant: &Entrant) -> Vec<String> {
    let figures = entrant.timing.map_or(["-"; 5].map(String::from), |timing| {
        let (times, mark) = (timing.times(), if timing.device_time.is_some() { "" } else { "*" });
        [
            duration(times.median_ns) + mark,
            duration(times.min_ns) + mark,
            format!("{:.1}%", 100. * times.spread),
            timing.runs.to_string(),
            contest.speedup(entrant).map_or("-".into(), |speedup| match contest.is_like_baseline(entrant) {
                true => format!("({speedup:.2})"),
                false => format!("{speedup:.2}"),
            }),
        ]
    });
    figures.into_iter().chain([outcome(entrant)]).collect()
}

/// What sets it apart from the recording.
fn name(variant: &Variant) -> String {
    let WhatIf { source, options, local, adjustments: Adjustments { drop_option, set, global, offset } } =
        &variant.what_if;
    let local = local.iter().map(|local| match local {
        LocalSize::Auto => "local auto".into(),
        LocalSize::Fixed(sizes) => format!("local {}", Crossed(&sizes[..])),
    });
    let mut changes = itertools::chain!(
        source.iter().map(|path| path.display().to_string()),
        options.iter().map(|text| text.trim().to_owned()),
        drop_option.iter().map(|pattern| format!("without {pattern}")),
        set.iter().map(|setting| format!("{}={}", setting.argument, setting.value)),
        global.iter().map(|sizes| format!("global {}", Crossed(sizes))),
        offset.iter().map(|sizes| format!("offset {}", Crossed(sizes))),
        local,
    );
    if variant.is_as_recorded() { "as recorded".into() } else { changes.join(", ") }
}
