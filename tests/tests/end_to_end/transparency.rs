use clintercept_tests::Driver::{self, Intel, Oclgrind, Pocl, Rusticl};
use clintercept_tests::{Recording, Sandbox};
use rstest::rstest;

use crate::{STAGED, WAITED};

#[track_caller]
fn assert_unnoticed(driver: Driver, case: &str) {
    let case = format!("transparency {case}");
    let (alone, recorded) = (Sandbox::new(driver).app(&case).run().exits(0), Recording::of(driver, &case).app);
    for (line, (alone, recorded)) in alone.stdout.lines().zip(recorded.stdout.lines()).enumerate() {
        assert_eq!(alone, recorded, "line {line} differs under the layer");
    }
    assert_eq!(alone.stdout, recorded.stdout);
}

#[rstest]
fn the_program_gets_the_same_answers(
    #[values("events", "lifetimes", "error_codes")] case: &str,
    #[values(Pocl, Intel)] driver: Driver,
    #[values(STAGED, WAITED)] size: usize,
) {
    assert_unnoticed(driver, &format!("{case} {size}"));
}

#[rstest]
fn malformed_launches_get_the_drivers_errors(#[values(STAGED, WAITED)] size: usize) {
    assert_unnoticed(Intel, &format!("malformed_launches {size}"));
}

#[rstest]
fn what_the_layer_switches_on_stays_hidden(
    #[values("build_options", "queues", "error_callback")] case: &str,
    #[values(Pocl, Intel, Rusticl, Oclgrind)] driver: Driver,
) {
    assert_unnoticed(driver, case);
}

#[rstest]
fn profiling_times_are_the_kernels(#[values(Pocl, Intel)] driver: Driver) {
    assert_unnoticed(driver, "profiling");
}
