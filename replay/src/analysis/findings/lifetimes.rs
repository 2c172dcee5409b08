//! Objects that were never released, and objects that were used afterwards.

use std::collections::BTreeMap;
use std::ops::Range;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use trace_format::model::{Arg, Fact, FunctionNumber, Id, Memory, Object, ObjectId, Record, Unseen};
use trace_format::{Result, Trace};

use super::{Finding, Findings, Kind};
use crate::analysis::launch::Launch;
use crate::analysis::log::{self, Decoded, Label, Log};
use crate::analysis::pointers;

const OBJECTS_NAMED: usize = 4;

#[derive(Default)]
struct Held {
    references: u32,
    maker: Option<FunctionNumber>,
    /// Of SVM and USM.
    addresses: Option<Range<u64>>,
}

#[derive(Default)]
pub struct Lifetimes {
    held: BTreeMap<ObjectId, Held>,
    /// Allocations that other memory objects lie in, and keep alive.
    parents: FxHashSet<Id<Memory>>,
    /// Where SVM and USM lay, from start to end.
    freed: BTreeMap<u64, u64>,
}

impl Lifetimes {
    /// Returns the allocation that this record frees, if it may be one.
    pub fn note(&mut self, record: &Record) -> Option<Id<Memory>> {
        match record {
            Record::Created(_, Object::Platform(_) | Object::Device(_) | Object::Recipe(_) | Object::Function(_)) => {}
            Record::Created(id, object) => {
                let mut addresses = None;
                if let Object::Memory(memory) = object {
                    self.parents.extend(memory.within.map(|at| at.allocation));
                    addresses = pointers::addresses(memory);
                }
                self.held.insert(*id, Held { references: 1, maker: None, addresses });
            }
            Record::Retained(id) => self.held.entry(*id).or_default().references += 1,
            Record::Released(id) => {
                let held = self.held.get_mut(id)?;
                held.references -= 1;
                if held.references == 0 {
                    self.freed.extend(self.held.remove(id)?.addresses.map(|range| (range.start, range.end)));
                    return Some(Id::new(id.0)).filter(|memory| !self.parents.contains(memory));
                }
            }
            _ => {}
        }
        None
    }

    pub fn call(&mut self, trace: &Trace, call: &Decoded, findings: &mut Findings) {
        // A function that is not recorded may have made another event at the same address.
        let is_blind_spot = |fact: &Fact| matches!(fact, Fact::Unseen(_));
        for event in call.released_events().iter().filter(|_| !trace.facts().iter().any(is_blind_spot)) {
            used_after_release(event, call.name(), findings);
        }
        let made = call.made().filter(|label| label.kind != log::Kind::Event);
        if let Some(held) = made.and_then(|label| self.held.get_mut(&ObjectId(label.id))) {
            held.maker.get_or_insert(call.call.function);
        }
    }

    /// A kernel does not keep its arguments alive.
    pub fn launch(&self, trace: &Trace, launch: &Launch, findings: &mut Findings) {
        for argument in &launch.arguments {
            let (what, doubt) = match argument.arg {
                Arg::Buffer(id) | Arg::Image(id) | Arg::Pipe(id)
                    if !self.held.contains_key(&id.erased())
                        && argument.location.is_none_or(|at| !self.parents.contains(&at.allocation)) =>
                {
                    ("which the program had released", None)
                }
                Arg::Dangling => {
                    let doubt = "the program can make objects with functions that are not recorded";
                    (
                        "which was released or never valid",
                        trace.facts().contains(&Fact::Unseen(Unseen::Objects)).then_some(doubt),
                    )
                }
                Arg::SystemSvm { address }
                    if self.freed.range(..=address).next_back().is_some_and(|(_, &end)| address < end) =>
                {
                    ("which points into memory that the program had freed", Some("the host may have that address now"))
                }
                _ => continue,
            };
            let finding = Finding::error(Kind::UseAfterRelease, format!("was given {argument}, {what}"));
            findings
                .add(format!("{} {}", launch.kernel(), argument.index), finding.by(launch).of(argument).doubted(doubt));
        }
    }

    /// For a run that came to its exit.
    pub fn leaks(&self, log: &Log, findings: &mut Findings) -> Result<()> {
        let objects = self.held.iter().map(|(id, held)| (log.label(*id), held.maker));
        let events = log.held_events().sorted_by_key(|(label, _)| label.id).map(|(label, maker)| (label, Some(maker)));
        let mut groups = BTreeMap::<_, (u64, Vec<Label>)>::new();
        for (label, maker) in objects.chain(events) {
            let (count, named) = groups.entry((label.kind, maker.map(|maker| maker.0))).or_default();
            *count += 1;
            named.extend((named.len() < OBJECTS_NAMED).then_some(label));
        }
        for ((kind, maker), (count, named)) in groups {
            let function = match maker {
                Some(maker) => Some(log.signature(FunctionNumber(maker))?.name.clone()),
                // The one function that makes objects and does not return them.
                None => (kind == log::Kind::Kernel).then(|| "clCreateKernelsInProgram".into()),
            };
            let from = function.as_ref().map(|function| format!(" from {function}")).unwrap_or_default();
            let more = if count > named.len() as u64 { ", ..." } else { "" };
            let message = format!("never released{from}: {}{more}", named.iter().join(", "));
            findings.push(Finding { count, function, ..Finding::warning(Kind::Leak, message) });
        }
        Ok(())
    }
}

pub fn used_after_release(label: &Label, function: &str, findings: &mut Findings) {
    let finding =
        Finding::error(Kind::UseAfterRelease, format!("{label} was passed to {function} after its last release"));
    findings.add(format!("{function} {}", label.kind.name()), Finding { function: Some(function.into()), ..finding });
}
