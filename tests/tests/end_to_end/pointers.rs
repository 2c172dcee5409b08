use clintercept_tests::Driver::{self, Intel, Oclgrind, Pocl, Rusticl};
use clintercept_tests::Recording;
use rstest::rstest;

use crate::{STAGED, WAITED};

#[track_caller]
fn record(driver: Driver, memory: &str, case: &str, size: usize) -> Recording {
    Recording::with(driver, &format!("pointers {case} {size}"), &[("MEMORY", memory)])
}

#[rstest]
fn allocations_are_measured_and_relocated(
    #[values("interior", "freed", "stored_pointers", "pointers_by_value")] case: &str,
    #[values((Pocl, "svm-coarse"), (Intel, "svm-coarse"), (Intel, "usm-device"))] (driver, memory): (Driver, &str),
    #[values(STAGED, WAITED)] size: usize,
) {
    record(driver, memory, case, size).is_faithful();
}

#[rstest]
fn the_host_may_write_without_a_call(
    #[values((Pocl, "svm-fine"), (Intel, "svm-fine"), (Intel, "usm-shared"), (Intel, "usm-host"))] (driver, memory): (
        Driver,
        &str,
    ),
    #[values(STAGED, WAITED)] size: usize,
) {
    record(driver, memory, "host_writes", size).is_faithful();
}

#[rstest]
fn coarse_svm_is_followed(
    #[values("mapped_and_filled", "buffer_over_svm")] case: &str,
    #[values((Pocl, STAGED), (Pocl, WAITED), (Intel, STAGED))] (driver, size): (Driver, usize),
) {
    record(driver, "svm-coarse", case, size).is_faithful();
}

#[rstest]
fn usm_needs_no_list_of_pointers(#[values("usm-device", "usm-shared")] memory: &str) {
    record(Intel, memory, "indirect_access", STAGED).is_faithful();
}

#[rstest]
#[case::svm(Pocl, "svm-coarse", "svm")]
#[case::usm(Intel, "usm-device", "usm")]
fn a_flag_clears_when_its_index_is_set_to_a_buffer(#[case] driver: Driver, #[case] memory: &str, #[case] kind: &str) {
    let recording = record(driver, memory, "index_changes_kind", STAGED);
    for (dispatch, expected) in [kind, "buffer", kind].into_iter().enumerate() {
        assert_eq!(recording.args(dispatch, "kind"), [expected, "value"]);
        let listed = recording.clreplay("list", &format!("--kernel {dispatch}")).run().exits(0);
        assert_eq!(listed.stdout.to_lowercase().contains(kind), expected == kind, "{listed}");
    }
    recording.is_faithful();
}

#[rstest]
#[case::svm_on_rusticl(Pocl, "svm-coarse", "aligned", Rusticl)]
#[case::fine_svm_on_oclgrind(Pocl, "svm-fine", "aligned", Oclgrind)]
#[case::unaligned_svm_on_rusticl(Pocl, "svm-coarse", "interior", Rusticl)]
#[case::usm_on_pocl(Intel, "usm-device", "interior", Pocl)]
#[case::stored_pointers_on_intel(Pocl, "svm-coarse", "stored_pointers", Intel)]
fn other_memory_stands_in(#[case] origin: Driver, #[case] memory: &str, #[case] case: &str, #[case] target: Driver) {
    record(origin, memory, case, STAGED).is_identical_on(target);
}

#[rstest]
fn buffers_cannot_stand_in_for_stored_pointers(#[values("stored_pointers", "pointers_by_value")] case: &str) {
    let recording = record(Pocl, "svm-coarse", case, STAGED);
    recording.replay_on(Rusticl, "--kernel 0").has("verdict", &["unsupported"]).exits(3);
}

#[test]
fn a_pointer_of_unknown_extent_has_no_inputs() {
    let recording = Recording::of(Intel, "pointers system_svm");
    recording.list().has("state", &["not-captured"]);
    recording.replay("").has("verdict", &["no-inputs"]).prints("SVM").exits(3);
}

#[rstest]
fn a_kernel_may_poll_the_host(#[values(Pocl, Intel)] driver: Driver, #[values(STAGED, WAITED)] size: usize) {
    let recording = Recording::of(driver, &format!("pointers polling {size}"));
    recording.list().has("state", &["complete", "complete"]);
    recording.matches_model().replay("--kernel 1").has("verdict", &["identical"]).exits(0);
}

#[test]
fn a_kernel_that_heard_from_the_host_has_no_reference() {
    let recording = Recording::of(Pocl, "pointers polling");
    recording
        .sandbox
        .write("impatient.cl", "kernel void answer(global int *mail) { mail[0] = 1; mail[2] = mail[1] + 1; }");
    // Both replays run the recorded kernel, which waits for a host that is not there.
    for options in ["", "--source impatient.cl"] {
        let replayed = recording.replay(&format!("--kernel 0 --timeout 2 {options}"));
        replayed.has("verdict", &["no-reference"]).prints("the host could write").exits(3);
    }
}
