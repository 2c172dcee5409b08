//! One staged dispatch, and how its slots become snapshots once the driver has done with them.

use std::sync::Arc;

use trace_format::model::{DispatchId, ObjectId, Outcome, Phase, Record, Snapshot};
use trace_format::{CHUNK_SIZE, Slot};

use super::clock::{Clock, Stamp};
use super::underway::{Watch, lose};
use crate::abi::types::ClEvent;
use crate::driver::Owned;
use crate::objects::Context;
use crate::objects::svm::Lease;
use crate::recorder::Recorder;

pub struct Flight {
    pub dispatch: DispatchId,
    pub stamp: Stamp,
    pub pre: Option<Slot>,
    pub post: Slot,
    pub kernel: Option<Arc<Owned<ClEvent>>>,
    /// Its post will not come, and the trace already says why.
    pub abandoned: bool,
    pub may_poll: bool,
    pub watch: Watch,
    pub leases: Vec<Arc<Lease>>,
}

impl Flight {
    pub fn size(&self) -> u64 {
        self.post.size() + self.pre.as_ref().map_or(0, Slot::size)
    }

    /// Whether the driver has done with its slots.
    pub fn is_over(&self, finished: &Clock) -> bool {
        self.post.is_committed() || finished.has_prefix(self.stamp)
    }

    /// Decides what its slots are worth.
    pub fn conclude(self, recorder: &Recorder, context: &Context) -> Landed {
        let size = self.size();
        let status = self.kernel.as_ref().and_then(|kernel| context.driver.event_status(kernel.handle).ok());
        // After a failed user event some drivers skip a read and still set its mark.
        let marks_hold = !context.gates.has_failed() || status == Some(opencl_sys::CL_COMPLETE);
        let failure = status.filter(|status| *status < 0);
        let has_post = failure.is_none() && marks_hold && self.post.is_committed();
        // Intel's runtime calls a kernel complete that it skipped, along with the reads around it.
        let skipped = context.gates.has_failed() && self.pre.as_ref().is_some_and(|pre| !pre.is_committed());
        match failure {
            Some(status) => recorder.sink.append(&Record::Outcome(self.dispatch, Outcome::Failed(status))),
            None if !has_post && !self.abandoned && !skipped => {
                lose(recorder, self.dispatch, "the driver did not run the layer's reads of its memory".into())
            }
            None => {}
        }
        let pre = self.pre.filter(|pre| marks_hold && pre.is_committed()).map(|pre| (Phase::Pre, pre));
        let slots = pre.into_iter().chain(has_post.then_some((Phase::Post, self.post))).collect();
        Landed { dispatch: self.dispatch, size, slots, unordered: self.watch.unordered() }
    }
}

/// A flight that is over, with nothing left of the driver's.
pub struct Landed {
    dispatch: DispatchId,
    pub size: u64,
    /// Those worth storing.
    slots: Vec<(Phase, Slot)>,
    unordered: Vec<ObjectId>,
}

pub fn store(recorder: &Recorder, batch: Vec<Landed>) {
    Recorder::guarded(|| store_snapshots(recorder, &batch));
    if recorder.sink.is_stopped() {
        // A reader recovers slots that keep their marks, but would not learn that these had no order.
        batch.into_iter().filter(|landed| landed.unordered.is_empty()).for_each(std::mem::forget);
    }
}

fn store_snapshots(recorder: &Recorder, batch: &[Landed]) -> Option<()> {
    let slots = || batch.iter().flat_map(|landed| landed.slots.iter().map(move |(phase, slot)| (landed, *phase, slot)));
    let chunks: Vec<_> = slots()
        .filter_map(|(.., slot)| slot.committed())
        .flatten()
        .flat_map(|bytes| bytes.chunks(CHUNK_SIZE))
        .collect();
    let stored = recorder.sink.store_chunks(&chunks)?;
    let mut stored = stored.as_slice();
    for (landed, phase, slot) in slots() {
        let region = |bytes: &[u8]| recorder.sink.join(stored.split_off(..bytes.len().div_ceil(CHUNK_SIZE))?);
        let regions = slot.committed()?.map(region).collect::<Option<_>>()?;
        let unordered = if phase == Phase::Post { landed.unordered.clone() } else { Vec::new() };
        recorder.sink.append(&Record::Snapshot(Snapshot { dispatch: landed.dispatch, phase, regions, unordered }));
    }
    Some(())
}
