//! Sums up a run in one pass over its records.

mod memory;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::Serialize;
use trace_format::model::{
    Call, Dispatch, DispatchId, Function, FunctionNumber, Id, Object, Outcome, Record, Snapshot, Timing,
};
use trace_format::{Census, Result, Trace};

use self::memory::Holdings;
pub use self::memory::{Direction, Movement, Peak};
use super::launch::Launch;
use super::log::{self, Coverage, Label, Log};

/// Of durations in nanoseconds, or of sizes in bytes.
#[derive(Clone, Copy, Default)]
pub struct Sum {
    pub count: u64,
    pub total: u64,
    pub largest: u64,
}

impl Sum {
    fn add(&mut self, amount: u64) {
        *self =
            Self { count: self.count + 1, total: self.total.saturating_add(amount), largest: self.largest.max(amount) };
    }

    /// The total, the mean and the largest.
    pub fn figures(&self) -> Option<[u64; 3]> {
        Some([self.total, self.total.checked_div(self.count)?, self.largest])
    }
}

/// The dispatches that have one kernel name.
#[derive(Default)]
pub struct KernelStats {
    pub name: String,
    pub dispatches: u64,
    pub rejected: u64,
    /// Of those for which the driver gave times.
    pub device: Sum,
    pub slowest: Option<DispatchId>,
    /// What its snapshots were the first to store.
    pub stored: u64,
}

#[derive(Default)]
pub struct FunctionStats {
    pub name: String,
    pub failed: u64,
    pub host: Sum,
}

#[derive(Serialize)]
pub struct Build {
    pub function: String,
    pub program: Label,
    pub options: String,
    pub duration_ns: u64,
    pub failed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Part {
    Contents,
    Dispatches,
    Calls,
    Times,
    Objects,
    Other,
}

impl Part {
    const ALL: [Self; 6] = [Self::Contents, Self::Dispatches, Self::Calls, Self::Times, Self::Objects, Self::Other];

    fn of(record: &Record) -> Self {
        match record {
            Record::Dispatch(_) | Record::Snapshot(_) | Record::Outcome(..) | Record::Unordered(_) => Self::Dispatches,
            Record::Signature(_)
            | Record::Call(_)
            | Record::UsedAfterRelease(..)
            | Record::BuildLog(_)
            | Record::DriverMessage(_) => Self::Calls,
            Record::Timing(_) => Self::Times,
            _ => Self::Objects,
        }
    }
}

/// Each list has its largest first.
pub struct Stats {
    pub coverage: Coverage,
    pub kernels: Vec<KernelStats>,
    /// Empty unless every call was logged.
    pub functions: Vec<FunctionStats>,
    /// Host time within launches: the driver's, and the layer's.
    pub launching: [Sum; 2],
    pub moved: BTreeMap<Movement, Sum>,
    pub peak: Peak,
    pub builds: Vec<Build>,
    pub space: Vec<(Part, u64)>,
}

impl Stats {
    pub fn of(trace: &Trace) -> Result<Self> {
        let (mut log, mut counter) = (Log::new(trace)?, Counter::default());
        for sized in trace.journal() {
            let (record, size) = sized?;
            log.note(&record);
            counter.space[Part::of(&record) as usize] += size;
            counter.add(trace, &log, &record)?;
        }
        let Counter { mut kernels, mut functions, launching, moved, holdings, mut builds, mut space, .. } = counter;
        let coverage = log::coverage(trace);
        functions.retain(|_, _| coverage == Coverage::Everything);
        kernels.sort_by_key(|kernel| Reverse((kernel.device.total, kernel.dispatches)));
        builds.sort_by_key(|build| Reverse(build.duration_ns));
        space[Part::Other as usize] = space.into_iter().fold(trace.size(), u64::saturating_sub);
        Ok(Self {
            coverage,
            kernels,
            functions: functions.into_values().sorted_by_key(|function| Reverse(function.host.total)).collect(),
            launching,
            moved,
            peak: holdings.peak,
            builds,
            space: Part::ALL.into_iter().zip(space).sorted_by_key(|&(_, bytes)| Reverse(bytes)).collect(),
        })
    }
}

#[derive(Default)]
struct Counter {
    kernels: Vec<KernelStats>,
    /// These three give positions in `kernels`.
    by_name: FxHashMap<String, u32>,
    by_function: FxHashMap<Option<Id<Function>>, u32>,
    /// In pages, since snapshots and times can come long after their dispatch.
    by_dispatch: FxHashMap<u64, [u32; PAGE as usize]>,
    functions: FxHashMap<FunctionNumber, FunctionStats>,
    launching: [Sum; 2],
    moved: BTreeMap<Movement, Sum>,
    holdings: Holdings,
    builds: Vec<Build>,
    census: Census,
    space: [u64; Part::ALL.len()],
}

const PAGE: u64 = 32;

impl Counter {
    fn add(&mut self, trace: &Trace, log: &Log, record: &Record) -> Result<()> {
        match record {
            Record::Dispatch(dispatch) => self.dispatched(trace, dispatch)?,
            Record::Snapshot(snapshot) => self.stored(trace, snapshot)?,
            Record::Outcome(id, Outcome::Rejected(_)) => self.kernel(*id).into_iter().for_each(|it| it.rejected += 1),
            Record::Timing(timing) => self.timed(timing),
            Record::Call(call) => self.called(log, call)?,
            Record::Write(write) => Movement::of_write(write).into_iter().for_each(|moved| self.moved(moved)),
            Record::Read(read) => self.moved(Movement::of_read(read)),
            Record::Created(id, Object::Memory(memory)) => self.holdings.created(*id, memory, log.next_dispatch()),
            Record::Retained(id) => self.holdings.retained(*id),
            Record::Released(id) => self.holdings.released(*id),
            _ => {}
        }
        Ok(())
    }

