use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use trace_format::model::DispatchId;

/// Gives dispatches their numbers.
#[derive(Default)]
pub struct Numbering {
    next: Mutex<u64>,
    by_name: Mutex<FxHashMap<Arc<str>, Arc<AtomicU64>>>,
}

pub fn thread_number() -> u32 {
    static THREADS: AtomicU32 = AtomicU32::new(0);
    thread_local!(static NUMBER: u32 = THREADS.fetch_add(1, Relaxed));
    NUMBER.with(|number| *number)
}

impl Numbering {
    /// The next number. `then` runs before any other thread gets one, so what it counts is in the same order.
    pub fn next<T>(&self, then: impl FnOnce(DispatchId) -> T) -> (DispatchId, T) {
        let mut next = self.next.lock();
        let id = DispatchId(*next);
        *next += 1;
        (id, then(id))
    }

    pub fn count(&self) -> u64 {
        *self.next.lock()
    }

    pub fn launches_of(&self, kernel: &Arc<str>) -> Arc<AtomicU64> {
        self.by_name.lock().entry(kernel.clone()).or_default().clone()
    }
}
