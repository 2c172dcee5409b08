use std::collections::BTreeSet;
use std::fs;

use clintercept_tests::Driver::Pocl;
use clintercept_tests::{Recording, Sandbox, product};

#[test]
fn every_function_of_the_core_header_is_exported() {
    let sandbox = Sandbox::new(Pocl);
    sandbox.write("all.c", "#define CL_TARGET_OPENCL_VERSION 300\n#include <CL/cl.h>\n");
    let header = sandbox.command("cc").args(["-E", "-P", "all.c"]).run().exits(0).stdout;
    let declared: BTreeSet<_> = header
        .split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
        .filter(|word| word.strip_prefix("cl").is_some_and(|rest| rest.starts_with(char::is_uppercase)))
        .chain(["clGetLayerInfo", "clInitLayer", "clInitLayerWithProperties"])
        .collect();
    assert!(declared.len() > 110, "the header declares only {declared:?}");

    let symbols = sandbox.command("nm").args(["--dynamic", "--defined-only"]).args([&product().layer]).run().exits(0);
    let exported: BTreeSet<_> = symbols.stdout.split_whitespace().collect();
    assert_eq!(declared.difference(&exported).collect::<Vec<_>>(), [&""; 0]);
}

#[test]
fn a_program_that_opens_opencl_at_run_time_is_recorded() {
    Recording::of(Pocl, "dlopened").is_faithful();
}

#[test]
fn two_loaders_in_one_process_share_a_trace() {
    let origin = Sandbox::new(Pocl);
    let loader = origin.command("cc").args(["-print-file-name=libOpenCL.so.1"]).run().exits(0).stdout;
    origin.write("copy.so", fs::read(loader.trim_end()).unwrap());
    let app = origin.app("dlopened ./copy.so").under_layer().run().exits(0).prints("launched 9");
    Recording::take(&origin, "trace.bin", app).is_faithful();
}

#[test]
fn naming_the_layer_to_the_loader_is_enough() {
    let origin = Sandbox::new(Pocl);
    let app = origin.app("buffers pipeline").env("OPENCL_LAYERS", &product().layer).run().exits(0);
    Recording::take(&origin, "trace.bin", app).is_faithful();
}

#[test]
fn a_layer_that_is_both_named_and_preloaded_records_once() {
    Recording::with(Pocl, "buffers pipeline", &[("OPENCL_LAYERS", product().layer.to_str().unwrap())]).is_faithful();
}

#[test]
fn a_process_without_a_context_leaves_no_sign() {
    let sandbox = Sandbox::new(Pocl);
    let ran = sandbox.command("true").under_layer().run().exits(0);
    assert_eq!((ran.stdout + &ran.stderr, sandbox.files("")), (String::new(), vec![]));
}

#[test]
fn kernel_caches_are_switched_off_unless_the_user_has_spoken() {
    let sandbox = Sandbox::new(Pocl);
    let printenv = || sandbox.command("printenv").args(["PYOPENCL_NO_CACHE", "OPENCV_OPENCL_CACHE_ENABLE"]);
    assert_eq!(printenv().under_layer().run().stdout, "1\n0\n");
    assert_eq!(printenv().env("OPENCV_OPENCL_CACHE_ENABLE", "1").under_layer().run().stdout, "1\n1\n");
}
