//! A timeline in the JSON Trace Event Format, written as it comes.

use std::fmt::Display;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::json;
use trace_format::model::DispatchId;

use super::terminal::Output;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Track {
    pub process: u64,
    pub thread: u64,
}

#[derive(Clone, Copy)]
pub enum Flow {
    None,
    From(DispatchId),
    To(DispatchId),
}

pub struct Slice<'a> {
    pub track: Track,
    pub category: &'static str,
    pub name: &'a str,
    /// In nanoseconds.
    pub start: u64,
    pub duration: u64,
    pub flow: Flow,
}

#[derive(Serialize)]
struct Complete<'a, A> {
    ph: &'static str,
    pid: u64,
    tid: u64,
    cat: &'static str,
    name: &'a str,
    ts: f64,
    dur: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    bind_id: Option<u64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    flow_out: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    flow_in: bool,
    args: A,
}

pub struct Timeline<W: Write> {
    output: Output<W>,
    separator: &'static str,
}

impl<W: Write> Timeline<W> {
    pub fn new(writer: W) -> io::Result<Self> {
        let mut output = Output::new(writer);
        output.line(r#"{"displayTimeUnit":"ns","traceEvents":["#)?;
        Ok(Self { output, separator: "" })
    }

    fn event(&mut self, event: &impl Serialize) -> io::Result<()> {
        let separator = std::mem::replace(&mut self.separator, ",");
        self.output.line(format_args!("{separator}{}", serde_json::to_string(event)?))
    }

    pub fn name_track(&mut self, track: Track, process: impl Display, thread: impl Display) -> io::Result<()> {
        let Track { process: pid, thread: tid } = track;
        [("process_name", process.to_string()), ("thread_name", thread.to_string())].iter().try_for_each(
            |(what, name)| {
                self.event(&json!({"ph": "M", "pid": pid, "tid": tid, "name": what, "args": {"name": name}}))
            },
        )
    }

    pub fn slice(&mut self, slice: Slice, args: impl Serialize) -> io::Result<()> {
        let Slice { track, category, name, start, duration, flow } = slice;
        self.event(&Complete {
            ph: "X",
            pid: track.process,
            tid: track.thread,
            cat: category,
            name,
            ts: microseconds(start),
            dur: microseconds(duration),
            bind_id: match flow {
                Flow::None => None,
                // Readers take 0 for no flow.
                Flow::From(dispatch) | Flow::To(dispatch) => Some(dispatch.0.wrapping_add(1)),
            },
            flow_out: matches!(flow, Flow::From(_)),
            flow_in: matches!(flow, Flow::To(_)),
            args,
        })
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.output.line("]}")?;
        self.output.flush()
    }
}

/// Perfetto multiplies it back and drops the fraction. A nanosecond lost so would make neighbours overlap.
fn microseconds(nanoseconds: u64) -> f64 {
    let nearest = nanoseconds as f64 / 1000.0;
    if ((nearest * 1000.0) as u64) < nanoseconds { nearest.next_up() } else { nearest }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_reader_that_truncates_gets_each_nanosecond_back() {
        for nanoseconds in (0..5000).chain((0..5000).map(|later| 3_600_000_000_000 + later)) {
            assert_eq!((super::microseconds(nanoseconds) * 1000.0) as u64, nanoseconds);
        }
    }
}
