use clintercept_tests::Driver::{self, Intel, Oclgrind, Pocl, Rusticl};
use clintercept_tests::Recording;
use rstest::rstest;

use crate::{STAGED, WAITED};

#[rstest]
fn contents_are_measured(
    #[values("pipeline", "aliased", "sub_buffers", "hidden_from_host", "transfers", "mapped", "broken_promises")]
    case: &str,
    #[values((Pocl, STAGED), (Pocl, WAITED), (Intel, STAGED), (Intel, WAITED), (Rusticl, STAGED), (Rusticl, WAITED), (Oclgrind, STAGED))]
    (driver, size): (Driver, usize),
) {
    Recording::of(driver, &format!("buffers {case} {size}")).is_faithful();
}

#[rstest]
fn rarer_calls_are_followed(
    #[values("with_properties", "native_kernel")] case: &str,
    #[values(STAGED, WAITED)] size: usize,
) {
    Recording::of(Pocl, &format!("buffers {case} {size}")).is_faithful();
}

#[rstest]
fn sizes_need_not_be_round(#[values(Pocl, Intel)] driver: Driver) {
    Recording::of(driver, "buffers odd_sizes").is_faithful();
}

#[rstest]
fn overlapping_sub_buffers_replay_on_other_drivers(#[values(Intel, Rusticl, Oclgrind)] driver: Driver) {
    Recording::of(Pocl, "buffers sub_buffers").is_identical_on(driver);
}

#[test]
fn unchanged_memory_is_stored_once() {
    let size = 4 << 20;
    let recording = Recording::of(Pocl, &format!("buffers mostly_unchanged {size}"));
    let stored = recording.is_faithful().sandbox.read("trace.bin").len();
    // Two buffers and forty changed chunks, where copies of every snapshot would take 160 times the size.
    assert!(stored < 4 * size, "the trace has {stored} bytes");
}
