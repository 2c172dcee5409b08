//! The state of one process's recording. It starts with the first context.

use std::ptr;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};
use std::sync::{Arc, Once, OnceLock};

use parking_lot::Mutex;
use trace_format::settings::{OFF_VARIABLE, Settings};

use crate::capture::{self, Numbering};
use crate::log::{self, EarlyCalls, Log};
use crate::objects::{Context, Objects};
use crate::sink::Sink;
use crate::{os, panics};

pub struct Recorder {
    pub settings: Settings,
    pub sink: Sink,
    pub objects: Objects,
    pub numbering: Numbering,
    pub log: Log,
    /// The app's callbacks that are running or may yet hold up a queue. They may wait for anything.
    pub callbacks: AtomicU32,
    /// Contexts that may still have snapshots to store, though the app has released them.
    pub contexts: Mutex<Vec<Arc<Context>>>,
}

#[derive(Default)]
struct Start {
    /// Settled once in each process; `None` if it runs unrecorded.
    recorder: OnceLock<Option<Recorder>>,
    early_calls: EarlyCalls,
}

static FIRST: Start = Start { recorder: OnceLock::new(), early_calls: EarlyCalls::new() };
/// A forked child gets another: its parent's file, locks and threads are not its own.
static START: AtomicPtr<Start> = AtomicPtr::new(ptr::from_ref(&FIRST).cast_mut());

fn start() -> &'static Start {
    // SAFETY: it points to `FIRST` or to a leaked box.
    unsafe { &*START.load(Ordering::Acquire) }
}

pub fn is_switched_off() -> bool {
    std::env::var_os(OFF_VARIABLE).is_some_and(|value| !value.is_empty())
}

impl Recorder {
    #[inline]
    pub fn current() -> Option<&'static Self> {
        start().recorder.get()?.as_ref()
    }

    pub fn current_or_start() -> Option<&'static Self> {
        let settle = || {
            let recorder = (!is_switched_off()).then(Self::new).flatten();
            log::set_wants_all(recorder.as_ref().is_some_and(|recorder| recorder.settings.logs_calls));
            recorder.inspect(|recorder| start().early_calls.write(recorder))
        };
        start().recorder.get_or_init(settle).as_ref()
    }

    /// Until it is settled whether the process is recorded.
    pub fn early_calls() -> Option<&'static EarlyCalls> {
        start().recorder.get().is_none().then(|| &start().early_calls)
    }

    fn new() -> Option<Self> {
        static HANDLERS: Once = Once::new();
        HANDLERS.call_once(|| {
            panics::silence();
            os::at_exit(finish);
            os::in_forked_child(start_over);
        });
        let unrecorded =
            |problem: &dyn std::fmt::Display| os::tell(format_args!("{problem}; the program runs unrecorded"));
        let settings = Settings::read(std::process::id(), |name| std::env::var_os(name))
            .inspect_err(|error| unrecorded(error))
            .ok()?;
        let cannot_write =
            |error: &std::io::Error| unrecorded(&format_args!("cannot write {}: {error}", settings.output.display()));
        let sink = Sink::open(&settings).inspect_err(cannot_write).ok()?;
        let (objects, numbering, log, callbacks, contexts) = Default::default();
        Some(Self { settings, sink, objects, numbering, log, callbacks, contexts })
    }

    /// Runs recorder code where a panic must not get out. After one, nothing more is recorded.
    #[inline]
    pub fn guarded<T>(work: impl FnOnce() -> T) -> Option<T> {
        panics::caught(work).inspect_err(Self::give_up).ok()
    }

    #[cold]
    fn give_up(panic: &panics::Panic) {
        match Self::current() {
            Some(recorder) => _ = panics::caught(|| recorder.sink.stop(panic)),
            None => os::tell(panic),
        }
    }
}

extern "C" fn start_over() {
    START.store(Box::into_raw(Box::default()), Ordering::Release);
    log::set_wants_all(true);
}

/// Tidies the trace. It is whole without this, and calls that come later are still recorded.
extern "C" fn finish() {
    if let Some(recorder) = Recorder::current() {
        Recorder::guarded(|| {
            capture::store_at_exit(recorder);
            recorder.sink.finish(recorder.numbering.count());
        });
    }
}
