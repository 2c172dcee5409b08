use clintercept_tests::Driver::{Intel, Pocl};
use clintercept_tests::Recording;
use rstest::rstest;

use crate::{STAGED, WAITED};

#[rstest]
fn a_consumer_replays_by_itself(#[values(STAGED, WAITED)] size: usize) {
    let recording = Recording::of(Intel, &format!("hidden pipe_drained_in_halves {size}"));
    assert_eq!(recording.args(3, "kind"), ["buffer", "pipe"]);
    recording.clreplay("list", "--kernel 3").run().prints("pipe");
    let verdicts = ["no-reference", "identical", "identical", "identical"];
    recording.matches_model().replay("").has("verdict", &verdicts).exits(3);
    recording.replay("--kernel 3").has("verdict", &["identical"]).exits(0);
}

#[test]
fn state_is_rebuilt_through_a_series_of_pipes() {
    let recording = Recording::of(Intel, "hidden pipes_in_series");
    recording
        .matches_model()
        .replay("--kernel consume")
        .has("verdict", &["identical"])
        .has("ran_first", &["[0,1]"])
        .exits(0);
    recording.clreplay("", "--kernel consume").run().exits(0).prints("first, to rebuild its pipes");
}

#[test]
fn a_producer_that_was_not_kept_leaves_its_consumer_without_inputs() {
    let recording = Recording::with(Intel, "hidden pipes_in_series", &[("CLINTERCEPT_KERNEL", "consume")]);
    recording.replay("--kernel consume").has("verdict", &["no-inputs"]).exits(3);
}

#[test]
fn a_device_without_pipes_says_so() {
    let recording = Recording::of(Intel, "hidden pipes_in_series");
    recording.replay_on(Pocl, "--kernel consume").has("verdict", &["unsupported"]).prints("pipe").exits(3);
}

#[rstest]
fn program_scope_variables_are_rebuilt(#[values(STAGED, WAITED)] size: usize) {
    let recording = Recording::of(Intel, &format!("hidden variables {size}"));
    recording.is_faithful().replay("--kernel 3,4").has("verdict", &["identical"; 2]).exits(0);
}
