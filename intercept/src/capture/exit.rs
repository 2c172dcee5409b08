//! What is still in flight when the program releases a context, or ends.

use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use super::flights::POLL;
use crate::objects::Context;
use crate::os;
use crate::recorder::Recorder;

const DEADLINE: Duration = Duration::from_secs(2);

/// Keeps a new context for the exit, and lets go of released ones that have nothing left in flight.
pub fn watch_context(recorder: &'static Recorder, context: Arc<Context>) {
    let released: Vec<_> = recorder.contexts.lock().extract_if(.., |context| Arc::strong_count(context) == 1).collect();
    released.iter().for_each(|context| context.flights.store_without_driver(recorder, context));
    let busy = released.into_iter().filter(|context| context.flights.any_staged());
    recorder.contexts.lock().extend(busy.chain([context]));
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
            while context.gates.all_clear() && flights.any_running() && start.elapsed() < DEADLINE {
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
        context.flights.store_without_driver(recorder, &context);
        while context.flights.any_being_stored() && start.elapsed() < DEADLINE {
            std::thread::sleep(POLL);
        }
    }
}
