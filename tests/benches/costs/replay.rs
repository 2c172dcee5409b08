//! How long `clreplay` takes on a workload's trace. A replay that is not `identical` fails the workload.

use std::path::Path;

use clintercept_tests::Run;
use tempfile::TempDir;

use crate::recording::Sample;
use crate::rig::{Rig, command, files, measure, scratch};
use crate::table::{ratio, time};

pub const COLUMNS: &[&str] = &[
    "Workload",
    "Dispatches",
    "All",
    "All / app alone",
    "Per dispatch",
    "The last alone",
    "`list`",
    "`show`",
    "`dump`",
    "Peer's script",
    "Script / ours",
];

/// `alone` is the seconds that the workload itself takes.
pub fn row(rig: &Rig, sample: &Sample, alone: f64) -> Vec<String> {
    let last = (sample.dispatches - 1).to_string();
    let clreplay = |verb: &[&str], options: &[&str]| {
        measure(|folder| command(&rig.clreplay, folder).args(verb).args([&sample.trace]).args(options)).0
    };
    let script = Script::capture(rig, sample, &last);
    let one = || clreplay(&[], &["--kernel", &last]);
    let theirs =
        || script.as_ref().map(|script| measure(|_| script.run())).map(|(cost, ran)| (cost, ran.prints(CORRECT)).0);
    // Both fill their kernel caches first.
    one();
    theirs();
    let costs = rig.medians(|| {
        let ours = [
            clreplay(&[], &[]),
            one(),
            clreplay(&["list"], &[]),
            clreplay(&["show"], &["--kernel", &last]),
            clreplay(&["dump"], &["--kernel", &last, "--arg", "0", "--post", "-o", "dump.bin"]),
        ];
        ours.into_iter().chain(theirs()).collect()
    });
    let seconds: Vec<_> = costs.iter().map(|cost| cost.seconds).collect();
    let [all, one, list, show, dump, ref script @ ..] = seconds[..] else { unreachable!("a round measures these") };
    vec![
        sample.workload.to_string(),
        sample.dispatches.to_string(),
        time(all),
        ratio(all, alone),
        time(all / sample.dispatches as f64),
        time(one),
        time(list),
        time(show),
        time(dump),
        script.first().map(|&script| time(script)).unwrap_or_default(),
        script.first().map(|&script| ratio(script, one)).unwrap_or_default(),
    ]
}

/// What the peer's script prints when its result matches.
const CORRECT: &str = "produces correct results";

/// The peer's capture of one dispatch, with the script that replays it.
struct Script<'a> {
    python: &'a Path,
    folder: TempDir,
}

impl<'a> Script<'a> {
    fn capture(rig: &'a Rig, sample: &Sample, dispatch: &str) -> Option<Self> {
        let (python, peer) = (rig.python.as_deref()?, rig.peer_for(sample.workload)?);
        let folder = scratch();
        peer.capture(rig.app(sample.workload, folder.path()), folder.path())
            .env("CLI_CaptureReplayNumKernelEnqueuesSkip", dispatch)
            .env("CLI_CaptureReplayNumKernelEnqueuesCapture", "1")
            .run()
            .exits(0);
        Some(Self { python, folder })
    }

    fn run(&self) -> Run {
        let script =
            files(self.folder.path()).find(|file| file.file_name() == "run.py").expect("the peer leaves a script");
        command(self.python, &script.path().with_file_name("")).args(["run.py", "--validate"]).env("PYOPENCL_CTX", "0")
    }
}
