use std::fs;

use clintercept_tests::Driver::{self, Intel, Pocl, Rusticl};
use clintercept_tests::{Recording, Sandbox};
use rstest::rstest;

use crate::{STAGED, WAITED};

#[rstest]
fn objects_are_followed(
    #[values("context_by_type", "two_contexts", "retained", "recycled_handles")] case: &str,
    #[values((Pocl, STAGED), (Pocl, WAITED), (Intel, STAGED))] (driver, size): (Driver, usize),
) {
    Recording::of(driver, &format!("objects {case} {size}")).is_faithful();
}

#[test]
fn an_object_that_another_keeps_alive_can_be_used_again() {
    Recording::of(Pocl, "objects kept_alive").is_faithful();
}

#[rstest]
fn a_dispatch_on_a_sub_device_replays(#[values(Pocl, Intel)] driver: Driver) {
    Recording::of(driver, "objects sub_device").is_faithful();
}

#[test]
fn a_released_argument_is_not_taken_for_its_successor() {
    let recording = Recording::of(Rusticl, "objects stale_argument");
    recording.list().has("state", &["not-captured", "complete"]);
    recording.matches_model().replay("").has("verdict", &["no-inputs", "identical"]).exits(3);
}

fn assert_alternates(devices: &[String]) {
    assert!(devices[0] != devices[1] && devices[0] == devices[2], "the replays ran on {devices:?}");
}

#[rstest]
fn each_dispatch_replays_on_its_own_device(#[values(STAGED, WAITED)] size: usize) {
    let (variable, devices) = ("POCL_DEVICES", "pthread basic");
    let recording = Recording::with(Pocl, &format!("objects two_devices {size}"), &[(variable, devices)]);
    let replayed = recording.matches_model().clreplay("", "--json").env(variable, devices).run();
    assert_alternates(&replayed.has("verdict", &["identical"; 3]).column("device"));
}

#[test]
fn each_dispatch_replays_on_its_own_platform() {
    let origin = Sandbox::new(Pocl);
    for driver in [Pocl, Intel] {
        origin.write(&format!("vendors/{}.icd", driver.name()), fs::read(driver.icd()).unwrap());
    }
    let (variable, vendors) = ("OCL_ICD_VENDORS", origin.path("vendors"));
    let app = origin.app("objects two_platforms").env(variable, &vendors).under_layer().run().exits(0);
    let recording = Recording::take(&origin, "trace.bin", app);
    let replayed = recording.matches_model().clreplay("", "--json").env(variable, &vendors).run();
    assert_alternates(&replayed.has("verdict", &["identical"; 3]).column("device"));
}
