use clintercept_tests::Driver::{self, Intel, Oclgrind, Pocl};
use clintercept_tests::{Recording, Sandbox};
use rstest::rstest;

use crate::{STAGED, WAITED};

#[rstest]
fn snapshots_keep_their_place(
    #[values(
        "gated_kernel",
        "gated_indirectly",
        "reversed_queues",
        "overwritten_at_once",
        "out_of_order",
        "halves_at_once",
        "launched_by_callback",
        "blocked_callback"
    )]
    case: &str,
    #[values(Pocl, Intel)] driver: Driver,
    #[values(STAGED, WAITED)] size: usize,
) {
    Recording::of(driver, &format!("ordering {case} {size}")).is_faithful();
}

/// Oclgrind runs commands inside the calls that flush them, so flushing gated work hangs it.
#[test]
fn gated_work_is_never_flushed() {
    Recording::of(Oclgrind, "ordering gated_kernel").is_faithful();
}

#[rstest]
fn a_failed_user_event_fails_its_kernel_alone(
    #[values(
        (Pocl, "failed_gate"),
        (Intel, "failed_gate"),
        (Oclgrind, "failed_gate"),
        (Pocl, "failed_gate_out_of_order"),
        (Intel, "failed_gate_out_of_order")
    )]
    (driver, case): (Driver, &str),
    #[values(STAGED, WAITED)] size: usize,
) {
    let case = format!("ordering {case} {size}");
    let recording = Recording::of(driver, &case);
    assert_eq!(recording.app.stdout, Sandbox::new(driver).app(&case).run().exits(0).stdout);
    recording.list().has("state", &["complete", "not-started", "complete"]);
    recording.matches_model().replay("").has("verdict", &["identical", "no-inputs", "identical"]).exits(3);
}

#[rstest]
fn threads_each_get_their_own_steps(
    #[values("threads_apart", "threads_sharing")] case: &str,
    #[values(Pocl, Intel)] driver: Driver,
    #[values(STAGED, WAITED)] size: usize,
) {
    let origin = Sandbox::new(driver);
    let app = origin.app(&format!("ordering {case} {size}")).under_layer().run().exits(0);
    let recording = Recording::take(&origin, "trace.bin", app);
    let identical = recording.for_each_launch("identical");
    let mut steps: Vec<_> = (0..identical.len())
        .map(|step| ["pre", "post"].map(|phase| origin.read(&format!("step.{step}.{phase}"))))
        .collect();
    for dispatch in 0..identical.len() {
        let recorded = ["pre", "post"].map(|phase| recording.dump(&dispatch.to_string(), "0", phase));
        let step = steps.iter().position(|step| *step == recorded);
        steps.swap_remove(step.unwrap_or_else(|| panic!("dispatch {dispatch} is no step that the program took")));
    }
    recording.replay("").has("verdict", &identical).exits(0);
}

#[rstest]
fn unordered_commands_never_give_a_false_difference(
    #[values(Pocl, Intel)] driver: Driver,
    #[values(STAGED, WAITED)] size: usize,
) {
    let replayed = Recording::of(driver, &format!("ordering unordered {size}")).replay("");
    let verdicts = replayed.column("verdict");
    assert_eq!(verdicts.len(), 12, "{replayed}");
    assert!(verdicts.iter().all(|verdict| ["identical", "no-reference"].contains(&verdict.as_str())), "{replayed}");
}

#[rstest]
fn work_in_flight_at_exit_is_listed_and_never_differs(
    #[values(Pocl, Intel)] driver: Driver,
    #[values(STAGED, WAITED)] size: usize,
) {
    let replayed = Recording::of(driver, &format!("ordering exit_in_flight {size}")).matches_model().replay("");
    let verdicts = replayed.column("verdict");
    assert_eq!((verdicts.len(), verdicts[0].as_str()), (2, "identical"), "{replayed}");
    assert!(["identical", "no-reference", "no-inputs"].contains(&verdicts[1].as_str()), "{replayed}");
}

#[rstest]
fn a_gate_that_never_opens_does_not_hold_up_the_exit(
    #[values(Pocl, Intel)] driver: Driver,
    #[values(STAGED, WAITED)] size: usize,
) {
    let recording = Recording::of(driver, &format!("ordering exit_behind_gate {size}"));
    recording.list().has("state", &["complete", "not-started"]);
    recording.matches_model().replay("").has("verdict", &["identical", "no-inputs"]).exits(3);
}
