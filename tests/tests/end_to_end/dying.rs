use std::os::unix::process::ExitStatusExt;

use clintercept_tests::Driver::{self, Intel, Pocl};
use clintercept_tests::{Ran, Recording, Sandbox};
use rstest::rstest;
use rustix::process::Signal;

use crate::{STAGED, WAITED};

#[track_caller]
fn killed_by(signal: Signal, origin: &Sandbox, app: Ran) -> Recording {
    assert_eq!(app.status.signal(), Some(signal.as_raw()), "{app}");
    Recording::take(origin, "trace.bin", app)
}

#[rstest]
fn a_kernel_that_crashes_keeps_its_inputs(
    #[values(Pocl, Intel)] driver: Driver,
    #[values(STAGED, WAITED)] size: usize,
) {
    let origin = Sandbox::new(driver);
    let app = origin.app(&format!("dying kernel_crashes {size}")).under_layer().run();
    let recording = killed_by(Signal::SEGV, &origin, app);
    recording.list().has("state", &["complete", "unfinished"]);
    recording.matches_model().replay("").has("verdict", &["identical", "crashed"]).exits(3);

    recording.sandbox.write("mended.cl", "kernel void fatal(global uint *data) { data[0] = 1; }");
    recording.replay("--kernel last --source mended.cl").has("verdict", &["no-reference"]).exits(3);
}

#[rstest]
#[case::staged(Pocl, STAGED)]
#[case::waited(Pocl, WAITED)]
#[case::intel(Intel, STAGED)]
fn a_kernel_that_hangs_keeps_its_inputs(#[case] driver: Driver, #[case] size: usize) {
    let origin = Sandbox::new(driver);
    let mut app = origin.app(&format!("dying kernel_hangs {size}")).under_layer().start();
    app.wait_until(|| origin.clreplay("list trace.bin --json").run().column("state") == ["complete", "unfinished"]);
    app.signal(Signal::KILL);
    let recording = killed_by(Signal::KILL, &origin, app.finish());
    recording.list().has("state", &["complete", "unfinished"]);
    recording.matches_model().replay("--kernel last --timeout 1").has("verdict", &["timeout"]).exits(3);
}

#[rstest]
fn finished_work_needs_no_exit_handler(#[values(Pocl, Intel)] driver: Driver, #[values(STAGED, WAITED)] size: usize) {
    let origin = Sandbox::new(driver);
    let app = origin.app(&format!("dying killed_after_work {size}")).under_layer().run();
    killed_by(Signal::KILL, &origin, app).is_faithful();
}
