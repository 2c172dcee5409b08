//! The jobs for one driver, and the succession of workers that does them.

use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::ffi::OsString;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use bytesize::ByteSize;
use trace_format::model::DispatchId;

use super::Answer;
use super::drivers::Driver;
use super::process::{Death, Process};
use crate::analysis::device::DeviceInfo;
use crate::analysis::variation::Variation;
use crate::analysis::verdict::{Judgement, Verdict};
use crate::worker::beacon::Stage;
use crate::worker::probe::Probed;
use crate::worker::protocol::{Job, Outputs, Reply, Request};
use crate::worker::stopwatch::Timings;

/// With this many jobs ahead, replies are left to gather for a moment. Waking the parent for each one
/// would cost a small dispatch as much as its kernel.
const DEEP_QUEUE: usize = 128;
const GATHERING: Duration = Duration::from_millis(1);

/// For all that a compiler is asked about one typedef. A short source can keep it busy for ever.
const PROBE_TIME: Duration = Duration::from_secs(20);
const PROBE_MEMORY: ByteSize = ByteSize::gib(1);

/// The excuse of a driver that is sound, and installed on a machine without its hardware.
pub const NO_DEVICE: &str = "it offers no device";

/// What every worker is started with.
pub struct Setup {
    pub scratch: PathBuf,
    pub trace: Option<PathBuf>,
    pub timeout: Cell<Duration>,
    pub environment: Vec<(&'static str, OsString)>,
}

pub struct Lane {
    pub driver: Driver,
    setup: Rc<Setup>,
    worker: Option<Worker>,
    pending: VecDeque<(Job, Rc<Variation>)>,
    /// The dispatches that have killed a worker, by device.
    fatal: Vec<(usize, DispatchId, Rc<Variation>)>,
}

struct Worker {
    process: Process,
    variation: Option<Rc<Variation>>,
    answered: bool,
}

impl Lane {
    pub fn new(driver: Driver, setup: Rc<Setup>) -> Self {
        Self { driver, setup, worker: None, pending: VecDeque::new(), fatal: Vec::new() }
    }

    /// Starts a worker if there is none, and gives it the pending jobs.
    pub fn start(&mut self) -> Result<&mut Process> {
        if self.worker.is_none() {
            let process = Process::start(&self.driver, &self.setup);
            self.worker = Some(Worker {
                process: process.context("cannot start a worker process")?,
                variation: None,
                answered: false,
            });
            for (job, variation) in std::mem::take(&mut self.pending) {
                self.submit(job, variation);
            }
        }
        Ok(&mut self.worker.as_mut().expect("it was just started").process)
    }

    /// Ends a worker that has nothing to do. Another is started when there is.
    pub fn rest(&mut self) {
        self.worker.take_if(|_| self.pending.is_empty());
    }

    /// Asked of a new lane, once. The inner error says why the driver is of no use.
    pub fn devices(&mut self) -> Result<Result<Vec<DeviceInfo>, String>> {
        let timeout = self.setup.timeout.get();
        Ok(match self.start()?.receive(timeout) {
            Ok(Reply::Devices(devices)) if devices.is_empty() => Err(NO_DEVICE.into()),
            Ok(Reply::Devices(devices)) => Ok(devices),
            Ok(reply) => bail!("a worker began with {reply:?}"),
            Err(death) => {
                self.worker = None;
                Err(format!("{} {}", death.cause.unwrap_or_else(|_| "it hangs".into()), death.last_words)
                    .trim()
                    .to_owned())
            }
        })
    }

    /// Asked of a lane that has no jobs. The error says why its worker died.
    pub fn probe(&mut self, request: &Request) -> Result<Probed, String> {
        let Ok(process) = self.start() else { return Ok(None) };
        process.send(request);
        loop {
            match process.receive_within(PROBE_TIME, PROBE_MEMORY) {
                Ok(Reply::Probed(probed)) => return Ok(probed),
                Ok(_) => {}
                Err(death) => {
                    self.worker = None;
                    return Err(death.cause.unwrap_or_else(|limit| format!("it takes over {} s", limit.as_secs())));
                }
            }
        }
    }

