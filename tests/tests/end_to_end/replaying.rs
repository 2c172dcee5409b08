//! Selections, edited kernels, devices and exit statuses, on the dispatches stir, stir, add, stir, add.

use clintercept_tests::Driver::{Intel, Oclgrind, Pocl, Rusticl};
use clintercept_tests::{Driver, Ran, Recording};

fn pipeline() -> Recording {
    Recording::of(Pocl, "buffers pipeline")
}

/// The pipeline, beside an `edited.cl` whose `stir` has a statement added after the recorded one.
fn edited(statement: &str) -> Recording {
    let recording = pipeline();
    let source = "kernel void stir(volatile global uint *data, uint key) {\n\
                  size_t i = get_global_id(0);\n\
                  data[i] = 1 + 40503 * (key ^ data[i]);\n";
    recording.sandbox.write("edited.cl", format!("{source}{statement}\n}}"));
    recording
}

/// Replays the three stirs, whose keys are 1 to 3.
fn replay_edited(statement: &str) -> Ran {
    edited(statement).replay("--kernel stir --source edited.cl")
}

#[test]
fn one_selection_syntax_serves_every_command() {
    let recording = pipeline();
    recording.list().has("kernel", &["stir", "stir", "add", "stir", "add"]);
    for (selection, dispatches) in [
        ("3", &["3"][..]),
        ("1-2", &["1", "2"]),
        ("3-", &["3", "4"]),
        ("last", &["4"]),
        ("add", &["2", "4"]),
        ("st*", &["0", "1", "3"]),
        ("stir#2", &["3"]),
        ("last,0,add", &["0", "2", "4"]),
    ] {
        for command in ["list", "show", ""] {
            let ran = recording.clreplay(command, &format!("--kernel {selection} --json")).run();
            ran.exits(0).has("dispatch", dispatches);
        }
    }
}

#[test]
fn the_text_views_name_what_ran() {
    let recording = pipeline();
    recording.clreplay("", "--kernel 2").run().exits(0).prints("identical").prints("add");
    recording.clreplay("show", "--kernel 2").run().exits(0).prints("add").prints("from").prints("4096");
    recording.clreplay("show", "--kernel 0 --source").run().exits(0).prints("(data[i] ^ key) * 40503 + 1;");
    let first = u32::from_ne_bytes(*recording.dump("0", "data", "post").first_chunk().unwrap());
    recording.clreplay("dump", "--kernel 0 --arg data --post").run().exits(0).prints(&first.to_string());
}

#[test]
fn an_equivalent_edit_is_identical() {
    replay_edited("").has("verdict", &["identical"; 3]).exits(0);
}

#[test]
fn one_wrong_bit_differs_and_spoils_no_later_dispatch() {
    let replayed = replay_edited("if (key == 1 && i == 4095) data[i] ^= 1;");
    replayed.has("verdict", &["differs", "identical", "identical"]).exits(1);
}

#[test]
fn a_failed_build_is_a_verdict_with_its_log() {
    let replayed = replay_edited("no_such_name++;").has("verdict", &["build-failed"; 3]).exits(3);
    replayed.prints("CL_BUILD_PROGRAM_FAILURE").prints("no_such_name");
}

#[test]
fn dispatches_after_a_crash_still_run() {
    let replayed = replay_edited("if (key == 2) *(volatile global uint *)(ulong)(key * 4) = 0;");
    replayed.has("verdict", &["identical", "crashed", "identical"]).exits(3);
}

#[test]
fn dispatches_after_a_hang_still_run() {
    let recording = edited("while (key == 2) data[i]++;");
    // PoCL compiles inside a kernel's first launch. This fills its cache, so that the limit is spent on running.
    recording.replay("--kernel 0 --source edited.cl").exits(0);
    let replayed = recording.replay("--kernel stir --source edited.cl --timeout 5");
    replayed.has("verdict", &["identical", "timeout", "identical"]).exits(3);
}

#[test]
fn a_difference_outranks_a_crash() {
    let replayed = replay_edited("if (key == 1) *(volatile global uint *)(ulong)(key * 4) = 0; data[i] += key == 3;");
    replayed.has("verdict", &["crashed", "identical", "differs"]).exits(1);
}

#[test]
fn one_command_replays_on_several_drivers() {
    let devices = Driver::ALL.into_iter().flat_map(|driver| ["--device".into(), driver.icd()]);
    let replayed = pipeline().clreplay("", "--kernel 3-4 --json").args(devices).run().exits(0);
    let replayed =
        replayed.has("dispatch", &["3", "3", "3", "3", "4", "4", "4", "4"]).has("verdict", &["identical"; 8]);
    let devices = replayed.column("device");
    assert!((1..4).all(|index| !devices[..index].contains(&devices[index])), "{replayed}");
}

#[test]
fn the_only_device_stands_in_for_an_absent_one() {
    let recording = pipeline();
    for driver in [Intel, Rusticl, Oclgrind] {
        let replayed = recording.clreplay("", "--kernel 4 --json").env("OCL_ICD_VENDORS", driver.icd()).run();
        assert_ne!(replayed.has("verdict", &["identical"]).exits(0).stderr, "", "there is no notice");
    }
}

#[test]
fn a_replay_is_never_recorded() {
    let recording = pipeline();
    recording.clreplay("", "--kernel 0").under_layer().run().exits(0);
    assert_eq!(recording.sandbox.files(""), ["trace.bin"]);
    recording.is_faithful();
}
