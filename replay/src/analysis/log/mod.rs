//! Reads the log of calls: which function each is, and which objects its handles stood for at the time.

mod decoded;
mod events;
mod label;
mod shown;

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashMap;
use trace_format::model::{
    Call, DispatchId, Fact, FunctionNumber, HandleKind, Meaning, Object, ObjectId, Record, Signature,
};
use trace_format::{Result, Trace};

pub use self::decoded::Decoded;
use self::events::Events;
pub use self::label::{Kind, Label};
use super::{damaged, pointers};

/// How much of the program's doing a trace has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    /// It was made from another trace, and has no calls and no times.
    Absent,
    /// Failures, and the calls that make, build and release objects.
    Lifetimes,
    Everything,
}

pub fn coverage(trace: &Trace) -> Coverage {
    let logs_calls = trace.facts().iter().any(|fact| matches!(fact, Fact::Process(process) if process.logs_calls));
    match (trace.facts().contains(&Fact::Extracted), logs_calls) {
        (true, _) => Coverage::Absent,
        (false, false) => Coverage::Lifetimes,
        (false, true) => Coverage::Everything,
    }
}

/// What comes before the first context: the earliest calls, and then the platform and devices that they name.
fn opening(trace: &Trace) -> Result<Vec<Record>> {
    let is_past =
        |record: &Result<Record>| matches!(record, Ok(Record::Created(_, Object::Context(_)) | Record::Dispatch(_)));
    trace.journal().map(|sized| Ok(sized?.0)).take_while(|record| !is_past(record)).collect()
}

/// What a function does to the meaning of handles.
#[derive(Clone, Copy)]
enum Role {
    /// With the position of the parameter.
    Enqueues(usize),
    ReturnsEvent,
    RetainsEvent,
    ReleasesEvent,
    SetsCallback,
    Other,
}

struct Function {
    signature: Signature,
    role: Role,
    releases: bool,
}

struct Known {
    label: Label,
    handle: u64,
    /// Of SVM and USM.
    size: Option<u64>,
}

/// Must be told of every record, in order.
pub struct Log<'t> {
    trace: &'t Trace,
    functions: FxHashMap<FunctionNumber, Function>,
    objects: FxHashMap<ObjectId, Known>,
    handles: FxHashMap<u64, ObjectId>,
    /// SVM and USM by address.
    pointers: BTreeMap<u64, ObjectId>,
    /// By handle, the objects whose release has begun. Another thread may be given that handle before the call
    /// returns and is logged.
    releasing: FxHashMap<u64, VecDeque<ObjectId>>,
    /// What the latest call released, by handle.
    released: Vec<(u64, ObjectId)>,
    events: Events,
    /// The event that the latest call released, if that was once too often.
    released_again: Option<Label>,
    next_dispatch: DispatchId,
}

impl<'t> Log<'t> {
    pub fn new(trace: &'t Trace) -> Result<Self> {
        let (functions, objects, handles, pointers, releasing, released, events) = Default::default();
        let mut log = Self {
            trace,
            functions,
            objects,
            handles,
            pointers,
            releasing,
            released,
            events,
            released_again: None,
            next_dispatch: DispatchId(0),
        };
        for record in opening(trace)?.iter().filter(|record| matches!(record, Record::Created(..) | Record::Handle(..)))
        {
            log.note(record);
        }
        Ok(log)
    }

    pub fn note(&mut self, record: &Record) {
        match record {
            Record::Created(id, object) => self.created(*id, object),
            Record::Handle(id, handle) => {
                let Some(known) = self.objects.get_mut(id) else { return };
                known.handle = *handle;
                match known.size {
                    Some(_) => self.pointers.insert(*handle, *id),
                    None => self.handles.insert(*handle, *id),
                };
            }
            Record::Released(id) => {
                let Some(known) = self.objects.get(id) else { return };
                self.releasing.entry(known.handle).or_default().push_back(*id);
                if known.size.is_some() && self.pointers.get(&known.handle) == Some(id) {
                    self.pointers.remove(&known.handle);
                }
            }
            Record::Signature(signature) => {
                self.functions.insert(signature.number, Function::new(signature.clone()));
            }
            Record::Dispatch(dispatch) => {
                self.next_dispatch = self.next_dispatch.max(DispatchId(dispatch.id.0.saturating_add(1)))
            }
            Record::Call(call) => self.called(call),
            _ => {}
        }
    }

