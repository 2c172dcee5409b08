//! What the layer adds to a program's run.

use std::path::{Path, PathBuf};

use clintercept_tests::Run;
use tempfile::TempDir;
use trace_format::settings::{self, CONTENTS, KERNEL};
use trace_format::{State, Trace};

use crate::floor::Floor;
use crate::rig::{Cost, Rig, measure, scratch};
use crate::table::{Table, mebibytes, ratio, time};
use crate::workload::Workload;

pub const COLUMNS: &[&str] = &[
    "Workload",
    "Kept",
    "Alone",
    "Recorded",
    "Added",
    "Per dispatch",
    "Trace",
    "Added memory",
    "Floor",
    "Added / floor",
];
pub const PEER_COLUMNS: &[&str] =
    &["Workload", "We keep", "Its added time", "Its bytes", "Its added time / ours", "Its bytes / ours"];
pub const FORWARDING_COLUMNS: &[&str] = &["Calls", "Alone", "Added per call", "With `--calls`"];

/// A workload's exit status on a device that lacks what it needs.
const UNSUPPORTED: i32 = 77;
/// An added time below this is noise, and a ratio to it only a lower bound.
const RESOLUTION: f64 = 0.01;
/// In the `calls` workload, at scale 1.
const CALLS: f64 = 1e7;

/// The workload's first, untimed runs. They fill the driver's kernel cache, and leave a trace.
pub struct Sample {
    pub workload: Workload,
    pub trace: PathBuf,
    pub dispatches: u64,
    output: String,
    floor: Floor,
    _folder: TempDir,
}

impl Sample {
    pub fn take(rig: &Rig, workload: Workload) -> Option<Self> {
        let folder = scratch();
        let alone = rig.app(workload, folder.path()).run();
        if alone.status.code() == Some(UNSUPPORTED) {
            return None;
        }
        let output = alone.exits(0).stdout;
        recorded(rig, workload, folder.path()).run().exits(0);
        let path = folder.path().join("trace.bin");
        let trace = Trace::open(&path).expect("the layer leaves a trace");
        let dispatches = trace.dispatches(trace.dispatch_span().expect("the trace has dispatches"));
        let floor = Floor::of(
            &trace,
            dispatches.expect("the trace is sound").map(|dispatch| {
                let recorded = dispatch.and_then(|dispatch| trace.recorded(dispatch)).expect("the trace is sound");
                // A recording that left something out would look cheaper than it is.
                assert_eq!(recorded.state, State::Complete, "dispatch {} of {workload}", recorded.dispatch.id);
                recorded
            }),
        );
        Some(Self { workload, dispatches: trace.dispatch_count(), trace: path, output, floor, _folder: folder })
    }

    /// The cost of a run of the workload, which must print what it prints alone.
    fn cost(&self, prepare: impl FnOnce(&Path) -> Run) -> Cost {
        let (cost, ran) = measure(prepare);
        assert!(ran.stdout == self.output, "the result is not {}: {ran}", self.output);
        cost
    }
}

fn recorded(rig: &Rig, workload: Workload, folder: &Path) -> Run {
    rig.app(workload, folder).env("LD_PRELOAD", &rig.layer)
}

/// Returns the seconds that the workload takes alone.
pub fn add_rows(rig: &Rig, sample: &Sample, ours: &mut Table, theirs: &mut Table) -> f64 {
    let workload = sample.workload;
    let costs = rig.medians(|| {
        let mut costs = vec![
            sample.cost(|folder| rig.app(workload, folder)),
            sample.cost(|folder| recorded(rig, workload, folder)),
            sample.cost(|folder| recorded(rig, workload, folder).env(CONTENTS.name, "hashes")),
            sample.cost(|folder| recorded(rig, workload, folder).env(KERNEL.name, "none")),
            sample.cost(|folder| rig.app(workload, folder).env("WORKLOAD_TIMED", "1")),
        ];
        costs.extend(sample.floor.measure());
        let peer = rig.peer_for(workload);
        costs.extend(peer.map(|peer| measure(|folder| peer.capture(rig.app(workload, folder), folder)).0));
        costs
    });
    let [alone, full, hashes, none, timed, hashing, hashing_and_writing, ref peer @ ..] = costs[..] else {
        unreachable!("a round measures these")
    };
    let modes = [
        ("full", full, hashing_and_writing.seconds),
        ("hashes", hashes, hashing.seconds),
        ("none", none, (timed.seconds - alone.seconds).max(0.0)),
    ];
    for (kept, cost, floor) in modes {
        let added = cost.seconds - alone.seconds;
        ours.add(vec![
            workload.to_string(),
            kept.into(),
            time(alone.seconds),
            time(cost.seconds),
            time(added),
            time(added / sample.dispatches as f64),
            mebibytes(cost.bytes),
            mebibytes(cost.memory - alone.memory),
            time(floor),
            if floor > 0.0 { ratio(added, floor) } else { String::new() },
        ]);
        if let [peer] = peer
            && kept != "none"
        {
            let (peer_added, bound) = (peer.seconds - alone.seconds, if added < RESOLUTION { "over " } else { "" });
            theirs.add(vec![
                workload.to_string(),
                kept.into(),
                time(peer_added),
                mebibytes(peer.bytes),
                format!("{bound}{}", ratio(peer_added, added.max(RESOLUTION))),
                ratio(peer.bytes, cost.bytes),
            ]);
        }
    }
    alone.seconds
}

pub fn forwarding_row(rig: &Rig, sample: &Sample) -> Vec<String> {
    let workload = sample.workload;
    let costs = rig.medians(|| {
        vec![
            sample.cost(|folder| rig.app(workload, folder)),
            sample.cost(|folder| recorded(rig, workload, folder)),
            sample.cost(|folder| recorded(rig, workload, folder).env(settings::CALLS.name, "on")),
        ]
    });
    let (alone, calls) = (costs[0].seconds, CALLS * rig.scale);
    let added = |cost: &Cost| time((cost.seconds - alone) / calls);
    vec![format!("{calls:.0}"), time(alone), added(&costs[1]), added(&costs[2])]
}
