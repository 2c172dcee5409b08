//! One context, with the programs, memory and hidden state that it keeps between dispatches.

use std::rc::Rc;
use std::time::{Duration, Instant};

use opencl_sys::{CL_COMPLETE, CL_RUNNING};
use rustc_hash::FxHashMap;
use trace_format::model::{Arg, DispatchId, HiddenState};
use trace_format::opencl::ErrorCode;

use super::arena::{Arena, Measurement};
use super::arguments::{Binder, Lasting};
use super::beacon::Stage;
use super::cl::{self, Context, Kernel, Queue};
use super::failure::{Attempt, Failure, unsupported};
use super::guards::Guards;
use super::leftovers::Leftovers;
use super::memory::Blocks;
use super::programs::Programs;
use super::station::Station;
use crate::analysis::hidden::{Effort, Ledger};
use crate::analysis::launch::Launch;
use crate::analysis::pointers::Relocation;
use crate::analysis::trial::Stray;
use crate::analysis::verdict::{Judgement, Verdict};

/// Past this many programs or pipes, a context starts again.
const MOST_OBJECTS: usize = 512;
const MOST_RANGES: usize = 1024;

/// Fields are dropped in order, so the context comes last.
pub struct Session {
    programs: Programs,
    blocks: Blocks,
    lasting: Lasting,
    leftovers: Option<Leftovers>,
    ledger: Ledger,
    /// Dispatches whose hidden state could not be rebuilt, and why. Those that follow them stop there.
    blocked: FxHashMap<(DispatchId, Effort), Judgement>,
    kernels_run: u64,
    queue: Queue,
    context: Rc<Context>,
}

/// How much care a run takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Care {
    /// Memory is kept, and only hashes are compared.
    Quick,
    /// New memory, all the hidden state, and a description of what differs.
    Thorough,
}

#[derive(Default)]
pub struct Run {
    pub measurement: Measurement,
    pub relocations: Vec<Relocation>,
    pub ran_first: Vec<DispatchId>,
    /// Whether it surely started from the recorded inputs.
    pub sure: bool,
    /// Whether it lacked variables that its program may have had.
    pub on_guess: bool,
    /// Whether its results depend on the order in which work-items reached a pipe.
    pub unordered: bool,
    pub printed: String,
    pub strays: Vec<Stray>,
}

/// Whether a dispatch has killed a worker.
pub type IsFatal<'a> = &'a dyn Fn(DispatchId) -> bool;

impl Session {
    pub fn new(station: &Station) -> cl::Result<Self> {
        let context = Rc::new(Context::new(station.device, station.features.usm)?);
        Ok(Self {
            programs: Programs::default(),
            blocks: Blocks::default(),
            lasting: Lasting::default(),
            leftovers: None,
            ledger: Ledger::default(),
            blocked: FxHashMap::default(),
            kernels_run: 0,
            queue: context.queue(station.wanted.timed)?,
            context,
        })
    }

    pub fn is_full(&self) -> bool {
        self.programs.count() > MOST_OBJECTS || self.lasting.pipes.len() > MOST_OBJECTS
    }

    /// Runs a dispatch from its recorded inputs, after those that make its hidden state.
    pub fn run(&mut self, station: &Station, launch: &Launch, care: Care, is_fatal: IsFatal) -> Attempt<Run> {
        let effort = if care == Care::Quick { Effort::Reported } else { Effort::All };
        if station.variation.changes_launches() || station.is_elsewhere(launch)? {
            station.features.check(launch).map_err(unsupported)?;
        }
        if care == Care::Thorough {
            self.blocks.free();
        }
        let mut rebuilt = self.rebuild(station, launch, effort, is_fatal);
        if effort == Effort::All && matches!(rebuilt, Err(Failure::Verdict(_))) {
            // Most programs that could have variables have none, so the run is worth making without.
            rebuilt = self.rebuild(station, launch, Effort::Reported, is_fatal);
        }
        let ran_first = rebuilt?;
        let run = self.execute(station, launch, Some(care));
        if care == Care::Thorough {
            self.blocks.free();
        }
        Ok(Run { ran_first, ..run? })
    }

