//! What a dispatch is, in terms that mean the same in another run: no object id, address or number.

use std::hash::{DefaultHasher, Hash, Hasher};

use rustc_hash::FxHashMap;
use trace_format::model::{Arg, Dispatch, DispatchId, Function, Id, ObjectId, Write, WriteSource};
use trace_format::{Recorded, Result, State, Step, Trace};

use crate::analysis::code::Code;
use crate::analysis::provenance::may_have_changed;

pub type Key = u64;

/// Each key from `kernel` to `occurrence` takes in the one before it.
#[derive(Clone, Copy, Debug)]
pub struct Mark {
    pub id: DispatchId,
    pub thread: u32,
    /// Its name, and whether the driver took the launch.
    pub kernel: Key,
    /// Its source, global range, by-value arguments and the sizes of its memory. Not local sizes or options.
    pub shape: Key,
    /// Its pre.
    pub inputs: Key,
    /// How many dispatches of that name came before it.
    pub occurrence: Key,
    /// Its shape, and the lineage of the dispatches that made its inputs, back to the host's own data. It is
    /// the same however threads interleave, whatever else runs, and however a device rounds.
    pub lineage: Key,
    /// The lineage of every earlier dispatch on its pipes and program-scope variables.
    pub hidden: Key,
}

fn key(value: impl Hash) -> Key {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub struct Marker<'t> {
    trace: &'t Trace,
    /// The keys of a name and of a source.
    functions: FxHashMap<Id<Function>, [Key; 2]>,
    /// What last changed each allocation or hidden state: a lineage, or `None` for the host.
    makers: FxHashMap<ObjectId, Option<Key>>,
    marks: Vec<Mark>,
}

impl<'t> Marker<'t> {
    pub fn new(trace: &'t Trace) -> Self {
        Self { trace, functions: FxHashMap::default(), makers: FxHashMap::default(), marks: Vec::new() }
    }

    pub fn add(&mut self, step: &Step) -> Result<()> {
        match step {
            Step::Dispatch(recorded) => return self.add_dispatch(recorded),
            Step::Write(Write { allocation, source: WriteSource::Copy { allocation: source, .. }, .. }) => {
                let maker = self.maker(source.erased()).map(|source| key((source, self.maker(allocation.erased()))));
                self.makers.insert(allocation.erased(), maker);
            }
            Step::Write(write) => drop(self.makers.insert(write.allocation.erased(), None)),
        }
        Ok(())
    }

    /// In order of number.
    pub fn finish(mut self) -> Vec<Mark> {
        self.marks.sort_by_key(|mark| mark.id);
        self.marks
    }

    /// Memory that nothing has touched is alike in all runs, whatever it holds.
    fn maker(&self, object: ObjectId) -> Option<Key> {
        self.makers.get(&object).copied().unwrap_or(Some(0))
    }

    fn add_dispatch(&mut self, recorded: &Recorded) -> Result<()> {
        let dispatch = &recorded.dispatch;
        let is_rejected = matches!(recorded.state, State::Rejected(_));
        let [name, source] = self.function(dispatch)?;
        let kernel = name ^ Key::from(is_rejected);
        let shape = shape(dispatch, [kernel, source]);
        let [mut inputs, mut lineage] = [(); 2].map(|()| DefaultHasher::new());
        shape.hash(&mut inputs);
        shape.hash(&mut lineage);
        for (position, region) in dispatch.arena.iter().enumerate() {
            let pre = recorded.pre.as_ref().map(|pre| pre[position].hash);
            pre.hash(&mut inputs);
            self.maker(region.allocation.erased()).ok_or(pre).hash(&mut lineage);
        }
        let mut hidden = 0;
        for link in &dispatch.hidden {
            let maker = self.maker(link.state.object());
            hidden = key((hidden, maker));
            // Most such programs have no variables, and their kernels are free to come in any order.
            if !link.state.is_conjectured() {
                maker.hash(&mut lineage);
            }
        }
        let (inputs, lineage) = (inputs.finish(), lineage.finish());
        if !is_rejected {
            for (position, region) in dispatch.arena.iter().enumerate() {
                let allocation = region.allocation.erased();
                // Zeros written to new memory change it in one run and not in another.
                if may_have_changed(recorded, position) || !self.makers.contains_key(&allocation) {
                    self.makers.insert(allocation, Some(lineage.wrapping_add(position as u64)));
                }
            }
            self.makers.extend(dispatch.hidden.iter().map(|link| (link.state.object(), Some(key((hidden, lineage))))));
        }
        let (id, thread, occurrence) = (dispatch.id, dispatch.thread, inputs.wrapping_add(dispatch.ordinal));
        self.marks.push(Mark { id, thread, kernel, shape, inputs, occurrence, lineage, hidden });
        Ok(())
    }

    fn function(&mut self, dispatch: &Dispatch) -> Result<[Key; 2]> {
        let Some(id) = dispatch.target.map(|target| target.function) else { return Ok([0; 2]) };
        if let Some(&known) = self.functions.get(&id) {
            return Ok(known);
        }
        let function = self.trace.get(id)?;
        let keys = [key(&function.name), key(Code::of(self.trace, &function)?.sources)];
        self.functions.insert(id, keys);
        Ok(keys)
    }
}

fn shape(dispatch: &Dispatch, function: [Key; 2]) -> Key {
    let mut hasher = DefaultHasher::new();
    (function, &dispatch.range.global).hash(&mut hasher);
    dispatch.range.nonzero_offset().hash(&mut hasher);
    for arg in &dispatch.args {
        if let Arg::Value(bytes) = arg {
            bytes.hash(&mut hasher);
        }
    }
    dispatch.arena.iter().for_each(|region| region.len.hash(&mut hasher));
    hasher.finish()
}