    fn dispatched(&mut self, trace: &Trace, dispatch: &Dispatch) -> Result<()> {
        let function = dispatch.target.map(|target| target.function);
        if !self.by_function.contains_key(&function) {
            let position = *self.by_name.entry(Launch::kernel_name(trace, dispatch)?).or_insert_with_key(|name| {
                self.kernels.push(KernelStats { name: name.clone(), ..Default::default() });
                self.kernels.len() as u32 - 1
            });
            self.by_function.insert(function, position);
        }
        let (position, number) = (self.by_function[&function], dispatch.id.0);
        self.kernels[position as usize].dispatches += 1;
        self.by_dispatch.entry(number / PAGE).or_insert([u32::MAX; _])[(number % PAGE) as usize] = position;
        Ok(())
    }

    fn kernel(&mut self, DispatchId(number): DispatchId) -> Option<&mut KernelStats> {
        self.kernels.get_mut(self.by_dispatch.get(&(number / PAGE))?[(number % PAGE) as usize] as usize)
    }

    fn stored(&mut self, trace: &Trace, snapshot: &Snapshot) -> Result<()> {
        let bytes: u64 = snapshot.regions.iter().map(|region| self.census.add(trace, region)).sum::<Result<_>>()?;
        self.space[Part::Contents as usize] += bytes;
        self.kernel(snapshot.dispatch).into_iter().for_each(|kernel| kernel.stored += bytes);
        Ok(())
    }

    fn timed(&mut self, timing: &Timing) {
        let [before, driver, after] = timing.host;
        self.launching[0].add(driver);
        self.launching[1].add(before.saturating_add(after));
        if let (Some(kernel), Some(times)) = (self.kernel(timing.dispatch), timing.device) {
            if kernel.slowest.is_none() || times.ran > kernel.device.largest {
                kernel.slowest = Some(timing.dispatch);
            }
            kernel.device.add(times.ran);
        }
    }

    fn called(&mut self, log: &Log, call: &Call) -> Result<()> {
        let (decoded, duration_ns) = (log.decode(call)?, call.duration.unwrap_or(0));
        let named = || FunctionStats { name: decoded.name().into(), ..Default::default() };
        let (function, failed) = (self.functions.entry(call.function).or_insert_with(named), decoded.failed());
        function.host.add(duration_ns);
        function.failed += u64::from(failed);
        if let Some(program) = decoded.built() {
            let (function, options) = (decoded.name().into(), decoded.text().unwrap_or_default());
            self.builds.push(Build { function, program, options, duration_ns, failed });
        }
        Ok(())
    }

    fn moved(&mut self, (movement, bytes): (Movement, u64)) {
        self.moved.entry(movement).or_default().add(bytes);
    }
}
