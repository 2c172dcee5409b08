//! Device memory that is kept from one dispatch to the next, with what it is known to hold.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use itertools::Itertools;
use opencl_sys::*;
use rustc_hash::{FxHashMap, FxHashSet};
use trace_format::Contents;
use trace_format::model::{Dispatch, Hidden, HiddenState, Id, Image, Memory, MemoryKind};

use super::cl::{Context, Mem, Storage};
use super::failure::{Attempt, unsupported};
use crate::analysis::argument::{kernel_access, stated_access};
use crate::analysis::layout::Extent;
use crate::analysis::support::Features;
use crate::analysis::{damaged, image};

const MOST_BLOCKS: usize = 4096;
/// On a CPU the device's memory is the machine's, which others need too.
const MOST_BYTES_ON_CPU: u64 = 2 << 30;
/// Keeps a pointer just past one allocation from being the start of the next.
const SHARED_GAP: u64 = 8;

/// Whether the device can stand in for this allocation with one that has an address.
pub fn gets_address(memory: &Memory, features: &Features) -> bool {
    match memory.kind {
        MemoryKind::Svm { .. } => features.svm != 0,
        MemoryKind::Usm { .. } => features.usm || features.svm != 0,
        MemoryKind::Buffer | MemoryKind::Image(_) | MemoryKind::Pipe { .. } => false,
    }
}

/// The device memory for an extent of a recorded allocation.
pub struct Block {
    pub allocation: Id<Memory>,
    pub extent: Extent,
    pub storage: Storage,
    known: RefCell<Vec<Known>>,
    used: Cell<u64>,
    /// The pipes and variables that may hold its address.
    anchors: RefCell<FxHashSet<HiddenState>>,
}

/// Contents that were measured at an offset of the allocation.
#[derive(Clone, Copy)]
pub struct Known {
    pub offset: u64,
    pub contents: Contents,
    /// How many kernels had run in the context by then.
    pub after: u64,
}

impl Block {
    /// Notes that a kernel with this hidden state is given the block, and so may store a pointer to it there.
    pub fn anchor(&self, hidden: &[Hidden]) {
        if let Storage::Shared(_) = self.storage {
            self.anchors.borrow_mut().extend(hidden.iter().map(|link| link.state));
        }
    }

    fn is_anchored(&self) -> bool {
        !self.anchors.borrow().is_empty()
    }

    /// What exactly this range holds. All that overlaps it is forgotten, since it is about to be written.
    pub fn take_known(&self, range: &Range<u64>) -> Option<Known> {
        let mut known = self.known.borrow_mut();
        let overlapping =
            known.extract_if(.., |known| known.offset < range.end && range.start < known.offset + known.contents.len);
        overlapping.filter(|known| (known.offset..known.offset + known.contents.len) == *range).last()
    }

    pub fn learn(&self, known: Known) {
        let mut all = self.known.borrow_mut();
        // Thousands of sub-buffers may share one allocation.
        if all.len() >= 256 {
            all.remove(0);
        }
        all.push(known);
    }
}

#[derive(Default)]
pub struct Blocks {
    kept: FxHashMap<(Id<Memory>, Extent), Rc<Block>>,
    bytes: u64,
    clock: u64,
    /// Anchored allocations that were freed for lack of room.
    adrift: FxHashMap<HiddenState, FxHashSet<Id<Memory>>>,
}

impl Blocks {
    /// Frees all but the anchored blocks, and forgets what those hold.
    pub fn free(&mut self) {
        self.kept.retain(|_, block| block.is_anchored());
        self.kept.values().for_each(|block| block.known.borrow_mut().clear());
        self.bytes = self.kept.keys().map(|(_, extent)| extent.size()).sum();
    }

    /// For a state that starts again, and so holds no pointers.
    pub fn release(&mut self, state: HiddenState) {
        self.adrift.remove(&state);
        for block in self.kept.values() {
            block.anchors.borrow_mut().remove(&state);
        }
    }

    /// Whether the dispatch's hidden state may point to where some of its arena used to be.
    pub fn has_moved(&self, dispatch: &Dispatch) -> bool {
        let mut adrift = dispatch.hidden.iter().filter_map(|link| self.adrift.get(&link.state));
        adrift.any(|freed| dispatch.arena.iter().any(|region| freed.contains(&region.allocation)))
    }

