//! How long the commands take that read a whole run, on a recording with every call in it.

use crate::recording::Sample;
use crate::rig::{Rig, command, measure, scratch};
use crate::table::{mebibytes, time};

pub const COLUMNS: &[&str] = &["Workload", "Dispatches", "`calls`", "Memory", "`stats`", "Memory", "`check`", "Memory"];

pub fn row(rig: &Rig, sample: &Sample) -> Vec<String> {
    let folder = scratch();
    rig.app(sample.workload, folder.path()).env("LD_PRELOAD", &rig.layer).env("CLINTERCEPT_CALLS", "1").run().exits(0);
    let trace = folder.path().join("trace.bin");
    let costs = rig.medians(|| {
        let clreplay = |verb| measure(|folder| command(&rig.clreplay, folder).args([verb]).args([&trace]).quiet()).0;
        ["calls", "stats", "check"].map(clreplay).into()
    });
    let cells = costs.iter().flat_map(|cost| [time(cost.seconds), mebibytes(cost.memory)]);
    [sample.workload.to_string(), sample.dispatches.to_string()].into_iter().chain(cells).collect()
}
