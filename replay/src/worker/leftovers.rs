//! Leaves a chosen byte in local memory, which drivers hand from one kernel to the next as it is.

use opencl_sys::{CL_DEVICE_LOCAL_MEM_SIZE, CL_DEVICE_MAX_COMPUTE_UNITS};
use trace_format::model::NdRange;

use super::cl::{Context, Kernel, Program, Queue, Result};
use super::station::Station;

const SOURCE: &str = "kernel void leave(volatile local uint *memory, uint words, uint fill) {
    for (uint word = 0; word < words; word++) memory[word] = fill;
}";
const MOST_BYTES: u64 = 64 << 10;
/// NVIDIA's driver needs a little local memory of its own.
const RESERVED_BYTES: u64 = 64;
/// Enough that every compute unit, or every thread of a CPU driver, takes some.
const GROUPS_PER_UNIT: u64 = 256;

pub struct Leftovers {
    kernel: Kernel,
    _program: Program,
}

impl Leftovers {
    pub fn new(context: &Context) -> Result<Self> {
        let program = context.program_from_source(SOURCE.as_bytes())?;
        context.build(&program, b"")?;
        Ok(Self { kernel: program.kernel("leave")?, _program: program })
    }

    pub fn leave(&self, station: &Station, queue: &Queue, fill: u8) -> Result<()> {
        let info = &station.features.info;
        let bytes = info.number(CL_DEVICE_LOCAL_MEM_SIZE).saturating_sub(RESERVED_BYTES).min(MOST_BYTES);
        self.kernel.set_local(0, bytes)?;
        self.kernel.set_value(1, &(bytes as u32 / 4).to_ne_bytes())?;
        self.kernel.set_value(2, &[fill; 4])?;
        let groups = info.number(CL_DEVICE_MAX_COMPUTE_UNITS).max(1) * GROUPS_PER_UNIT;
        let sizes = |size| Some([size][..].into());
        let mut batch = queue.batch();
        batch.launch(&self.kernel, &NdRange { dimensions: 1, offset: None, global: sizes(groups), local: sizes(1) })?;
        batch.finish().map(drop)
    }
}
