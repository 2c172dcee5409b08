//! Writes a trace again with other records and sound checksums. It follows `docs/format.md` and not the writer.

use std::fs;
use std::path::Path;

use trace_format::model::Record;
use trace_format::{Trace, encode};
use twox_hash::XxHash3_64;

const CHECKPOINT_POINTER: usize = 16;
const FIRST_BLOCK: usize = 24;

/// A trace whose records can be changed. Its contents stay where they are.
#[derive(Clone)]
pub struct Forgery {
    file: Vec<u8>,
    pub records: Vec<Record>,
}

impl Forgery {
    pub fn of(path: &Path) -> Self {
        let trace = Trace::open(path).expect("the original is a trace");
        let records = trace.records().collect::<Result<_, _>>().expect("the original is sound");
        Self { file: fs::read(path).expect("the original can be read"), records }
    }

    /// The file, with no index, and a journal that goes straight on to new blocks at its end.
    pub fn bytes(&self) -> Vec<u8> {
        let mut file = self.file.clone();
        file.resize(file.len().next_multiple_of(8), 0);
        let link = block(2, &(file.len() as u64).to_le_bytes());
        file[CHECKPOINT_POINTER..FIRST_BLOCK].fill(0);
        file[FIRST_BLOCK..][..link.len()].copy_from_slice(&link);
        for record in &self.records {
            let mut payload = Vec::new();
            encode(record, &mut payload);
            file.extend(block(1, &payload));
        }
        file.extend([0; 8]);
        file
    }
}

fn block(kind: u32, payload: &[u8]) -> Vec<u8> {
    let label = kind | (payload.len() as u32) << 4;
    let mut block =
        [&label.to_le_bytes(), &(XxHash3_64::oneshot(payload) as u32 ^ label).to_le_bytes(), payload].concat();
    block.resize(block.len().next_multiple_of(8), 0);
    block
}
