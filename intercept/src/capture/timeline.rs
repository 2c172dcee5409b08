//! The order of a context's commands, as far as the app has fixed it by queues, events and waiting. Two
//! commands on the same bytes with no such order are a conflict, which casts doubt on a snapshot.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use trace_format::model::{DispatchId, ObjectId, Record, Region};

use super::clock::{Clock, Stamp};
use crate::abi::types::Enqueue;
use crate::objects::event::{Event, Role};
use crate::objects::queue::Queue;
use crate::recorder::Recorder;

/// How long a thread waits for its turn in a queue before it goes ahead, as a conflict.
const TURN_LIMIT: Duration = Duration::from_secs(10);
/// The same, while the thread that has the turn may be blocked until this one acts.
const GATED_TURN_LIMIT: Duration = Duration::from_millis(50);
const MOST_ACCESSES: usize = 32;

/// An allocation, or hidden state.
pub struct Resource {
    pub id: ObjectId,
    /// The commands that a later one may conflict with.
    accesses: Mutex<SmallVec<[Access; 2]>>,
    conflicts: AtomicU64,
    /// For hidden state.
    pub last_dispatch: Mutex<Option<DispatchId>>,
}

struct Access {
    stamp: Stamp,
    /// It stands for several commands of its queue, up to the stamp.
    merged: bool,
    range: Range<u64>,
}

/// Bytes that a command may write.
#[derive(Clone)]
pub struct Use {
    pub resource: Arc<Resource>,
    pub range: Range<u64>,
}

pub type Uses = SmallVec<[Use; 4]>;

pub fn overlap(one: &Range<u64>, other: &Range<u64>) -> bool {
    one.start < other.end && other.start < one.end
}

impl Resource {
    pub fn new(id: ObjectId) -> Arc<Self> {
        Arc::new(Self { id, accesses: Mutex::default(), conflicts: AtomicU64::new(0), last_dispatch: Mutex::default() })
    }

    pub fn conflicts(&self) -> u64 {
        self.conflicts.load(Relaxed)
    }

    /// Notes a command that follows those in `before`. Returns whether it conflicts with any other.
    fn access(&self, new: Access, before: &Clock, finished: &Clock) -> bool {
        let within =
            |clock: &Clock, old: &Access| if old.merged { clock.has_prefix(old.stamp) } else { clock.has(old.stamp) };
        let mut accesses = self.accesses.lock();
        let mut conflict = false;
        accesses.retain(|old| {
            let (over, ordered) = (within(finished, old), within(before, old) || old.stamp == new.stamp);
            conflict |= !over && !ordered && overlap(&old.range, &new.range);
            !(over || ordered && new.range.start <= old.range.start && old.range.end <= new.range.end)
        });
        let crowded = accesses.len() >= MOST_ACCESSES;
        match accesses.iter_mut().rev().find(|old| crowded && old.stamp.queue == new.stamp.queue) {
            Some(old) => {
                *old = Access {
                    stamp: new.stamp,
                    merged: true,
                    range: old.range.start.min(new.range.start)..old.range.end.max(new.range.end),
                }
            }
            None => accesses.push(new),
        }
        conflict
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// It has the queue to itself, so that nothing comes between its kernel and its snapshots.
    Launch,
    Marker,
    Barrier,
    Other,
}

#[derive(Default)]
struct QueueOrder {
    /// What each new command follows.
    before_next: Clock,
    /// What is complete once the queue is empty.
    all: Clock,
}

/// A command whose thread has yet to come back from the driver.
struct InCall {
    stamp: Stamp,
    is_launch: bool,
    uses: Uses,
}

/// A dispatch whose post may stand in for the next one's pre.
pub struct Predecessor {
    pub dispatch: DispatchId,
    pub queue: u64,
    /// Each with its allocation's conflicts before that dispatch.
    pub regions: SmallVec<[(Region, u64); 4]>,
}

#[derive(Default)]
struct State {
    serial: u64,
    /// What the host has seen to be complete.
    finished: Clock,
    queues: FxHashMap<u64, QueueOrder>,
    in_call: Vec<InCall>,
    /// The serial of the latest command that may write memory.
    last_writer: u64,
    predecessor: Option<Predecessor>,
}

#[derive(Default)]
pub struct Timeline {
    state: Mutex<State>,
    call_returned: Condvar,
}

/// One command, from before the driver sees it until it is dropped.
pub struct Command<'a> {
    recorder: &'a Recorder,
    queue: &'a Arc<Queue>,
    pub stamp: Stamp,
    clock: Clock,
    /// For each use, its resource's conflicts before this command.
    pub conflicts: SmallVec<[u64; 4]>,
    /// Whether the layer knows every event in the wait list, as one of this context.
    pub knows_waits: bool,
    /// For a launch: the dispatch before it, if nothing has come between them.
    pub predecessor: Option<Predecessor>,
    /// Set by a launch whose post is being measured.
    pub successor: Option<Predecessor>,
    /// Set once the host has seen it complete.
    pub is_finished: bool,
}

