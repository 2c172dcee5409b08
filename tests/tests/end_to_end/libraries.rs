//! Real libraries, unmodified, as the distribution ships them.

use std::ffi::OsStr;
use std::path::Path;

use clintercept_tests::Driver::{Intel, Pocl};
use clintercept_tests::{Recording, Run, Sandbox, compile, source};

/// The first run is without the layer, and leaves the library's kernel cache warm for the second.
#[track_caller]
fn assert_replays(program: &Path, args: &[&OsStr], kernel: &str) {
    let origin = Sandbox::new(Pocl);
    let run = |app: Run| {
        app.args(args).env("XDG_CACHE_HOME", origin.path("")).env("OPENCV_OPENCL_DEVICE", ":CPU:").run().exits(0)
    };
    let (alone, recorded) = (run(origin.command(program)), run(origin.clreplay("record").args([program])));
    assert_eq!(alone.stdout, recorded.stdout);

    let recording = Recording::take(&origin, "trace.bin", recorded);
    let identical = vec!["identical"; recording.list().prints(kernel).rows().len()];
    recording.replay("").has("verdict", &identical).exits(0);
    recording.clreplay("check", "").run().exits(0).prints("no errors");
    // Only source builds on another driver. No rounding is left open in the first kernel of each program.
    recording.replay_on(Intel, "--kernel 0").has("verdict", &["identical"]).exits(0);
}

#[test]
fn clblast() {
    let program = compile(&source("blas.c"), &["-lclblast", "-lOpenCL"]);
    assert_replays(&program, &["axpy_and_dot".as_ref()], "Xdot");
}

#[test]
fn pyopencl() {
    assert_replays("/usr/bin/python3".as_ref(), &[source("arrays.py").as_ref()], "reduce_kernel");
}

#[test]
fn opencv() {
    let program = compile(&source("matrices.cpp"), &["-I/usr/include/opencv4", "-lopencv_core", "-lstdc++"]);
    assert_replays(&program, &[], "transpose");
}
