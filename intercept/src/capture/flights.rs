//! Staged dispatches, from their launch until their slots are stored. The driver is called only on the
//! app's threads, since not every driver is thread-safe; hashing and writing happen on the layer's own.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use trace_format::model::{DispatchId, ObjectId, Outcome, Phase, Record, Snapshot};
use trace_format::{CHUNK_SIZE, Slot};

use super::clock::{Clock, Stamp};
use super::launch::{Watch, lose};
use crate::abi::types::ClEvent;
use crate::driver::Owned;
use crate::objects::Context;
use crate::objects::queue::Queue;
use crate::objects::svm::Lease;
use crate::os;
use crate::recorder::Recorder;

/// Landed dispatches are stored together, which spares wake-ups and small writes.
const BATCH_FLIGHTS: usize = 64;
const BATCH_BYTES: u64 = 512 << 10;
/// Past this much staging, a launch gives earlier ones time to land.
const COMFORTABLE_STAGING: u64 = 4 << 20;
/// How long to wait for a queue that does not move: it may be waiting for the app.
const PATIENCE: Duration = Duration::from_millis(500);
const COSTLY_STAGING: u64 = 1 << 30;
const LONG_PATIENCE: Duration = Duration::from_secs(120);
const EXIT_DEADLINE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_micros(50);

pub struct Flight {
    pub dispatch: DispatchId,
    pub stamp: Stamp,
    pub pre: Option<Slot>,
    pub post: Slot,
    pub kernel: Option<Arc<Owned<ClEvent>>>,
    /// Its post will not come, and the trace already says why.
    pub abandoned: bool,
    pub may_poll: bool,
    pub watch: Watch,
    pub leases: Vec<Arc<Lease>>,
}

impl Flight {
    fn size(&self) -> u64 {
        self.post.size() + self.pre.as_ref().map_or(0, Slot::size)
    }

    /// Whether the driver has done with its slots.
    fn is_over(&self, finished: &Clock) -> bool {
        self.post.is_committed() || finished.has_prefix(self.stamp)
    }
}

/// A flight that is over, with nothing left of the driver's.
struct Landed {
    dispatch: DispatchId,
    size: u64,
    /// Those worth storing.
    slots: Vec<(Phase, Slot)>,
    unordered: Vec<ObjectId>,
}

#[derive(Default)]
struct State {
    flying: VecDeque<Flight>,
    landed: Vec<Landed>,
    /// Kernels that may poll the host, and have no flight to say when they end.
    unwatched: Vec<Stamp>,
    /// The number of flights at which to look at them all again.
    next_look: usize,
    landings: u64,
    /// The landings so far when waiting for another was last in vain, and how long that wait was.
    stuck_at: Option<(u64, Duration)>,
}

#[derive(Default)]
pub struct Flights {
    state: Mutex<State>,
    /// The bytes in slots that are not yet stored.
    staged: AtomicU64,
    /// The flights and unwatched kernels that may poll.
    polling: AtomicU64,
}

impl Flights {
    pub fn push(&self, flight: Flight) {
        drain_at_exit();
        self.staged.fetch_add(flight.size(), SeqCst);
        self.polling.fetch_add(flight.may_poll.into(), SeqCst);
        self.state.lock().flying.push_back(flight);
    }

    pub fn note_unwatched(&self, stamp: Stamp) {
        let mut state = self.state.lock();
        match state.unwatched.iter_mut().find(|other| other.queue == stamp.queue) {
            Some(other) => *other = stamp,
            None => {
                state.unwatched.push(stamp);
                self.polling.fetch_add(1, SeqCst);
            }
        }
    }

    pub fn may_be_polling(&self) -> bool {
        self.polling.load(SeqCst) > 0
    }

    /// Before a launch: lands what is over, and holds back an app that is far ahead of its device.
    pub fn make_room(self: &Arc<Self>, recorder: &'static Recorder, queue: &Queue, arena: u64) {
        let context = &queue.context;
        let is_due = {
            let state = self.state.lock();
            state.flying.len() >= state.next_look.max(BATCH_FLIGHTS)
        };
        if is_due {
            self.land_all(recorder, context);
        } else if self.may_be_polling() {
            self.land_oldest(recorder, context);
        }
        let limit = COMFORTABLE_STAGING.min(recorder.sink.staging_share()).max(4 * arena);
        if self.staged.load(SeqCst) <= limit {
            return;
        }
        self.land_oldest(recorder, context);
        let (mut landings, stuck_at) = {
            let state = self.state.lock();
            (state.landings, state.stuck_at)
        };
        // Much staging behind a long kernel would soon use up the trace's budget.
        let is_costly = self.staged.load(SeqCst) > COSTLY_STAGING && !context.gates.any_shut();
        let patience = if is_costly { LONG_PATIENCE } else { PATIENCE };
        if stuck_at == Some((landings, patience)) {
            return;
        }
        // Oclgrind runs a queue inside its flush, and would wait at the gate.
        if !context.gates.any_shut() {
            let _ = queue.commands(&[]).flush();
        }
        let mut moved = Instant::now();
        while self.staged.load(SeqCst) > limit / 2 {
            self.land_all(recorder, context);
            let (landed, now) = {
                let mut state = self.state.lock();
                (std::mem::take(&mut state.landed), state.landings)
            };
            self.store(recorder, landed);
            if now != landings {
                (landings, moved) = (now, Instant::now());
            } else if moved.elapsed() > patience {
                self.state.lock().stuck_at = Some((landings, patience));
                return;
            }
            std::thread::sleep(POLL);
        }
    }

