//! Times variants of a dispatch. No test leans on a speed that is not certain.

use clintercept_tests::Driver::{self, Intel, Oclgrind, Pocl, Rusticl};
use clintercept_tests::{Ran, Recording, Sandbox};
use rstest::rstest;

use crate::verdicts::record;

/// Works in place, so it is right only if each run starts from the recorded inputs.
const STIR: &str = "kernel void k(global uint *out) {
    uint word = out[0];
    for (int round = 0; round < ROUNDS; round++) word = word * word + (word >> 3) + 1;
    out[0] = word; }";

fn bench(recording: &Recording, options: &str) -> Ran {
    recording.clreplay("bench", &format!("--kernel 0 --json {options}")).run()
}

/// Runs 16x16 work-items in groups of 4x4.
fn grid(source: &str) -> Recording {
    let origin = Sandbox::new(Intel);
    origin.write("kernel.cl", source);
    Recording::take(&origin, "trace.bin", origin.app("elements buffers").under_layer().run().exits(0))
}

#[rstest]
fn every_run_starts_from_the_recorded_inputs(#[values(Pocl, Intel, Oclgrind)] driver: Driver) {
    let timed = bench(&record(driver, "from_file", STIR, "-DROUNDS=1000", &[]), "--runs 7");
    let timed = timed.has("verdict", &["identical"]).has("runs", &["7"]).has("best", &["true"]).exits(0);
    let row = &timed.rows()[0];
    let times = ["min_ns", "median_ns", "max_ns"].map(|figure| row["device_time"][figure].as_u64().unwrap_or(0));
    assert!(times[0] > 0 && times.is_sorted(), "{timed}");
}

#[test]
fn variables_are_restored_for_each_run() {
    let source = "global int runs; kernel void k(global int *out) { out[0] = ++runs; }";
    let recording = record(Intel, "from_file", source, "-cl-std=CL2.0", &[]);
    bench(&recording, "--runs 2").has("verdict", &["identical"]).has("runs", &["2"]).exits(0);
}

#[test]
fn a_dispatch_without_a_reference_is_timed_but_is_not_the_best() {
    let origin = Sandbox::new(Pocl);
    origin.write("kernel.cl", "kernel void k(global int *out) { out[AT] = 1; }");
    let app = origin.app("verdicts from_file").env("OPTIONS", "-DAT=(1L<<44)").under_layer().run();
    let timed = bench(&Recording::take(&origin, "trace.bin", app), "--runs 4 --options -DAT=0");
    let timed = timed.has("verdict", &["crashed", "no-reference"]).has("best", &["false"; 2]).exits(3);
    assert_eq!(timed.rows()[1]["runs"], 4);
}

#[test]
fn each_chosen_dispatch_has_a_best_of_its_own() {
    let timed = Recording::of(Pocl, "buffers pipeline 4194304").clreplay("bench", "--kernel 1-3 --runs 2 --json").run();
    timed.has("dispatch", &["1", "2", "3"]).has("best", &["true"; 3]).exits(0);
}

#[test]
fn a_fast_wrong_variant_is_marked_and_is_not_the_best() {
    let recording = record(Pocl, "from_file", STIR, "-DROUNDS=20000000", &[]);
    let timed = bench(&recording, "--options -DROUNDS=1").has("variant", &["as recorded", "-DROUNDS=1"]);
    let timed = timed.has("verdict", &["identical", "differs"]).has("best", &["true", "false"]).exits(1);
    assert!(timed.rows().iter().all(|row| (5..=200).contains(&row["runs"].as_u64().unwrap())), "{timed}");
    let text = recording.clreplay("bench", "--kernel k --runs 3 --options -DROUNDS=1").run().exits(1);
    assert!(text.stdout.starts_with("dispatch 0 (k): fastest is as recorded"), "{text}");
    text.prints("1 variant is faster, but wrong").prints("WRONG (differs)");
}

#[test]
fn sources_and_options_are_crossed_and_judged_with_tolerances() {
    let recording = record(Pocl, "from_file", "kernel void k(global float *out) { out[0] = 1; }", "", &[]);
    recording.sandbox.write("near.cl", "kernel void k(global float *out) { out[0] = 1 + E * FLT_EPSILON; }");
    recording.sandbox.write("broken.cl", "kernel void k(global float *out) { no_such_name; }");
    bench(&recording, "--runs 2 --ulp 2 --source near.cl --source broken.cl --options -DE=1 --options -DE=9")
        .has("verdict", &["identical", "within-tolerance", "differs", "build-failed", "build-failed"])
        .prints("no_such_name")
        .exits(1);
}

#[test]
fn a_variant_that_crashes_has_no_time_and_the_next_is_timed() {
    let recording = record(Pocl, "from_file", "kernel void k(global int *out) { out[AT] = 1; }", "-DAT=0", &[]);
    let timed = bench(&recording, "--runs 2 --options -DAT=(1L<<44) --options -DAT=0u");
    let rows = timed.has("verdict", &["identical", "crashed", "identical"]).exits(3).rows();
    assert!(rows[1]["host_time"].is_null() && rows[2]["device_time"].is_object(), "{rows:?}");
}

#[test]
fn a_driver_without_profiling_gets_no_device_time() {
    let recording = record(Pocl, "from_file", STIR, "-DROUNDS=1000", &[]);
    let devices = format!("--runs 3 --device {} --device {}", Pocl.icd(), Rusticl.icd());
    let rows = bench(&recording, &devices).has("verdict", &["identical"; 2]).exits(0).rows();
    assert!(rows[0]["device_time"].is_object() && rows[1]["device_time"].is_null(), "{rows:?}");
    assert!(rows[1]["host_time"]["min_ns"].as_u64() > Some(0), "{rows:?}");
    recording.clreplay("bench", &format!("--kernel 0 {devices}")).run().prints("* by the host's clock");
}

#[test]
fn a_sweep_marks_the_sizes_that_change_the_result() {
    let recording =
        grid("kernel void k(global int *out) { out[get_global_id(1) * 16 + get_global_id(0)] = get_local_id(0); }");
    let swept = bench(&recording, "--runs 2 --local sweep").exits(1);
    let rows = swept.rows();
    assert!(rows.len() > 10 && rows.iter().any(|row| row["variant"] == "local auto"), "{swept}");
    for row in rows.iter().filter(|row| row["local"].is_array()) {
        assert_eq!(row["verdict"], if row["local"][0] == 4 { "identical" } else { "differs" }, "{swept}");
    }
    let given = bench(&recording, "--runs 2 --local 4x2 --local 4,4 --local 5x5");
    given.has("variant", &["as recorded", "local 4x2", "local 5x5"]);
}

#[test]
fn a_sweep_keeps_to_a_required_size() {
    let recording = grid("kernel __attribute__((reqd_work_group_size(4, 4, 1))) void k(global int *out) {}");
    bench(&recording, "--runs 2 --local sweep").has("variant", &["as recorded"]).exits(0);
}

#[test]
fn what_cannot_be_timed_is_named() {
    let recording = Recording::with(Pocl, "buffers pipeline", &[("CLINTERCEPT_KERNEL", "1")]);
    bench(&recording, "").has("verdict", &["no-inputs"]).has("best", &["false"]).exits(3);
    for (options, error) in [
        ("--runs 0", "--runs"),
        ("--local fast", "`sweep`"),
        ("--local 8x8", "number of dimensions"),
        ("--source absent.cl", "cannot read absent.cl"),
    ] {
        assert_eq!(bench(&recording, options).exits(2).says(error).stdout, "");
    }
}
