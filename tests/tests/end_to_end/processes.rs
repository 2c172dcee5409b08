use clintercept_tests::Driver::Pocl;
use clintercept_tests::{Recording, Sandbox, product, program};
use rstest::rstest;

use crate::{STAGED, WAITED};

/// Asserts that the trace has this many dispatches, and that all replay.
#[track_caller]
fn assert_holds(sandbox: &Sandbox, trace: &str, dispatches: usize) {
    sandbox.clreplay(&format!("{trace} --json")).run().has("verdict", &vec!["identical"; dispatches]).exits(0);
}

/// The one trace beside `trace.bin`.
#[track_caller]
fn other_trace(sandbox: &Sandbox) -> String {
    let mut traces = sandbox.files("trace");
    assert!(traces.len() == 2 && traces[1] == "trace.bin", "the traces are {traces:?}");
    traces.remove(0)
}

#[rstest]
fn a_forked_child_leaves_the_trace_alone(#[values(STAGED, WAITED)] size: usize) {
    let recording = Recording::of(Pocl, &format!("processes child_exits {size}"));
    assert_eq!(recording.is_faithful().app.stderr.lines().count(), 1, "{}", recording.app);
}

#[test]
fn a_child_that_uses_opencl_gets_a_trace_of_its_own() {
    let sandbox = Sandbox::new(Pocl);
    sandbox.app("processes child_records").under_layer().run().exits(0);
    assert_holds(&sandbox, "trace.bin", 2);
    assert_holds(&sandbox, &other_trace(&sandbox), 1);
}

#[test]
fn exec_keeps_the_trace_of_what_came_before() {
    let sandbox = Sandbox::new(Pocl);
    sandbox.app("processes replaces_itself").under_layer().run().exits(0);
    assert_holds(&sandbox, "trace.bin", 1);
    assert_holds(&sandbox, &other_trace(&sandbox), 2);
}

#[test]
fn a_live_trace_is_not_moved_aside() {
    let sandbox = Sandbox::new(Pocl);
    let mut first = sandbox.app("processes lingers").under_layer().start();
    first.wait_until(|| sandbox.path("lingering").exists());
    let second = sandbox.app("processes once").under_layer().start();
    let newcomer = format!("trace.{}.bin", second.id());
    second.finish().exits(0).says(&newcomer);
    sandbox.write("go", "");
    first.finish().exits(0);
    assert_holds(&sandbox, "trace.bin", 2);
    assert_holds(&sandbox, &newcomer, 1);
}

#[test]
fn record_reaches_through_a_wrapper_script_that_changes_folder() {
    let sandbox = Sandbox::new(Pocl);
    sandbox.write("wrapper.sh", "mkdir elsewhere && cd elsewhere && ls && env \"$1\" twice\n");
    sandbox.clreplay("record -o wrapped.bin sh wrapper.sh").args([program("processes")]).run().exits(0);
    assert_holds(&sandbox, "wrapped.bin", 2);
}

#[test]
fn each_mpi_rank_gets_a_trace() {
    let sandbox = Sandbox::new(Pocl);
    sandbox
        // `mpirun` is MPICH's on some machines that have both.
        .command("mpirun.openmpi")
        .args("--allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo -n 4".split(' '))
        .args([&product().clreplay])
        .args(["record", "-o", "rank%q{OMPI_COMM_WORLD_RANK}.bin"])
        .args([program("processes")])
        .args(["by_rank"])
        .run()
        .exits(0);
    assert_eq!(sandbox.files("rank").len(), 4);
    for rank in 0..4 {
        assert_holds(&sandbox, &format!("rank{rank}.bin"), rank + 1);
    }
}
