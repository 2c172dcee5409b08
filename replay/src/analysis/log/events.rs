//! Events have no ids in a trace, so they are numbered as the log is read.

use rustc_hash::FxHashMap;
use trace_format::model::{Call, FunctionNumber};

use super::{Kind, Label};

#[derive(Clone, Copy)]
struct Event {
    number: u64,
    /// When the call that made it returned.
    born: u64,
    references: u32,
    /// When the latest call that retained or released it returned.
    referred: u64,
    maker: FunctionNumber,
    has_callback: bool,
}

#[derive(Default)]
pub struct Events {
    count: u64,
    latest: FxHashMap<u64, Event>,
    /// Oldest first: those whose handle went to another thread before their release was logged.
    displaced: FxHashMap<u64, Vec<Event>>,
}

impl Events {
    pub fn made(&mut self, handle: u64, call: &Call) {
        let (number, born, maker) = (self.count, end(call), call.function);
        let event = Event { number, born, references: 1, referred: 0, maker, has_callback: false };
        self.count += 1;
        if let Some(earlier) = self.latest.insert(handle, event).filter(|earlier| earlier.references > 0) {
            let displaced = self.displaced.entry(handle).or_default();
            displaced.retain(|event| event.references > 0);
            displaced.push(earlier);
        }
    }

    pub fn referred(&mut self, handle: u64, call: &Call, change: i32) {
        let displaced = self.displaced.get_mut(&handle).into_iter().flatten().rev();
        let mut events = self.latest.get_mut(&handle).into_iter().chain(displaced);
        if let Some(event) = events.find(|event| event.born <= call.start) {
            event.references = event.references.saturating_add_signed(change);
            event.referred = event.referred.max(end(call));
        }
    }

    pub fn given_callback(&mut self, handle: u64) {
        self.latest.entry(handle).and_modify(|event| event.has_callback = true);
    }

    /// A callback is handed its event alive, whatever the program still holds.
    pub fn has_callback(&self, handle: u64) -> bool {
        self.latest.get(&handle).is_some_and(|event| event.has_callback)
    }

    /// What the handle stood for at that time.
    pub fn at(&self, handle: u64, time: u64) -> Option<Label> {
        let displaced = self.displaced.get(&handle).into_iter().flatten().rev();
        self.latest.get(&handle).into_iter().chain(displaced).find(|event| event.born <= time).map(Event::label)
    }

    /// The event of this handle, if the program had let go of it by that time.
    pub fn released_before(&self, handle: u64, time: u64) -> Option<Label> {
        self.latest.get(&handle).filter(|event| event.references == 0 && event.referred < time).map(Event::label)
    }

    pub fn held(&self) -> impl Iterator<Item = (Label, FunctionNumber)> {
        self.latest.values().filter(|event| event.references > 0).map(|event| (event.label(), event.maker))
    }
}

fn end(call: &Call) -> u64 {
    call.start.saturating_add(call.duration.unwrap_or(0))
}

impl Event {
    fn label(&self) -> Label {
        Label::plain(Kind::Event, self.number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(start: u64) -> Call {
        let (function, arguments) = (FunctionNumber(0), Default::default());
        Call { function, thread: 0, start, duration: Some(5), arguments, result: 0, status: 0, dispatch: None }
    }

    #[test]
    fn a_release_that_is_logged_late_is_not_laid_to_the_next_event_at_its_address() {
        let mut events = Events::default();
        events.made(64, &call(0));
        events.made(64, &call(20));
        events.referred(64, &call(10), -1);
        assert_eq!([10, 30].map(|time| events.at(64, time).unwrap().id), [0, 1]);
        assert_eq!(events.held().map(|(label, _)| label.id).collect::<Vec<_>>(), [1]);
        events.referred(64, &call(30), -1);
        assert_eq!(events.held().count(), 0);
    }
}
