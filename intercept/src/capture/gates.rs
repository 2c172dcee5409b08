//! Whether work in a context may be waiting for something that the app has yet to do.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

use parking_lot::Mutex;

use crate::abi::Driver;
use crate::driver::HeldEvents;

#[derive(Clone, Copy, Default, PartialEq)]
enum GateState {
    #[default]
    Unused,
    Awaited,
    Open,
}

/// A user event.
#[derive(Default)]
pub struct Gate(Mutex<GateState>);

#[derive(Default)]
pub struct Gates {
    /// User events that are in a wait list and not yet set.
    shut: AtomicU32,
    failed: AtomicBool,
    /// The app has enqueued code of its own, or waited on an event that the layer does not know.
    unknowable: AtomicBool,
    held: HeldEvents,
}

impl Gates {
    pub fn awaited(&self, gate: &Gate) {
        let mut state = gate.0.lock();
        if *state == GateState::Unused {
            *state = GateState::Awaited;
            self.shut.fetch_add(1, SeqCst);
        }
    }

    pub fn opened(&self, gate: &Gate, driver: &Driver) {
        if std::mem::replace(&mut *gate.0.lock(), GateState::Open) == GateState::Awaited {
            self.shut.fetch_sub(1, SeqCst);
            self.held.release(driver, self.any_shut());
        }
    }

    /// Where to hold the events of the layer's commands, if a user event may yet fail them.
    pub fn held(&self) -> Option<&HeldEvents> {
        self.any_shut().then_some(&self.held)
    }

    /// Returns whether this is the context's first failure.
    pub fn fail(&self) -> bool {
        !self.failed.swap(true, SeqCst)
    }

    pub fn has_failed(&self) -> bool {
        self.failed.load(SeqCst)
    }

    pub fn give_up(&self) {
        self.unknowable.store(true, SeqCst);
    }

    pub fn any_shut(&self) -> bool {
        self.shut.load(SeqCst) > 0
    }

    /// Whether everything enqueued will run by itself. What follows a failed event may never run or end.
    pub fn all_clear(&self) -> bool {
        !self.any_shut() && !self.has_failed() && !self.unknowable.load(SeqCst)
    }
}
