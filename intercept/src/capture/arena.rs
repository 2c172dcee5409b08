//! Works out what a kernel's arguments mean at the moment of its launch, and what memory they reach.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use opencl_sys::*;
use smallvec::SmallVec;
use trace_format::model::{Arg, ExecInfo, HiddenState, MemoryKind, Parameter, Region};

use super::timeline::{Resource, Use, Uses, overlap};
use crate::abi::types::{ClMem, ClQueue, ClSampler};
use crate::driver::Source;
use crate::objects::argument::Setting;
use crate::objects::function::Function;
use crate::objects::kernel::{Declared, Kernel};
use crate::objects::memory::{HostAccess, Memory};
use crate::objects::queue::Queue;
use crate::objects::svm;
use crate::recorder::Recorder;

/// One region of an arena, and the way to read it.
pub struct Area {
    pub memory: Arc<Memory>,
    pub source: Source,
    pub region: Region,
}

impl Area {
    /// Whether only commands can have changed it.
    pub fn is_private(&self) -> bool {
        !self.memory.allocation.exposed.load(Relaxed)
    }
}

#[derive(Default)]
pub struct Inputs {
    pub args: Vec<Arg>,
    pub exec_info: ExecInfo,
    pub areas: SmallVec<[Area; 4]>,
    pub hidden: Vec<(HiddenState, Arc<Resource>)>,
    /// The kernel could go on running until the host, or a later kernel, does something.
    pub may_poll: bool,
    /// Why its inputs cannot be captured.
    pub obstacle: Option<String>,
}

impl Inputs {
    /// The areas, in order, and then the hidden state that is known to exist.
    pub fn uses(&self) -> Uses {
        let areas = self
            .areas
            .iter()
            .map(|area| Use { resource: area.memory.allocation.resource.clone(), range: area.memory.range() });
        let certain =
            self.hidden.iter().filter(|(state, _)| !matches!(state, HiddenState::Variables { reported: false, .. }));
        areas.chain(certain.map(|(_, resource)| Use { resource: resource.clone(), range: 0..1 })).collect()
    }

    pub fn size(&self) -> u64 {
        self.areas.iter().map(|area| area.region.len).sum()
    }
}

struct Resolver<'a> {
    recorder: &'a Recorder,
    queue: &'a Queue,
    kernel: &'a Kernel,
    function: &'a Function,
    inputs: Inputs,
}

pub fn resolve(recorder: &Recorder, queue: &Queue, kernel: &Kernel, function: &Function) -> Inputs {
    let mut resolver = Resolver { recorder, queue, kernel, function, inputs: Inputs::default() };
    resolver.inputs.args =
        kernel.arguments.iter().enumerate().map(|(index, argument)| resolver.arg(index, argument.get())).collect();
    resolver.reach_declared(&kernel.declared.lock());
    let mut inputs = resolver.inputs;
    inputs.may_poll |= function.outlasts_patience.load(Relaxed);
    mark_shared_host_memory(&mut inputs.areas);
    inputs.hidden.extend(function.variables.clone());
    inputs.exec_info.default_device_queue =
        queue.context.default_device_queues.lock().get(&queue.device.handle).copied();
    inputs
}

/// Memory objects on the same host memory are aliases on some drivers and copies on others, so the host
/// memory under each may change as the kernel runs.
fn mark_shared_host_memory(areas: &mut [Area]) {
    let on_host = |area: &Area| {
        let start = area.memory.allocation.host_pointer? as u64 + area.region.offset;
        Some((area.region.allocation, start..start + area.region.len))
    };
    let all: SmallVec<[_; 4]> = areas.iter().filter_map(on_host).collect();
    for area in areas {
        area.region.shares_host_pointer = on_host(area)
            .is_some_and(|(own, range)| all.iter().any(|(other, theirs)| own != *other && overlap(&range, theirs)));
    }
}

