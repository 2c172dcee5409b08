//! `calls`, `stats` and the timeline.

use std::collections::HashMap;

use clintercept_tests::Driver::{self, Intel, Pocl, Rusticl};
use clintercept_tests::{Ran, Recording};
use rstest::rstest;
use serde_json::{Value, json};

fn logged(driver: Driver, case: &str) -> Recording {
    Recording::with(driver, &format!("profiled {case}"), &[("CLINTERCEPT_CALLS", "1")])
}

fn calls(recording: &Recording, options: &str) -> Ran {
    recording.clreplay("calls", options).args(["--json"]).run().exits(0)
}

fn stats(recording: &Recording, stat: &str) -> Vec<Value> {
    let rows = recording.clreplay("stats", "--json").run().exits(0).rows();
    rows.into_iter().filter(|row| row["stat"] == stat).collect()
}

fn slices(recording: &Recording, options: &str) -> Vec<Value> {
    recording.clreplay("export", "--to perfetto -o timeline.json").args(options.split_whitespace()).run().exits(0);
    let timeline: Value = serde_json::from_slice(&recording.sandbox.read("timeline.json")).unwrap();
    timeline["traceEvents"].as_array().unwrap().iter().filter(|event| event["ph"] == "X").cloned().collect()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

#[rstest]
fn calls_are_decoded(#[values(Pocl, Intel)] driver: Driver) {
    let recording = logged(driver, "story");
    let text = recording.clreplay("calls", "").run().exits(0);
    assert!(!text.stdout.contains('\x1b') && text.stderr.is_empty(), "{text}");
    text.prints("clGetDeviceIDs(platform=platform 0 (")
        .prints("devices=[device 1 (")
        .prints("kind=CL_DEVICE_TYPE_ALL")
        .prints("flags=CL_MEM_READ_WRITE|CL_MEM_COPY_HOST_PTR, size=16384")
        .prints("(stir), index=0, size=8, value=buffer ")
        .prints("(4096 bytes at 4096 of buffer ")
        .prints("value=<04030201>")
        .prints("global=[1024], local=NULL, n=0, waits=NULL, event=event 0) = CL_SUCCESS, dispatch 0")
        .prints("waits=[event 0]")
        .prints("global=[64], local=[1048576]")
        .prints("missing_name");
}

#[test]
fn calls_are_filtered() {
    let recording = logged(Pocl, "story");
    let has = |options, functions: &[&str]| calls(&recording, options).has("function", functions);
    has("-f CLENQUEUE*buffer", &["clEnqueueWriteBuffer", "clEnqueueCopyBuffer", "clEnqueueReadBuffer"]);
    has("--kernel 1", &["clSetKernelArg", "clEnqueueNDRangeKernel"]);
    has("--kernel 2- -f clRelease*", &["clReleaseEvent", "clReleaseMemObject"]);
    has("--kernel 2 -f clRelease*", &["clReleaseEvent"]);
    has("--object event:0", &["clEnqueueNDRangeKernel", "clEnqueueNDRangeKernel", "clReleaseEvent"]);
    has("--object st* --failed", &["clEnqueueNDRangeKernel"]).has("dispatch", &["2"]);
    assert_eq!(has("--thread 1", &["clGetContextInfo"]).rows()[0]["args"]["name"], "CL_CONTEXT_NUM_DEVICES");
    let part = &calls(&recording, "-f clCreateSubBuffer").rows()[0]["result"]["id"];
    let uses = ["clCreateSubBuffer", "clEnqueueCopyBuffer", "clSetKernelArg", "clReleaseMemObject"];
    calls(&recording, &format!("--object {part}")).has("function", &uses);
    has("-f clNothing", &[]).says("no call in the log matches");
    recording.clreplay("calls", "--kernel 9").run().exits(2).says("matches no dispatch");
}

#[test]
fn a_plain_recording_has_failures_and_says_what_it_lacks() {
    let recording = Recording::of(Pocl, "profiled story");
    calls(&recording, "--failed").has("entry", &["call", "build-log", "call"]);
    calls(&recording, "-f clSetKernelArg").has("function", &[]).says("without --calls");
    recording.clreplay("stats", "").run().exits(0).prints("needs a recording made with --calls");
    assert!(stats(&recording, "function").is_empty());
}

#[test]
fn pointers_are_named_by_their_allocation() {
    let recording = logged(Pocl, "pointers");
    let rows = calls(&recording, "-f *SVM*").has("failed", &["false", "false", "false", "true"]).rows();
    let at = |offset: u64| json!({"kind": "svm", "id": rows[0]["result"]["id"], "offset": offset});
    assert_eq!([&rows[1]["args"]["pointer"], &rows[2]["args"]["pointer"]], [&at(256), &at(0)]);
}

#[test]
fn a_handle_that_goes_from_thread_to_thread_keeps_its_objects_apart() {
    let recording = Recording::of(Pocl, "profiled churning");
    let rows = calls(&recording, "-f clCreateBuffer,clCreateUserEvent,clRelease*").rows();
    assert_eq!(rows.len(), 32_000);
    let mut made = HashMap::new();
    for row in &rows {
        match made.remove(&row["thread"].to_string()) {
            None => drop(made.insert(row["thread"].to_string(), &row["result"])),
            Some(object) => assert_eq!(row["args"].as_object().unwrap().values().next(), Some(object)),
        }
    }
}

#[test]
fn stats_count_what_the_program_did() {
    let recording = logged(Pocl, "story");
    let pick = |stat, fields: &[&str]| -> Value {
        let picked = |row: &Value| fields.iter().map(|field| row[field].clone()).collect::<Value>();
        stats(&recording, stat).iter().map(picked).collect()
    };
    assert_eq!(pick("kernel", &["kernel", "count", "rejected", "timed"]), json!([["stir", 3, 1, 2]]));
    let moved = json!([["to-device", 16384], ["to-device", 8192], ["to-host", 512], ["on-device", 1024]]);
    assert_eq!(pick("transfer", &["direction", "bytes"]), moved);
    assert_eq!(pick("peak-memory", &["bytes", "allocations", "before_dispatch"]), json!([[16384 + 8192, 2, 0]]));
    let functions = pick("function", &["function", "count", "failed"]);
    assert!(functions.as_array().unwrap().contains(&json!(["clEnqueueNDRangeKernel", 3, 1])), "{functions}");
    let builds = stats(&recording, "build");
    assert_eq!((builds.len(), builds.iter().filter(|build| build["failed"] == true).count()), (2, 1));

    let space = stats(&recording, "space");
    let total: f64 = space.iter().map(|part| number(&part["bytes"])).sum();
    assert_eq!(total, recording.sandbox.read("trace.bin").len() as f64);
    // A pre and a post of each buffer, which do not compress. The rejected launch changed nothing.
    assert_eq!(pick("kernel", &["stored_bytes"]), json!([[2 * (4096 + 8192)]]));
}

/// The larger buffer is snapshotted by waiting, the smaller in the queue.
#[rstest]
fn kernel_times_are_those_of_the_programs_own_events(
    #[values(Pocl, Intel)] driver: Driver,
    #[values(16384, 1 << 20)] bytes: usize,
) {
    let recording = Recording::of(driver, &format!("profiled timed {bytes}"));
    let own: Vec<f64> =
        recording.app.stdout.lines().filter_map(|line| line.strip_prefix("ran ")?.parse().ok()).collect();
    assert!(own.len() == 3 && own.iter().all(|&ran| ran > 1e6), "{}", recording.app);
    let agrees = |ours: f64, own: f64| assert!((ours / own - 1.0).abs() < 0.05, "{ours} ns against {own} ns");
    let kernel = &stats(&recording, "kernel")[0];
    agrees(number(&kernel["total_ns"]), own.iter().sum());
    agrees(number(&kernel["largest_ns"]), own.iter().copied().fold(0.0, f64::max));
    for slice in slices(&recording, "").iter().filter(|slice| slice["cat"] == "kernel") {
        agrees(number(&slice["dur"]) * 1e3, own[number(&slice["args"]["dispatch"]) as usize]);
    }
}

#[rstest]
fn kernels_are_timed_in_a_queue_without_profiling(
    #[values(Pocl, Intel)] driver: Driver,
    #[values("0-", "none")] selection: &str,
) {
    let recording = Recording::with(driver, "profiled untimed", &[("CLINTERCEPT_KERNEL", selection)]);
    let kernel = &stats(&recording, "kernel")[0];
    assert!(kernel["timed"] == 3 && number(&kernel["mean_ns"]) > 1e6, "{kernel}");
}

#[test]
fn a_driver_that_gives_no_times_is_not_shown_as_fast() {
    let recording = Recording::of(Rusticl, "profiled untimed");
    recording.clreplay("stats", "").run().exits(0).prints("No device time for 3 dispatches");
    assert_eq!(stats(&recording, "kernel")[0]["total_ns"], Value::Null);
}

#[rstest]
fn each_kernel_follows_its_enqueue_and_ends_before_the_finish(#[values(Pocl, Intel)] driver: Driver) {
    let recording = logged(driver, "untimed");
    let slices = slices(&recording, "--kernel 1-");
    let of = |category: &str| slices.iter().filter(|slice| slice["cat"] == category).collect::<Vec<_>>();
    let end = |slice: &Value| number(&slice["ts"]) + number(&slice["dur"]);
    let finish = slices.iter().find(|slice| slice["name"] == "clFinish").unwrap();
    assert_eq!(["enqueue", "kernel", "layer"].map(|category| of(category).len()), [2, 2, 4]);
    for (enqueue, kernel) in of("enqueue").into_iter().zip(of("kernel")) {
        assert!(enqueue["flow_out"] == true && kernel["flow_in"] == true && enqueue["bind_id"] == kernel["bind_id"]);
        assert!(number(&enqueue["ts"]) < number(&kernel["ts"]) && end(kernel) < end(finish), "{kernel} {finish}");
        assert!(enqueue["pid"] != kernel["pid"] && kernel["tid"] == of("kernel")[0]["tid"]);
    }
    recording.clreplay("export", "--to perfetto -o timeline.json").run().exits(2).says("it exists");
}

#[test]
fn an_exported_trace_says_that_it_has_no_log() {
    let recording = logged(Pocl, "story");
    recording.clreplay("export", "--kernel 0 --to trace -o small.bin").run().exits(0);
    let run = |arguments| recording.sandbox.clreplay(arguments).run();
    run("calls small.bin").exits(2).says("has no calls and no times");
    run("export small.bin --to perfetto -o timeline.json").exits(2).says("has no calls and no times");
    let stats = run("stats small.bin").exits(0).prints("1 dispatch of 1 kernel\n").prints("exported or saved");
    assert!(!stats.stdout.contains("Peak"), "{stats}");
}

#[test]
fn what_the_driver_reports_comes_before_the_call_that_failed() {
    let recording = Recording::of(Driver::Oclgrind, "profiled story");
    let rows = calls(&recording, "--failed --kernel 2").has("entry", &["driver-message", "call"]).rows();
    assert!(rows[0]["text"].as_str().unwrap().contains("CL_INVALID_WORK_"), "{}", rows[0]);
}
