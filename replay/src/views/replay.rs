use std::io::{self, Stdout};
use std::rc::Rc;

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;
use trace_format::model::DispatchId;

use super::difference;
use super::terminal::{self, Output};
use crate::analysis::compare::Difference;
use crate::analysis::pointers::Relocation;
use crate::analysis::verdict::{Class, Judgement, Tally};
use crate::commands::replay::Row;

/// Text has this many rows of each verdict at most; JSON has all.
const ROWS_PER_VERDICT: u64 = 20;
const RANGES_SHOWN: usize = 8;

#[derive(Serialize)]
struct Json<'a> {
    dispatch: DispatchId,
    kernel: &'a str,
    device: &'a str,
    verdict: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    log: Option<&'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    differences: &'a [Difference],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    relocations: &'a [Relocation],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    ran_first: &'a [DispatchId],
}

/// JSON is written as rows come. Text waits for the end, so that it can lead with the answer.
pub struct View {
    output: Output<Stdout>,
    json: bool,
    tally: Tally,
    /// How many that agree have effects which were not compared.
    partly_compared: u64,
    devices: Vec<Rc<str>>,
    rows: Vec<Row>,
}

impl View {
    pub fn new(json: bool) -> Self {
        Self {
            output: Output::stdout(),
            json,
            tally: Tally::default(),
            partly_compared: 0,
            devices: Vec::new(),
            rows: Vec::new(),
        }
    }

    pub fn add(&mut self, row: Row) -> Result<()> {
        let Judgement { verdict, reason, log, differences, relocations, ran_first, printed, on_guess: _ } =
            &row.judgement;
        self.tally.add(*verdict);
        self.partly_compared += u64::from(verdict.class() == Class::Agrees && reason.is_some());
        if !printed.is_empty() {
            terminal::quote(
                format_args!("dispatch {} ({}) printed on {}:", row.dispatch, row.kernel, row.device),
                printed,
            );
        }
        if self.json {
            let (reason, log) = (reason.as_deref(), log.as_deref());
            let (dispatch, kernel, device) = (row.dispatch, &*row.kernel, &*row.device);
            self.output.json(&Json {
                dispatch,
                kernel,
                device,
                verdict: verdict.name(),
                reason,
                log,
                differences,
                relocations,
                ran_first,
            })?;
            // Whoever watches a long replay should not wait for the news.
            return Ok(if verdict.class() == Class::Agrees { Ok(()) } else { self.output.flush() }?);
        }
        if !self.devices.contains(&row.device) {
            self.devices.push(row.device.clone());
        }
        if self.tally.0[verdict] <= ROWS_PER_VERDICT {
            self.rows.push(row);
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Tally> {
        match self.print().and_then(|()| self.output.flush()) {
            // The exit status is the answer, even if nobody reads the text to its end.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(self.tally),
        }
    }

    fn print(&mut self) -> io::Result<()> {
        let (total, output) = (self.tally.total(), &mut self.output);
        if self.rows.is_empty() {
            return Ok(());
        }
        if total > 1 {
            let counts = self.tally.0.iter().map(|(verdict, count)| format!("{count} {}", verdict.name())).join(", ");
            let place = match &self.devices[..] {
                [only] => only.to_string(),
                several => format!("{} devices", several.len()),
            };
            output.line(format_args!("{counts} ({total} in all) on {place}"))?;
        }
        if total > ROWS_PER_VERDICT {
            self.rows.retain(|row| row.judgement.verdict.class() != Class::Agrees);
            if let count @ 1.. = self.partly_compared {
                output.line(format_args!("{count} of those that agree may have effects outside memory, which were not compared; --json says which"))?;
            }
        }
        let mut logs = Vec::new();
        for Row { dispatch, kernel, device, judgement } in &self.rows {
            let place = if total == 1 || self.devices.len() > 1 { format!(" on {device}") } else { String::new() };
            output.line(format_args!("dispatch {dispatch} ({kernel}): {}{place}", judgement.verdict.name()))?;
            evidence(judgement).try_for_each(|line| output.line(format_args!("  {line}")))?;
            if let Some(log) = judgement.log.as_ref().filter(|log| !logs.contains(log)) {
                output.block("  | ", log)?;
                logs.push(log);
            }
        }
        let notable = self.tally.0.iter().filter(|(verdict, _)| verdict.class() != Class::Agrees);
        match notable.map(|(_, count)| count.saturating_sub(ROWS_PER_VERDICT)).sum() {
            0u64 => Ok(()),
            more => {
                output.line(format_args!("and {more} more like these; --json lists all, and --kernel chooses some"))
            }
        }
    }
}

fn evidence(judgement: &Judgement) -> impl Iterator<Item = String> {
    let relocations = judgement.relocations.iter().map(|Relocation { holder, pointers, first_byte }| {
        format!("{holder}: relocated {pointers} of its values as pointers, the first at byte {first_byte}")
    });
    let ran_first = (!judgement.ran_first.is_empty()).then(|| {
        format!("ran {} first, to rebuild its pipes or program-scope variables", numbers(&judgement.ran_first))
    });
    judgement
        .reason
        .clone()
        .into_iter()
        .chain(judgement.differences.iter().flat_map(|found| difference::lines(found, ["recorded", "got"])))
        .chain(relocations)
        .chain(ran_first)
}

fn numbers(dispatches: &[DispatchId]) -> String {
    let singles = dispatches.iter().map(|id| (id.0, id.0));
    let ranges = singles
        .coalesce(|a, b| if b.0.checked_sub(a.1) == Some(1) { Ok((a.0, b.1)) } else { Err((a, b)) })
        .collect_vec();
    let range = |&(first, last): &(u64, u64)| if first == last { first.to_string() } else { format!("{first}-{last}") };
    let more = if ranges.len() > RANGES_SHOWN { format!(", ... ({} in all)", dispatches.len()) } else { String::new() };
    let noun = if dispatches.len() == 1 { "dispatch" } else { "dispatches" };
    format!("{noun} {}{more}", ranges.iter().take(RANGES_SHOWN).map(range).join(", "))
}
