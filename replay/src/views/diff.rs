//! A diff as one screen of text, as JSON Lines, and as report files.

use std::io::Stdout;

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;
use trace_format::model::{DispatchId, Phase};

use super::difference;
use super::report::{Compared, Detail, Entry, Report};
use super::terminal::{self, Output, counted};
use crate::analysis::argument;
use crate::analysis::compare::Difference;
use crate::analysis::device::DeviceInfo;
use crate::analysis::diff::{DifferingInput, RUN_NAMES, Ruling};
use crate::analysis::launch::Launch;
use crate::analysis::provenance::Writer;
use crate::analysis::verdict::{Class, Verdict};
use crate::commands::diff::{self, Group, Options, Row, Summary};
use crate::input::Input;
use crate::types::Types;

const PROPERTIES_SHOWN: usize = 4;
/// In a summary: the lines of each kind of evidence for a row, and the characters in a line about many rows.
const LINES_OF_A_KIND: usize = 2;
const VALUE_LINES: usize = 5;
const WIDTH: usize = 160;
const LARGEST_PICTURED: u64 = 64 << 20;

#[derive(Serialize)]
struct Json<'a> {
    dispatch: Option<DispatchId>,
    other: Option<DispatchId>,
    kernel: &'a str,
    verdict: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    differences: &'a [Difference],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    inputs: &'a [DifferingInput],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    host_inputs: &'a [String],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    host_setup: &'a [String],
}

pub struct View<'a> {
    inputs: [&'a Input; 2],
    devices: [Vec<DeviceInfo>; 2],
    output: Output<Stdout>,
    json: bool,
    report: Report,
    /// What a report has in place of a device.
    title: String,
}

