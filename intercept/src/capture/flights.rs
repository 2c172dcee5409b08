//! Staged dispatches, from their launch until their slots are stored. The driver is called only on the
//! app's threads, since not every driver is thread-safe; hashing and writing happen on the layer's own.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::clock::{Clock, Stamp};
use super::exit::drain_at_exit;
use super::landing::{self, Flight, Landed};
use crate::objects::Context;
use crate::objects::queue::Queue;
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
pub const POLL: Duration = Duration::from_micros(50);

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

    /// Whether a post is still to come that needs nothing more from the app.
    pub fn any_running(&self) -> bool {
        self.state
            .lock()
            .flying
            .iter()
            .any(|flight| !flight.abandoned && !flight.may_poll && !flight.post.is_committed())
    }

    pub fn any_staged(&self) -> bool {
        self.staged.load(SeqCst) > 0
    }

    /// Whether the layer's threads are at work on some that have landed.
    pub fn any_being_stored(&self) -> bool {
        let in_flight = self.state.lock().flying.iter().map(Flight::size).sum();
        self.staged.load(SeqCst) > in_flight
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

    /// Stores the flights whose marks are set. At exit the driver may be gone, so its objects are leaked.
    pub fn store_without_driver(&self, recorder: &Recorder, context: &Context) {
        let mut landed = std::mem::take(&mut self.state.lock().landed);
        // Only the driver could say whether the others ran.
        if !context.gates.has_failed() {
            for mut flight in self.take(context, |flying, _| take_over(flying, &Clock::default())) {
                std::mem::forget((flight.kernel.take(), std::mem::take(&mut flight.leases)));
                landed.push(flight.conclude(recorder, context));
            }
        }
        self.store(recorder, landed);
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
        let landed: Vec<_> = over.into_iter().map(|flight| flight.conclude(recorder, context)).collect();
        let mut state = self.state.lock();
        state.landed.extend(landed);
        if state.landed.len() >= BATCH_FLIGHTS
            || state.landed.iter().map(|landed| landed.size).sum::<u64>() >= BATCH_BYTES
        {
            let (batch, flights) = (std::mem::take(&mut state.landed), self.clone());
            drop(state);
            recorder.sink.in_background(move || flights.store(recorder, batch));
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

    fn store(&self, recorder: &Recorder, batch: Vec<Landed>) {
        let size = batch.iter().map(|landed| landed.size).sum();
        landing::store(recorder, batch);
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
