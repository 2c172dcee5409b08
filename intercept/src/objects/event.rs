//! Events and callbacks. The event of a staged launch is that of the layer's last read, so that nothing
//! overwrites the post first; asked about itself, it answers as the kernel's would.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use opencl_sys::*;
use trace_format::model::{Fact, ObjectId, Record};

use super::queue::Queue;
use super::table::Tracked;
use super::{Context, profiling};
use crate::abi::Call;
use crate::abi::types::{ClContext, ClEvent, ClMem, EventNotify, Notify, Out, Reply, Status};
use crate::capture::{Clock, Gate};
use crate::driver::Owned;
use crate::recorder::Recorder;

pub struct Event {
    pub context: Arc<Context>,
    /// The commands that are complete once it is.
    pub clock: Clock,
    pub role: Role,
    pub queue: Option<Arc<Queue>>,
}

pub enum Role {
    Command,
    /// It stands for this kernel's event.
    Proxy(Arc<Owned<ClEvent>>),
    User(Gate),
}

impl Tracked for Event {
    fn id(&self) -> Option<ObjectId> {
        None
    }
}

impl Event {
    fn kernel(&self) -> Option<ClEvent> {
        if let Role::Proxy(kernel) = &self.role { Some(kernel.handle) } else { None }
    }
}

pub fn user_event_created(recorder: &Recorder, handle: ClEvent, context: ClContext) -> Option<()> {
    let context = recorder.objects.contexts.get(context)?;
    let gate = Gate::default();
    if crate::abi::may_miss_commands() {
        context.gates.awaited(&gate);
    }
    recorder.objects.events.insert(
        recorder,
        handle,
        Event { context, clock: Clock::default(), role: Role::User(gate), queue: None },
    );
    Some(())
}

pub fn set_user_event(recorder: &Recorder, call: &Call<Status>, handle: ClEvent, status: Status) -> Status {
    let event = recorder.objects.events.get(handle);
    if let Some(kernel) = event.as_ref().and_then(|event| event.kernel()) {
        // SAFETY: only a handle is passed. The driver's refusal may depend on the kind of command.
        return call.forwarded(unsafe { call.next.clSetUserEventStatus(kernel, status) });
    }
    let Some(Event { context, role: Role::User(gate), .. }) = event.as_deref() else { return call.forward() };
    if status < 0 && context.gates.fail() {
        recorder.sink.append(&Record::Fact(Fact::UserEventFailed { status }));
    }
    call.then(|| context.gates.opened(gate, context.driver))
}

/// `ask` gets the event of the command that the app enqueued.
pub fn profiling_info(
    recorder: &Recorder,
    call: &Call<Status>,
    handle: ClEvent,
    ask: impl FnOnce(ClEvent) -> Status,
) -> Status {
    let Some(event) = recorder.objects.events.get(handle) else { return call.forward() };
    let concealing = event.queue.as_ref().filter(|queue| queue.concealed.is_some());
    let refusal = concealing.and_then(|queue| profiling::refusal(&event.context, &queue.device));
    call.forwarded(refusal.unwrap_or_else(|| ask(event.kernel().unwrap_or(handle))))
}

/// # Safety
/// `reply` is the app's.
pub unsafe fn info(recorder: &Recorder, call: &Call<Status>, handle: ClEvent, name: u32, reply: Reply) -> Status {
    if name == CL_EVENT_REFERENCE_COUNT
        && let Some(event) = recorder.objects.events.get(handle)
    {
        event.queue.iter().for_each(|queue| queue.stopwatch.collect(recorder));
        // PoCL keeps the last event of each buffer, and a proxy's buffer is one that the app cannot touch again.
        if let (Some(_), Some(references @ 1..)) = (event.kernel(), recorder.objects.events.references(handle)) {
            // SAFETY: by the contract above.
            return unsafe { reply.give(&references.to_ne_bytes()) };
        }
    }
    let asks_of_command = matches!(name, CL_EVENT_COMMAND_TYPE | CL_EVENT_COMMAND_EXECUTION_STATUS);
    let Some(event) = asks_of_command.then(|| recorder.objects.events.get(handle)).flatten() else {
        return call.forward();
    };
    let Ok(mut answer) = call.next.event_info(event.kernel().unwrap_or(handle), name).value::<Status>() else {
        return call.forward();
    };
    if name == CL_EVENT_COMMAND_EXECUTION_STATUS && answer > CL_COMPLETE && event.context.gates.has_failed() {
        // Oclgrind fails only the event that is waited for, and leaves the kernel's queued.
        answer = call.next.event_status(handle).ok().filter(|status| *status < CL_COMPLETE).unwrap_or(answer);
    } else if name == CL_EVENT_COMMAND_EXECUTION_STATUS && answer == CL_COMPLETE {
        if event.kernel().is_some() && call.next.event_status(handle).is_ok_and(|status| status > CL_COMPLETE) {
            answer = CL_RUNNING;
        } else {
            event.context.timeline.finished(&event.clock);
        }
    }
    // SAFETY: by the contract above.
    unsafe { reply.give(&answer.to_ne_bytes()) }
}

