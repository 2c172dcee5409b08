//! `clreplay check`: each finding on a planted fault, and none on its sound twin.

use clintercept_tests::Driver::{Intel, Oclgrind, Pocl};
use clintercept_tests::{Recording, Sandbox};
use rstest::rstest;
use serde_json::{Value, json};

fn record(case: &str) -> Recording {
    Recording::of(Pocl, &format!("findings {case}"))
}

fn record_with(case: &str, variable: &str, value: &str) -> Recording {
    Recording::with(Pocl, &format!("findings {case}"), &[(variable, value)])
}

/// Asserts the exit status, and the findings other than leaks, which most test programs have.
#[track_caller]
fn finds(recording: &Recording, status: i32, expected: &[&str]) -> Vec<Value> {
    let ran = recording.clreplay("check", "--json").run().exits(status);
    let rows: Vec<_> = ran.rows().into_iter().filter(|row| row["finding"] != "leak").collect();
    assert_eq!(rows.iter().map(|row| &row["finding"]).collect::<Vec<_>>(), expected, "{ran}");
    rows
}

fn fields(row: &Value, names: &str) -> Value {
    names.split(' ').map(|name| row[name].clone()).collect()
}

#[test]
fn the_first_nan_is_found_through_a_typedef_whatever_fills_memory() {
    for (driver, fill) in [(Pocl, "zero"), (Pocl, "nan"), (Intel, "zero")] {
        let recording = Recording::with(driver, "findings nan_made", &[("CLINTERCEPT_FILL", fill)]);
        let ran = recording.clreplay("check", "--json").run().exits(1);
        let first = fields(&ran.rows()[0], "finding severity dispatch kernel arg index");
        assert_eq!(first, json!(["first-nan", "error", 1, "root", 1, 700]), "{ran}");
    }
    finds(&record_with("nan_not_made", "CLINTERCEPT_FILL", "nan"), 0, &[]);
    record("nan_made").clreplay("check", "--as out=uint").run().exits(0);
}

#[test]
fn a_nan_that_is_passed_on_is_no_error_and_hides_no_later_one() {
    let rows = finds(&record("nan_from_host"), 0, &["inherited-nan"]);
    assert_eq!(
        rows[0]["details"][0],
        "argument 0 (in) already had a NaN at byte 36, from a host write before dispatch 0"
    );
    let later = record_with("nan_made_after_inherited", "CLINTERCEPT_FILL", "zero");
    assert_eq!(finds(&later, 1, &["first-nan", "inherited-nan"])[0]["dispatch"], 2);
    finds(&record("nan_behind_pointer"), 0, &["inherited-nan"]);
    let unwritten = record_with("nan_from_unwritten", "CLINTERCEPT_FILL", "nan");
    unwritten.clreplay("check", "").run().exits(0).prints("it may read uninitialised memory");
}

#[test]
fn integers_and_padding_are_no_nans() {
    finds(&record("nan_as_integers"), 0, &["inherited-nan", "overlapping-arguments"]);
    finds(&record("nan_in_padding"), 0, &[]);
    assert_eq!(fields(&finds(&record("nan_in_lane"), 1, &["first-nan"])[0], "index lane"), json!([0, 2]));
    record("nan_in_image").clreplay("check", "").run().exits(1).prints("float4 pixel [3, 2], lane 1");
}

#[test]
fn an_infinity_is_a_warning_where_it_is_made() {
    finds(&record("infinity_made"), 0, &["first-infinity"]);
    finds(&record("infinity_from_host"), 0, &[]);
}

#[test]
fn read_only_arguments_may_change_only_through_a_writable_alias() {
    assert_eq!(finds(&record("const_written"), 1, &["read-only-write"])[0]["offset"], 22);
    finds(&record("read_only_written"), 1, &["read-only-write"]);
    finds(&record_with("read_only_written", "CLINTERCEPT_CONTENTS", "hashes"), 1, &["read-only-write", "not-checked"]);
    finds(&record("in_place"), 0, &["overlapping-arguments"]);
}