    pub fn submit(&mut self, job: Job, variation: Rc<Variation>) {
        if let Some(worker) = &mut self.worker {
            if worker.variation.as_ref().is_none_or(|current| !Rc::ptr_eq(current, &variation)) {
                worker.process.send(&Request::Vary((*variation).clone().into()));
                for (device, dispatch, _) in self.fatal.iter().filter(|(.., with)| Rc::ptr_eq(with, &variation)) {
                    worker.process.send(&Request::Avoid(*device, *dispatch));
                }
                worker.variation = Some(variation.clone());
            }
            worker.process.send(&Request::Run(job));
        }
        self.pending.push_back((job, variation));
    }

    pub fn flush(&mut self) {
        if let Some(worker) = &mut self.worker {
            worker.process.flush();
        }
    }

    pub fn has_answer(&self) -> bool {
        self.worker.as_ref().is_some_and(|worker| worker.process.has_reply())
    }

    /// The answer to the oldest job.
    pub fn answer(&mut self) -> Result<Answer> {
        if self.pending.len() >= DEEP_QUEUE && !self.has_answer() {
            self.flush();
            std::thread::sleep(GATHERING);
        }
        let timeout = self.setup.timeout.get();
        let mut bytes = BTreeMap::<usize, Vec<u8>>::new();
        let mut timings = Box::<Timings>::default();
        let answer = loop {
            match self.start()?.receive(timeout) {
                Ok(Reply::Devices(_) | Reply::Probed(_) | Reply::Dying(_)) => {}
                Ok(Reply::Bytes(region, piece)) => bytes.entry(region).or_default().extend_from_slice(&piece),
                Ok(Reply::Timed(timed)) => *timings = timed,
                Ok(Reply::Judged(judgement, hashes)) => {
                    break Answer::Judged(judgement, hashes.map(|hashes| Outputs { hashes, bytes, timings }));
                }
                Ok(Reply::PassedOver) => break Answer::PassedOver,
                Ok(Reply::Unreadable(error)) => break Answer::Unreadable(error),
                Err(death) => {
                    bytes.clear();
                    if let Some(judgement) = self.inquest(death) {
                        break Answer::Judged(judgement, None);
                    }
                }
            }
        };
        self.pending.pop_front();
        if let Some(worker) = &mut self.worker {
            worker.answered = true;
        }
        Ok(answer)
    }

    /// The verdict on the job that a worker died of, or `None` if it deserves a second try: an earlier
    /// kernel's stray write can kill a later one, and so can hidden state that was left out.
    fn inquest(&mut self, death: Death) -> Option<Judgement> {
        let Death { cause, sighting, last_words, printed } = death;
        let had_run_others = self.worker.take().is_some_and(|worker| worker.answered);
        let (job, variation) = self.pending.front_mut().expect("an answer is awaited only for a job");
        if !job.second_try && (sighting.on_guess || had_run_others && cause.is_ok()) {
            job.second_try = true;
            return None;
        }
        let doing = match sighting.stage {
            Stage::Preparing => "while setting up",
            Stage::Building => "while building",
            Stage::Launching | Stage::Running => "while running",
            Stage::Comparing => "after running",
        };
        // A worker that died as it started has seen no dispatch.
        let culprit = if sighting.count == 0 { job.dispatch } else { sighting.dispatch };
        self.fatal.push((job.device, culprit, variation.clone()));
        let what = match culprit {
            id if id == job.dispatch => "the kernel".to_owned(),
            id => format!("dispatch {id}, which makes its pipes or program-scope variables"),
        };
        let hint =
            if variation.range.is_empty() { "" } else { "; its memory has the recorded sizes, whatever the range" };
        let judgement = match cause {
            Ok(cause) => Verdict::Crashed.because(format!("{cause} {doing} {what}{hint}")),
            Err(limit) => Verdict::Timeout
                .because(format!("stopped after {} s {doing} {what}; --timeout sets the limit", limit.as_secs_f64())),
        };
        Some(Judgement { on_guess: sighting.on_guess, printed, ..judgement.with_log(&last_words) })
    }
}
