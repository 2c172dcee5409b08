//! Runs a command under a time limit, and keeps what it printed.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::Value;

use crate::product;

/// Only a hang should reach it, however busy the machine is.
const TIME_LIMIT: Duration = Duration::from_secs(90);

/// A command that is yet to run.
#[must_use]
pub struct Run {
    command: Command,
    limit: Duration,
    is_quiet: bool,
}

impl Run {
    pub fn new(command: Command) -> Self {
        Self { command, limit: TIME_LIMIT, is_quiet: false }
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn under_layer(self) -> Self {
        self.env("LD_PRELOAD", &product().layer)
    }

    pub fn limit(self, limit: Duration) -> Self {
        Self { limit, ..self }
    }

    /// Its standard output goes nowhere.
    pub fn quiet(self) -> Self {
        Self { is_quiet: true, ..self }
    }

    pub fn start(mut self) -> Running {
        // Files, not pipes: nothing has to drain them, and a grandchild that lives on cannot hold them open.
        let outputs = [(); 2].map(|()| tempfile::tempfile().expect("a temporary file can be made"));
        let [stdout, stderr] = outputs.each_ref().map(|file| file.try_clone().expect("a file can be shared"));
        let stdout = if self.is_quiet { Stdio::null() } else { stdout.into() };
        let command = self.command.stdin(Stdio::null()).stdout(stdout).stderr(stderr).process_group(0);
        let child = command.spawn().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        Running { child, outputs, command: format!("{command:?}"), deadline: Instant::now() + self.limit }
    }

    pub fn run(self) -> Ran {
        self.start().finish()
    }
}

/// A process in a group of its own, which is killed if the test gives up on it.
pub struct Running {
    child: Child,
    outputs: [File; 2],
    command: String,
    deadline: Instant,
}

impl Running {
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).expect("the process can be signalled");
    }

    /// Waits for something that the process does while it lives.
    #[track_caller]
    pub fn wait_until(&mut self, mut happened: impl FnMut() -> bool) {
        while !happened() {
            if let Some(status) = self.poll() {
                panic!("it ended too soon: {}", self.ran(status));
            }
        }
    }

    #[track_caller]
    pub fn finish(mut self) -> Ran {
        loop {
            if let Some(status) = self.poll() {
                return self.ran(status);
            }
        }
    }

    #[track_caller]
    fn poll(&mut self) -> Option<ExitStatus> {
        if Instant::now() > self.deadline {
            let status = self.kill();
            panic!("it hung: {}", self.ran(status));
        }
        thread::sleep(Duration::from_millis(1));
        self.try_wait()
    }

    fn try_wait(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("the process can be waited for")
    }

    fn kill(&mut self) -> ExitStatus {
        // Once the leader is reaped, its id may be another's.
        if self.try_wait().is_none() {
            kill_process_group(Pid::from_child(&self.child), Signal::KILL).expect("the group can be killed");
        }
        self.child.wait().expect("the process can be waited for")
    }

    fn ran(&mut self, status: ExitStatus) -> Ran {
        let [stdout, stderr] = self.outputs.each_mut().map(|file| {
            let mut bytes = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut bytes)).expect("the output can be read");
            String::from_utf8_lossy(&bytes).into_owned()
        });
        Ran { command: self.command.clone(), status, stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A command that has ended.
pub struct Ran {
    pub(crate) command: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.status.code() == Some(code), "expected exit status {code}: {self}");
        assert!(!self.stderr.contains("panicked"), "it panicked: {self}");
        self
    }

    /// Asserts that standard error has this text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "expected {text:?} on standard error: {self}");
        self
    }

    /// Asserts that standard output has this text.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "expected {text:?} on standard output: {self}");
        self
    }

    /// Standard output, which must be JSON Lines and nothing else.
    pub fn rows(&self) -> Vec<Value> {
        let parse = |line| serde_json::from_str(line).unwrap_or_else(|_| panic!("{line:?} is not JSON: {self}"));
        self.stdout.lines().map(parse).collect()
    }

    /// One field of every row, as text.
    pub fn column(&self, field: &str) -> Vec<String> {
        let text = |row: &Value| match row.get(field) {
            Some(Value::String(text)) => text.clone(),
            Some(other) => other.to_string(),
            None => panic!("a row lacks {field:?}: {self}"),
        };
        self.rows().iter().map(text).collect()
    }

    #[track_caller]
    pub fn has(self, field: &str, values: &[&str]) -> Self {
        assert!(self.column(field) == values, "expected {field} to be {values:?}: {self}");
        self
    }
}

impl fmt::Display for Ran {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { command, status, stdout, stderr } = self;
        write!(out, "{command}\n{status}\n--- stdout\n{stdout:.4000}\n--- stderr\n{stderr:.4000}")
    }
}
