//! One trace on several drivers.

use clintercept_tests::Driver::{Intel, Oclgrind, Pocl, Rusticl};
use clintercept_tests::{Driver, Recording, Run, product};
use serde_json::json;

use crate::verdicts::record;

/// A replay on a machine that has these drivers installed, in this order.
fn with_installed(recording: &Recording, drivers: &[Driver], options: &str) -> Run {
    for (position, driver) in drivers.iter().enumerate() {
        recording.sandbox.write(&format!("vendors/{position}.icd"), std::fs::read(driver.icd()).unwrap());
    }
    recording.clreplay("", options).env("OCL_ICD_VENDORS", recording.sandbox.path("vendors"))
}

#[test]
fn all_devices_are_sorted_into_those_that_agree() {
    let source = "kernel void k(global int *out) { out[0] = N; }";
    let recording = record(Pocl, "from_file", source, "-DN=1", &[]);
    let edit = "#ifdef POCL_DEVICE_ADDRESS_BITS\n#define M 1\n#else\n#define M 2\n#endif\n";
    recording.sandbox.write("edit.cl", format!("{edit}{}", source.replace('N', "M")));
    let run = |options| with_installed(&recording, &[Pocl, Intel, Rusticl], options).run().exits(1);
    let replayed = run("--source edit.cl --device ALL --device pocl --json");
    let replayed = replayed.has("verdict", &["identical", "differs", "differs"]);
    let (rows, devices) = (replayed.rows(), replayed.column("device"));
    let agreement: Vec<_> = rows.iter().map(|row| row["agrees_with"].clone()).collect();
    assert_eq!(agreement, [json!([]), json!([devices[2]]), json!([devices[1]])]);
    run("--source edit.cl --device all").prints("recorded = A | B = C").prints("differs on B, C");
}

#[test]
fn a_long_trace_is_summed_up_on_one_screen() {
    let origin = clintercept_tests::Sandbox::new(Pocl);
    let app = origin.command(product().example("heat")).under_layer().run().exits(0);
    let recording = Recording::take(&origin, "trace.bin", app);
    let replayed = with_installed(&recording, &[Pocl, Rusticl], "--device all --kernel diffuse --set rate=0.1");
    let replayed = replayed.run().exits(1).prints("96 dispatches on 2 devices: 96 differ");
    assert!(replayed.stdout.lines().count() <= 40, "{replayed}");
}

#[test]
fn another_vendors_options_are_dropped_with_one_notice() {
    let source = "kernel void k(global int *out) { out[0] = N; }";
    // No driver here takes such an option, but the trace of a build that failed on it still has it.
    let origin = record(Pocl, "from_file", source, "-DN=1", &[]);
    let refused = origin.replay("--options -cl-nv-verbose --options -cl-intel-no-spill --save gpu.bin");
    let recording = Recording::take(&origin.sandbox, "gpu.bin", refused.has("verdict", &["build-failed"]));
    let replayed = recording.replay_on(Oclgrind, &format!("--device {}", Intel.icd()));
    let replayed = replayed.has("verdict", &["no-reference"; 2]).prints("it ran to its end").prints("agrees_with");
    assert_eq!(replayed.says("(-cl-intel-no-spill -cl-nv-verbose)").stderr.lines().count(), 1);
    recording.replay("").has("verdict", &["build-failed"]);
}

#[test]
fn a_lacking_feature_or_limit_is_named() {
    let source = "kernel void k(global int *out) { out[0] = sqrt((double)out[1]); }";
    let doubles = record(Pocl, "from_file", source, "", &[]);
    doubles.replay_on(Rusticl, "").has("verdict", &["unsupported"]).prints("cl_khr_fp64").exits(3);
    let replayed = doubles.replay_on(Oclgrind, "--global 2048 --local 2048");
    replayed.has("verdict", &["unsupported"]).prints("the device allows 1024");
}

#[test]
fn rusticl_needs_no_variable() {
    let recording = Recording::of(Pocl, "buffers pipeline");
    let unset = recording.sandbox.command("env").args(["-u", "RUSTICL_ENABLE"]).args([&product().clreplay]);
    unset.args(["trace.bin", "--device", &Rusticl.icd()]).run().exits(0).prints("5 identical on llvmpipe");
}
