use std::io::{self, Stdout};

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;
use trace_format::model::{DispatchId, HiddenState};

use super::list::{self, Summary};
use super::terminal::Output;
use crate::commands::show::{Program, Shown, ShownArgument};

#[derive(Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    summary: Summary<'a>,
    device: &'a Option<String>,
    args: &'a [ShownArgument],
    /// The ids of allocations that it may reach through stored pointers.
    indirect: Vec<u64>,
    hidden: Vec<Hidden>,
    doubt: Option<String>,
    #[serde(flatten)]
    program: &'a Program,
}

#[derive(Serialize)]
struct Hidden {
    state: String,
    previous: Option<DispatchId>,
}

pub fn print(all: impl Iterator<Item = Result<Shown>>, json: bool) -> Result<()> {
    let mut output = Output::stdout();
    for (position, shown) in all.enumerate() {
        let shown = shown?;
        let dispatch = shown.launch.dispatch();
        let hidden = dispatch.hidden.iter().filter_map(|link| {
            let state = match link.state {
                HiddenState::Pipe(pipe) => format!("the pipe in memory {pipe}"),
                HiddenState::Variables { reported: true, .. } => "program-scope variables".into(),
                HiddenState::Variables { reported: false, .. } => return None,
            };
            Some(Hidden { state, previous: link.previous })
        });
        let value = Json {
            summary: Summary::new(&shown.launch),
            device: &shown.device,
            args: &shown.args,
            indirect: dispatch.exec_info.indirect.iter().map(|id| id.raw()).collect(),
            hidden: hidden.collect(),
            doubt: shown.launch.recorded.doubt.map(|doubt| doubt.to_string()),
            program: &shown.program,
        };
        if json {
            output.json(&value)?;
        } else {
            if position > 0 {
                output.line("")?;
            }
            text(&mut output, &shown, &value)?;
        }
    }
    Ok(output.flush()?)
}

fn text(output: &mut Output<Stdout>, shown: &Shown, value: &Json) -> io::Result<()> {
    let (launch, dispatch) = (&shown.launch, shown.launch.dispatch());
    let reason = value.summary.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    let state = launch.recorded.state.name();
    output.line(format_args!("dispatch {}: {}#{}, {state}{reason}", dispatch.id, launch.kernel(), dispatch.ordinal))?;
    let mut field = |name: &str, text: &str| output.line(format!("  {name:9} {text}").trim_end());
    field("range", &list::range(&dispatch.range))?;
    if let Some((device, target)) = shown.device.as_ref().zip(dispatch.target) {
        field("device", &format!("{device}, queue {}, thread {}", target.queue, dispatch.thread))?;
    }
    let declared = |arg: &ShownArgument| [&arg.declaration, &arg.name].into_iter().flatten().join(" ");
    let width = shown.args.iter().map(|arg| declared(arg).chars().count()).max().unwrap_or(0).min(60);
    for arg in &shown.args {
        let changed = arg.changed.map_or("", |changed| if changed { ", changed" } else { ", unchanged" });
        field(
            &format!("arg {}", arg.index),
            &format!("{:width$}  {:7} {}{changed}", declared(arg), arg.kind, arg.value),
        )?;
    }
    if !value.indirect.is_empty() {
        field("indirect", &format!("memory {}", value.indirect.iter().join(", ")))?;
    }
    for Hidden { state, previous } in &value.hidden {
        field("hidden", &previous.map_or(format!("{state}, first use"), |id| format!("{state}, after dispatch {id}")))?;
    }
    if let Some(doubt) = &value.doubt {
        field("note", doubt)?;
    }
    for step in &shown.program.build {
        field(step.step, if step.detail.trim().is_empty() { "no options" } else { step.detail.trim() })?;
        step.headers.iter().try_for_each(|header| field("header", header))?;
    }
    Ok(())
}

/// A lone source is printed bare, so that it can be saved, edited and given to `--source`.
pub fn print_sources(sources: &[String]) -> Result<()> {
    let mut output = Output::stdout();
    for (source, number) in sources.iter().zip(1..) {
        if sources.len() > 1 {
            output.line(format_args!("// ---- source {number} of {} ----", sources.len()))?;
        }
        // A form feed is white space to the compiler, and its escape would not be.
        output.block("", &source.trim_end_matches('\0').replace(['\x0b', '\x0c'], " "))?;
    }
    Ok(output.flush()?)
}
