//! Whatever goes wrong around the recorder, the program gets its own results, the user is told once, earlier
//! traces are unharmed, and what was written replays.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;

use clintercept_tests::Driver::{Intel, Pocl};
use clintercept_tests::{Ran, Recording, Run, Sandbox, compile, product, program, source};
use rstest::rstest;
use rustix::process::Signal;
use trace_format::Trace;

use crate::{STAGED, WAITED};

const EARLIER: &[u8] = b"an earlier trace";
/// A few snapshots of this much make the recorder build its hashing kernel on a GPU.
const HASHED: usize = 32 << 20;
/// The launches of a program whose driver refuses calls.
const STEPS: usize = 6;

fn library(name: &str) -> PathBuf {
    compile(&source(&format!("{name}.c")), &["-shared", "-fPIC"])
}

fn messages(app: &Ran) -> Vec<&str> {
    app.stderr.lines().filter(|line| line.starts_with("clintercept: ")).collect()
}

/// Asserts that the program ended well, and that this is all that the layer said.
#[track_caller]
fn told_only(app: Ran, text: &str) -> Ran {
    assert_eq!(app.stderr.lines().count(), 1, "{app}");
    app.exits(0).says(text).prints("launched")
}

/// Replays all of a trace that may be incomplete, and counts the identical dispatches. The others must lack
/// something, and never differ.
#[track_caller]
fn identical_in(sandbox: &Sandbox, app: &Ran) -> usize {
    let trace = Trace::open(&sandbox.path("trace.bin")).unwrap_or_else(|error| panic!("{error}: {app}"));
    if trace.dispatch_count() == 0 {
        return 0;
    }
    let replayed = sandbox.clreplay("trace.bin --json").run();
    let verdicts = replayed.column("verdict");
    let is_sound = |verdict: &String| ["identical", "no-inputs", "no-reference"].contains(&verdict.as_str());
    assert!(verdicts.len() as u64 == trace.dispatch_count() && verdicts.iter().all(is_sound), "{replayed}\n{app}");
    verdicts.iter().filter(|verdict| *verdict == "identical").count()
}

fn on_failing_disk(fault: &str, first: usize, case: &str) -> (Sandbox, Ran) {
    let sandbox = Sandbox::new(Pocl);
    sandbox.write("trace.bin", EARLIER);
    let preloaded = format!("{}:{}", library("failing_disk").display(), product().layer.display());
    let app = sandbox.app(case).env("LD_PRELOAD", preloaded).env("DISK", format!("{fault} {first}")).run();
    assert_eq!(sandbox.read("trace.1.bin"), EARLIER);
    (sandbox, app)
}

#[rstest]
fn a_failed_write_or_a_panic_ends_only_the_recording(
    #[values(("full", "No space left"), ("absurd", "an internal error"))] fault: (&str, &str),
    #[values((STAGED, 900), (WAITED, 15))] work: (usize, usize),
) {
    let ((fault, cause), (size, steps)) = (fault, work);
    let mut most = 0;
    for first in [1, 2, 3, 4, 5, 6, 8, 12, 13, 14, 20] {
        let (sandbox, app) = on_failing_disk(fault, first, &format!("steady plain {size} {steps}"));
        let app = told_only(app, cause);
        most = most.max(identical_in(&sandbox, &app));
        sandbox.clreplay("check trace.bin").run().exits(0).prints("recording stopped early");
    }
    assert!(most > 1);
}

#[rstest]
fn a_trace_that_cannot_be_started_is_not_left_behind(#[values("full", "absurd")] fault: &str) {
    let (sandbox, app) = on_failing_disk(fault, 0, &format!("steady plain {STAGED} 3"));
    told_only(app, "the program runs unrecorded");
    assert_eq!(sandbox.files("trace"), ["trace.1.bin"]);
}

#[test]
fn what_was_staged_when_the_disk_filled_is_kept() {
    let case = "steady plain 256 9";
    let stopped = (1..).map(|first| on_failing_disk("full", first, case));
    let kept = stopped.take_while(|(_, app)| app.stderr.contains("stopped early"));
    let counts: BTreeSet<_> = kept.map(|(sandbox, app)| identical_in(&sandbox, &app)).collect();
    assert_eq!(counts, [0, 9].into());
}