impl Timeline {
    pub fn enter<'a>(
        &self,
        recorder: &'a Recorder,
        queue: &'a Arc<Queue>,
        enqueue: &Enqueue,
        kind: Kind,
        uses: Uses,
    ) -> Command<'a> {
        let (mut clock, knows_waits) = awaited(recorder, queue, enqueue);
        let shares = |other: &InCall, own: &Use| {
            other.uses.iter().any(|theirs| theirs.resource.id == own.resource.id && overlap(&theirs.range, &own.range))
        };
        let has_turn = |other: &InCall| {
            other.stamp.queue == queue.id.raw()
                && (other.is_launch || kind == Kind::Launch && uses.iter().any(|own| shares(other, own)))
        };
        let mut state = self.state.lock();
        if state.in_call.iter().any(has_turn) {
            let deadline = Instant::now()
                + if super::waiting::nothing_blocks(recorder, &queue.context) { TURN_LIMIT } else { GATED_TURN_LIMIT };
            self.call_returned.wait_while_until(&mut state, |state| state.in_call.iter().any(has_turn), deadline);
        }
        state.serial += 1;
        let State { serial, finished, queues, in_call, last_writer, predecessor } = &mut *state;
        let stamp = Stamp { queue: queue.id.raw(), serial: *serial };
        let order = queues.entry(stamp.queue).or_default();
        let waits_for_all = matches!(kind, Kind::Marker | Kind::Barrier) && enqueue.waits.is_empty();
        let follows_all = queue.is_in_order() || waits_for_all;
        clock.merge(if follows_all { &order.all } else { &order.before_next });

        let conflicts = uses.iter().map(|own| own.resource.conflicts()).collect();
        for own in &uses {
            let unordered =
                own.resource.access(Access { stamp, merged: false, range: own.range.clone() }, &clock, finished);
            if (unordered || in_call.iter().any(|other| shares(other, own)))
                && own.resource.conflicts.fetch_add(1, Relaxed) == 0
            {
                recorder.sink.append(&Record::Unordered(own.resource.id));
            }
        }
        if follows_all {
            clock.add_prefix(stamp)
        } else {
            clock.add_single(stamp.serial)
        }
        order.all.merge(&clock);
        order.all.add_prefix(stamp);
        if kind == Kind::Barrier {
            order.before_next.merge(&clock);
        }
        let writes = kind == Kind::Launch || !uses.is_empty();
        let predecessor = writes.then(|| predecessor.take()).flatten();
        if writes {
            *last_writer = stamp.serial;
        }
        in_call.push(InCall { stamp, is_launch: kind == Kind::Launch, uses });
        Command {
            recorder,
            queue,
            stamp,
            clock,
            conflicts,
            knows_waits,
            predecessor,
            successor: None,
            is_finished: false,
        }
    }

    pub fn finished(&self, clock: &Clock) {
        self.state.lock().finished.merge(clock);
    }

    pub fn all_finished(&self) -> Clock {
        self.state.lock().finished.clone()
    }

    pub fn everything_in(&self, queue: &Queue) -> Clock {
        let state = self.state.lock();
        // A command that is still in its call may reach the driver after whatever waits for these.
        let settled = !state.in_call.iter().any(|call| call.stamp.queue == queue.id.raw() && call.is_launch);
        state.queues.get(&queue.id.raw()).filter(|_| settled).map(|order| order.all.clone()).unwrap_or_default()
    }

    pub fn forget(&self, queue: &Queue) {
        self.state.lock().queues.remove(&queue.id.raw());
    }
}

/// What the wait list stands for, and whether the layer knows all of it. Notes the user events in it.
fn awaited(recorder: &Recorder, queue: &Queue, enqueue: &Enqueue) -> (Clock, bool) {
    let (mut clock, mut known) = (Clock::default(), !enqueue.malformed);
    for &handle in enqueue.waits {
        match recorder.objects.events.get(handle).filter(|event| event.context.id == queue.context.id) {
            Some(event) => match &event.role {
                Role::User(gate) => queue.context.gates.awaited(gate),
                Role::Command | Role::Proxy(_) => clock.merge(&event.clock),
            },
            None => known = false,
        }
    }
    (clock, known)
}

impl Command<'_> {
    /// The driver took the command, and gave the app its event if it asked for one.
    pub fn accepted(&mut self, enqueue: &Enqueue, role: Role) {
        self.is_finished |= enqueue.blocking;
        if !self.knows_waits {
            self.queue.context.gates.give_up();
        }
        if let Some(handle) = enqueue.event() {
            self.recorder.objects.events.insert(
                self.recorder,
                handle,
                Event {
                    context: self.queue.context.clone(),
                    clock: self.clock.clone(),
                    role,
                    queue: Some(self.queue.clone()),
                },
            );
        }
    }
}

impl Drop for Command<'_> {
    fn drop(&mut self) {
        let timeline = &self.queue.context.timeline;
        let mut state = timeline.state.lock();
        state.in_call.retain(|call| call.stamp != self.stamp);
        if self.is_finished {
            state.finished.merge(&self.clock);
        }
        if state.last_writer == self.stamp.serial {
            state.predecessor = self.successor.take();
        }
        drop(state);
        timeline.call_returned.notify_all();
    }
}
