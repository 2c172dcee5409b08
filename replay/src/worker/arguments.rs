//! Gives a kernel its recorded arguments.

use std::borrow::Cow;
use std::collections::hash_map::Entry;

use opencl_sys::*;
use rustc_hash::FxHashMap;
use trace_format::model::{self, Arg, Id, Image, Memory, MemoryKind};

use super::arena::Arena;
use super::cl::{Context, Kernel, Mem, Queue, Sampler, Storage};
use super::failure::{Attempt, Failure, unsupported};
use super::memory::{Block, make_image};
use super::station::Station;
use crate::analysis::argument::{Argument, kernel_access};
use crate::analysis::damaged;
use crate::analysis::pointers::{Holder, Relocation};
use crate::analysis::verdict::Verdict;

/// Objects that outlive a dispatch.
#[derive(Default)]
pub struct Lasting {
    pub pipes: FxHashMap<Id<Memory>, Mem>,
    /// By their properties: a device has few, and an app may make them again and again.
    queues: FxHashMap<u64, Queue>,
}

/// Objects that must live until the kernel has run.
#[derive(Default)]
pub struct Bound {
    /// Each after what it is made from.
    views: Vec<Mem>,
    samplers: Vec<Sampler>,
    pub relocations: Vec<Relocation>,
}

impl Drop for Bound {
    fn drop(&mut self) {
        while self.views.pop().is_some() {}
    }
}

pub struct Binder<'a> {
    pub station: &'a Station<'a>,
    pub context: &'a Context,
    pub arena: &'a Arena<'a>,
    pub kernel: &'a Kernel,
}

