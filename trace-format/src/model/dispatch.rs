use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{DispatchId, Function, Id, Kernel, Location, Memory, ObjectId, Queue, Recipe, Sampler};
use crate::Contents;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dispatch {
    pub id: DispatchId,
    /// `None` for a launch whose kernel or queue is no object that the layer knows.
    pub target: Option<Target>,
    /// How many earlier dispatches have this kernel name.
    pub ordinal: u64,
    /// Threads count from 0, in the order in which the layer first noted them.
    pub thread: u32,
    pub range: NdRange,
    pub args: Vec<Arg>,
    pub exec_info: ExecInfo,
    /// The memory that it can reach. No region lies inside another, though two may overlap.
    pub arena: Vec<Region>,
    pub hidden: Vec<Hidden>,
    pub capture: Capture,
}

impl Dispatch {
    /// Whether the driver reported program-scope variables.
    pub fn has_variables(&self) -> bool {
        self.hidden.iter().any(|link| matches!(link.state, HiddenState::Variables { reported: true, .. }))
    }

    /// Whether earlier dispatches used its pipes or reported variables.
    pub fn has_hidden_inputs(&self) -> bool {
        self.hidden.iter().any(|link| link.previous.is_some() && !link.state.is_conjectured())
    }

    /// The position of the region that has these bytes, and where they start in it.
    pub fn locate(&self, location: Location, len: u64) -> Option<(usize, u64)> {
        self.arena.iter().enumerate().find_map(|(position, region)| Some((position, region.locate(location, len)?)))
    }

    /// The allocations and hidden state that other commands may use too.
    pub fn shared_objects(&self) -> impl Iterator<Item = ObjectId> {
        self.arena
            .iter()
            .map(|region| region.allocation.erased())
            .chain(self.hidden.iter().map(|hidden| hidden.state.object()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub kernel: Id<Kernel>,
    pub function: Id<Function>,
    pub queue: Id<Queue>,
}

pub type Sizes = SmallVec<[u64; 3]>;

/// As the app gave it, so a rejected launch may have any dimensions, and no global size.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NdRange {
    pub dimensions: u32,
    pub offset: Option<Sizes>,
    pub global: Option<Sizes>,
    pub local: Option<Sizes>,
}

impl NdRange {
    /// The offset, unless it is all zeros.
    pub fn nonzero_offset(&self) -> Option<&Sizes> {
        self.offset.as_ref().filter(|offset| offset.iter().any(|&start| start != 0))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Arg {
    Unset,
    Value(SmallVec<[u8; 16]>),
    /// This many bytes of local memory.
    Local(u64),
    Null,
    Buffer(Id<Memory>),
    Image(Id<Memory>),
    Pipe(Id<Memory>),
    Sampler(Id<Sampler>),
    Svm(Location),
    Usm(Location),
    /// A pointer into no allocation that OpenCL made.
    SystemSvm {
        address: u64,
    },
    DeviceQueue(Id<Queue>),
    /// A handle that was released after it was set, or that the layer never saw made.
    Dangling,
}

/// What a kernel is given beside its arguments.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ExecInfo {
    /// SVM and USM that it may reach through stored pointers: those declared with `clSetKernelExecInfo`,
    /// and those that a by-value argument points into. All are in the arena, whole.
    pub indirect: Vec<Id<Memory>>,
    /// The device's default queue, for kernels that enqueue others.
    pub default_device_queue: Option<Id<Queue>>,
}

/// A range of an allocation. SVM, USM and images with storage of their own are always whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Region {
    pub allocation: Id<Memory>,
    pub offset: u64,
    pub len: u64,
    /// Fine-grained SVM, host or shared USM, or memory that the host had mapped for writing.
    pub host_can_write: bool,
    /// It and another region of the arena were made with `CL_MEM_USE_HOST_PTR` on the same bytes.
    pub shares_host_pointer: bool,
}

impl Region {
    /// Its bytes in the allocation.
    pub fn range(&self) -> std::ops::Range<u64> {
        self.offset..self.offset.saturating_add(self.len)
    }

    /// Where these bytes start in the region, if it has them all.
    pub fn locate(&self, location: Location, len: u64) -> Option<u64> {
        let start = location.offset.checked_sub(self.offset)?;
        (location.allocation == self.allocation && start.checked_add(len)? <= self.len).then_some(start)
    }
}

/// State that the host cannot read. A replay rebuilds it by running the dispatches that made it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hidden {
    pub state: HiddenState,
    /// The dispatch enqueued before this one with the same state. It may have been rejected.
    pub previous: Option<DispatchId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum HiddenState {
    Pipe(Id<Memory>),
    /// The program-scope variables of one build in a language that allows them. `reported` if the driver
    /// says that the program has some; otherwise it cannot be trusted to say.
    Variables {
        build: Id<Recipe>,
        reported: bool,
    },
}

impl HiddenState {
    /// Variables that the program may have, though the driver reported none.
    pub fn is_conjectured(self) -> bool {
        matches!(self, Self::Variables { reported: false, .. })
    }

    pub fn object(self) -> ObjectId {
        match self {
            Self::Pipe(pipe) => pipe.erased(),
            Self::Variables { build, .. } => build.erased(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Capture {
    Snapshots(Plan),
    NotSelected,
    Impossible(String),
}

/// Where a dispatch's snapshots come from. By default, each is a [`Snapshot`] of the whole arena.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub stand_in: Option<StandIn>,
    /// The offsets of staging slots, for a snapshot whose record was never written.
    pub pre_slot: Option<u64>,
    pub post_slot: Option<u64>,
}

impl Plan {
    /// The regions that this phase's own snapshot holds, with their positions in the arena.
    pub fn measured<'a>(
        &'a self,
        arena: &'a [Region],
        phase: Phase,
    ) -> impl Iterator<Item = (usize, &'a Region)> + Clone {
        let stand_ins =
            self.stand_in.as_ref().filter(|_| phase == Phase::Pre).map_or(&[][..], |stand_in| &stand_in.regions);
        arena.iter().enumerate().filter(|(position, _)| stand_ins.get(*position).is_none_or(Option::is_none))
    }
}

/// The post of the dispatch just before is this one's pre, since nothing ran in between.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StandIn {
    pub dispatch: DispatchId,
    /// For each region, its position in that dispatch's arena, or `None` if it is measured.
    pub regions: SmallVec<[Option<u32>; 4]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    Pre,
    Post,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub dispatch: DispatchId,
    pub phase: Phase,
    /// One for each of [`Plan::measured`].
    pub regions: Vec<Contents>,
    /// In a post: those of [`Dispatch::shared_objects`] that commands with no order to the dispatch used.
    pub unordered: Vec<ObjectId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    /// The enqueue returned this error.
    Rejected(i32),
    /// The kernel's event ended with this status.
    Failed(i32),
    /// A snapshot could not be taken or stored.
    Lost(String),
}