    fn rebuild(
        &mut self,
        station: &Station,
        launch: &Launch,
        effort: Effort,
        is_fatal: IsFatal,
    ) -> Attempt<Vec<DispatchId>> {
        self.run_makers(station, launch, effort, is_fatal).inspect_err(|failure| {
            if let Failure::Verdict(judgement) = failure {
                self.blocked.insert((launch.dispatch().id, effort), (**judgement).clone());
            }
        })
    }

    fn run_makers(
        &mut self,
        station: &Station,
        launch: &Launch,
        effort: Effort,
        is_fatal: IsFatal,
    ) -> Attempt<Vec<DispatchId>> {
        let unbuilt = |verdict: Verdict, id, why: &str| {
            verdict.because(format!("its pipes or program-scope variables come from dispatch {id}, and {why}"))
        };
        let earlier = |id| {
            station
                .trace
                .dispatch(id)?
                .ok_or_else(|| Failure::from(unbuilt(Verdict::NoInputs, id, "the trace lacks that")))
        };
        let links_of = |id| match self.blocked.get(&(id, effort)) {
            Some(judgement) => Err(judgement.clone().into()),
            None if is_fatal(id) => Err(unbuilt(Verdict::NoInputs, id, "that crashes or hangs").into()),
            None => earlier(id).map(|dispatch| dispatch.hidden),
        };
        let plan = self.ledger.plan(&launch.dispatch().hidden, effort, links_of)?;
        for state in plan.reset {
            self.ledger.forget(state);
            self.blocks.release(state);
            match state {
                HiddenState::Pipe(pipe) => drop(self.lasting.pipes.remove(&pipe)),
                HiddenState::Variables { build, .. } => self.programs.forget(build),
            }
        }
        let mut ran = Vec::new();
        for id in plan.run {
            let maker = station.variation.launch(station.trace, earlier(id)?)?;
            if maker.is_rejected() {
                self.ledger.advance(id, &maker.dispatch().hidden, 0);
                continue;
            }
            self.execute(station, &maker, None).map_err(|failure| match failure {
                Failure::Verdict(judgement) => {
                    let why = format!("for that one {}", judgement.reason.unwrap_or_default());
                    Judgement { log: judgement.log, ..unbuilt(judgement.verdict, id, &why) }.into()
                }
                other => other,
            })?;
            ran.push(id);
        }
        Ok(ran)
    }

