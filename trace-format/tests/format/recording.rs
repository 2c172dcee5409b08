//! Builds small traces in temporary files.

use std::ops::Deref;

use tempfile::NamedTempFile;
use trace_format::model::{Capture, Dispatch, DispatchId, Id, NdRange, Phase, Plan, Record, Region, Snapshot};
use trace_format::{Contents, Keep, Recorded, Slot, Trace, Writer};

pub struct Recording {
    pub file: NamedTempFile,
    writer: Writer,
}

impl Deref for Recording {
    type Target = Writer;

    fn deref(&self) -> &Writer {
        &self.writer
    }
}

impl Recording {
    pub fn new() -> Self {
        let file = NamedTempFile::new().unwrap();
        let writer = Writer::new(file.reopen().unwrap()).unwrap();
        Self { file, writer }
    }

    /// What a reader would find if the process were killed now.
    pub fn open(&self) -> Trace {
        Trace::open(self.file.path()).unwrap()
    }

    pub fn add(&self, record: Record) {
        self.append(&record).unwrap();
    }

    pub fn keep(&self, bytes: &[u8]) -> Contents {
        self.store(bytes, Keep::Bytes).unwrap()
    }

    pub fn snapshot(&self, number: u64, phase: Phase, regions: &[&[u8]]) {
        self.add(Record::Snapshot(snapshot(number, phase, regions.iter().map(|bytes| self.keep(bytes)).collect())));
    }

    /// A slot with these regions in it, and its mark not yet set.
    pub fn stage(&self, number: u64, phase: Phase, regions: &[&[u8]]) -> Slot {
        let lens = regions.iter().map(|bytes| bytes.len() as u64);
        let slot = self.slot(DispatchId(number), phase, lens, u64::MAX).unwrap().unwrap();
        for (position, bytes) in regions.iter().enumerate() {
            // SAFETY: the slot was made for regions of these lengths.
            unsafe { slot.region(position).copy_from(bytes.as_ptr(), bytes.len()) };
        }
        slot
    }
}

pub fn commit(slot: &Slot) {
    // SAFETY: a slot has room for its mark.
    unsafe { slot.mark().cast::<[u8; 8]>().write(Slot::MARK) };
}

/// A dispatch whose regions have these lengths, and lie in allocations 0, 1 and so on.
pub fn dispatch(number: u64, lens: &[usize], plan: Plan) -> Dispatch {
    let region = |(&len, id)| Region {
        allocation: Id::new(id),
        offset: 0,
        len: len as u64,
        host_can_write: false,
        shares_host_pointer: false,
    };
    Dispatch {
        id: DispatchId(number),
        target: None,
        ordinal: number,
        thread: 0,
        range: NdRange { dimensions: 1, offset: None, global: Some([64].into_iter().collect()), local: None },
        args: Vec::new(),
        exec_info: Default::default(),
        arena: lens.iter().zip(0..).map(region).collect(),
        hidden: Vec::new(),
        capture: Capture::Snapshots(plan),
    }
}

pub fn snapshot(number: u64, phase: Phase, regions: Vec<Contents>) -> Snapshot {
    Snapshot { dispatch: DispatchId(number), phase, regions, unordered: Vec::new() }
}

pub fn recorded(trace: &Trace, number: u64) -> Recorded {
    trace.recorded(trace.dispatch(DispatchId(number)).unwrap().unwrap()).unwrap()
}

pub fn read_all(trace: &Trace, regions: &Option<Vec<Contents>>) -> Vec<Vec<u8>> {
    regions.as_ref().unwrap().iter().map(|region| trace.read(region).unwrap()).collect()
}

/// Bytes that do not compress.
pub fn noise(len: usize, seed: u64) -> Vec<u8> {
    let mut bytes = vec![0; len.next_multiple_of(8)];
    let mut state = seed;
    for word in bytes.as_chunks_mut().0 {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        *word = (state ^ state >> 32).to_le_bytes();
    }
    bytes.truncate(len);
    bytes
}

/// Bytes that compress well, with no two chunks alike.
pub fn sparse(len: usize, seed: u64) -> Vec<u8> {
    let mut bytes = vec![0; len];
    for (page, value) in bytes.chunks_mut(4096).zip(noise(len.div_ceil(4096), seed)) {
        page[0] = value;
    }
    bytes
}