    fn created(&mut self, id: ObjectId, object: &Object) {
        let size = match object {
            Object::Memory(memory) => pointers::addresses(memory).map(|_| memory.size),
            _ => None,
        };
        if let Some(label) = Label::of(id, object) {
            self.objects.insert(id, Known { label, handle: 0, size });
        }
    }

    fn called(&mut self, call: &Call) {
        self.released.clear();
        self.released_again = None;
        let Some(function) = self.functions.get(&call.function) else { return };
        if function.releases {
            for handle in call.arguments.iter().flat_map(|value| value.words().to_vec()) {
                let Some(waiting) = self.releasing.get_mut(&handle) else { continue };
                self.released.extend(waiting.pop_front().map(|id| (handle, id)));
                if waiting.is_empty() {
                    self.releasing.remove(&handle);
                }
            }
        }
        let first =
            |position: usize| call.arguments.iter().nth(position)?.words().first().copied().filter(|&word| word != 0);
        match function.role {
            _ if call.status != 0 => {}
            Role::Enqueues(position) => first(position).into_iter().for_each(|event| self.events.made(event, call)),
            Role::ReturnsEvent => self.events.made(call.result, call),
            Role::RetainsEvent => first(0).into_iter().for_each(|event| self.events.referred(event, call, 1)),
            Role::ReleasesEvent => {
                self.released_again = first(0).and_then(|event| self.events.released_before(event, call.start));
                first(0).into_iter().for_each(|event| self.events.referred(event, call, -1));
            }
            Role::SetsCallback => first(0).into_iter().for_each(|event| self.events.given_callback(event)),
            Role::Other => {}
        }
    }

    pub fn signature(&self, number: FunctionNumber) -> Result<&Signature> {
        let function = self.functions.get(&number);
        function.map(|function| &function.signature).ok_or_else(|| damaged(format!("it lacks function {}", number.0)))
    }

    /// The number after those of all launches so far.
    pub fn next_dispatch(&self) -> DispatchId {
        self.next_dispatch
    }

    pub fn label(&self, id: ObjectId) -> Label {
        self.objects.get(&id).map_or(Label::plain(Kind::Object, id.0), |known| known.label.clone())
    }

    /// Of the call that was noted last.
    pub fn decode<'a>(&'a self, call: &'a Call) -> Result<Decoded<'a>> {
        // The recorder follows no pointer of a refused call, but a dispatch has its range.
        let rejected = call.dispatch.filter(|_| call.status != 0).map(|id| self.trace.dispatch(id)).transpose()?;
        let range = rejected.flatten().map(|dispatch| Box::new(dispatch.range));
        Ok(Decoded {
            log: self,
            call,
            arguments: call.arguments.iter().collect(),
            signature: self.signature(call.function)?,
            range,
        })
    }

    /// The events that the program has not released, each with the function that made it.
    pub fn held_events(&self) -> impl Iterator<Item = (Label, FunctionNumber)> {
        self.events.held()
    }

    fn just_released(&self, handle: u64) -> Option<&ObjectId> {
        self.released.iter().find(|(released, _)| *released == handle).map(|(_, id)| id)
    }

    fn object(&self, handle: u64) -> Option<Label> {
        Some(self.label(*self.just_released(handle).or_else(|| self.handles.get(&handle))?))
    }

    /// The SVM or USM that an address lies in, and how far in.
    fn pointed_at(&self, address: u64) -> Option<(Label, u64)> {
        let id = self.just_released(address).or_else(|| Some(self.pointers.range(..=address).next_back()?.1))?;
        let known = self.objects.get(id)?;
        let offset = address.checked_sub(known.handle)?;
        (offset < known.size?).then(|| (known.label.clone(), offset))
    }
}

impl Function {
    fn new(signature: Signature) -> Self {
        let name = signature.name.as_str();
        let event = signature.parameters.iter().position(|(_, meaning)| *meaning == Meaning::NewEvent);
        let role = match (name, event) {
            ("clRetainEvent", _) => Role::RetainsEvent,
            ("clReleaseEvent", _) => Role::ReleasesEvent,
            ("clSetEventCallback", _) => Role::SetsCallback,
            (_, Some(position)) => Role::Enqueues(position),
            _ if signature.returns == Meaning::Handle(HandleKind::Event) => Role::ReturnsEvent,
            _ => Role::Other,
        };
        Self { releases: name.starts_with("clRelease") || name.contains("Free"), role, signature }
    }
}