impl Resolver<'_> {
    fn obstruct(&mut self, obstacle: impl Into<String>) {
        self.inputs.obstacle.get_or_insert_with(|| obstacle.into());
    }

    fn arg(&mut self, index: usize, setting: Setting) -> Arg {
        let parameter = self.function.parameters.get(index).and_then(Option::as_ref);
        let is_local = parameter.map(|parameter| parameter.address_qualifier == CL_KERNEL_ARG_ADDRESS_LOCAL);
        match setting {
            Setting::Unset => {
                self.obstruct("an argument was not set by any call that the layer knows");
                Arg::Unset
            }
            // With no declaration, 8 bytes could be either, and both are set by the same call.
            Setting::Size(size) if is_local.unwrap_or(size != size_of::<ClMem>()) => Arg::Local(size as u64),
            Setting::Size(_) | Setting::Pointer(0) => Arg::Null,
            Setting::Pointer(address) => match svm::find(&self.queue.context, address) {
                Some((memory, offset)) => {
                    let (location, is_unified) =
                        (memory.location(offset), matches!(memory.kind, MemoryKind::Usm { .. }));
                    self.reach(memory);
                    if is_unified { Arg::Usm(location) } else { Arg::Svm(location) }
                }
                None => {
                    self.reach_system_memory();
                    Arg::SystemSvm { address: address as u64 }
                }
            },
            Setting::Bytes { bytes, before } => {
                let handle = <[u8; 8]>::try_from(&bytes[..]).ok().map(usize::from_ne_bytes);
                handle.and_then(|handle| self.object(index, parameter, handle, before)).unwrap_or_else(|| {
                    self.reach_stored(&bytes);
                    Arg::Value(bytes)
                })
            }
        }
    }

    /// The declaration decides, since a number can equal a live handle. `None` for a by-value argument.
    fn object(&mut self, index: usize, parameter: Option<&Parameter>, handle: usize, before: u64) -> Option<Arg> {
        let objects = &self.recorder.objects;
        let is_memory = parameter.map(|parameter| {
            parameter.address_qualifier != CL_KERNEL_ARG_ADDRESS_PRIVATE
                || parameter.type_qualifiers & u64::from(CL_KERNEL_ARG_TYPE_PIPE) != 0
                || parameter.type_name.starts_with("image") && parameter.type_name.ends_with("_t")
        });
        let type_name = parameter.map_or("", |parameter| &parameter.type_name);
        if !["long", "ulong", "double"].contains(&type_name) {
            if let Some(sampler) = objects.samplers.get(ClSampler(handle)).filter(|sampler| sampler.id.raw() < before) {
                return Some(Arg::Sampler(sampler.id));
            }
            if let Some(queue) = objects.queues.get(ClQueue(handle)).filter(|queue| queue.id.raw() < before) {
                return Some(Arg::DeviceQueue(queue.id));
            }
        }
        if is_memory == Some(false) && !["sampler_t", "queue_t"].contains(&type_name) {
            return None;
        }
        let Some(memory) = objects.memory.get(ClMem(handle)).filter(|memory| memory.id.raw() < before) else {
            // An undescribed argument that holds an address may still be a buffer that is gone.
            if is_memory.is_none() && (handle < 1 << 16 || !self.function.takes_buffer(self.kernel, index)) {
                return None;
            }
            if handle == 0 {
                return Some(Arg::Null);
            }
            self.obstruct(
                "an argument was released before the launch, or was made by a call that the layer does not know",
            );
            return Some(Arg::Dangling);
        };
        let arg = match memory.kind {
            MemoryKind::Image(_) => Arg::Image(memory.id),
            MemoryKind::Pipe { .. } => {
                let state = HiddenState::Pipe(memory.id);
                if self.inputs.hidden.iter().all(|(other, _)| *other != state) {
                    self.inputs.hidden.push((state, memory.allocation.resource.clone()));
                }
                self.inputs.may_poll = true;
                return Some(Arg::Pipe(memory.id));
            }
            _ if is_memory.is_none() && !self.function.takes_buffer(self.kernel, index) => return None,
            MemoryKind::Buffer | MemoryKind::Svm { .. } | MemoryKind::Usm { .. } => Arg::Buffer(memory.id),
        };
        // What lies in SVM is reached whole, like any SVM.
        let root =
            std::iter::successors(Some(&memory), |memory| memory.parent.as_ref()).find(|memory| memory.lease.is_some());
        self.reach(root.unwrap_or(&memory).clone());
        Some(arg)
    }

    fn reach_system_memory(&mut self) {
        self.inputs.may_poll = true;
        self.obstruct("it uses a system SVM pointer, whose extent is unknown");
    }

    /// A by-value argument may hold pointers, which can only be told by their values.
    fn reach_stored(&mut self, bytes: &[u8]) {
        if bytes.len() >= 8 && !self.queue.context.pointers.read().is_empty() {
            for word in bytes.as_chunks().0 {
                if let Some((memory, _)) = svm::find(&self.queue.context, usize::from_ne_bytes(*word)) {
                    self.reach_indirectly(memory);
                }
            }
        }
    }

    fn reach_declared(&mut self, declared: &Declared) {
        // A declared pointer may have been freed since, and a list stays with its kernel until replaced.
        for &pointer in declared.svm_pointers.iter().chain(&declared.usm_pointers) {
            if let Some((memory, _)) = svm::find(&self.queue.context, pointer) {
                self.reach_indirectly(memory);
            }
        }
        if !declared.indirect_usm.is_empty() {
            let allowed = |memory: &&Arc<Memory>| matches!(memory.kind, MemoryKind::Usm { kind, .. } if declared.indirect_usm.contains(&kind));
            let all: Vec<_> = self.queue.context.pointers.read().values().filter(allowed).cloned().collect();
            all.into_iter().for_each(|memory| self.reach_indirectly(memory));
        }
    }

    fn reach_indirectly(&mut self, memory: Arc<Memory>) {
        if !self.inputs.exec_info.indirect.contains(&memory.id) {
            self.inputs.exec_info.indirect.push(memory.id);
            self.reach(memory);
        }
    }

    fn reach(&mut self, memory: Arc<Memory>) {
        let source = match memory.source {
            Ok(source) => source,
            Err(obstacle) => return self.obstruct(obstacle),
        };
        let (allocation, range) = (&memory.allocation, memory.range());
        let (mut mapped, mut host_can_write) = (false, allocation.host_access == HostAccess::Shared);
        for mapping in allocation.mappings.lock().iter().filter(|mapping| overlap(&mapping.range, &range)) {
            mapped = true;
            host_can_write |= mapping.for_writing;
        }
        let in_host_memory = allocation.host_access == HostAccess::Address
            && memory.lease.is_none()
            && self.queue.device.shares_host_memory;
        self.inputs.may_poll |= mapped || host_can_write || in_host_memory;
        let region = Region {
            allocation: allocation.id,
            offset: memory.offset,
            len: memory.size,
            host_can_write,
            shares_host_pointer: false,
        };
        let areas = &mut self.inputs.areas;
        if areas.iter().all(|area| area.region.locate(memory.location(0), memory.size).is_none()) {
            areas.retain(|area| region.locate(area.memory.location(0), area.memory.size).is_none());
            areas.push(Area { memory, source, region });
        }
    }
}