#[rstest]
fn a_file_size_limit_ends_only_the_recording(#[values((STAGED, 900), (WAITED, 90))] work: (usize, usize)) {
    let (sandbox, (size, steps)) = (Sandbox::new(Pocl), work);
    // In blocks of 512 bytes. The layer's own limit would otherwise turn to hashes in time.
    let limited = format!("ulimit -f {} && exec \"$0\" plain {size} {steps}", 2 * WAITED / 512);
    let app = sandbox.command("sh").args(["-c", &limited]).args([program("steady")]);
    let app = told_only(app.env("CLINTERCEPT_MAX_SIZE", "1G").under_layer().run(), "file too large");
    assert!(identical_in(&sandbox, &app) > 1);
}

#[rstest]
fn so_does_one_that_the_program_sets_later(#[values((STAGED, 300), (WAITED, 9))] work: (usize, usize)) {
    let (sandbox, (size, steps)) = (Sandbox::new(Pocl), work);
    let app = sandbox.app(&format!("steady limit_lowered {size} {steps}")).under_layer();
    // A write that is under way in the background gets the system's own words.
    assert!(identical_in(&sandbox, &told_only(app.run(), "too large")) >= steps);
}

#[rstest]
fn a_folder_that_is_read_only_or_absent_is_named(#[values("folder", "absent")] folder: &str) {
    let (sandbox, path) = (Sandbox::new(Pocl), format!("{folder}/trace.bin"));
    let set_mode = |mode| fs::set_permissions(sandbox.path("folder"), Permissions::from_mode(mode)).unwrap();
    sandbox.write("folder/trace.bin", EARLIER);
    set_mode(0o555);
    let app = sandbox.app(&format!("steady plain {STAGED} 3")).env("CLINTERCEPT_OUTPUT", &path).under_layer().run();
    set_mode(0o755);
    told_only(app, &format!("cannot write {path}"));
    assert_eq!(sandbox.read("folder/trace.bin"), EARLIER);
}

#[rstest]
fn a_trace_that_vanishes_is_not_called_written(#[values(STAGED, WAITED)] size: usize) {
    let sandbox = Sandbox::new(Pocl);
    fs::create_dir(sandbox.path("folder")).unwrap();
    let app = sandbox.app(&format!("steady trace_deleted {size} 3")).env("CLINTERCEPT_OUTPUT", "folder/trace.bin");
    told_only(app.under_layer().run(), "folder/trace.bin was deleted");
}

#[test]
fn a_folder_that_another_program_has_locked_is_still_used() {
    let sandbox = Sandbox::new(Pocl);
    let folder = fs::File::open(sandbox.path("")).unwrap();
    folder.lock().unwrap();
    let app = told_only(sandbox.app(&format!("steady plain {STAGED} 3")).under_layer().run(), "wrote");
    assert_eq!(identical_in(&sandbox, &app), 3);
}

#[test]
fn a_message_that_nobody_reads_does_not_kill_the_program() {
    let recording = Recording::of(Pocl, &format!("steady stderr_has_no_reader {STAGED} 3"));
    assert_eq!(identical_in(&recording.sandbox, &recording.app), 3);
}

#[test]
fn a_buffer_too_large_to_stage_costs_only_its_dispatches() {
    let recording = Recording::with(Pocl, &format!("steady gated {} 3", 4 * WAITED), &[("CLINTERCEPT_MAX_SIZE", "4M")]);
    recording.list().has("state", &["not-captured", "not-captured", "complete", "complete", "complete"]);
    assert_eq!(identical_in(&recording.sandbox, &recording.app), 3);
    assert!(matches!(messages(&recording.app)[..], [gap, _] if gap.contains("no room")), "{}", recording.app);
}

fn sandbox_for(case: &str) -> Sandbox {
    Sandbox::new(if case == "usm" { Intel } else { Pocl })
}

