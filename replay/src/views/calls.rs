use std::io::{self, Stdout};

use serde::Serialize;
use serde_json::json;
use trace_format::model::DispatchId;

use super::terminal::{Output, duration};
use crate::analysis::log::Decoded;
use crate::commands::calls::Entry;

/// As wide as the columns of time, thread and duration.
const INDENT: &str = "                            ";

#[derive(Serialize)]
struct Row<'a> {
    entry: &'static str,
    thread: u32,
    start_ns: u64,
    duration_ns: Option<u64>,
    dispatch: Option<DispatchId>,
    failed: bool,
    #[serde(flatten)]
    call: &'a Decoded<'a>,
}

pub fn json(output: &mut Output<Stdout>, entry: &Entry) -> io::Result<()> {
    match entry {
        Entry::Call(call) => output.json(&Row {
            entry: "call",
            thread: call.call.thread,
            start_ns: call.call.start,
            duration_ns: call.call.duration,
            dispatch: call.call.dispatch,
            failed: call.failed(),
            call,
        }),
        Entry::BuildLog { program, device, failed, text } => output
            .json(&json!({"entry": "build-log", "program": program, "device": device, "failed": failed, "text": text})),
        Entry::DriverMessage(text) => output.json(&json!({"entry": "driver-message", "text": text})),
        Entry::UsedAfterRelease { object, function } => {
            output.json(&json!({"entry": "use-after-release", "object": object, "function": function}))
        }
    }
}

pub fn text(output: &mut Output<Stdout>, entry: &Entry) -> io::Result<()> {
    let mut quote = |heading: String, text| {
        output.line(format_args!("{INDENT}{heading}"))?;
        output.block(&format!("{INDENT}| "), text)
    };
    match entry {
        Entry::Call(decoded) => {
            let call = decoded.call;
            let (seconds, micros) = (call.start / 1_000_000_000, call.start / 1000 % 1_000_000);
            let took = call.duration.map(duration).unwrap_or_default();
            let line = format_args!("{seconds:4}.{micros:06}  t{:<2} {took:>9}  {decoded}", call.thread);
            match call.dispatch {
                Some(dispatch) => output.line(format_args!("{line}, dispatch {dispatch}")),
                None => output.line(line),
            }
        }
        Entry::BuildLog { program, device, failed, text } => {
            quote(format!("{} of {program} for {device}:", if *failed { "failed build" } else { "build" }), text)
        }
        Entry::DriverMessage(text) => quote("the driver reports:".into(), text),
        Entry::UsedAfterRelease { object, function } => {
            quote(format!("{function} is given {object}, which the program has released"), "")
        }
    }
}