    /// Lands flights up to the first that is not over.
    pub fn land_oldest(self: &Arc<Self>, recorder: &'static Recorder, context: &Context) {
        self.land(recorder, context, |flying, finished| {
            let over = flying.iter().take_while(|flight| flight.is_over(finished)).count();
            flying.drain(..over).collect()
        });
    }

    pub fn land_all(self: &Arc<Self>, recorder: &'static Recorder, context: &Context) {
        self.land(recorder, context, take_over);
    }

    /// Gives up the events of a queue's flights, which land later by their marks alone.
    pub fn detach(self: &Arc<Self>, recorder: &'static Recorder, queue: &Queue) {
        self.land_all(recorder, &queue.context);
        queue.context.timeline.forget(queue);
        let mut state = self.state.lock();
        let events: Vec<_> = state
            .flying
            .iter_mut()
            .filter(|flight| flight.stamp.queue == queue.id.raw())
            .map(|flight| flight.kernel.take())
            .collect();
        drop(state);
        drop(events);
    }

    fn land(
        self: &Arc<Self>,
        recorder: &'static Recorder,
        context: &Context,
        take: impl FnOnce(&mut VecDeque<Flight>, &Clock) -> Vec<Flight>,
    ) {
        let over = self.take(context, take);
        if over.is_empty() {
            return;
        }
        let landed: Vec<_> = over.into_iter().map(|flight| self.conclude(recorder, context, flight)).collect();
        let mut state = self.state.lock();
        state.landed.extend(landed);
        if state.landed.len() >= BATCH_FLIGHTS
            || state.landed.iter().map(|landed| landed.size).sum::<u64>() >= BATCH_BYTES
        {
            let (batch, flights) = (std::mem::take(&mut state.landed), self.clone());
            drop(state);
            recorder.sink.in_background(move || _ = Recorder::guarded(|| flights.store(recorder, batch)));
        }
    }

    fn take(&self, context: &Context, take: impl FnOnce(&mut VecDeque<Flight>, &Clock) -> Vec<Flight>) -> Vec<Flight> {
        let finished = context.timeline.all_finished();
        let mut state = self.state.lock();
        let ended = state.unwatched.extract_if(.., |stamp| finished.has_prefix(*stamp)).count();
        let over = take(&mut state.flying, &finished);
        self.polling.fetch_sub((ended + over.iter().filter(|flight| flight.may_poll).count()) as u64, SeqCst);
        state.landings += over.len() as u64;
        state.next_look = 2 * state.flying.len();
        over
    }

    /// Decides what a flight's slots are worth.
    fn conclude(&self, recorder: &Recorder, context: &Context, flight: Flight) -> Landed {
        let size = flight.size();
        let status = flight.kernel.as_ref().and_then(|kernel| context.driver.event_status(kernel.handle).ok());
        // After a failed user event some drivers skip a read and still set its mark.
        let marks_hold = !context.gates.has_failed() || status == Some(opencl_sys::CL_COMPLETE);
        let failure = status.filter(|status| *status < 0);
        let has_post = failure.is_none() && marks_hold && flight.post.is_committed();
        // Intel's runtime calls a kernel complete that it skipped, along with the reads around it.
        let skipped = context.gates.has_failed() && flight.pre.as_ref().is_some_and(|pre| !pre.is_committed());
        match failure {
            Some(status) => recorder.sink.append(&Record::Outcome(flight.dispatch, Outcome::Failed(status))),
            None if !has_post && !flight.abandoned && !skipped => {
                lose(recorder, flight.dispatch, "the driver did not run the layer's reads of its memory".into())
            }
            None => {}
        }
        let pre = flight.pre.filter(|pre| marks_hold && pre.is_committed()).map(|pre| (Phase::Pre, pre));
        let slots = pre.into_iter().chain(has_post.then_some((Phase::Post, flight.post))).collect();
        Landed { dispatch: flight.dispatch, size, slots, unordered: flight.watch.unordered() }
    }