#[test]
fn arguments_that_are_only_read_may_overlap_unless_restrict() {
    finds(&record("read_twice"), 0, &[]);
    finds(&record("restrict_aliased"), 0, &["overlapping-arguments"]);
}

#[test]
fn a_stray_write_names_the_dispatches_in_between() {
    let rows = finds(&record("overrun"), 1, &["stray-write"]);
    assert_eq!(fields(&rows[0], "dispatch offset"), json!([2, 4106]));
    assert!(rows[0]["details"][0].as_str().unwrap().ends_with("1 (poke)"), "{rows:?}");
    finds(&record("no_overrun"), 0, &[]);
    finds(&record("host_pointer_written"), 1, &["stray-write"]);
    finds(&record_with("host_pointer_written", "CLINTERCEPT_CONTENTS", "hashes"), 1, &["stray-write", "not-checked"]);
}

#[test]
fn legal_writes_are_not_stray() {
    for case in ["written_by_commands", "fine_grained", "write_held_back"] {
        finds(&record(case), 0, &[]);
    }
    finds(&record_with("written_by_commands", "CLINTERCEPT_KERNEL", "0,1,3"), 0, &["not-checked"]);
    finds(&record_with("written_by_commands", "CLINTERCEPT_CONTENTS", "hashes"), 0, &["not-checked"]);
}

#[rstest]
fn a_migration_that_discards_contents_makes_a_stray_write_uncertain(#[values("buffer", "svm", "usm")] memory: &str) {
    let (to_host, discarding) = ("1", "2");
    for (flags, status) in [(to_host, 1), (discarding, 0)] {
        let recording = Recording::with(Intel, &format!("findings {memory}_migrated"), &[("MIGRATION", flags)]);
        finds(&recording, status, &["stray-write"]);
    }
}

#[test]
fn a_saved_replay_has_no_false_stray_writes_or_leaks() {
    let recording = record("written_by_commands");
    recording.replay("--kernel 0-3 --global 8 --save saved.bin");
    recording.sandbox.clreplay("check saved.bin --json").run().exits(0).has("finding", &["not-checked"]);
}

#[test]
fn only_a_mapping_for_writing_is_reported() {
    assert_eq!(finds(&record("mapped_for_writing"), 0, &["used-while-mapped"])[0]["arg"], 0);
    finds(&record("mapped_for_reading"), 0, &[]);
}

#[test]
fn failed_launches_and_events_are_errors_and_probes_are_not() {
    let errors = |recording: &Recording, status| {
        let rows = recording.clreplay("check", "--json").run().exits(status).rows();
        rows.iter()
            .filter(|row| row["severity"] == "error")
            .map(|row| fields(row, "finding count status"))
            .collect::<Vec<_>>()
    };
    assert_eq!(errors(&record("launch_refused"), 1), [json!(["failed-launch", 50, -52])]);
    assert_eq!(errors(&record("event_failed"), 1)[0], json!(["failed-event", 1, -5]));
    finds(&record("event_completed"), 0, &[]);
    let rows = finds(&record("probes"), 0, &["failed-build", "failed-call"]);
    assert!(rows[0]["details"][0].as_str().unwrap().contains("nonsense"), "{rows:?}");
    assert_eq!(fields(&rows[1], "function status"), json!(["clGetDeviceInfo", -30]));
    let told = Recording::of(Oclgrind, "findings launch_refused");
    told.clreplay("check", "").run().exits(1).prints("warning: driver-message");
}

#[test]
fn use_after_release_is_an_error() {
    let recording = record("released_buffer");
    assert_eq!(finds(&recording, 1, &["use-after-release"])[0]["function"], "clEnqueueFillBuffer");
    recording.clreplay("calls", "--failed").run().exits(0).prints("clEnqueueFillBuffer is given buffer ");
    let ran = record("released_argument").clreplay("check", "--json").run().exits(1);
    assert_eq!(fields(&ran.rows()[0], "finding dispatch arg"), json!(["use-after-release", 0, 0]));
}

