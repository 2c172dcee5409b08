//! Commands other than launches that read, write or map memory.

use std::sync::Arc;

use opencl_sys::{CL_MAP_WRITE, CL_MAP_WRITE_INVALIDATE_REGION, CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, CL_SUCCESS};
use trace_format::model::{MemoryKind, Read, Record, Span, Unseen, Write, WriteSource};

use super::timeline::{Kind, Use, Uses};
use crate::abi::Call;
use crate::abi::types::{ClMem, Enqueue, Out, Status};
use crate::objects::event::Role;
use crate::objects::memory::{Mapping, Memory};
use crate::objects::queue::Queue;
use crate::objects::svm;
use crate::recorder::Recorder;

/// One side of a transfer, as the app names it.
#[derive(Clone, Copy)]
pub enum Part {
    Bytes(ClMem, Span),
    /// An origin and a region.
    Pixels(ClMem, [u64; 3], [u64; 3]),
    /// The host's own memory, unless it lies in SVM or USM.
    Pointer(usize, Span),
}

/// Bytes of an allocation.
struct Located {
    memory: Arc<Memory>,
    span: Span,
}

impl Part {
    /// The size of a side that has as many bytes as the pixels on the other.
    pub const AS_OTHER: usize = usize::MAX;

    pub fn bytes(buffer: ClMem, offset: usize, size: usize) -> Self {
        Self::Bytes(buffer, Span::linear(offset as u64, size as u64))
    }

    pub fn pointer(pointer: *const std::ffi::c_void, size: usize) -> Self {
        Self::Pointer(pointer as usize, Span::linear(0, size as u64))
    }

    fn locate(self, recorder: &Recorder, queue: &Queue) -> Option<Located> {
        let (memory, start, span) = match self {
            Self::Bytes(buffer, span) => (recorder.objects.memory.get(buffer)?, 0, span),
            Self::Pixels(image, origin, region) => {
                let memory = recorder.objects.memory.get(image)?;
                let MemoryKind::Image(image) = memory.kind else { return None };
                (memory, 0, image.span(origin, region))
            }
            Self::Pointer(pointer, span) => svm::find(&queue.context, pointer)
                .filter(|(memory, start)| *start < memory.size)
                .map(|(memory, start)| (memory, start, span))?,
        };
        let offset = span.offset.saturating_add(memory.offset + start);
        Some(Located { memory, span: Span { offset, ..span } })
    }
}

impl Located {
    fn size_like(&mut self, other: &Self) {
        if self.span.extent[0] == Part::AS_OTHER as u64 {
            self.span.extent[0] = other.span.size();
        }
    }

    fn record_read(&self, recorder: &Recorder, mapped: bool) {
        recorder.sink.append(&Record::Read(Read {
            allocation: self.memory.allocation.id,
            len: self.span.size(),
            mapped,
        }));
    }

    fn as_use(&self) -> Use {
        Use { resource: self.memory.allocation.resource.clone(), range: self.span.offset..self.span.end() }
    }

    fn record(&self, recorder: &Recorder, source: WriteSource) {
        recorder.sink.append(&Record::Write(Write { allocation: self.memory.allocation.id, span: self.span, source }));
    }
}

/// What an enqueue returns.
pub trait Enqueued: Copy {
    fn is_accepted(self) -> bool;
}

impl Enqueued for Status {
    fn is_accepted(self) -> bool {
        self == CL_SUCCESS
    }
}

impl Enqueued for Out {
    fn is_accepted(self) -> bool {
        !self.is_null()
    }
}

/// Forwards a command that may write `uses`, in its place on the timeline.
fn run<R: Enqueued>(
    recorder: &Recorder,
    queue: &Arc<Queue>,
    enqueue: Enqueue,
    uses: Uses,
    forward: impl FnOnce() -> R,
    accepted: impl FnOnce(R),
) -> R {
    let mut command = queue.context.timeline.enter(recorder, queue, &enqueue, Kind::Other, uses);
    let result = forward();
    if result.is_accepted() {
        command.accepted(&enqueue, Role::Command);
        accepted(result);
        if enqueue.blocking {
            queue.stopwatch.collect(recorder);
        }
    }
    result
}

pub fn write(recorder: &Recorder, call: &Call<Status>, enqueue: Enqueue, to: Part, source: WriteSource) -> Status {
    let Some(queue) = recorder.objects.queues.get(enqueue.queue) else { return call.forward() };
    write_located(recorder, call, &queue, enqueue, to.locate(recorder, &queue), source)
}

fn write_located(
    recorder: &Recorder,
    call: &Call<Status>,
    queue: &Arc<Queue>,
    enqueue: Enqueue,
    to: Option<Located>,
    source: WriteSource,
) -> Status {
    let uses = to.iter().map(Located::as_use).collect();
    run(recorder, queue, enqueue, uses, || call.forward(), |_| to.iter().for_each(|to| to.record(recorder, source)))
}

