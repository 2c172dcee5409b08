//! `--save`: the results of a replay as a trace of their own.

use clintercept_tests::Driver::{self, Intel, Pocl, Rusticl};
use clintercept_tests::{Ran, Recording};
use rstest::rstest;

use crate::verdicts::record;
use crate::what_if::words;

/// Saves a replay, and moves the new trace away from everything else.
#[track_caller]
fn saved(recording: &Recording, options: &str) -> Recording {
    let ran: Ran = recording.replay(&format!("{options} --save saved.bin")).says("wrote saved.bin");
    Recording::take(&recording.sandbox, "saved.bin", ran)
}

#[rstest]
#[case(Pocl, "buffers sub_buffers")]
#[case(Pocl, "buffers transfers")]
#[case(Pocl, "images every_type")]
#[case(Pocl, "images samplers")]
#[case(Intel, "images padded_plane_and_its_buffer")]
#[case(Pocl, "recipes nested_includes")]
#[case(Pocl, "recipes linked_with_library")]
#[case(Pocl, "recipes binary_from_source")]
#[case(Intel, "hidden variables")]
fn a_saved_trace_stands_alone(#[case] driver: Driver, #[case] case: &str) {
    let recording = Recording::of(driver, case);
    let copy = saved(&recording, "");
    assert_eq!(copy.list().column("kernel"), recording.list().column("kernel"));
    copy.replay("").has("verdict", &recording.for_each_launch("identical")).exits(0);
    copy.clreplay("show", "--kernel 0-").run().exits(0);
    assert!(copy.dump("last", "0", "post") == recording.dump("last", "0", "post"));
}

#[test]
fn it_names_the_device_that_ran_and_keeps_the_numbers() {
    let copy = saved(&Recording::of(Pocl, "buffers pipeline"), &format!("--kernel add --device {}", Rusticl.icd()));
    copy.list().has("dispatch", &["2", "4"]).has("state", &["complete"; 2]);
    copy.clreplay("show", "--kernel add#1").run().exits(0).prints("rusticl");
    copy.replay_on(Intel, "").has("verdict", &["identical"; 2]).exits(0);
}

#[test]
fn two_saved_replays_can_be_diffed() {
    let recording = Recording::of(Pocl, "buffers pipeline");
    recording.sandbox.write("zeros", vec![0; recording.dump("3", "data", "pre").len()]);
    let edit = "kernel void stir(global uint *data, uint key) { data[0] = key; }";
    recording.sandbox.write("edit.cl", edit);
    let intel = format!("--device {}", Intel.icd());
    for (name, options) in [("a", ""), ("b", &*intel), ("c", "--source edit.cl"), ("d", "--set data=@zeros")] {
        recording.replay(&format!("--kernel 3 {options} --save {name}.bin")).says("wrote");
    }
    let diff = |traces: &str| recording.sandbox.clreplay(&format!("diff {traces} --json")).run();
    diff("a.bin b.bin").has("verdict", &["identical"]).exits(0);
    diff("a.bin c.bin").has("verdict", &["differs"]).exits(1);
    diff("a.bin d.bin").has("verdict", &["inputs-differ"]).exits(1);
    diff("trace.bin b.bin").has("other", &["null", "null", "null", "3", "null"]);
}

#[rstest]
fn a_changed_dispatch_is_diffed_with_the_one_that_it_was(#[values("0", "3")] number: &str) {
    let recording = Recording::of(Pocl, "buffers pipeline");
    recording.replay(&format!("--kernel {number} --set key=77 --save changed.bin")).says("wrote");
    let diffed = recording.sandbox.clreplay("diff changed.bin trace.bin --json").run();
    let rows = diffed.rows();
    let row = rows.iter().find(|row| row["verdict"] == "inputs-differ").expect("one pair has other inputs");
    assert_eq!([row["dispatch"].to_string(), row["other"].to_string()], [number; 2], "{diffed}");
}

#[test]
fn what_a_left_out_kernel_wrote_does_not_pass_for_uninitialised() {
    let run = |seed| saved(&Recording::with(Pocl, "chain seeded", &[("SEED", seed)]), "--kernel use");
    let (one, other) = (run("111"), run("222"));
    let diffed = one.clreplay("diff", "").args([other.sandbox.path("trace.bin")]).run().exits(1);
    diffed.prints("inputs-differ").prints("leaves out");
}

#[test]
fn it_takes_along_the_makers_of_hidden_state() {
    let copy = saved(&Recording::of(Intel, "hidden pipes_in_series"), "--kernel consume");
    assert_eq!(copy.app.column("dispatch"), ["2"]);
    copy.list().has("kernel", &["produce", "relay", "consume"]);
    copy.replay("--kernel consume").has("verdict", &["identical"]).exits(0);
    let copy = saved(&Recording::of(Intel, "hidden variables"), "--kernel 3 --options -cl-opt-disable");
    copy.replay("").has("dispatch", &["1", "3"]).has("verdict", &["identical"; 2]).exits(0);
}

#[test]
fn it_holds_the_edit_and_the_headers_beside_it() {
    let source = "#include \"n.h\"\nkernel void k(global int *out) { out[0] = N; }";
    let recording = record(Pocl, "from_file", source, "-I inc", &[("inc/n.h", "#define N 1")]);
    recording.sandbox.write("edit/k.cl", format!("#include \"sub/m.h\"\n{}", source.replace("= N", "= N + M")));
    recording.sandbox.write("edit/n.h", "#define N 20");
    recording.sandbox.write("edit/sub/m.h", "#include \"deep.h\"");
    recording.sandbox.write("edit/sub/deep.h", "#define M 300");
    let copy = saved(&recording, "--source edit/k.cl");
    drop(recording);
    assert_eq!(words(&copy.dump("0", "out", "post"))[0], 320);
    copy.replay("").has("verdict", &["identical"]);
    copy.replay_on(Intel, "").has("verdict", &["identical"]);
}

#[rstest]
#[case(Pocl, "recipes binary_from_source")]
#[case(Intel, "recipes binary_from_object")]
fn an_edit_outdates_a_cached_binary(#[case] driver: Driver, #[case] case: &str) {
    let recording = Recording::of(driver, case);
    recording.sandbox.write("edit.cl", "kernel void stir(global uint *data, uint key) { data[0] = key; }");
    let copy = saved(&recording, "--kernel last --source edit.cl");
    assert_eq!(copy.app.column("verdict"), ["differs"]);
    copy.replay("").has("verdict", &["identical"]);
}

#[test]
fn a_crash_is_saved_with_its_inputs() {
    let copy = saved(&Recording::of(Pocl, "buffers pipeline"), "--kernel 0 --set data=null");
    copy.list().has("state", &["unfinished"]);
    copy.replay("").has("verdict", &["crashed"]);
}

#[test]
fn no_file_is_replaced_or_left_half_written() {
    let recording = Recording::of(Pocl, "buffers pipeline");
    recording.sandbox.write("notes.txt", "mine");
    for name in ["notes.txt", "trace.bin"] {
        let before = recording.sandbox.read(name);
        recording.replay(&format!("--save {name}")).exits(2).says("it exists");
        assert!(recording.sandbox.read(name) == before);
    }
    recording.replay_on(Intel, "--device pocl --save two.bin").exits(2).says("one device");
    recording.replay("--save absent/new.bin").exits(2).says("cannot write absent/new.bin");
    assert_eq!(recording.sandbox.files(""), ["notes.txt", "trace.bin"]);
}