    /// Runs one dispatch. With no `care` it runs only for its hidden state, and is not measured.
    fn execute(&mut self, station: &Station, launch: &Launch, care: Option<Care>) -> Attempt<Run> {
        let dispatch = launch.dispatch();
        station.beacon.enter(Stage::Preparing, dispatch.id);
        let pre = launch.inputs().map_err(|reason| Verdict::NoInputs.because(reason))?;
        let function =
            launch.function.as_ref().ok_or_else(|| Verdict::NoInputs.because("its kernel or queue was not valid"))?;
        let arena = Arena::lay_out(station, &self.context, &mut self.blocks, launch)?;
        let entry = self.programs.entry(station, &self.context, launch, function)?;
        // A kernel remembers pointers to memory that may be freed, and NVIDIA's fails a launch once an SVM
        // argument has been set to a buffer.
        let needs_blank = !arena.to_live.is_empty() || dispatch.args.contains(&Arg::Unset);
        let blank = needs_blank.then(|| entry.blank_kernel(launch)).transpose()?;
        let kernel = blank.as_ref().unwrap_or(&entry.kernel);

        let mut batch = self.queue.batch();
        let upload = arena.upload(station, &mut batch, pre, self.kernels_run)?;
        if station.variation.trial.as_ref().is_some_and(|trial| trial.simulated) {
            arena.write_whole(&mut batch)?;
        }
        let guards = station.variation.guards().map(|fill| Guards::raise(&arena, &mut batch, fill)).transpose()?;
        // A driver may copy the memory that a view is made from.
        if launch
            .arguments
            .iter()
            .any(|argument| argument.memory.as_ref().is_some_and(|memory| memory.within.is_some()))
        {
            batch.finish()?;
        }
        let mut bound = Binder { station, context: &self.context, arena: &arena, kernel }.bind(&mut self.lasting)?;

        let is_timed = station.wanted.timed && care == Some(Care::Quick);
        if is_timed {
            batch.finish()?;
        }

        if let Some(fill) = station.variation.trial.as_ref().and_then(|trial| trial.local_fill) {
            let leftovers = match &mut self.leftovers {
                Some(leftovers) => leftovers,
                unbuilt => unbuilt.insert(Leftovers::new(&self.context)?),
            };
            leftovers.leave(station, &self.queue, fill)?;
        }

        let ready = self.ledger.is_ready(&dispatch.hidden) && !self.blocks.has_moved(dispatch);
        station.beacon.set_on_guess(!ready);
        // PoCL generates a kernel's code for each new range, after the enqueue and before the event is running.
        let compiles = station.is_pocl && !entry.ranges.contains(&dispatch.range);
        station.beacon.go_on(if compiles { Stage::Launching } else { Stage::Running });
        // What the driver has said so far is not the kernel's.
        station.printout.take();
        let enqueued = Instant::now();
        let event = batch.launch(kernel, &dispatch.range).map_err(|error| refusal(station, launch, kernel, error))?;
        self.kernels_run += 1;
        self.ledger.advance(dispatch.id, &dispatch.hidden, launch.work_items());
        let lost = |error: cl::Error| Failure::DeviceLost(error.to_string());
        if compiles {
            if entry.ranges.len() >= MOST_RANGES {
                entry.ranges.clear();
            }
            entry.ranges.insert(dispatch.range.clone());
            batch.flush().map_err(lost)?;
            while event.status().map_err(lost)? > CL_RUNNING {
                std::thread::sleep(Duration::from_micros(20));
            }
            station.beacon.go_on(Stage::Running);
        }
        if is_timed {
            batch.finish().map_err(lost)?;
            station.stopwatch.note(enqueued, &event, kernel, station.device);
        }
        if care.is_some() {
            arena.read_small(&mut batch).map_err(lost)?;
        }
        let small = batch.finish().map_err(lost)?;
        if let status @ ..CL_COMPLETE = event.status().map_err(lost)? {
            return Err(Failure::DeviceLost(format!("the kernel failed with {}", ErrorCode(status))));
        }
        station.beacon.go_on(Stage::Comparing);
        let printed = station.printout.take();
        let describe = care == Some(Care::Thorough) || station.wanted.runs > 1;
        let measured = care.map(|_| arena.measure(station, &self.queue, small, pre, self.kernels_run, describe));
        Ok(Run {
            measurement: measured.transpose()?.unwrap_or_default(),
            relocations: [std::mem::take(&mut bound.relocations), upload.relocations].concat(),
            ran_first: Vec::new(),
            printed,
            strays: guards.map_or(Ok(Vec::new()), |guards| guards.strays(&arena, &self.queue))?,
            on_guess: !ready,
            sure: ready && !upload.trusted,
            unordered: self.ledger.is_unordered(&dispatch.hidden),
        })
    }
}

/// A launch that the driver refused, put down to a limit if that explains it.
fn refusal(station: &Station, launch: &Launch, kernel: &Kernel, error: cl::Error) -> Failure {
    let is_as_recorded = !station.variation.changes_launches() && !station.is_elsewhere(launch).unwrap_or(false);
    let limit = station.features.explain_launch(&launch.dispatch().range, &kernel.work_group(station.device));
    match limit {
        Some(limit) if !is_as_recorded => unsupported(format!("{limit} ({})", ErrorCode(error.code))),
        _ => error.into(),
    }
}
