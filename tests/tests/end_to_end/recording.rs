//! The recorder's settings, the files that it writes, and `clreplay record`.

use std::os::unix::process::ExitStatusExt;

use clintercept_tests::Driver::Pocl;
use clintercept_tests::{Ran, Recording, Run, Sandbox, program};
use rstest::rstest;
use rustix::process::Signal;

use crate::{STAGED, WAITED};

fn record(sandbox: &Sandbox, options: &str, case: &str) -> Run {
    sandbox.clreplay(&format!("record {options}")).args([program("processes")]).args([case])
}

/// A process may pass on a signal by dying of it, or as a shell does.
#[track_caller]
fn assert_ended_by(ran: &Ran, signal: Signal) {
    let number = signal.as_raw();
    assert!(ran.status.signal() == Some(number) || ran.status.code() == Some(128 + number), "{ran}");
}

#[test]
fn the_layer_prints_one_line_and_only_to_standard_error() {
    let app = Recording::of(Pocl, "buffers pipeline").app.says("trace.bin").says("5 dispatches");
    assert_eq!((app.stdout.as_str(), app.stderr.lines().count()), ("launched 5\n", 1), "{app}");
}

#[test]
fn no_file_is_overwritten() {
    let sandbox = Sandbox::new(Pocl);
    let precious = ["first", "second"];
    for text in precious {
        sandbox.write("trace.bin", text);
        sandbox.app("processes once").under_layer().run().exits(0);
    }
    let traces = sandbox.files("trace.");
    assert_eq!(traces.len(), 3, "{traces:?}");
    assert_eq!([sandbox.read(&traces[0]), sandbox.read(&traces[1])], precious.map(str::as_bytes));
}

#[test]
fn the_output_path_may_name_the_process_and_a_variable() {
    let sandbox = Sandbox::new(Pocl);
    let app = sandbox.app("processes once").env("CLINTERCEPT_OUTPUT", "my %q{JOB}-%p.bin").env("JOB", "jöb");
    let app = app.under_layer().start();
    let trace = format!("my jöb-{}.bin", app.id());
    Recording::take(&sandbox, &trace, app.finish().exits(0)).is_faithful();
}

#[rstest]
fn dispatches_that_are_not_selected_stay_listed(#[values(STAGED, WAITED)] size: usize) {
    let recording = Recording::with(Pocl, &format!("buffers pipeline {size}"), &[("CLINTERCEPT_KERNEL", "1,add#1")]);
    recording.list().has("state", &["not-selected", "complete", "not-selected", "not-selected", "complete"]);
    recording.replay("--kernel 1,4").has("verdict", &["identical"; 2]).exits(0);
    recording.replay("").has("dispatch", &["1", "4"]).exits(0).says("3 dispatches that were not selected");
    recording.replay("--kernel 2").has("verdict", &["no-inputs"]).exits(3);
}

#[test]
fn hashes_alone_cannot_be_replayed() {
    let recording = Recording::with(Pocl, &format!("buffers pipeline {WAITED}"), &[("CLINTERCEPT_CONTENTS", "hashes")]);
    recording.list().has("state", &["hashes-only"; 5]);
    recording.replay("--kernel 0").has("verdict", &["no-inputs"]).exits(3);
    assert!(recording.sandbox.read("trace.bin").len() < WAITED);
}

#[test]
fn past_the_size_limit_recording_goes_on_with_hashes() {
    let recording = Recording::with(Pocl, &format!("buffers pipeline {WAITED}"), &[("CLINTERCEPT_MAX_SIZE", "7MiB")]);
    let states = recording.list().column("state");
    assert_eq!((states[0].as_str(), states[4].as_str()), ("complete", "hashes-only"));
    assert!(recording.sandbox.read("trace.bin").len() < 8 << 20);
    recording.app.says("hashes");
}

#[rstest]
#[case::kernel("CLINTERCEPT_KERNEL", "--kernel", "last")]
#[case::contents("CLINTERCEPT_CONTENTS", "--contents", "everything")]
#[case::max_size("CLINTERCEPT_MAX_SIZE", "--max-size", "plenty")]
#[case::fill("CLINTERCEPT_FILL", "--fill", "xyz")]
#[case::output("CLINTERCEPT_OUTPUT", "-o", "%q{NO_SUCH_VARIABLE}.bin")]
fn a_bad_setting_is_named(#[case] variable: &str, #[case] option: &str, #[case] value: &str) {
    let sandbox = Sandbox::new(Pocl);
    record(&sandbox, &format!("{option} {value}"), "once").run().exits(2).says(value);
    assert_eq!(sandbox.files(""), [""; 0], "record started the program");

    sandbox.app("processes once").env(variable, value).under_layer().run().exits(0).says(variable).prints("launched 1");
    assert_eq!(sandbox.files(""), ["expect.0.0.post", "expect.0.0.pre"]);
}

#[test]
fn an_unwritable_path_does_not_stop_the_program() {
    let sandbox = Sandbox::new(Pocl);
    sandbox.write("file", "");
    let app = sandbox.app("processes twice").env("CLINTERCEPT_OUTPUT", "file/trace.bin").under_layer().run();
    let app = app.exits(0).says("file/trace.bin").prints("launched 2");
    assert_eq!(app.stderr.lines().count(), 1, "{app}");
}

#[rstest]
fn a_file_size_limit_does_not_kill_the_program(#[values(256 << 10, WAITED)] size: usize) {
    let sandbox = Sandbox::new(Pocl);
    // In blocks of 512 bytes: room for the program's own files and the compiler's, but not for the trace.
    let limited = format!("ulimit -f {} && exec \"$0\" transfers {size}", WAITED / 512);
    sandbox.command("sh").args(["-c", &limited]).args([program("buffers")]).under_layer().run().exits(0);
}

#[test]
fn record_passes_on_its_options_and_the_exit_status() {
    let sandbox = Sandbox::new(Pocl);
    record(&sandbox, "-o chosen.bin --contents hashes", "exits_with_7").run().exits(7);
    sandbox.clreplay("list chosen.bin --json").run().has("state", &["hashes-only"]);
}

#[test]
fn record_leaves_the_programs_own_options_alone() {
    Sandbox::new(Pocl).clreplay("record echo -o x --kernel --help").run().exits(0).prints("-o x --kernel --help");
}

#[test]
fn record_passes_signals_both_ways() {
    let sandbox = Sandbox::new(Pocl);
    assert_ended_by(&sandbox.clreplay("record sh -c").args(["kill -USR1 $$"]).run(), Signal::USR1);

    let script = "trap 'exit 9' TERM; touch waiting; while :; do sleep 0.05; done";
    let mut running = sandbox.clreplay("record sh -c").args([script]).start();
    running.wait_until(|| sandbox.path("waiting").exists());
    running.signal(Signal::TERM);
    running.finish().exits(9);
}

#[test]
fn record_says_when_nothing_was_recorded() {
    let sandbox = Sandbox::new(Pocl);
    sandbox.write("trace.bin", "from an earlier run");
    let ran = sandbox.clreplay("record true").run().exits(0);
    assert!(ran.stderr.to_lowercase().contains("nothing was recorded"), "{ran}");
    assert_eq!(sandbox.read("trace.bin"), b"from an earlier run");
}

#[test]
fn record_names_a_program_that_cannot_be_started() {
    Sandbox::new(Pocl).clreplay("record ./absent").run().exits(2).says("./absent");
}
