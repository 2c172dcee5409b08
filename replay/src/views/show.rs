use std::io::{self, Stdout};

use anyhow::Result;
use itertools::Itertools;
use opencl_sys::*;
use serde::Serialize;
use trace_format::model::{DispatchId, HiddenState};
use trace_format::opencl::{Answer, Properties, WORK_GROUP_PROPERTIES};

use super::list::{self, Summary};
use super::properties;
use super::terminal::Output;
use crate::analysis::element::ElementType;
use crate::analysis::provenance::Writer;
use crate::commands::show::{Program, Shown, ShownArgument, ShownOrigin};

#[derive(Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    summary: Summary<'a>,
    device: &'a Option<String>,
    work_group: Option<properties::Json<'a>>,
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
            work_group: shown
                .launch
                .function
                .as_ref()
                .map(|function| properties::Json(&function.work_group, WORK_GROUP_PROPERTIES)),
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
    if let Some(function) = &launch.function {
        field("kernel", &work_group(&function.work_group))?;
    }
    let width = shown.args.iter().map(|arg| declared(arg).chars().count()).max().unwrap_or(0).min(60);
    for arg in &shown.args {
        let changed = arg.changed.map_or("", |changed| if changed { ", changed" } else { ", unchanged" });
        // Nearly all memory is made so.
        let flags = arg.flags.iter().flatten().filter(|flag| *flag != "CL_MEM_READ_WRITE").join(" | ");
        let flags = if flags.is_empty() { flags } else { format!(", {flags}") };
        field(
            &format!("arg {}", arg.index),
            &format!("{:width$}  {:7} {}{changed}{flags}", declared(arg), arg.kind, arg.value),
        )?;
    }
    for (arg, ShownOrigin { origin, kernel }) in shown.args.iter().filter_map(|arg| Some((arg, arg.origin.as_ref()?))) {
        let name = arg.name.clone().unwrap_or_else(|| format!("arg {}", arg.index));
        let more = if let Writer::Earlier { .. } = origin.writer {
            ", where the search stopped (see --whole-run)"
        } else {
            ""
        };
        field("input", &format!("{name} from {}{more}", origin.describe(kernel.as_deref())))?;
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

fn declared(arg: &ShownArgument) -> String {
    let is_typedef = arg.kind != "image" && arg.type_name.as_deref().and_then(ElementType::parse).is_none();
    let resolved = arg.element.as_ref().filter(|_| is_typedef).map(|element| format!("({element})"));
    [&arg.declaration, &arg.name, &resolved].into_iter().flatten().join(" ")
}

fn work_group(answers: &Properties) -> String {
    let parts =
        answers.decoded(WORK_GROUP_PROPERTIES).filter_map(|(property, answer)| match (property.code, &answer) {
            (_, Answer::Failed(_) | Answer::Malformed(_)) => Some(format!("{}: {answer}", property.name)),
            (CL_KERNEL_WORK_GROUP_SIZE, _) => Some(format!("work-groups of up to {answer}")),
            (CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE, _) => Some(format!("best in multiples of {answer}")),
            (CL_KERNEL_COMPILE_WORK_GROUP_SIZE, Answer::Sizes(sizes)) => {
                sizes.iter().any(|&size| size > 0).then(|| format!("required to be {answer}"))
            }
            (CL_KERNEL_LOCAL_MEM_SIZE, _) => Some(format!("local memory {answer}")),
            (CL_KERNEL_PRIVATE_MEM_SIZE, _) => Some(format!("private memory {answer}")),
            _ => Some(format!("{}: {answer}", property.name)),
        });
    parts.collect_vec().join(", ")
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