/// Records `"CASE BYTES"` of `steady` on a driver that refuses `"FUNCTION PERIOD"`.
fn refused(sandbox: &Sandbox, device: &str, case: &str, refusal: &str) -> Run {
    let refusing = library("refusing_layer");
    let layers = (device == "gpu").then(|| library("discrete_layer")).into_iter().chain([refusing.clone()]);
    let app = sandbox.app(&format!("steady {case} {STEPS}")).env("REFUSED", refusal).env("REFUSING_LAYER", refusing);
    app.env("OPENCL_LAYERS", std::env::join_paths(layers).unwrap()).under_layer()
}

#[rstest]
#[case::queries("cpu", "plain", STAGED, "GetPlatformInfo GetDeviceInfo GetContextInfo GetCommandQueueInfo")]
#[case::queries("cpu", "plain", STAGED, "GetMemObjectInfo GetProgramBuildInfo GetKernelInfo GetKernelArgInfo")]
#[case::queries("cpu", "plain", STAGED, "GetKernelWorkGroupInfo GetEventInfo GetEventProfilingInfo")]
#[case::staged("cpu", "plain", STAGED, "CreateBuffer EnqueueReadBuffer")]
#[case::staged("cpu", "no_host_access", STAGED, "CreateBuffer EnqueueCopyBuffer")]
#[case::waited("cpu", "plain", WAITED, "EnqueueMarkerWithWaitList Flush GetEventInfo SetEventCallback")]
#[case::waited("cpu", "plain", WAITED, "EnqueueMapBuffer EnqueueUnmapMemObject Finish")]
#[case::waited("cpu", "no_host_access", WAITED, "CreateBuffer EnqueueCopyBuffer EnqueueReadBuffer")]
#[case::fetched("gpu", "plain", STAGED, "CreateCommandQueue CreateBuffer EnqueueMapBuffer EnqueueReadBuffer")]
#[case::fetched("gpu", "plain", STAGED, "EnqueueMarkerWithWaitList Flush GetEventInfo")]
#[case::hashed("gpu", "plain", HASHED, "CreateProgramWithSource BuildProgram CreateKernel")]
#[case::hashed("gpu", "plain", HASHED, "SetKernelArg EnqueueNDRangeKernel EnqueueReadBuffer")]
#[case::images("cpu", "images", STAGED, "GetImageInfo GetSamplerInfo EnqueueReadImage")]
#[case::images("cpu", "images", WAITED, "EnqueueReadImage")]
#[case::images("cpu", "images_no_host_access", STAGED, "EnqueueCopyImageToBuffer")]
#[case::svm("cpu", "svm", STAGED, "EnqueueSVMMemcpy")]
#[case::svm("cpu", "svm", WAITED, "EnqueueSVMMap EnqueueSVMUnmap")]
#[case::svm("gpu", "svm", HASHED, "SetKernelArgSVMPointer EnqueueSVMMemcpy")]
#[case::usm("cpu", "usm", STAGED, "EnqueueMemcpyINTEL")]
#[case::usm("cpu", "usm", WAITED, "EnqueueMemcpyINTEL")]
#[case::usm("gpu", "usm", HASHED, "SetKernelArgMemPointerINTEL")]
#[case::retains("cpu", "plain", WAITED, "RetainEvent")]
#[case::retains("cpu", "kept_alive", STAGED, "RetainEvent RetainContext")]
fn a_driver_that_refuses_the_layers_calls_causes_no_false_verdict(
    #[case] device: &str,
    #[case] case: &str,
    #[case] size: usize,
    #[case] functions: &str,
) {
    for (function, period) in functions.split(' ').flat_map(|function| [1, 2, 3].map(|period| (function, period))) {
        let sandbox = sandbox_for(case);
        let app =
            refused(&sandbox, device, &format!("{case} {size}"), &format!("cl{function} {period}")).run().exits(0);
        if !app.stderr.contains("refused a call") {
            assert!(period > 1, "{app}");
            continue;
        }
        let told = messages(&app);
        assert_eq!(told.iter().collect::<BTreeSet<_>>().len(), told.len(), "{app}");
        assert_eq!(identical_in(&sandbox, &app) < STEPS, told.len() > 1, "{app}");
        let checked = sandbox.clreplay("check trace.bin").run();
        assert!(checked.status.success(), "{checked}\n{app}");
    }
}