impl Binder<'_> {
    pub fn bind(&self, lasting: &mut Lasting) -> Attempt<Bound> {
        let (launch, mut bound) = (self.arena.launch, Bound::default());
        // Where there are no device queues, a kernel that needs one has already failed to build.
        if let Some(queue) = launch.dispatch().exec_info.default_device_queue
            && self.station.features.has_device_queues()
        {
            self.device_queue(lasting, queue, CL_QUEUE_ON_DEVICE_DEFAULT)?;
        }
        for argument in &launch.arguments {
            self.bind_one(argument, lasting, &mut bound).map_err(|mut failure| {
                if let Failure::Verdict(judgement) = &mut failure {
                    judgement.reason = judgement.reason.take().map(|reason| format!("{argument}: {reason}"));
                }
                failure
            })?;
        }
        self.kernel.set_indirect(&self.arena.indirect())?;
        Ok(bound)
    }

    fn bind_one(&self, argument: &Argument, lasting: &mut Lasting, bound: &mut Bound) -> Attempt<()> {
        let (kernel, index) = (self.kernel, argument.index);
        match &argument.arg {
            Arg::Unset => {}
            Arg::Value(bytes) => {
                let mut bytes = Cow::from(&bytes[..]);
                bound.relocations.extend(Relocation::of(Holder::Arg(index), &self.arena.to_live.apply(&mut bytes)));
                kernel.set_value(index, &bytes)?;
            }
            Arg::Local(size) => kernel.set_local(index, *size)?,
            Arg::Null => kernel.set_memory(index, None)?,
            Arg::Buffer(_) | Arg::Image(_) | Arg::Svm(_) | Arg::Usm(_) => self.bind_memory(argument, bound)?,
            Arg::Pipe(id) => {
                let MemoryKind::Pipe { packet_size, max_packets } = self.station.trace.get(*id)?.kind else {
                    return Err(damaged(format!("memory {id} is used as a pipe, and is none")).into());
                };
                let pipe = match lasting.pipes.entry(*id) {
                    Entry::Occupied(entry) => entry.into_mut(),
                    Entry::Vacant(entry) => entry.insert(self.context.pipe(packet_size, max_packets)?),
                };
                kernel.set_memory(index, Some(pipe))?;
            }
            Arg::Sampler(id) => {
                let mut sampler = (*self.station.trace.get(*id)?).clone();
                if self.station.variation.trial.as_ref().is_some_and(|trial| trial.without_filtering) {
                    sampler.filter_mode = opencl_sys::CL_FILTER_NEAREST;
                }
                let sampler = self.context.sampler(&sampler)?;
                kernel.set_sampler(index, &sampler)?;
                bound.samplers.push(sampler);
            }
            Arg::DeviceQueue(id) => kernel.set_queue(index, self.device_queue(lasting, *id, 0)?)?,
            Arg::SystemSvm { .. } | Arg::Dangling => {
                return Err(Verdict::NoInputs.because("it was not recorded").into());
            }
        }
        Ok(())
    }

    fn bind_memory(&self, argument: &Argument, bound: &mut Bound) -> Attempt<()> {
        let (Some(memory), Some(location), Some(window)) = (&argument.memory, argument.location, argument.window)
        else {
            return Err(Verdict::NoInputs.because("it was not recorded").into());
        };
        let (kernel, index, block) = (self.kernel, argument.index, self.arena.block(window.region));
        let is_pointer = matches!(argument.arg, Arg::Svm(_) | Arg::Usm(_));
        let view = match (&block.storage, argument.image()) {
            (Storage::Shared(shared), _) if is_pointer => {
                return Ok(kernel.set_pointer(index, shared, block.extent.place(location.offset))?);
            }
            (Storage::Image(own, _), _) if memory.within.is_none() => return Ok(kernel.set_memory(index, Some(own))?),
            (Storage::Image(parent, _), Some(image)) => make_image(self.context, memory.flags, image, Some(parent), 0)?,
            (_, Some(image)) => {
                let pitch = self.row_pitch(image)?;
                let size = memory.size.min(block.extent.end - location.offset);
                let buffer = self.buffer(block, 0, location.offset, size, bound)?;
                make_image(self.context, memory.flags, image, Some(buffer), pitch)?
            }
            (_, None) if window.size() == 0 => {
                return Err(unsupported("it points past its memory, and the device has no SVM"));
            }
            (_, None) => {
                let flags = if memory.within.is_some() { kernel_access(memory.flags) } else { 0 };
                return Ok(kernel
                    .set_memory(index, Some(self.buffer(block, flags, location.offset, window.size(), bound)?))?);
            }
        };
        kernel.set_memory(index, Some(&view))?;
        bound.views.push(view);
        Ok(())
    }

    /// A buffer for a range of the allocation that `block` is a part of.
    fn buffer<'b>(
        &self,
        block: &'b Block,
        flags: u64,
        offset: u64,
        size: u64,
        bound: &'b mut Bound,
    ) -> Attempt<&'b Mem> {
        let origin = block.extent.place(offset);
        bound.views.push(match &block.storage {
            Storage::Buffer(buffer) if flags == 0 && origin == 0 && size == block.extent.size() => return Ok(buffer),
            Storage::Buffer(buffer) => buffer.sub_buffer(flags, origin, size)?,
            Storage::Shared(shared) => shared.buffer(flags, origin, size)?,
            Storage::Image(..) => return Err(damaged("a buffer lies within an image").into()),
        });
        Ok(bound.views.last().expect("it was just put there"))
    }

    /// Of an image made from a buffer.
    fn row_pitch(&self, image: &Image) -> Attempt<u64> {
        if image.image_type == CL_MEM_OBJECT_IMAGE1D_BUFFER {
            return Ok(0);
        }
        let alignment =
            self.station.features.info.number(CL_DEVICE_IMAGE_PITCH_ALIGNMENT).saturating_mul(image.pixel_size);
        if self.station.is_elsewhere(self.arena.launch)? && !image.row_pitch.is_multiple_of(alignment.max(1)) {
            return Err(unsupported(format!(
                "its rows are {} bytes apart, and the device needs a multiple of {alignment}",
                image.row_pitch
            )));
        }
        Ok(image.row_pitch)
    }

    fn device_queue<'l>(&self, lasting: &'l mut Lasting, id: Id<model::Queue>, role: u64) -> Attempt<&'l Queue> {
        let recorded = self.station.trace.get(id)?;
        let properties = recorded.properties | role | CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
        let largest = self.station.features.info.number(CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE) as u32;
        Ok(match lasting.queues.entry(properties) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                entry.insert(self.context.device_queue(properties, recorded.size.map(|size| size.min(largest)))?)
            }
        })
    }
}
