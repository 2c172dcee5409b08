//! `--to perfetto`: the host's threads and the devices' queues on one timeline.

use std::fs::File;

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;
use serde::Serialize;
use trace_format::Trace;
use trace_format::model::{Call, DispatchId, Id, Queue, Record, Timing};

use super::{Exported, Options};
use crate::analysis::log::Log;
use crate::analysis::timeline::Placer;
use crate::input::{Input, Stretches, require_log};
use crate::output;
use crate::views::perfetto::{Flow, Slice, Timeline, Track};
use crate::views::terminal::counted;

pub fn write(input: &Input, options: &Options) -> Result<Exported> {
    ensure!(!options.alone && options.casts.is_empty(), "--alone and --as do not apply to a timeline");
    output::refuse_existing(&options.output)?;
    require_log(input, true)?;
    let (trace, stretches) = (&input.trace, Stretches::new(input, options.kernel.as_ref())?);
    let (chosen, placed, size) = output::write_file(&options.output, |file| {
        let (log, timeline) = (Log::new(trace)?, Timeline::new(file)?);
        let mut drawing = Drawing { trace, log, timeline, placer: Placer::default(), tracks: FxHashMap::default() };
        let (mut chosen, mut placed) = (0u64, 0);
        for sized in trace.journal() {
            let (record, _) = sized?;
            drawing.log.note(&record);
            match &record {
                Record::Dispatch(dispatch) if stretches.contains(dispatch.id) => chosen += 1,
                Record::Call(call) if stretches.contains(call.dispatch.unwrap_or(drawing.log.next_dispatch())) => {
                    drawing.call(call)?;
                }
                Record::Timing(timing) if stretches.contains(timing.dispatch) => {
                    placed += u64::from(timing.device.is_some());
                    drawing.launch(timing)?;
                }
                _ => {}
            }
        }
        drawing.timeline.finish()?;
        output::refuse_existing(&options.output)?;
        Ok((chosen, placed, file.metadata()?.len()))
    })?;
    let note = (chosen > placed).then(|| {
        let missing = counted(chosen - placed, "dispatch is", "dispatches are");
        format!("{missing} on no queue's track: rejected, not seen to end, or given no times by the driver")
    });
    let (path, notes) = (options.output.clone(), note.into_iter().collect());
    Ok(Exported { path, chosen, makers: 0, size, notes, next_step: None })
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Row {
    Thread(u32),
    Lane(Id<Queue>, usize),
}

struct Drawing<'a> {
    trace: &'a Trace,
    log: Log<'a>,
    timeline: Timeline<&'a File>,
    placer: Placer,
    tracks: FxHashMap<Row, Track>,
}

#[derive(Serialize)]
struct About<'a> {
    dispatch: DispatchId,
    #[serde(skip_serializing_if = "Option::is_none")]
    global: Option<&'a [u64]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    local: Option<&'a [u64]>,
}

impl Drawing<'_> {
    fn track(&mut self, row: Row) -> Result<Track> {
        if let Some(track) = self.tracks.get(&row) {
            return Ok(*track);
        }
        let (process, group, name) = match row {
            Row::Thread(thread) => (1, "host".to_owned(), format!("thread {thread}")),
            Row::Lane(queue, lane) => {
                let device = self.trace.get(queue)?.device;
                let lane = if lane == 0 { String::new() } else { format!(", lane {lane}") };
                (
                    device.raw().wrapping_add(2),
                    self.log.label(device.erased()).to_string(),
                    format!("queue {queue}{lane}"),
                )
            }
        };
        // Perfetto takes a thread whose id is that of a process for its main thread.
        let track = Track { process, thread: 1_000_000 + self.tracks.len() as u64 };
        self.timeline.name_track(track, group, name)?;
        self.tracks.insert(row, track);
        Ok(track)
    }

    fn call(&mut self, call: &Call) -> Result<()> {
        let track = self.track(Row::Thread(call.thread))?;
        let decoded = self.log.decode(call)?;
        let category = if decoded.failed() { "failed" } else { "call" };
        let (name, start, duration) = (decoded.name(), call.start, call.duration.unwrap_or(0));
        let slice = Slice { track, category, name, start, duration, flow: Flow::None };
        Ok(self.timeline.slice(slice, serde_json::json!({"call": decoded.to_string()}))?)
    }

    fn launch(&mut self, timing: &Timing) -> Result<()> {
        let Some(dispatch) = self.trace.dispatch(timing.dispatch)? else { return Ok(()) };
        let Some(target) = dispatch.target else { return Ok(()) };
        let (id, kernel) = (dispatch.id, &self.trace.get(target.function)?.name);
        let track = self.track(Row::Thread(dispatch.thread))?;
        let parts = [
            ("layer", "clintercept: before the launch", Flow::None),
            ("enqueue", &format!("enqueue {kernel}"), timing.device.map_or(Flow::None, |_| Flow::From(id))),
            ("layer", "clintercept: after the launch", Flow::None),
        ];
        let mut start = timing.start;
        for ((category, name, flow), duration) in parts.into_iter().zip(timing.host) {
            let about = About { dispatch: id, global: None, local: None };
            // A reader that adds times as floats finds parts that touch to overlap, and drops one.
            let drawn = duration.saturating_sub(1);
            self.timeline.slice(Slice { track, category, name, start, duration: drawn, flow }, about)?;
            start = start.saturating_add(duration);
        }
        let Some(times) = timing.device else { return Ok(()) };
        let (lane, start) = self.placer.place(self.trace.get(target.queue)?.device, target.queue, timing, times);
        let track = self.track(Row::Lane(target.queue, lane))?;
        let slice = Slice { track, category: "kernel", name: kernel, start, duration: times.ran, flow: Flow::To(id) };
        let about =
            About { dispatch: id, global: dispatch.range.global.as_deref(), local: dispatch.range.local.as_deref() };
        Ok(self.timeline.slice(slice, about)?)
    }
}