impl<'a> View<'a> {
    pub fn new(inputs: [&'a Input; 2], options: &Options) -> Result<Self> {
        let title = inputs.iter().map(|input| input.path.display()).join(" against ");
        let devices = [diff::devices(inputs[0])?, diff::devices(inputs[1])?];
        let report = Report::new(&options.report, &title)?;
        Ok(Self { inputs, devices, output: Output::stdout(), json: options.json, report, title })
    }

    pub fn shows_every_row(&self) -> bool {
        self.json || self.report.is_wanted()
    }

    pub fn add(&mut self, row: &Row, launches: [Option<&Launch>; 2], types: &mut Types) -> Result<()> {
        let Ruling { verdict, reason, differences, inputs, host } = &row.ruling;
        let ([dispatch, other], kernel, class, verdict) = (row.numbers, &*row.kernel, verdict.class(), verdict.name());
        if self.json {
            let (reason, host_inputs, host_setup) = (reason.as_deref(), &host.inputs, &host.setup);
            let json = Json { dispatch, other, kernel, verdict, reason, differences, inputs, host_inputs, host_setup };
            let printed = self.output.json(&json);
            self.json = printed.is_ok();
            terminal::unless_unread(printed)?;
        }
        if !self.report.is_wanted() {
            return Ok(());
        }
        let (evidence, device) = (&evidence(row, None), &self.title);
        let entry = Entry { dispatch, other, kernel, device, verdict, class, evidence, differences, log: None };
        self.report.add(entry, || detail(self.inputs, launches, differences, types))
    }

    pub fn finish(mut self, summary: &Summary) -> Result<()> {
        let lines = if self.json { Vec::new() } else { [findings(summary), remarks(summary), self.runs()].concat() };
        let printed = lines.iter().try_for_each(|line| self.output.line(line)).and_then(|()| self.output.flush());
        remarks(summary).iter().for_each(|line| self.report.note(line));
        if let [[a, ..], [b, ..]] = self.devices.each_ref().map(Vec::as_slice) {
            self.report.devices(a, b);
        }
        self.report.finish()?;
        terminal::unless_unread(printed)
    }

    /// What each run is, and how their devices differ.
    fn runs(&self) -> Vec<String> {
        let run = |run: usize| {
            let devices =
                if self.devices[run].is_empty() { "no device".into() } else { self.devices[run].iter().join(" and ") };
            format!("{}: {}, on {devices}", RUN_NAMES[run], self.inputs[run].path.display())
        };
        let mut lines = vec![run(0), run(1)];
        let mut properties = self.devices[0].iter().zip(&self.devices[1]).map(|(a, b)| a.differences(b));
        if let Some(properties) = properties.find(|properties| !properties.is_empty()) {
            let rest = if properties.len() > PROPERTIES_SHOWN { "; --html lists all" } else { "" };
            lines.push(format!(
                "The devices differ in {}{rest}:",
                counted(properties.len() as u64, "property", "properties")
            ));
            lines.extend(properties.iter().take(PROPERTIES_SHOWN).map(|property| {
                clipped(format!("  {}: {} in A, {} in B", property.name, property.this, property.other))
            }));
        }
        lines
    }
}

/// The source, and the bytes to draw pictures from.
fn detail(
    inputs: [&Input; 2],
    launches: [Option<&Launch>; 2],
    differences: &[Difference],
    types: &mut Types,
) -> Result<Option<Detail>> {
    let run = usize::from(launches[0].is_none());
    let Some(launch) = launches[run] else { return Ok(None) };
    let contents = |run: usize, arg: usize| {
        let launch = launches[run]?;
        let window = launch.arguments.get(arg)?.window.filter(|window| window.size() <= LARGEST_PICTURED)?;
        let pieces = window.pieces(&inputs[run].trace, launch.snapshot(Phase::Post).ok()?, LARGEST_PICTURED);
        Some(pieces.flatten_ok().collect::<Result<Vec<u8>, _>>())
    };
    let mut pictured = Vec::new();
    for arg in differences.iter().filter_map(|difference| difference.arg) {
        if let Some((a, b)) = contents(0, arg).zip(contents(1, arg)) {
            pictured.push((arg, a?, b?));
        }
    }
    let compared = pictured.iter().filter(|(_, a, b)| a.len() == b.len()).map(|(arg, expected, actual)| Compared {
        arg: *arg,
        element: types.of_argument(launch, *arg),
        expected,
        actual,
    });
    Ok(Some(Detail::new(&inputs[run].trace, launch, &compared.collect_vec())?))
}

/// The answer: where the runs part, and where they first do so by much.
fn findings(summary: &Summary) -> Vec<String> {
    let total = summary.tally.total();
    let counts = summary.tally.0.iter().map(|(verdict, count)| format!("{count} {}", verdict.name())).join(", ");
    let Some(first) = &summary.first else {
        let classes = || summary.tally.0.keys().map(|verdict| verdict.class());
        let answer = match classes().max() {
            None | Some(Class::Agrees) => "All results agree",
            _ if classes().all(|class| class != Class::Agrees) => "No results could be compared",
            Some(Class::NotCompared) => "No difference among the results that could be compared",
            Some(Class::Disagrees) => "No results differ, but the runs made other dispatches",
        };
        return vec![format!("{answer}: {counts}")];
    };
    let is = |row: &Option<Row>, other: &Row| row.as_ref().is_some_and(|row| row.numbers == other.numbers);
    let mut lines = Vec::new();
    let mut show = |heading: &str, row: &Row, value_lines| {
        lines.push(format!("{heading}: {}: {}", label(row), row.ruling.verdict.name()));
        lines.extend(evidence(row, (total > 1).then_some(value_lines)).iter().map(|line| format!("  {line}")));
    };
    show(
        if is(&summary.first_large, first) { "First difference, a large one" } else { "First difference" },
        first,
        VALUE_LINES,
    );
    if let Some(large) = summary.first_large.as_ref().filter(|large| large.numbers != first.numbers) {
        show("First large difference", large, LINES_OF_A_KIND);
    }
    if let Some(own) =
        summary.first_of_kernel.as_ref().filter(|own| own.numbers != first.numbers && !is(&summary.first_large, own))
    {
        show("First difference from equal inputs", own, 1);
    }
    if summary.first_large.is_none() && !summary.unmeasured {
        lines.push("No difference is large.".into());
    }
    lines.push(format!("Verdicts: {counts}"));
    lines
}

/// A line or two for each other kind of row, unless the only row has been shown in full.
fn remarks(summary: &Summary) -> Vec<String> {
    let mut lines = Vec::new();
    if summary.tally.total() == 1 && summary.first.is_some() {
        return lines;
    }
    let mut remark = |heading: &str, group: &Group, note: fn(&Ruling) -> String| {
        let Some(row) = group.first.first() else { return };
        let which = if group.count == 1 { label(row) } else { format!("{} pairs, first {}", group.count, label(row)) };
        lines.extend([format!("{heading}: {which}"), format!("  {}", note(&row.ruling))]);
    };
    let reason = |ruling: &Ruling| ruling.reason.clone().unwrap_or_default();
    remark("Within tolerance", &summary.tolerated, |ruling| {
        ruling.differences.iter().take(1).map(difference::headline).collect()
    });
    remark("Not compared", &summary.not_compared, reason);
    remark("Compared in part", &summary.partly_compared, reason);
    remark("The host program took another path", &summary.other_work, |ruling| clipped(ruling.host.inputs.join("; ")));
    remark("Built or launched otherwise", &summary.other_setup, |ruling| clipped(ruling.host.setup.join("; ")));
    for (run, group) in summary.unmatched.iter().enumerate().filter(|(_, group)| group.count > 0) {
        let rows =
            group.first.iter().filter_map(|row| Some(format!("{} ({})", row.numbers[run]?, row.kernel))).join(", ");
        let more = group.count - group.first.len() as u64;
        let more = if more > 0 { format!(" and {more} more") } else { String::new() };
        lines.push(format!(
            "Only in {}: {} {rows}{more}",
            RUN_NAMES[run],
            if group.count == 1 { "dispatch" } else { "dispatches" }
        ));
    }
    lines
}

fn label(row: &Row) -> String {
    match row.numbers {
        [Some(a), Some(b)] if a != b => format!("dispatch {a} ({}; {b} in B)", row.kernel),
        [a, b] => format!("dispatch {} ({})", a.or(b).iter().join(""), row.kernel),
    }
}

/// All the evidence, or with `value_lines` a part that fits a summary.
fn evidence(row: &Row, value_lines: Option<usize>) -> Vec<String> {
    let Ruling { reason, differences, inputs, host, verdict } = &row.ruling;
    let mut is_cut = false;
    let mut part = |mut lines: Vec<String>, most: Option<usize>| {
        let Some(most) = most else { return lines };
        is_cut |= lines.len() > most;
        lines.truncate(most);
        lines
    };
    let few = value_lines.map(|_| LINES_OF_A_KIND);
    let large_first = differences.iter().sorted_by_key(|difference| !difference.is_large());
    let values = large_first.flat_map(|difference| difference::lines(difference, RUN_NAMES));
    let equal_inputs = (*verdict == Verdict::Differs).then(|| match host.setup.is_empty() {
        true => "its inputs agree".to_owned(),
        false => "its inputs agree, but it was built or launched otherwise".to_owned(),
    });
    let mut lines = [
        part(values.collect(), value_lines),
        Vec::from_iter(equal_inputs),
        part(inputs.iter().map(input).collect(), few),
        part(
            host.all()
                .map(|change| format!("host: {change}"))
                .map(|line| if few.is_some() { clipped(line) } else { line })
                .collect(),
            few,
        ),
        Vec::from_iter(reason.clone()),
    ]
    .concat();
    if let (true, Some(VALUE_LINES), Some(number)) = (is_cut, value_lines, row.numbers[0]) {
        lines.push(format!("(--kernel {number} shows more)"));
    }
    lines
}

fn input(input: &DifferingInput) -> String {
    let DifferingInput { arg, name, byte, unwritten, from, other_from, kernels } = input;
    let [a, b] = [0, 1].map(|run| [from, other_from][run].describe(kernels[run].as_deref()));
    let holder = match arg {
        Some(index) => argument::title(*index, name.as_deref()),
        None => "memory outside the arguments".into(),
    };
    let origin = match [from.writer, other_from.writer] {
        _ if *unwritten => "which nothing wrote".into(),
        _ if a == b => format!("from {a}"),
        [Writer::Nothing, _] => format!("from {b} in B; nothing had changed it in A"),
        [_, Writer::Nothing] => format!("from {a} in A; nothing had changed it in B"),
        _ => format!("from {a} in A, and {b} in B"),
    };
    format!("input: {holder} already differs at byte {byte}, {origin}")
}

fn clipped(line: String) -> String {
    line.char_indices().nth(WIDTH).map_or_else(|| line.clone(), |(end, _)| format!("{}...", &line[..end]))
}
