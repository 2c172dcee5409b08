//! How long `clreplay diff` takes on two runs of a workload, which agree or differ throughout.

use std::path::Path;

use crate::recording::Sample;
use crate::rig::{Rig, command, measure_exiting, scratch};
use crate::table::{mebibytes, time};

pub const COLUMNS: &[&str] = &[
    "Workload",
    "Dispatches",
    "Runs that agree",
    "Memory",
    "Runs that differ throughout",
    "Memory",
    "With `--json`",
    "Memory",
];

pub fn row(rig: &Rig, sample: &Sample) -> Vec<String> {
    let folders = [scratch(), scratch()];
    let record = |folder: &Path, seed| {
        rig.app(sample.workload, folder).env("LD_PRELOAD", &rig.layer).env("WORKLOAD_SEED", seed).run().exits(0);
        folder.join("trace.bin")
    };
    let (same, other) = (record(folders[0].path(), "0"), record(folders[1].path(), "1000"));
    let cases = [(&same, None, 0), (&other, None, 1), (&other, Some("--json"), 1)];
    let costs = rig.medians(|| {
        let diff = |(other, option, status)| {
            measure_exiting(status, |folder| {
                command(&rig.clreplay, folder).args(["diff"]).args([&sample.trace, other]).args(option).quiet()
            })
            .0
        };
        cases.map(diff).into()
    });
    let cells = costs.iter().flat_map(|cost| [time(cost.seconds), mebibytes(cost.memory)]);
    [sample.workload.to_string(), sample.dispatches.to_string()].into_iter().chain(cells).collect()
}
