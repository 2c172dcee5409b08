use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;
use trace_format::State;
use trace_format::model::{DispatchId, NdRange};
use trace_format::opencl::ErrorCode;

use super::terminal::Output;
use crate::analysis::launch::Launch;
use crate::analysis::sizes::Crossed;

/// What `list` says of a dispatch, and `show` begins with.
#[derive(Serialize)]
pub struct Summary<'a> {
    dispatch: DispatchId,
    kernel: &'a str,
    state: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Its number among the dispatches of this kernel.
    ordinal: u64,
    thread: u32,
    queue: Option<u64>,
    global: Option<&'a [u64]>,
    local: Option<&'a [u64]>,
    offset: Option<&'a [u64]>,
    /// Of each argument.
    kinds: Vec<&'static str>,
    arena_bytes: u64,
}

impl<'a> Summary<'a> {
    pub fn new(launch: &'a Launch) -> Self {
        let (dispatch, state) = (launch.dispatch(), &launch.recorded.state);
        Self {
            dispatch: dispatch.id,
            kernel: launch.kernel(),
            state: state.name(),
            reason: match state {
                State::Rejected(error) => Some(ErrorCode(*error).to_string()),
                State::NotCaptured(reason) => Some(reason.clone()),
                State::Complete | State::Unfinished | State::NotStarted | State::HashesOnly | State::NotSelected => {
                    launch.recorded.failure.map(|status| format!("failed with {}", ErrorCode(status)))
                }
            },
            ordinal: dispatch.ordinal,
            thread: dispatch.thread,
            queue: dispatch.target.map(|target| target.queue.raw()),
            global: dispatch.range.global.as_deref(),
            local: dispatch.range.local.as_deref(),
            offset: dispatch.range.offset.as_deref(),
            kinds: launch.arguments.iter().map(|argument| argument.kind()).collect(),
            arena_bytes: dispatch.arena.iter().fold(0, |sum, region| sum.saturating_add(region.len)),
        }
    }
}

pub fn range(range: &NdRange) -> String {
    let offset = range.nonzero_offset();
    let parts = [("global", range.global.as_ref()), ("local", range.local.as_ref()), ("offset", offset)];
    parts.into_iter().filter_map(|(name, sizes)| Some(format!("{name} {}", Crossed(sizes?)))).join(", ")
}

pub fn print(launches: impl Iterator<Item = Result<Launch>>, json: bool) -> Result<()> {
    let mut output = Output::stdout();
    for launch in launches {
        let launch = launch?;
        let summary = Summary::new(&launch);
        if json {
            output.json(&summary)?;
            continue;
        }
        let Summary { dispatch, kernel, state, kinds, reason, .. } = summary;
        let (range, kinds) = (range(&launch.dispatch().range), kinds.join(", "));
        let reason = reason.map(|reason| format!("  {reason}")).unwrap_or_default();
        output.line(format_args!("{dispatch:>6}  {kernel:24}  {state:12}  {range:24}  ({kinds}){reason}"))?;
    }
    Ok(output.flush()?)
}
