//! How long `clreplay diff` takes on two runs of a workload, which agree or differ throughout.

use std::path::Path;

use crate::recording::Sample;
use crate::rig::{Rig, command, measure_exiting, scratch};
use crate::table::{mebibytes, time};

pub const COLUMNS: &[&str] =
    &["Workload", "Dispatches", "Runs that agree", "Memory", "Runs that differ throughout", "Memory"];

pub fn row(rig: &Rig, sample: &Sample) -> Vec<String> {
    let folders = [scratch(), scratch()];
    let record = |folder: &Path, seed| {
        rig.app(sample.workload, folder).env("LD_PRELOAD", &rig.layer).env("WORKLOAD_SEED", seed).run().exits(0);
        folder.join("trace.bin")
    };
    let others = [(record(folders[0].path(), "0"), 0), (record(folders[1].path(), "1000"), 1)];
    let costs = rig.medians(|| {
        let diff = |(other, status): &(_, i32)| {
            measure_exiting(*status, |folder| {
                command(&rig.clreplay, folder).args(["diff"]).args([&sample.trace, other])
            })
            .0
        };
        others.iter().map(diff).collect()
    });
    let cells = costs.iter().flat_map(|cost| [time(cost.seconds), mebibytes(cost.memory)]);
    [sample.workload.to_string(), sample.dispatches.to_string()].into_iter().chain(cells).collect()
}