#[rstest]
#[case("released_context", "context_in_a_buffer", &["clRetainContext"])]
#[case("released_queue", "queue_in_an_event", &["clRetainCommandQueue"])]
#[case("released_event", "retained_event", &["clEnqueueMarkerWithWaitList", "clReleaseEvent"])]
fn so_is_that_of_an_object_which_nothing_else_keeps(#[case] fault: &str, #[case] twin: &str, #[case] calls: &[&str]) {
    let misusers = |case| {
        let sandbox = Sandbox::new(Pocl);
        // The driver may well crash.
        sandbox.app(&format!("findings {case}")).under_layer().run();
        let rows = sandbox.clreplay("check trace.bin --json").run().rows();
        let misuses = rows.iter().filter(|row| row["finding"] == "use-after-release");
        misuses.map(|row| row["function"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(misusers(fault), calls);
    assert_eq!(misusers(twin), [""; 0]);
}

#[test]
fn a_callback_may_use_what_the_driver_keeps_for_it() {
    finds(&record("event_in_its_callback"), 0, &[]);
    finds(&record("context_in_a_destructor"), 0, &[]);
}

#[test]
fn making_the_default_device_queue_again_retains_it() {
    let recording = Recording::of(Intel, "findings default_queue_made_twice");
    recording.clreplay("check", "").run().exits(0).prints("no errors and no warnings");
}

#[test]
fn a_pointer_into_freed_memory_is_a_warning() {
    let warned = "warning: use-after-release: dispatch 0 (ignore)";
    record("freed_pointer").clreplay("check", "").run().prints(warned).prints("had freed");
    finds(&record("live_pointer"), 0, &[]);
}

#[test]
fn leaks_name_the_call_that_made_them() {
    let ran = record("leaky").clreplay("check", "--json").run().exits(0);
    ran.has("finding", &["leak"; 2]).has("function", &["clCreateBuffer", "clEnqueueMarkerWithWaitList"]);
    let ran = record("tidy").clreplay("check", "").run().exits(0);
    assert_eq!(ran.stdout, "no errors and no warnings in 1 dispatch; the file is sound\n");
}

#[test]
fn a_crash_names_the_dispatch_and_no_leaks() {
    let origin = Sandbox::new(Pocl);
    let recording = Recording::take(&origin, "trace.bin", origin.app("dying kernel_crashes").under_layer().run());
    recording.clreplay("check", "--json").run().exits(0).has("finding", &["abrupt-end"]).has("dispatch", &["1"]);
}

#[test]
fn damage_is_an_error_and_a_cut_is_a_warning() {
    let recording = record("tidy");
    let whole = recording.sandbox.read("trace.bin");
    let source = whole.windows(4).position(|bytes| bytes == b"real").expect("the source is in the trace");
    for place in [16, 40, source, whole.len() - 1] {
        let mut bytes = whole.clone();
        bytes[place] ^= 8;
        recording.sandbox.write("trace.bin", bytes);
        recording.clreplay("check", "").run().exits(1).prints("error: damaged");
    }
    recording.sandbox.write("trace.bin", &whole[..whole.len() / 2]);
    finds(&recording, 0, &["cut-off", "not-checked"]);
    recording.sandbox.write("trace.bin", "no trace");
    recording.clreplay("check", "").run().exits(2).says("not a clintercept trace");
}

#[test]
fn show_says_what_wrote_each_input() {
    let recording = record("nan_made");
    recording
        .clreplay("show", "--kernel 0")
        .run()
        .exits(0)
        .prints("a from the host data that its memory was made with");
    recording
        .clreplay("show", "--kernel 2")
        .run()
        .prints("in from dispatch 1 (root)")
        .prints("out from dispatch 0 (halve)");
    record("written_by_commands")
        .clreplay("show", "--kernel 1")
        .run()
        .prints("the host, which mapped it before dispatch 1");

    let long = record("long_ago");
    long.clreplay("show", "--kernel last")
        .run()
        .exits(0)
        .prints("in from something before dispatch 809, where the search stopped");
    let rows = long.clreplay("show", "--kernel last --whole-run --json").run().exits(0).rows();
    assert_eq!(
        rows[0]["args"][0]["origin"],
        json!({"writer": "dispatch", "dispatch": 0, "copies": 0, "kernel": "halve"})
    );
}
