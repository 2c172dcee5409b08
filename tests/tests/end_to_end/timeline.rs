//! The exported timeline, as a reader that is not ours loads it: the trace engine of Chromium's DevTools.

use std::collections::BTreeMap;

use clintercept_tests::Driver::Pocl;
use clintercept_tests::{Recording, source};
use serde_json::Value;

use crate::reports::browser;

/// Counts slices by their category, with that of the one that they lie in.
fn count(slices: &Value, within: &str, counts: &mut BTreeMap<String, usize>) {
    for slice in slices.as_array().unwrap() {
        let path = format!("{within}/{}", slice["category"].as_str().unwrap());
        count(&slice["children"], &path, counts);
        *counts.entry(path).or_default() += 1;
    }
}

/// The engine drops a slice that overlaps another without lying in it.
#[test]
fn devtools_loads_every_slice_onto_its_track() {
    const LAUNCHES: usize = 2 * 150;
    let recording = Recording::with(Pocl, "steady plain 256 150 2", &[("CLINTERCEPT_CALLS", "1")]);
    recording.clreplay("export", "--to perfetto -o timeline.json").run().exits(0);
    let calls = recording.clreplay("calls", "--json").run().exits(0).column("entry");
    let reader = recording.sandbox.command("python3").args([source("devtools.py")]).args(["timeline.json"]);
    let tracks = reader.args(browser()).run().exits(0).rows();

    let (mut counts, mut names) = (BTreeMap::new(), Vec::new());
    for track in &tracks {
        let [process, thread] =
            ["process", "thread"].map(|name| track[name].as_str().unwrap().split(' ').next().unwrap());
        names.push(thread);
        count(&track["slices"], &format!("{process}/{thread}"), &mut counts);
    }
    names.sort();
    assert_eq!(names, ["queue", "queue", "thread", "thread"]);
    let expected = [
        ("device/queue/kernel", LAUNCHES),
        ("host/thread/call", calls.iter().filter(|entry| *entry == "call").count()),
        ("host/thread/call/enqueue", LAUNCHES),
        ("host/thread/call/layer", 2 * LAUNCHES),
    ];
    assert_eq!(counts, expected.map(|(path, count)| (path.to_owned(), count)).into());
}
