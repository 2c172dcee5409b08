//! Memory that a kernel used while the host had it mapped for writing.

use opencl_sys::CL_MEM_SVM_FINE_GRAIN_BUFFER;
use trace_format::model::{Memory, MemoryKind, UsmKind};

use super::{Finding, Findings, Kind};
use crate::analysis::launch::Launch;

pub fn check(launch: &Launch, findings: &mut Findings) {
    for (position, region) in launch.dispatch().arena.iter().enumerate() {
        if !region.host_can_write || is_always_shared(&launch.allocations[position]) {
            continue;
        }
        let message = format!("used {} while it was mapped for writing", launch.holder(position));
        let finding = Finding::warning(Kind::UsedWhileMapped, message);
        let arg = launch.arguments_in(position).next().map(|(argument, _)| argument.index);
        let memory = Some(region.allocation.raw());
        findings.add(format!("{} {arg:?}", launch.kernel()), Finding { arg, memory, ..finding.by(launch) });
    }
}

fn is_always_shared(memory: &Memory) -> bool {
    match memory.kind {
        MemoryKind::Svm { .. } => memory.flags & CL_MEM_SVM_FINE_GRAIN_BUFFER != 0,
        MemoryKind::Usm { kind, .. } => kind != UsmKind::Device,
        MemoryKind::Buffer | MemoryKind::Image(_) | MemoryKind::Pipe { .. } => false,
    }
}
