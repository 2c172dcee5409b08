use clintercept_tests::Driver::{self, Intel, Oclgrind, Pocl, Rusticl};
use clintercept_tests::{Recording, Sandbox};
use rstest::rstest;

use crate::{STAGED, WAITED};

#[rstest]
fn kernels_are_known_however_they_were_made(
    #[values("clones", "kernels_in_program")] case: &str,
    #[values(Pocl, Intel, Rusticl)] driver: Driver,
) {
    let recording = Recording::of(driver, &format!("launches {case}"));
    assert_eq!(recording.is_faithful().list().column("kernel")[0], "stir");
}

#[rstest]
fn a_task_stays_a_task(#[values(Pocl, Intel, Rusticl, Oclgrind)] driver: Driver) {
    let recording = Recording::of(driver, "launches task");
    assert_eq!(recording.is_faithful().app.stdout, Sandbox::new(driver).app("launches task").run().stdout);
}

#[rstest]
fn a_rejected_launch_keeps_its_number(#[values(Pocl, Intel)] driver: Driver, #[values(STAGED, WAITED)] size: usize) {
    let recording = Recording::of(driver, &format!("launches rejected {size}"));
    recording.list().has("state", &["rejected", "complete", "rejected", "complete"]);
    recording.clreplay("list", "").run().prints("CL_INVALID_KERNEL_ARGS").prints("CL_INVALID_WORK_GROUP_SIZE");
    recording.matches_model().replay("").has("dispatch", &["1", "3"]).has("verdict", &["identical"; 2]).exits(0);
    recording.replay("--kernel 2").has("verdict", &["launch-failed"]).prints("CL_INVALID_WORK_GROUP_SIZE").exits(3);
}

#[rstest]
fn a_post_has_the_work_of_child_kernels(#[values(STAGED, WAITED)] size: usize) {
    Recording::of(Intel, &format!("launches device_enqueue {size}")).is_faithful();
}

/// Reading the verdicts also proves that the kernel's text stays out of the JSON.
#[rstest]
fn a_kernel_prints_once(#[values(Pocl, Intel, Rusticl, Oclgrind)] driver: Driver) {
    assert_eq!(Recording::of(driver, "launches prints").is_faithful().app.stdout, "kernel says 42\nlaunched 1\n");
}

#[rstest]
fn a_command_buffer_is_reported_and_spoils_no_snapshot(#[values(STAGED, WAITED)] size: usize) {
    let recording = Recording::of(Pocl, &format!("command_buffer between_dispatches {size}"));
    recording.is_faithful().list().says("command buffers");
    recording.replay("").says("command buffers");
    recording.app.says("command buffers");
}