pub fn copy(recorder: &Recorder, call: &Call<Status>, enqueue: Enqueue, from: Part, to: Part) -> Status {
    let Some(queue) = recorder.objects.queues.get(enqueue.queue) else { return call.forward() };
    match (from.locate(recorder, &queue), to.locate(recorder, &queue)) {
        (Some(mut from), Some(mut to)) => {
            to.size_like(&from);
            from.size_like(&to);
            let source = WriteSource::Copy { allocation: from.memory.allocation.id, span: from.span };
            write_located(recorder, call, &queue, enqueue, Some(to), source)
        }
        (Some(from), None) => {
            run(recorder, &queue, enqueue, Uses::new(), || call.forward(), |_| from.record_read(recorder, false))
        }
        (None, to) => write_located(recorder, call, &queue, enqueue, to, WriteSource::Host),
    }
}

/// A command that may change these objects in ways that the layer cannot see.
pub fn touch(recorder: &Recorder, call: &Call<Status>, enqueue: Enqueue, objects: &[ClMem]) -> Status {
    let Some(queue) = recorder.objects.queues.get(enqueue.queue) else { return call.forward() };
    let whole = |memory: Arc<Memory>| Use { resource: memory.allocation.resource.clone(), range: memory.range() };
    let uses = objects.iter().filter_map(|&handle| recorder.objects.memory.get(handle)).map(whole).collect();
    run(recorder, &queue, enqueue, uses, || call.forward(), |_| ())
}

pub fn migrate(recorder: &Recorder, call: &Call<Status>, enqueue: Enqueue, objects: &[ClMem], flags: u64) -> Status {
    if flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED != 0 {
        recorder.sink.may_miss(Unseen::Writes);
    }
    touch(recorder, call, enqueue, objects)
}

/// A command that runs the app's own code, which may wait for anything.
pub fn host_function(recorder: &Recorder, call: &Call<Status>, enqueue: Enqueue, objects: &[ClMem]) -> Status {
    if let Some(queue) = recorder.objects.queues.get(enqueue.queue) {
        queue.context.gates.give_up();
    }
    objects
        .iter()
        .filter_map(|&handle| recorder.objects.memory.get(handle))
        .for_each(|memory| memory.record_write(recorder, WriteSource::Map));
    touch(recorder, call, enqueue, objects)
}

pub fn map<R: Enqueued>(
    recorder: &Recorder,
    call: &Call<R>,
    enqueue: Enqueue,
    part: Part,
    flags: u64,
    pointer: impl FnOnce(R) -> usize,
) -> R {
    let Some(queue) = recorder.objects.queues.get(enqueue.queue) else { return call.forward() };
    let Some(part) = part.locate(recorder, &queue) else {
        return run(recorder, &queue, enqueue, Uses::new(), || call.forward(), |_| ());
    };
    // PoCL and NVIDIA treat no flags as reading and writing.
    let for_writing = flags == 0 || flags & (CL_MAP_WRITE | CL_MAP_WRITE_INVALIDATE_REGION) != 0;
    let allocation = &part.memory.allocation;
    let forward = || {
        let _turn = allocation.map_turn.read();
        call.forward()
    };
    run(recorder, &queue, enqueue, for_writing.then(|| part.as_use()).into_iter().collect(), forward, |result| {
        allocation.mapped(Mapping { pointer: pointer(result), range: part.as_use().range, for_writing });
        if flags & CL_MAP_WRITE_INVALIDATE_REGION == 0 {
            part.record_read(recorder, true);
        }
        if for_writing {
            part.record(recorder, WriteSource::Map);
        }
    })
}

pub fn unmap(recorder: &Recorder, call: &Call<Status>, enqueue: Enqueue, part: Part, pointer: usize) -> Status {
    let Some(queue) = recorder.objects.queues.get(enqueue.queue) else { return call.forward() };
    let Some(part) = part.locate(recorder, &queue) else {
        return run(recorder, &queue, enqueue, Uses::new(), || call.forward(), |_| ());
    };
    let allocation = &part.memory.allocation;
    let written = |mapping: &Mapping| {
        (mapping.pointer == pointer && mapping.for_writing)
            .then(|| Use { resource: allocation.resource.clone(), range: mapping.range.clone() })
    };
    let uses = allocation.mappings.lock().iter().filter_map(written).collect();
    let forward = || {
        let _turn = allocation.map_turn.read();
        call.forward()
    };
    run(recorder, &queue, enqueue, uses, forward, |_| {
        let mut mappings = allocation.mappings.lock();
        if let Some(position) = mappings.iter().position(|mapping| mapping.pointer == pointer) {
            mappings.swap_remove(position);
        }
    })
}
