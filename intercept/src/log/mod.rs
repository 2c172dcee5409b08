//! The log of the app's calls. Failures and the lifetimes of objects are always in it.

mod declaration;

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{LazyLock, OnceLock};

pub use declaration::{Declaration, Word, is_event_out};
use opencl_sys::CL_SUCCESS;
use parking_lot::Mutex;
use trace_format::model::{self, DispatchId, ObjectId, Record, Values};

use crate::abi::types::Status;
use crate::capture::thread_number;
use crate::os;
use crate::recorder::Recorder;

const MOST_EARLY_CALLS: usize = 4096;
/// The numbers of extension functions start here, above those of the others.
pub const FIRST_EXTENSION: u16 = 192;
const FUNCTIONS: usize = 256;

/// Set too until the settings are read, which happens at the first context.
static WANTS_ALL: AtomicBool = AtomicBool::new(true);

thread_local! {
    static LAUNCHED: Cell<Option<DispatchId>> = const { Cell::new(None) };
    /// Room that each call uses again.
    static ARGUMENTS: Cell<Values> = const { Cell::new(Values::new()) };
}

#[inline(always)]
pub fn wants_all() -> bool {
    WANTS_ALL.load(Relaxed)
}

pub fn set_wants_all(wanted: bool) {
    WANTS_ALL.store(wanted, Relaxed);
}

/// Nanoseconds since the process first called OpenCL.
pub fn now() -> u64 {
    static EPOCH: LazyLock<u64> = LazyLock::new(os::clock);
    let epoch = *EPOCH;
    os::clock() - epoch
}

/// Names the dispatch of the launch that this thread is about to return from.
pub fn note_launch(dispatch: DispatchId) {
    LAUNCHED.set(Some(dispatch));
}

/// Calls made before there is a trace to write them to.
#[derive(Default)]
pub struct EarlyCalls(Mutex<Vec<(&'static Declaration, model::Call)>>);

impl EarlyCalls {
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    pub fn write(&self, recorder: &Recorder) {
        for (function, call) in std::mem::take(&mut *self.0.lock()) {
            if recorder.settings.logs_calls || call.status != CL_SUCCESS {
                recorder.log.write(recorder, function, &Record::Call(call));
            }
        }
    }
}

/// Which functions the trace has described.
pub struct Log([OnceLock<()>; FUNCTIONS]);

impl Default for Log {
    fn default() -> Self {
        Self([const { OnceLock::new() }; FUNCTIONS])
    }
}

impl Log {
    fn write(&self, recorder: &Recorder, function: &Declaration, record: &Record) {
        self.0[usize::from(function.number.0)]
            .get_or_init(|| recorder.sink.append(&Record::Signature(function.signature())));
        recorder.sink.append(record);
    }
}

/// Logs a call that has returned. `start` is `None` if only its failure makes it worth logging.
///
/// # Safety
/// `words` are the arguments of a call to `function`, whose pointers are still valid.
#[inline(never)]
pub unsafe fn call(function: &'static Declaration, start: Option<u64>, words: &[u64], result: u64, status: Status) {
    Recorder::guarded(|| {
        let end = now();
        let mut arguments = ARGUMENTS.try_with(Cell::take).unwrap_or_default();
        // SAFETY: by the contract above.
        unsafe { function.values(words, status == CL_SUCCESS, &mut arguments) };
        let call = model::Call {
            function: function.number,
            thread: thread_number(),
            start: start.unwrap_or(end),
            duration: start.map(|start| end - start),
            arguments,
            result,
            status,
            dispatch: function.launches.then(|| LAUNCHED.take()).flatten(),
        };
        if let Some(recorder) = Recorder::current() {
            let record = Record::Call(call);
            recorder.log.write(recorder, function, &record);
            if let Record::Call(model::Call { mut arguments, .. }) = record {
                arguments.clear();
                let _ = ARGUMENTS.try_with(|kept| kept.set(arguments));
            }
        } else if let Some(early) = Recorder::early_calls().filter(|_| !crate::abi::is_probing()) {
            let mut early = early.0.lock();
            if early.len() < MOST_EARLY_CALLS {
                early.push((function, call));
            }
        }
    });
}

/// Before the call, which may well crash.
#[cold]
pub fn used_after_release(recorder: &Recorder, function: &Declaration, object: ObjectId) {
    Recorder::guarded(|| recorder.log.write(recorder, function, &Record::UsedAfterRelease(object, function.number)));
}

/// Runs `$body`, the whole of a function of the declaration list, and logs the call if it should be.
macro_rules! logged {
    ($number:expr, $name:ident($($arg:ident: $type:ty),* $(; $status:ident)?) -> $returned:ty, $body:expr) => {{
        use $crate::log::{self, Declaration, Word};
        static FUNCTION: Declaration =
            Declaration::new($number, stringify!($name), &[$((stringify!($arg), stringify!($type))),*], stringify!($returned));
        if const { Declaration::checks_handles(stringify!($name)) }
            && let Some(_recorder) = $crate::recorder::Recorder::current()
        {
            $(if let Some(object) = $arg.released(&_recorder.objects) {
                log::used_after_release(_recorder, &FUNCTION, object);
            })*
        }
        $(
            let mut own_status = opencl_sys::CL_SUCCESS;
            let $status = if $status.is_null() { &raw mut own_status } else { $status };
        )?
        let makes_event = false $(|| const { log::is_event_out(stringify!($type)) } && $arg.word() != 0)*;
        let is_wanted = const { Declaration::is_always_logged(stringify!($name)) } || makes_event || log::wants_all();
        let start = is_wanted.then(log::now);
        let result: $returned = $body;
        let [.., status] = [result.status() $(, *$status)?];
        if is_wanted || status != opencl_sys::CL_SUCCESS {
            log::call(&FUNCTION, start, &[$($arg.word()),*], result.word(), status);
        }
        result
    }};
}

pub(crate) use logged;
