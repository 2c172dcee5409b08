//! `clreplay calls`: which calls the program made.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use itertools::Itertools;
use trace_format::model::{BuildLog, DispatchId, Record};
use trace_format::selection::Selection;
use wildmatch::WildMatch;

use crate::analysis::log::{Decoded, Kind, Label, Log};
use crate::input::{Input, Stretches, parse_selection, require_log};
use crate::views::terminal;

#[derive(clap::Args)]
pub struct Options {
    /// The trace to read
    pub trace: PathBuf,
    /// Only these functions, by name or glob: clEnqueue*,clFinish
    #[arg(short, long, value_name = "GLOB", value_delimiter = ',', value_parser = parse_function)]
    function: Vec<WildMatch>,
    /// Only calls that take or return one of these objects: 12, "buffer 12", "event 3", or a kernel's name or glob
    #[arg(long, value_name = "OBJECT", value_delimiter = ',', value_parser = parse_object)]
    object: Vec<ObjectPattern>,
    /// Only calls from these threads, which count from 0
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = parse_thread)]
    thread: Vec<u32>,
    /// Only the launches of these dispatches, each with the calls since the launch before it
    #[arg(short, long, value_name = "SEL", value_parser = parse_selection)]
    kernel: Option<Selection>,
    /// Only calls that failed, and what the driver reported
    #[arg(long)]
    failed: bool,
    /// Print JSON Lines
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone, Debug, PartialEq)]
enum ObjectPattern {
    Id(Option<Kind>, u64),
    Name(WildMatch),
}

fn parse_function(text: &str) -> Result<WildMatch> {
    ensure!(!text.trim().is_empty(), "it is empty");
    Ok(WildMatch::new_case_insensitive(text.trim()))
}

/// Also as the log prints it: `t1`.
fn parse_thread(text: &str) -> Result<u32> {
    Ok(text.trim().trim_start_matches(['t', 'T']).parse()?)
}

fn parse_object(text: &str) -> Result<ObjectPattern> {
    let text = text.trim();
    ensure!(!text.is_empty(), "it is empty");
    let (word, number) = text.rsplit_once([' ', '#', ':']).unwrap_or(("", text));
    let (word, Ok(id)) = (word.trim(), number.parse()) else { return Ok(ObjectPattern::Name(WildMatch::new(text))) };
    let kind = Kind::ALL.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(word));
    ensure!(kind.is_some() || word.is_empty(), "`{word}` is none of {}", Kind::ALL.map(Kind::name).join(", "));
    Ok(ObjectPattern::Id(kind, id))
}

impl ObjectPattern {
    fn matches(&self, label: &Label) -> bool {
        match self {
            Self::Id(kind, id) => label.id == *id && kind.map_or(label.kind != Kind::Event, |kind| kind == label.kind),
            Self::Name(pattern) => label.name.as_ref().is_some_and(|name| pattern.matches(name)),
        }
    }
}

pub enum Entry<'a> {
    Call(&'a Decoded<'a>),
    BuildLog {
        program: Label,
        device: Label,
        failed: bool,
        text: &'a str,
    },
    DriverMessage(&'a str),
    /// Said before the call, which may never have returned.
    UsedAfterRelease {
        object: Label,
        function: &'a str,
    },
}

impl<'a> Entry<'a> {
    fn build_log(log: &Log, built: &'a BuildLog) -> Self {
        let (program, device) = (log.label(built.program.erased()), log.label(built.device.erased()));
        Self::BuildLog { program, device, failed: built.failed, text: &built.text }
    }
}

impl Options {
    fn wants_function(&self, name: &str) -> bool {
        self.function.is_empty() || self.function.iter().any(|pattern| pattern.matches(name))
    }

    fn wants_objects(&self, objects: impl FnOnce() -> Vec<Label>) -> bool {
        self.object.is_empty() || objects().iter().any(|label| self.object.iter().any(|pattern| pattern.matches(label)))
    }

