//! A replay's rows as JSON Lines or as text, and in the report files.

mod summary;
mod table;

use std::io::{self, Stdout};

use anyhow::Result;
use serde::Serialize;
use trace_format::model::DispatchId;

use self::summary::Summary;
use super::judgement::{self, Depth};
use super::report::{Entry, Report};
use super::terminal::{self, Output};
use crate::analysis::verdict::{Class, Judgement, Tally};
use crate::commands::replay::{Cell, Options, Replayer, Row};

#[derive(Serialize)]
struct Json<'a> {
    dispatch: DispatchId,
    kernel: &'a str,
    device: &'a str,
    #[serde(flatten)]
    outcome: judgement::Json<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    agrees_with: Option<Vec<&'a str>>,
}

/// JSON is written as rows come. Text waits for the end, so that it can lead with the answer.
pub struct View {
    output: Output<Stdout>,
    json: bool,
    /// Files are being made, so the replay goes on when nobody reads its output.
    makes_files: bool,
    tally: Tally,
    summary: Summary,
    report: Report,
}

impl View {
    pub fn new(options: &Options) -> Result<Self> {
        let report = Report::new(&options.report, options.trace.to_string_lossy())?;
        Ok(Self {
            output: Output::stdout(),
            json: options.json,
            tally: Tally::default(),
            summary: Summary::new(options.repeat),
            makes_files: options.save.is_some() || report.is_wanted(),
            report,
        })
    }

    pub fn add(&mut self, row: Row, replayer: &mut Replayer) -> Result<()> {
        let Row { dispatch, kernel, cells } = &row;
        for cell in cells {
            let (Judgement { verdict, log, printed, .. }, device) = (&cell.judgement, &*cell.device.label);
            self.tally.add(*verdict);
            if !printed.is_empty() {
                terminal::quote(format_args!("dispatch {dispatch} ({kernel}) printed on {device}:"), printed);
            }
            if self.report.is_wanted() {
                let entry = Entry {
                    dispatch: Some(*dispatch),
                    other: None,
                    kernel,
                    device,
                    verdict: verdict.name(),
                    class: verdict.class(),
                    evidence: &judgement::lines(&cell.judgement, Depth::Full),
                    differences: &cell.judgement.differences,
                    log: log.as_deref(),
                };
                self.report.add(entry, || replayer.detail(*dispatch, cell).map(Some))?;
            }
        }
        if self.json {
            let written = self.write_json(&row);
            return if self.makes_files { terminal::unless_unread(written) } else { Ok(written?) };
        }
        self.summary.add(row);
        Ok(())
    }

    fn write_json(&mut self, row: &Row) -> io::Result<()> {
        let camps = if row.cells.len() > 1 { row.camps() } else { Vec::new() };
        for cell in &row.cells {
            let is_this = |other: &&Cell| std::ptr::eq(*other, cell);
            let camp = camps.iter().find(|camp| camp.iter().any(is_this));
            self.output.json(&Json {
                dispatch: row.dispatch,
                kernel: &row.kernel,
                device: &cell.device.label,
                outcome: judgement::Json::of(&cell.judgement),
                agrees_with: camp.map(|camp| {
                    camp.iter().filter(|other| !is_this(other)).map(|other| &*other.device.label).collect()
                }),
            })?;
        }
        // Whoever watches a long replay should not wait for the news.
        let is_news = row.cells.iter().any(|cell| cell.judgement.verdict.class() != Class::Agrees);
        if is_news { self.output.flush() } else { Ok(()) }
    }

    /// The report files are written only for a replay that `is_whole`, since a part would pass for all of it.
    pub fn finish(mut self, is_whole: bool) -> Result<Tally> {
        terminal::unless_unread(self.summary.print(&mut self.output).and_then(|()| self.output.flush()))?;
        if is_whole {
            self.report.finish()?;
        }
        Ok(self.tally)
    }
}