#[rstest]
#[case("unwritten", "CreateCommandQueue EnqueueFillBuffer Finish")]
#[case("images", "EnqueueFillBuffer EnqueueCopyBufferToImage")]
#[case("svm", "EnqueueSVMMemFill")]
#[case("usm", "EnqueueMemFillINTEL")]
fn memory_that_the_driver_will_not_fill_is_told_and_does_not_differ(#[case] case: &str, #[case] functions: &str) {
    let sandbox = sandbox_for(case);
    let record = |function: &str, trace: &str| {
        let app = refused(&sandbox, "cpu", &format!("{case} {STAGED}"), &format!("cl{function} 1"));
        app.env("CLINTERCEPT_FILL", "nan").env("CLINTERCEPT_OUTPUT", trace).run().exits(0)
    };
    told_only(record("Nothing", "filled.bin"), "wrote");
    for function in functions.split(' ') {
        let app = record(function, "trace.bin");
        assert!(matches!(messages(&app)[..], [gap, _] if gap.contains("not filled")), "{app}");
        assert_eq!(identical_in(&sandbox, &app), STEPS);
        sandbox
            .clreplay("diff filled.bin trace.bin --json")
            .run()
            .says("not filled")
            .has("verdict", &["identical"; STEPS]);
    }
}

#[rstest]
fn a_process_killed_at_any_moment_leaves_a_trace_that_replays(#[values(0, 1, 2, 3)] quarter: u64) {
    const THREADS: u64 = 2;
    for seed in quarter * 50..(quarter + 1) * 50 {
        let random = |purpose: &str, below: u64| {
            let mut hasher = DefaultHasher::new();
            (seed, purpose).hash(&mut hasher);
            hasher.finish() % below
        };
        let (size, steps) = [(256, 150), (STAGED, 40), (STAGED, 40), (WAITED / 4, 6)][seed as usize % 4];
        let (launch, delay) = (random("launch", THREADS * steps), 1 + random("delay", 2_000_000));
        let sandbox = Sandbox::new(Pocl);
        let app = sandbox.app(&format!("steady plain {size} {steps} {THREADS}"));
        let app = app.env("KILL", format!("{launch} {delay}")).under_layer().run();
        assert_eq!(app.status.signal(), Some(Signal::KILL.as_raw()), "{app}");
        // Each thread has waited for all but its last three launches.
        assert!(identical_in(&sandbox, &app) as u64 + 3 * THREADS > launch, "{app}");
    }
}

#[test]
fn a_process_killed_at_its_first_writes_leaves_a_trace_that_opens() {
    for first in 1..6 {
        let (sandbox, app) = on_failing_disk("fatal", first, &format!("steady plain {STAGED} 90"));
        assert_eq!(app.status.signal(), Some(Signal::KILL.as_raw()), "{app}");
        identical_in(&sandbox, &app);
    }
}

#[test]
fn sixteen_processes_share_a_folder() {
    let sandbox = Sandbox::new(Pocl);
    sandbox.write("trace.bin", EARLIER);
    let start = |steps| sandbox.app(&format!("steady plain {STAGED} {steps}")).under_layer().start();
    for app in (1..=16).map(start).collect::<Vec<_>>() {
        told_only(app.finish(), "wrote");
    }
    assert_eq!(sandbox.read("trace.1.bin"), EARLIER);
    let replayed = |trace: &String| sandbox.clreplay(&format!("{trace} --json")).run().exits(0).rows().len();
    let mut counts: Vec<_> = sandbox.files("").iter().filter(|name| *name != "trace.1.bin").map(replayed).collect();
    counts.sort();
    assert_eq!(counts, Vec::from_iter(1..=16));
}
