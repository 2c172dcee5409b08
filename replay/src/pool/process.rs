//! One worker process, as its parent sees it.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::process::{Child, Command};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use itertools::Itertools;
use tempfile::TempDir;
use trace_format::settings::OFF_VARIABLE;

use super::drivers::Driver;
use super::lane::Setup;
use crate::os::{self, Channel};
use crate::worker;
use crate::worker::beacon::{Beacon, Sighting, Stage};
use crate::worker::printout::Printout;
use crate::worker::protocol::{self, Reply, Request};

const WATCH_INTERVAL: Duration = Duration::from_millis(50);
/// The least time that anything but a kernel is given: loading a driver, a build, a transfer.
const PATIENCE: Duration = Duration::from_secs(600);
const LAST_WORDS_BYTES: u64 = 2048;
const LAST_WORDS_LINES: usize = 6;

pub struct Process {
    child: Child,
    channel: Channel,
    /// A thread does the writing, so that a worker that hangs cannot block its parent.
    outbox: mpsc::Sender<Vec<u8>>,
    unsent: Vec<u8>,
    received: Vec<u8>,
    consumed: usize,
    beacon: Beacon,
    errors: File,
    printout: Printout,
    _folder: TempDir,
}

/// How a worker ended.
pub struct Death {
    /// `Err` with the limit, if it was killed for passing that.
    pub cause: Result<String, Duration>,
    pub sighting: Sighting,
    /// The end of its standard error.
    pub last_words: String,
    pub printed: String,
}

impl Process {
    pub fn start(driver: &Driver, setup: &Setup) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("worker").tempdir_in(&setup.scratch)?;
        let beacon = Beacon::open(folder.path())?;
        let errors = tempfile::tempfile_in(folder.path())?;
        let (channel, far_end) = Channel::pair()?;
        let mut command = Command::new(std::env::current_exe()?);
        command.args([worker::COMMAND, "--"]).arg(folder.path()).args(&setup.trace);
        command.envs(setup.environment.iter().cloned());
        command.env(OFF_VARIABLE, "1").stdout(Printout::open(folder.path())?.into_file()).stderr(errors.try_clone()?);
        driver.confine(&mut command, folder.path())?;
        os::tie_to_parent(&mut command, far_end);
        channel.set_read_timeout(Some(WATCH_INTERVAL))?;
        let (outbox, batches) = mpsc::channel::<Vec<u8>>();
        let mut writer = channel.try_clone()?;
        std::thread::spawn(move || batches.iter().try_for_each(|batch| writer.write_all(&batch)));
        let child = command.spawn()?;
        Ok(Self {
            child,
            channel,
            outbox,
            unsent: Vec::new(),
            received: Vec::new(),
            consumed: 0,
            beacon,
            errors,
            printout: Printout::open(folder.path())?,
            _folder: folder,
        })
    }

    /// Queues a request, to go with the next [`Process::flush`].
    pub fn send(&mut self, request: &Request) {
        protocol::write_frame(request, &mut self.unsent);
    }

    pub fn flush(&mut self) {
        if !self.unsent.is_empty() {
            // A worker that has gone is noticed when its reply is read.
            let _ = self.outbox.send(std::mem::take(&mut self.unsent));
        }
    }

    /// Whether [`Process::receive`] would return at once.
    pub fn has_reply(&self) -> bool {
        protocol::has_frame(&self.received[self.consumed..])
    }

    /// The next reply. The worker is killed if one kernel runs for longer than `kernel_limit`.
    pub fn receive(&mut self, kernel_limit: Duration) -> Result<Reply, Death> {
        let mut watched = None;
        self.receive_watching(|process| {
            let sighting = process.beacon.look();
            watched.take_if(|(seen, _)| *seen != sighting);
            let (_, since) = watched.get_or_insert((sighting, Instant::now()));
            let limit = match sighting.stage {
                Stage::Running => kernel_limit,
                Stage::Preparing | Stage::Building | Stage::Launching | Stage::Comparing => kernel_limit.max(PATIENCE),
            };
            (since.elapsed() > limit).then_some(Err(limit))
        })
    }

    /// The next reply. The worker is killed if that takes longer than `time`, or `memory` more than it has now.
    pub fn receive_within(&mut self, time: Duration, memory: ByteSize) -> Result<Reply, Death> {
        let used = |process: &Self| os::private_memory(process.child.id()).unwrap_or(0);
        let (start, most) = (Instant::now(), used(self) + memory.0);
        self.receive_watching(|process| match used(process) > most {
            true => Some(Ok(format!("it needs more than {memory} of memory"))),
            false => (start.elapsed() > time).then_some(Err(time)),
        })
    }

    /// `watch` is called while nothing arrives, and gives the cause if the worker is to be killed.
    fn receive_watching(
        &mut self,
        mut watch: impl FnMut(&Self) -> Option<Result<String, Duration>>,
    ) -> Result<Reply, Death> {
        while !self.has_reply() {
            self.flush();
            self.received.drain(..std::mem::take(&mut self.consumed));
            let mut bytes = [0; 16 << 10];
            match self.channel.read(&mut bytes) {
                Ok(0) => return Err(self.end(None)),
                Ok(len) => self.received.extend(&bytes[..len]),
                Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => {
                    if let Some(cause) = watch(self) {
                        return Err(self.end(Some(cause)));
                    }
                }
                Err(_) => return Err(self.end(None)),
            }
        }
        let mut rest = &self.received[self.consumed..];
        let reply = protocol::read_frame(&mut rest);
        self.consumed = self.received.len() - rest.len();
        match reply {
            Ok(Some(Reply::Dying(reason))) => Err(self.end(Some(Ok(reason)))),
            Ok(Some(reply)) => Ok(reply),
            Ok(None) | Err(_) => Err(self.end(Some(Ok("its memory is corrupt".into())))),
        }
    }

    fn end(&mut self, cause: Option<Result<String, Duration>>) -> Death {
        // One that is already dying keeps its own status.
        let _ = self.child.kill();
        let status = self.child.wait().map_or_else(|error| error.to_string(), os::describe_exit);
        let cause = cause.unwrap_or(Ok(status));
        Death {
            cause,
            sighting: self.beacon.look(),
            last_words: self.last_words().unwrap_or_default(),
            printed: self.printout.take(),
        }
    }

    fn last_words(&mut self) -> io::Result<String> {
        let mut tail = Vec::new();
        self.errors.seek(SeekFrom::Start(self.errors.metadata()?.len().saturating_sub(LAST_WORDS_BYTES)))?;
        self.errors.read_to_end(&mut tail)?;
        Ok(String::from_utf8_lossy(&tail).lines().tail(LAST_WORDS_LINES).join("\n"))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // It has nothing to save, and drivers can take long, or for ever, to shut down.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
