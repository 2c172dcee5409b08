//! The causes of a difference, with their evidence and what was ruled out.

use std::io;

use anyhow::Result;
use itertools::Itertools;
use serde_json::json;

use super::difference;
use super::terminal::{self, Output};
use crate::commands::explain::{Explanation, Options, Summary};
use crate::experiments::{Cause, Remark, Subject};

pub fn print(explanation: &Explanation, options: &Options) -> Result<()> {
    let mut output = Output::stdout();
    let reproducer = reproducer(explanation, options);
    if options.json {
        output.json(&row(explanation, reproducer))?;
    } else {
        text(&mut output, explanation, reproducer)?;
    }
    Ok(output.flush()?)
}

pub fn finish(summary: &Summary, options: &Options) -> Result<()> {
    let Some(tally) = &summary.searched else { return Ok(()) };
    let lines = [
        format!("nothing to explain: no dispatch differs, varies or dies ({tally})"),
        "give --device to try another driver, or --kernel to search a dispatch for hidden faults".to_owned(),
    ];
    if options.json {
        lines.iter().for_each(terminal::notice);
        return Ok(());
    }
    let mut output = Output::stdout();
    lines.iter().try_for_each(|line| output.line(line))?;
    Ok(output.flush()?)
}

/// The command that makes one, where the driver's makers may need it.
fn reproducer(Explanation { dispatch, diagnosis, .. }: &Explanation, options: &Options) -> Option<String> {
    let causes = [Cause::Unexplained, Cause::Optimizer, Cause::Nondeterministic];
    let trace = options.trace.to_string_lossy();
    let trace = shlex::try_quote(&trace).ok()?;
    (diagnosis.conclusions.iter().any(|conclusion| causes.contains(&conclusion.cause)))
        .then(|| format!("clreplay export {trace} --kernel {dispatch} --to c -o dispatch-{dispatch}"))
}

fn row(
    Explanation { dispatch, kernel, subjects, diagnosis }: &Explanation,
    reproducer: Option<String>,
) -> serde_json::Value {
    let causes = diagnosis.conclusions.iter().map(|conclusion| {
        let (cause, certainty) = (conclusion.cause, conclusion.certainty.name());
        json!({ "cause": cause.name(), "certainty": certainty, "evidence": conclusion.evidence, "fix": cause.fix() })
    });
    let replays = subjects.iter().map(|Subject { device, baseline }| {
        json!({ "device": *device.label, "verdict": baseline.judgement.verdict.name(), "reason": baseline.judgement.reason })
    });
    json!({
        "dispatch": dispatch,
        "kernel": kernel,
        "causes": causes.collect_vec(),
        "replays": replays.collect_vec(),
        "notes": diagnosis.notes,
        "ruled_out": diagnosis.ruled_out,
        "untested": diagnosis.untested,
        "reproducer": reproducer,
    })
}

fn text(output: &mut Output<io::Stdout>, explanation: &Explanation, reproducer: Option<String>) -> io::Result<()> {
    let Explanation { dispatch, kernel, subjects, diagnosis } = explanation;
    let answer = match diagnosis.conclusions.iter().map(|conclusion| conclusion.cause.name()).join(", ") {
        causes if !causes.is_empty() => causes,
        _ if diagnosis.ruled_out.is_empty() => "not examined".into(),
        _ => "no cause found".into(),
    };
    output.line(format_args!("dispatch {dispatch} ({kernel}): {answer}"))?;
    for Subject { device, baseline } in subjects {
        let judgement = &baseline.judgement;
        output.line(format_args!("  {} on {}", judgement.verdict.name(), device.label))?;
        let headlines = judgement.differences.iter().map(difference::headline);
        judgement
            .reason
            .clone()
            .into_iter()
            .chain(headlines)
            .try_for_each(|line| output.line(format_args!("    {line}")))?;
        output.block("    ", judgement.log.as_deref().unwrap_or_default())?;
    }
    for conclusion in &diagnosis.conclusions {
        let heading = match conclusion.cause {
            Cause::Unexplained => conclusion.cause.name().to_owned(),
            cause => format!("{} ({})", cause.name(), conclusion.certainty.name()),
        };
        let fix = format!("fix: {}", conclusion.cause.fix());
        section(output, &heading, conclusion.evidence.iter().cloned().chain([fix]).collect())?;
    }
    let remarks = |all: &[Remark]| all.iter().map(|Remark { check, detail }| format!("{check}: {detail}")).collect();
    section(output, "seen, and not shown to be a cause", diagnosis.notes.clone())?;
    section(output, "ruled out", remarks(&diagnosis.ruled_out))?;
    section(output, "untested", remarks(&diagnosis.untested))?;
    section(output, "reproducer", Vec::from_iter(reproducer))?;
    output.line("")
}

fn section(output: &mut Output<io::Stdout>, heading: &str, items: Vec<String>) -> io::Result<()> {
    if !items.is_empty() {
        output.line("")?;
        output.line(heading)?;
    }
    for item in &items {
        let (first, rest) = item.split_once('\n').unwrap_or((item, ""));
        output.line(format_args!("  {first}"))?;
        output.block("    ", rest)?;
    }
    Ok(())
}
