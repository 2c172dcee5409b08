use clintercept_tests::Driver::Pocl;
use clintercept_tests::{Recording, Sandbox};

const READERS: [&str; 4] = ["FILE", "list FILE", "show FILE --kernel 0", "dump FILE --kernel 0 --arg 0 --pre"];

fn pipeline() -> Recording {
    Recording::of(Pocl, "buffers pipeline")
}

#[test]
fn what_is_no_trace_gets_one_line_that_names_it() {
    let sandbox = Sandbox::new(Pocl);
    sandbox.write("empty.bin", "");
    sandbox.write("foreign.bin", "kernel void this_is_no_trace(void) {}\n".repeat(50));
    sandbox.write("folder.bin/file", "");
    for file in ["missing.bin", "empty.bin", "foreign.bin", "folder.bin"] {
        for command in READERS {
            let refused = sandbox.clreplay(&command.replace("FILE", file)).run().exits(2).says(file);
            assert_eq!((refused.stdout.as_str(), refused.stderr.lines().count()), ("", 1), "{refused}");
        }
    }
}

#[test]
fn what_is_whole_in_a_cut_off_trace_is_usable() {
    let recording = Recording::of(Pocl, &format!("buffers pipeline {}", crate::WAITED));
    let whole = recording.sandbox.read("trace.bin");
    recording.sandbox.write("trace.bin", &whole[..whole.len() * 2 / 3]);
    assert_ne!(recording.list().column("state"), ["complete"; 5]);
    recording.replay("--kernel 0").has("verdict", &["identical"]).exits(0);
}

#[test]
fn damaged_contents_are_never_blamed_on_the_driver() {
    let recording = Recording::of(Pocl, &format!("buffers pipeline {}", crate::WAITED));
    let post = recording.dump("0", "0", "post");
    let mut trace = recording.sandbox.read("trace.bin");
    let stored = trace.windows(16).position(|bytes| bytes == &post[1000..1016]).expect("noise is stored as it is");
    trace[stored] ^= 1;
    recording.sandbox.write("trace.bin", trace);

    recording.clreplay("dump", "--kernel 0 --arg 0 --post -o post.bin").run().exits(2).says("damaged");
    // The same bytes are the input of the next dispatch.
    let replayed = recording.replay("--kernel 1");
    assert!(matches!(replayed.status.code(), Some(2 | 3)), "{replayed}");
    assert!((replayed.stdout.clone() + &replayed.stderr).contains("damaged"), "{replayed}");
}

#[test]
fn a_selection_that_matches_nothing_says_what_there_is() {
    let recording = pipeline();
    for command in ["", "list", "show"] {
        recording.clreplay(command, "--kernel blur").run().exits(2).says("blur").says("stir");
        for selection in ["5", "5-", "stir#3", "3-1", "none", "stir#", "99999999999999999999"] {
            recording.clreplay(command, &format!("--kernel {selection}")).run().exits(2).says(selection);
        }
    }
}

#[test]
fn bad_options_are_named() {
    let recording = pipeline();
    for (command, options, named) in [
        ("", "--source absent.cl", "absent.cl"),
        ("", "--device no-such-device", "no-such-device"),
        ("", "--device absent.icd", "absent.icd"),
        ("", "--timeout soon", "soon"),
        ("", "--frobnicate", "--frobnicate"),
        ("dump", "--kernel 0 --arg nameless --pre", "nameless"),
        ("dump", "--kernel 0 --arg 17 --pre", "17"),
        ("dump", "--kernel 0 --arg 0", "--pre"),
        ("dump", "--kernel 0 --arg 0 --pre -o absent/out.bin", "absent/out.bin"),
    ] {
        recording.clreplay(command, options).run().exits(2).says(named);
    }
}

#[test]
fn dump_does_not_write_over_its_own_trace() {
    let recording = pipeline();
    recording.clreplay("dump", "--kernel 0 --arg 0 --pre -o trace.bin").run().exits(2).says("trace.bin");
    recording.is_faithful();
}

#[test]
fn a_trace_without_dispatches_is_no_success() {
    let recording = Recording::of(Pocl, "objects no_launch");
    recording.clreplay("", "").run().exits(2).says("dispatch");
}

#[test]
fn without_a_driver_a_trace_can_be_read_but_not_replayed() {
    let recording = pipeline();
    recording.sandbox.write("no-vendors/README", "");
    let run =
        |command| recording.clreplay(command, "").env("OCL_ICD_VENDORS", recording.sandbox.path("no-vendors")).run();
    run("list").exits(0).prints("stir");
    run("").exits(2).says("OpenCL");
}