    fn store(&self, recorder: &Recorder, batch: Vec<Landed>) {
        let size = batch.iter().map(|landed| landed.size).sum();
        store_snapshots(recorder, &batch);
        drop(batch);
        self.staged.fetch_sub(size, SeqCst);
    }
}

fn take_over(flying: &mut VecDeque<Flight>, finished: &Clock) -> Vec<Flight> {
    let mut over = Vec::new();
    for _ in 0..flying.len() {
        match flying.pop_front() {
            Some(flight) if flight.is_over(finished) => over.push(flight),
            other => flying.extend(other),
        }
    }
    over
}

fn store_snapshots(recorder: &Recorder, batch: &[Landed]) -> Option<()> {
    let slots = || batch.iter().flat_map(|landed| landed.slots.iter().map(move |(phase, slot)| (landed, *phase, slot)));
    let chunks: Vec<_> = slots()
        .filter_map(|(.., slot)| slot.committed())
        .flatten()
        .flat_map(|bytes| bytes.chunks(CHUNK_SIZE))
        .collect();
    let stored = recorder.sink.store_chunks(&chunks)?;
    let mut stored = stored.as_slice();
    for (landed, phase, slot) in slots() {
        let region = |bytes: &[u8]| recorder.sink.join(stored.split_off(..bytes.len().div_ceil(CHUNK_SIZE))?);
        let regions = slot.committed()?.map(region).collect::<Option<_>>()?;
        let unordered = if phase == Phase::Post { landed.unordered.clone() } else { Vec::new() };
        recorder.sink.append(&Record::Snapshot(Snapshot { dispatch: landed.dispatch, phase, regions, unordered }));
    }
    Some(())
}

/// Keeps a new context for the exit, and lets go of released ones that have nothing left in flight.
pub fn watch_context(recorder: &'static Recorder, context: Arc<Context>) {
    let released: Vec<_> = recorder.contexts.lock().extract_if(.., |context| Arc::strong_count(context) == 1).collect();
    released.iter().for_each(|context| store_without_driver(recorder, context));
    let busy = released.into_iter().filter(|context| context.flights.staged.load(SeqCst) > 0);
    recorder.contexts.lock().extend(busy.chain([context]));
}

/// Stores the flights whose marks are set. At exit the driver may be gone, so its objects are leaked.
fn store_without_driver(recorder: &Recorder, context: &Context) {
    let flights = &context.flights;
    let mut landed = std::mem::take(&mut flights.state.lock().landed);
    // Only the driver could say whether the others ran.
    if !context.gates.has_failed() {
        for mut flight in flights.take(context, |flying, _| take_over(flying, &Clock::default())) {
            std::mem::forget((flight.kernel.take(), std::mem::take(&mut flight.leases)));
            landed.push(flights.conclude(recorder, context, flight));
        }
    }
    flights.store(recorder, landed);
}

/// Call it after a launch. Registered this late, the handler runs before those of drivers that are at work.
pub fn drain_at_exit() {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| os::at_exit(drain));
}

/// Gives work in flight a little time to end, and asks the driver about it while that is safe.
extern "C" fn drain() {
    let Some(recorder) = Recorder::current() else { return };
    Recorder::guarded(|| {
        let start = Instant::now();
        let contexts = recorder.contexts.lock().clone();
        for context in contexts {
            let flights = &context.flights;
            let is_running = || {
                flights
                    .state
                    .lock()
                    .flying
                    .iter()
                    .any(|flight| !flight.abandoned && !flight.may_poll && !flight.post.is_committed())
            };
            while context.gates.all_clear() && is_running() && start.elapsed() < EXIT_DEADLINE {
                std::thread::sleep(POLL);
            }
            if context.gates.has_failed() {
                flights.land_all(recorder, &context);
            }
            let stopwatches = context.stopwatches.lock().clone();
            stopwatches.iter().for_each(|stopwatch| stopwatch.stop(recorder));
        }
    });
}

pub fn store_at_exit(recorder: &Recorder) {
    let start = Instant::now();
    let contexts = recorder.contexts.lock().clone();
    for context in contexts {
        store_without_driver(recorder, &context);
        // What is not in flight is with the layer's threads.
        let in_flight = context.flights.state.lock().flying.iter().map(Flight::size).sum();
        while context.flights.staged.load(SeqCst) > in_flight && start.elapsed() < EXIT_DEADLINE {
            std::thread::sleep(POLL);
        }
    }
}
