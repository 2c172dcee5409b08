use clintercept_tests::Driver::{self, Intel, Pocl};
use clintercept_tests::{Recording, Sandbox};
use rstest::rstest;

use crate::WAITED;

#[rstest]
fn a_program_can_give_up_on_its_hung_kernel(#[values(Pocl, Intel)] driver: Driver) {
    let origin = Sandbox::new(driver);
    let app = origin.app(&format!("unruly watchdog {WAITED}")).under_layer().run().exits(9);
    Recording::take(&origin, "trace.bin", app).list().has("state", &["unfinished"]);
}

#[test]
fn a_kernel_that_waits_for_the_host_unseen_is_still_captured() {
    let recording = Recording::of(Pocl, &format!("unruly stale_pointer {WAITED}"));
    recording.matches_model().list().has("state", &["complete"; 2]);
}

#[test]
fn buffers_on_one_host_array_give_no_false_difference() {
    let replayed = Recording::of(Pocl, "unruly one_host_array").replay("");
    replayed.has("verdict", &["no-reference"]).prints("CL_MEM_USE_HOST_PTR").exits(3);
}

#[test]
fn a_descriptor_that_the_program_took_is_never_written() {
    let recording = Recording::of(Pocl, &format!("unruly takes_all_descriptors {WAITED}"));
    assert!(recording.app.stderr.contains("closed the trace's file descriptor"), "{}", recording.app);
    recording.matches_model().replay("--kernel 0").has("verdict", &["identical"]).exits(0);
}
