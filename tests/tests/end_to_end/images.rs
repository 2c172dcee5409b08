use clintercept_tests::Driver::{self, Intel, Oclgrind, Pocl, Rusticl};
use clintercept_tests::Recording;
use rstest::rstest;

use crate::{STAGED, WAITED};

#[rstest]
fn pixels_are_measured(
    #[values("every_type", "padded_and_hidden", "transfers", "line_from_buffer", "read_write")] case: &str,
    #[values(Pocl, Intel)] driver: Driver,
    #[values(STAGED, WAITED)] size: usize,
) {
    Recording::of(driver, &format!("images {case} {size}")).is_faithful();
}

#[rstest]
fn planes_share_memory_with_their_buffers(
    #[values("plane_from_buffer", "padded_plane_and_its_buffer")] case: &str,
    #[values(STAGED, WAITED)] size: usize,
) {
    Recording::of(Intel, &format!("images {case} {size}")).is_faithful();
}

#[rstest]
fn every_type_replays_on_other_drivers(#[values(Intel, Rusticl, Oclgrind)] driver: Driver) {
    Recording::of(Pocl, "images every_type").is_identical_on(driver);
}

#[rstest]
fn every_format_that_the_driver_lists(#[values(Pocl, Intel, Rusticl)] driver: Driver) {
    Recording::of(driver, "images every_format").is_faithful();
}

#[test]
fn depth_images() {
    Recording::of(Intel, "images depth").is_faithful();
}

#[test]
fn images_made_with_the_old_calls() {
    Recording::of(Pocl, "images opencl_1_1_calls").is_faithful();
}

#[rstest]
fn samplers_keep_their_settings(
    #[values((Pocl, "samplers"), (Intel, "samplers"), (Intel, "samplers_with_properties"))] (driver, case): (
        Driver,
        &str,
    ),
) {
    let recording = Recording::of(driver, &format!("images {case}"));
    assert_eq!(recording.args(0, "kind"), ["buffer", "image", "sampler", "value"]);
    recording.is_faithful();
}
