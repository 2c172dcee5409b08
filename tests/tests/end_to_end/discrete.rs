//! The recorder's way with GPUs, on CPU drivers that a layer passes off as one.

use clintercept_tests::Driver::{self, Intel, Pocl, Rusticl};
use clintercept_tests::{Recording, compile, source};
use rstest::rstest;

use crate::STAGED;

/// More than one slice, and no whole number of chunks.
const HEAP: &str = "17000004";
/// What 25 snapshots of it come to.
const ALL_MIB: usize = 405;

fn on_gpu(driver: Driver, case: &str, variable: (&str, &str)) -> Recording {
    let layer = compile(&source("discrete_layer.c"), &["-shared", "-fPIC"]);
    Recording::with(driver, case, &[("OPENCL_LAYERS", layer.to_str().unwrap()), variable])
}

fn mebibytes_read(recording: &Recording) -> usize {
    let count = |line: &str| line.strip_prefix("read ")?.strip_suffix(" MiB")?.parse().ok();
    recording.app.stderr.lines().find_map(count).unwrap_or_else(|| panic!("no count: {}", recording.app))
}

#[rstest]
#[case(Pocl, "buffer")]
#[case(Intel, "buffer")]
#[case(Rusticl, "buffer")]
#[case(Pocl, "sub_buffer")]
#[case(Pocl, "no_host_access")]
#[case(Intel, "out_of_order")]
#[case(Pocl, "svm")]
fn only_new_chunks_are_read(#[case] driver: Driver, #[case] case: &str) {
    let recording = on_gpu(driver, &format!("heap {case} {HEAP}"), ("HASHER", "sound"));
    assert!(mebibytes_read(recording.is_faithful()) < ALL_MIB / 3, "{}", recording.app);
}

#[rstest]
fn a_driver_that_hashes_wrongly_is_read_whole(#[values("miscompiled", "unstable")] fault: &str) {
    let recording = on_gpu(Pocl, &format!("heap buffer {HEAP}"), ("HASHER", fault));
    assert!(mebibytes_read(recording.is_faithful()) >= ALL_MIB, "{}", recording.app);
}

#[rstest]
fn small_memory_is_fetched_with_the_kernel(
    #[values("ordering out_of_order", "ordering overwritten_at_once", "ordering gated_kernel")] case: &str,
    #[values(Pocl, Intel)] driver: Driver,
) {
    on_gpu(driver, &format!("{case} {STAGED}"), ("HASHER", "sound")).is_faithful();
}

#[test]
fn every_kernel_gets_its_time() {
    let recording = on_gpu(Pocl, &format!("buffers pipeline {STAGED}"), ("HASHER", "sound"));
    let rows = recording.is_faithful().clreplay("stats", "--json").run().exits(0).rows();
    let kernels: Vec<_> = rows.iter().filter(|row| row["stat"] == "kernel").collect();
    assert!(!kernels.is_empty() && kernels.iter().all(|row| row["timed"] == row["count"]), "{kernels:?}");
}