/// Counts a callback of the app's for as long as it lives.
struct Counted(&'static Recorder);

impl Counted {
    fn new(recorder: &'static Recorder) -> Self {
        recorder.callbacks.fetch_add(1, SeqCst);
        Self(recorder)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.callbacks.fetch_sub(1, SeqCst);
    }
}

struct Callback {
    notify: unsafe extern "C" fn(ClEvent, Status, Out),
    data: Out,
    handle: ClEvent,
    /// The app may release the event and still ask about it in the callback.
    event: Arc<Event>,
    _proxy_kept: Option<Owned<ClEvent>>,
    _counted: Counted,
}

unsafe extern "C" fn call_back(_: ClEvent, status: Status, callback: Out) {
    // SAFETY: this is the box from `set_callback`, and a driver calls back once.
    let callback = unsafe { Box::from_raw(callback.cast::<Callback>()) };
    let Event { context, clock, .. } = &*callback.event;
    let own_status = Recorder::guarded(|| match callback.event.kernel() {
        Some(kernel) if status < 0 => context.driver.event_status(kernel).unwrap_or(status).min(CL_COMPLETE),
        _ if status == CL_COMPLETE && callback._proxy_kept.is_none() => {
            context.timeline.finished(clock);
            status
        }
        _ => status,
    });
    // SAFETY: this is the app's own callback, with its own arguments.
    unsafe { (callback.notify)(callback.handle, own_status.unwrap_or(status), callback.data) };
}

/// # Safety
/// `notify` and `data` are the app's.
pub unsafe fn set_callback(
    recorder: &'static Recorder,
    call: &Call<Status>,
    handle: ClEvent,
    when: Status,
    notify: EventNotify,
    data: Out,
) -> Status {
    let (Some(event), Some(notify)) = (recorder.objects.events.get(handle), notify) else { return call.forward() };
    // "Running" must come while the kernel runs, which is before its proxy does.
    let early = event.kernel().filter(|_| when != CL_COMPLETE);
    let _proxy_kept = early.map(|_| Owned::retain(call.next, handle));
    let callback = Box::into_raw(Box::new(Callback {
        notify,
        data,
        handle,
        event,
        _proxy_kept,
        _counted: Counted::new(recorder),
    }));
    // SAFETY: `call_back` takes the box, unless the driver refuses it.
    unsafe {
        let status = call.forwarded(call.next.clSetEventCallback(
            early.unwrap_or(handle),
            when,
            Some(call_back),
            callback.cast(),
        ));
        if status != CL_SUCCESS {
            drop(Box::from_raw(callback));
        }
        status
    }
}

/// A destructor may run on a driver's own thread, where a launch must not wait.
///
/// # Safety
/// `notify` and `data` are the app's.
pub unsafe fn set_destructor(
    recorder: &'static Recorder,
    call: &Call<Status>,
    memory: ClMem,
    notify: Notify<ClMem>,
    data: Out,
) -> Status {
    /// The context lives until the destructor has run, which may need it to free SVM.
    type Destructor = (&'static Recorder, unsafe extern "C" fn(ClMem, Out), Out, Option<Arc<Context>>);
    unsafe extern "C" fn destroyed(memory: ClMem, destructor: Out) {
        // SAFETY: this is the box below, which a driver hands back once, and the app's own callback.
        unsafe {
            let (recorder, notify, data, _context) = *Box::from_raw(destructor.cast::<Destructor>());
            let _running = Counted::new(recorder);
            notify(memory, data);
        }
    }
    let Some(notify) = notify else { return call.forward() };
    let context = recorder.objects.memory.get(memory).and_then(|memory| memory.context.clone());
    let destructor = Box::into_raw(Box::<Destructor>::new((recorder, notify, data, context)));
    // SAFETY: `destroyed` takes the box.
    call.forwarded(unsafe { call.next.clSetMemObjectDestructorCallback(memory, Some(destroyed), destructor.cast()) })
}
