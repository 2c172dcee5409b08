//! The least that a recorder which looks at memory on the host has to do, on one thread: hash each dispatch's
//! arena once, and write each distinct chunk once. It leaves out moving memory from a GPU.

use std::collections::{HashMap, HashSet};
use std::hint::black_box;
use std::io::Write;
use std::ops::Range;
use std::time::Instant;

use trace_format::{Hash, Recorded, Trace};

use crate::rig::Cost;

const WRITE_SIZE: usize = 256 << 10;

pub struct Floor {
    /// Every dispatch's regions, in a memory where each distinct region has a place of its own.
    passes: Vec<Range<usize>>,
    memory: usize,
    distinct_bytes: usize,
}

impl Floor {
    pub fn of(trace: &Trace, dispatches: impl Iterator<Item = Recorded>) -> Self {
        let mut floor = Self { passes: Vec::new(), memory: 0, distinct_bytes: 0 };
        let (mut starts, mut seen) = (HashMap::new(), HashSet::new());
        for recorded in dispatches {
            for region in &recorded.dispatch.arena {
                let start = *starts.entry((region.allocation, region.offset, region.len)).or_insert(floor.memory);
                floor.passes.push(start..start + region.len as usize);
                floor.memory = floor.memory.max(start + region.len as usize);
            }
            for contents in recorded.pre.iter().chain(&recorded.post).flatten() {
                let chunks = trace.chunks(contents, None).expect("the trace is sound");
                let new = chunks.iter().filter(|(_, chunk)| seen.insert(chunk.hash));
                floor.distinct_bytes += new.map(|(_, chunk)| chunk.len as usize).sum::<usize>();
            }
        }
        floor
    }

    /// The cost of the hashing, and of that with the writing.
    pub fn measure(&self) -> [Cost; 2] {
        // Not zeros, which the kernel would serve from a single page.
        let memory = vec![1; self.memory.max(WRITE_SIZE)];
        let mut file = tempfile::tempfile().expect("a temporary file can be made");
        let start = Instant::now();
        for pass in &self.passes {
            black_box(Hash::of(black_box(&memory[pass.clone()])));
        }
        let hashing = start.elapsed();
        for written in (0..self.distinct_bytes).step_by(WRITE_SIZE) {
            file.write_all(&memory[..WRITE_SIZE.min(self.distinct_bytes - written)]).expect("the disk has room");
        }
        [hashing, start.elapsed()].map(|time| Cost { seconds: time.as_secs_f64(), ..Cost::default() })
    }
}