    fn wants(&self, entry: &Entry) -> bool {
        // What is no call has no thread, and mostly no function.
        let by_nothing = self.function.is_empty() && self.thread.is_empty();
        match entry {
            Entry::Call(call) => {
                (!self.failed || call.failed())
                    && (self.thread.is_empty() || self.thread.contains(&call.call.thread))
                    && self.wants_function(call.name())
                    && self.wants_objects(|| call.objects())
            }
            Entry::BuildLog { program, failed, .. } => {
                by_nothing && (!self.failed || *failed) && self.wants_objects(|| vec![program.clone()])
            }
            Entry::DriverMessage(_) => by_nothing && self.object.is_empty(),
            Entry::UsedAfterRelease { object, function } => {
                self.thread.is_empty() && self.wants_function(function) && self.wants_objects(|| vec![object.clone()])
            }
        }
    }
}

pub fn run(input: &Input, options: &Options, mut show: impl FnMut(&Entry) -> Result<()>) -> Result<()> {
    require_log(input, !options.failed)?;
    let stretches = Stretches::new(input, options.kernel.as_ref())?;
    let mut log = Log::new(&input.trace)?;
    // A log is written during its build, and shown after it.
    let mut build_logs: Vec<(DispatchId, BuildLog)> = Vec::new();
    // Only the call that follows a message tells whether it came from within a launch.
    let mut messages: Vec<(DispatchId, String)> = Vec::new();
    let mut shown = 0u64;
    let mut offer = |entry: &Entry, dispatch, follows: &[Entry]| -> Result<()> {
        if stretches.contains(dispatch) && options.wants(entry) {
            shown += 1;
            std::iter::once(entry).chain(follows).try_for_each(&mut show)?;
        }
        Ok(())
    };
    for sized in input.trace.journal() {
        let (record, _) = sized?;
        log.note(&record);
        let next = log.next_dispatch();
        match record {
            Record::Call(call) => {
                for (dispatch, text) in messages.drain(..) {
                    offer(&Entry::DriverMessage(&text), call.dispatch.unwrap_or(next).min(dispatch), &[])?;
                }
                let decoded = log.decode(&call)?;
                let is_its =
                    |built: &mut (_, BuildLog)| decoded.built().is_some_and(|it| it.id == built.1.program.raw());
                let its = build_logs.extract_if(.., is_its).collect_vec();
                let follows = its.iter().map(|(_, built)| Entry::build_log(&log, built)).collect_vec();
                offer(&Entry::Call(&decoded), call.dispatch.unwrap_or(next), &follows)?;
            }
            Record::BuildLog(built) => build_logs.push((next, built)),
            Record::DriverMessage(text) => messages.push((next, text)),
            Record::UsedAfterRelease(object, function) => {
                let (object, function) = (log.label(object), &log.signature(function)?.name);
                offer(&Entry::UsedAfterRelease { object, function }, next, &[])?;
            }
            _ => {}
        }
    }
    for (dispatch, text) in &messages {
        offer(&Entry::DriverMessage(text), *dispatch, &[])?;
    }
    for (dispatch, built) in &build_logs {
        offer(&Entry::build_log(&log, built), *dispatch, &[])?;
    }
    if shown == 0 {
        terminal::notice("no call in the log matches");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn objects_are_named_as_the_log_prints_them() {
        let parse = |text| parse_object(text).unwrap();
        assert_eq!(parse(" 12"), ObjectPattern::Id(None, 12));
        assert_eq!(parse("Event  3"), ObjectPattern::Id(Some(Kind::Event), 3));
        assert_eq!(parse("buffer#4"), ObjectPattern::Id(Some(Kind::Buffer), 4));
        assert_eq!(parse("blur3"), ObjectPattern::Name(WildMatch::new("blur3")));
        assert!(parse_object("bufer 4").is_err());
    }
}
