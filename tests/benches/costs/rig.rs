//! Finds the programs, and times whole processes.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use clintercept_tests::{Ran, Run, compile, product};
use tempfile::TempDir;

use crate::Options;
use crate::workload::Workload;

const TIME_LIMIT: Duration = Duration::from_secs(3600);
const MEMORY_SAMPLING: Duration = Duration::from_millis(10);

pub struct Rig {
    pub layer: PathBuf,
    pub clreplay: PathBuf,
    pub python: Option<PathBuf>,
    pub scale: f64,
    program: PathBuf,
    peer: Option<Peer>,
    rounds: u8,
}

pub struct Peer {
    library: PathBuf,
    /// The system's OpenCL loader, which it forwards to.
    loader: String,
}

impl Peer {
    /// Has it capture every dispatch of `app` into `folder`.
    pub fn capture(&self, app: Run, folder: &Path) -> Run {
        app.env("LD_PRELOAD", &self.library)
            .env("CLI_OpenCLFileName", &self.loader)
            .env("CLI_DumpDir", folder)
            .env("CLI_CaptureReplay", "1")
    }
}

impl Rig {
    pub fn new(options: &Options) -> Self {
        let (layer, clreplay) = match &options.product {
            Some(folder) => (existing(&folder.join("libclintercept.so")), existing(&folder.join("clreplay"))),
            None => (product().layer.clone(), product().clreplay.clone()),
        };
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("workloads/workloads.c");
        let program =
            options.program.as_deref().map_or_else(|| compile(&source, &["-O2", "-Wall", "-lOpenCL"]), existing);
        let peer = options.peer.as_deref().map(|library| {
            let found = command("cc", Path::new(".")).args(["-print-file-name=libOpenCL.so.1"]).run().exits(0);
            Peer { library: existing(library), loader: found.stdout.trim().to_owned() }
        });
        let python = options.python.as_deref().map(existing);
        Self { layer, clreplay, python, scale: options.scale, program, peer, rounds: options.rounds }
    }

    pub fn describe(&self) -> String {
        let device = command(&self.program, Path::new(".")).args(["describe"]).run().exits(0).stdout;
        let processor = proc_field("/proc/cpuinfo", "model name").unwrap_or_else(|| env::consts::ARCH.into());
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let Self { rounds, scale, .. } = self;
        format!(
            "Device: {}. Host: {processor}, {cores} cores. Whole processes at scale {scale}; medians of {rounds}.",
            device.trim()
        )
    }

    pub fn peer_for(&self, workload: Workload) -> Option<&Peer> {
        self.peer.as_ref().filter(|_| !workload.is_extreme())
    }

    pub fn app(&self, workload: Workload, folder: &Path) -> Run {
        command(&self.program, folder).args([workload.to_string(), self.scale.to_string()])
    }

    /// The medians of what `round` measures. Figures that are compared share a round, and so the machine's mood.
    pub fn medians(&self, round: impl Fn() -> Vec<Cost>) -> Vec<Cost> {
        let rounds: Vec<_> = (0..self.rounds).map(|_| round()).collect();
        let median = |position: usize, figure: fn(&Cost) -> f64| {
            let mut figures: Vec<_> = rounds.iter().map(|costs| figure(&costs[position])).collect();
            figures.sort_by(f64::total_cmp);
            figures[(figures.len() - 1) / 2].midpoint(figures[figures.len() / 2])
        };
        let cost = |position| Cost {
            seconds: median(position, |cost| cost.seconds),
            bytes: median(position, |cost| cost.bytes),
            memory: median(position, |cost| cost.memory),
        };
        (0..rounds[0].len()).map(cost).collect()
    }
}

/// Absolute, since commands run in folders of their own. Links stay: a virtual environment's Python is one.
fn existing(path: &Path) -> PathBuf {
    assert!(path.exists(), "{} does not exist", path.display());
    std::path::absolute(path).expect("the working folder exists")
}

pub fn command(program: impl AsRef<OsStr>, folder: &Path) -> Run {
    let mut command = Command::new(program);
    command.current_dir(folder);
    for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"CLINTERCEPT_")) {
        command.env_remove(name);
    }
    Run::new(command).limit(TIME_LIMIT)
}

pub fn scratch() -> TempDir {
    TempDir::with_prefix("clintercept-bench-").expect("a temporary folder can be made")
}

pub fn files(folder: &Path) -> impl Iterator<Item = walkdir::DirEntry> {
    let entries = walkdir::WalkDir::new(folder).into_iter().map(|entry| entry.expect("the folder can be listed"));
    entries.filter(|entry| entry.file_type().is_file())
}

#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub seconds: f64,
    /// Of the files that it left.
    pub bytes: f64,
    /// The peak of its anonymous memory, which leaves out mapped files.
    pub memory: f64,
}

/// Runs a command that must succeed, giving it an empty folder.
pub fn measure(prepare: impl FnOnce(&Path) -> Run) -> (Cost, Ran) {
    measure_exiting(0, prepare)
}

pub fn measure_exiting(code: i32, prepare: impl FnOnce(&Path) -> Run) -> (Cost, Ran) {
    let folder = scratch();
    let run = prepare(folder.path());
    let start = Instant::now();
    let running = run.start();
    let status = format!("/proc/{}/status", running.id());
    let (alive, ended) = mpsc::channel::<()>();
    let sampler = thread::spawn(move || {
        let mut peak = 0f64;
        while ended.recv_timeout(MEMORY_SAMPLING) == Err(RecvTimeoutError::Timeout) {
            let kibibytes = proc_field(&status, "RssAnon").and_then(|field| field.strip_suffix(" kB")?.parse().ok());
            peak = peak.max(kibibytes.unwrap_or(0.0) * 1024.0);
        }
        peak
    });
    let ran = running.finish();
    let seconds = start.elapsed().as_secs_f64();
    drop(alive);
    let bytes = files(folder.path()).map(|file| file.metadata().expect("the file is there").len() as f64).sum();
    (Cost { seconds, bytes, memory: sampler.join().expect("sampling does not panic") }, ran.exits(code))
}

fn proc_field(file: &str, name: &str) -> Option<String> {
    let text = fs::read_to_string(file).ok()?;
    let (_, value) = text.lines().find(|line| line.starts_with(name))?.split_once(':')?;
    Some(value.trim().to_owned())
}
