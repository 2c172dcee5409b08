use anyhow::Result;
use itertools::Itertools;

use super::terminal::{Output, counted};
use crate::analysis::findings::{Kind, Severity};
use crate::commands::check::Checked;

/// Of one kind and severity, so that the text fits a screen.
const MOST_SHOWN: usize = 3;
const MOST_LEAKS_SHOWN: usize = 8;

pub fn print(checked: &Checked, json: bool) -> Result<()> {
    let mut output = Output::stdout();
    if json {
        checked.findings.iter().try_for_each(|finding| output.json(finding))?;
        return Ok(output.flush()?);
    }
    output.line(headline(checked))?;
    for group in checked.findings.chunk_by(|a, b| (a.severity, a.kind) == (b.severity, b.kind)) {
        let (severity, kind) = (group[0].severity, group[0].kind);
        let label = format!("{}: {}", if severity == Severity::Error { "error" } else { "warning" }, kind.name());
        let most = if kind == Kind::Leak { MOST_LEAKS_SHOWN } else { MOST_SHOWN };
        for finding in group.iter().take(most) {
            let more = if finding.count > 1 { format!(" ({} in all)", finding.count) } else { String::new() };
            output.line(format_args!("{label}: {}{more}", finding.message))?;
            finding.details.iter().try_for_each(|detail| output.block("    ", detail))?;
        }
        if group.len() > most {
            output.line(format_args!("{label}: and {} more, which --json lists", group.len() - most))?;
        }
    }
    Ok(output.flush()?)
}

fn headline(checked: &Checked) -> String {
    let counts = [(Severity::Error, "error", "errors"), (Severity::Warning, "warning", "warnings")];
    let mut counts = counts.into_iter().map(|(severity, one, several)| match checked.count(severity) {
        0 => format!("no {several}"),
        count => counted(count, one, several),
    });
    let dispatches = counted(checked.dispatches, "dispatch", "dispatches");
    let has = |kind| checked.findings.iter().any(|finding| finding.kind == kind);
    let file = match (has(Kind::Damaged), has(Kind::CutOff)) {
        (true, _) => "damaged, so not all of the run was checked",
        (false, true) => "cut off",
        (false, false) => "sound",
    };
    format!("{} in {dispatches}; the file is {file}", counts.join(" and "))
}