    pub fn get(
        &mut self,
        context: &Rc<Context>,
        features: &Features,
        allocation: Id<Memory>,
        memory: &Memory,
        extent: Extent,
    ) -> Attempt<Rc<Block>> {
        if !self.kept.contains_key(&(allocation, extent)) {
            self.make_room(features, extent.size());
            let storage = allocate(context, features, memory, extent.size())?;
            let block = Block {
                allocation,
                extent,
                storage,
                known: RefCell::default(),
                used: Cell::default(),
                anchors: RefCell::default(),
            };
            self.kept.insert((allocation, extent), block.into());
            self.bytes += extent.size();
        }
        let block = &self.kept[&(allocation, extent)];
        self.clock += 1;
        block.used.set(self.clock);
        Ok(block.clone())
    }

    /// Frees the blocks that have gone unused for longest, anchored ones last. Those of the current arena stay alive.
    fn make_room(&mut self, features: &Features, wanted: u64) {
        let budget = if features.is_cpu { MOST_BYTES_ON_CPU.min(features.memory / 2) } else { features.memory / 3 };
        if self.bytes + wanted <= budget && self.kept.len() < MOST_BLOCKS {
            return;
        }
        let idle = self.kept.iter().filter(|(_, block)| Rc::strong_count(block) == 1);
        for (_, key) in
            idle.map(|(key, block)| ((block.is_anchored(), block.used.get()), *key)).sorted_by_key(|(rank, _)| *rank)
        {
            // Going well below the limits makes this rare.
            if self.bytes + wanted <= budget / 4 * 3 && self.kept.len() < MOST_BLOCKS / 2 {
                break;
            }
            for state in self.kept.remove(&key).into_iter().flat_map(|block| block.anchors.take()) {
                self.adrift.entry(state).or_default().insert(key.0);
            }
            self.bytes -= key.1.size();
        }
    }
}

fn allocate(context: &Rc<Context>, features: &Features, memory: &Memory, size: u64) -> Attempt<Storage> {
    Ok(match memory.kind {
        MemoryKind::Image(image) => Storage::Image(make_image(context, memory.flags, &image, None, 0)?, image),
        MemoryKind::Usm { kind, .. } if features.usm => Storage::Shared(context.usm(kind, with_gap(size, features))?),
        MemoryKind::Usm { .. } if features.svm != 0 => {
            Storage::Shared(context.svm(CL_MEM_READ_WRITE, with_gap(size, features))?)
        }
        MemoryKind::Svm { .. } if features.svm != 0 => {
            // The host stays out of it while a kernel runs, so coarse grain serves where fine is lacking.
            let offered = |capability, flag| if features.svm & capability != 0 { memory.flags & flag } else { 0 };
            let grain = offered(CL_DEVICE_SVM_FINE_GRAIN_BUFFER, CL_MEM_SVM_FINE_GRAIN_BUFFER)
                | offered(CL_DEVICE_SVM_ATOMICS, CL_MEM_SVM_ATOMICS);
            Storage::Shared(context.svm(stated_access(memory.flags) | grain, with_gap(size, features))?)
        }
        MemoryKind::Usm { .. } => Storage::Buffer(context.buffer(CL_MEM_READ_WRITE, size)?),
        MemoryKind::Buffer | MemoryKind::Svm { .. } => {
            Storage::Buffer(context.buffer(kernel_access(memory.flags), size)?)
        }
        MemoryKind::Pipe { .. } => return Err(damaged("an arena holds a pipe").into()),
    })
}

fn with_gap(size: u64, features: &Features) -> u64 {
    if size + SHARED_GAP <= features.largest_allocation { size + SHARED_GAP } else { size }
}

pub fn make_image(context: &Context, flags: u64, image: &Image, parent: Option<&Mem>, row_pitch: u64) -> Attempt<Mem> {
    context.image(kernel_access(flags), image, parent, row_pitch).map_err(|error| {
        if context.has_format(stated_access(flags), image) {
            return error.into();
        }
        unsupported(format!(
            "the device has no {} with the format {}",
            image::type_name(image),
            image::format_name(image)
        ))
    })
}
