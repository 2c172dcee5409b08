//! Buffers, images and pipes, and the allocations that they lie in.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use opencl_sys::*;
use parking_lot::{Mutex, RwLock};
use trace_format::model::{self, Id, Image, Location, MemoryKind, ObjectId, Record, Span, Write, WriteSource};

use super::Context;
use super::svm::{self, Lease};
use super::table::Tracked;
use crate::abi::types::{ClContext, ClMem};
use crate::capture::Resource;
use crate::driver::{Commands, Source};
use crate::recorder::Recorder;

/// How the host can reach an allocation without a command.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HostAccess {
    None,
    /// It has the address, and ought not to use it: `CL_MEM_USE_HOST_PTR`, coarse-grained SVM.
    Address,
    /// At any time: fine-grained SVM, host and shared USM.
    Shared,
}

pub struct Mapping {
    pub pointer: usize,
    pub range: Range<u64>,
    pub for_writing: bool,
}

pub struct Allocation {
    pub id: Id<model::Memory>,
    pub resource: Arc<Resource>,
    pub host_access: HostAccess,
    /// With `CL_MEM_USE_HOST_PTR`.
    pub host_pointer: Option<usize>,
    /// Whether anything but a command may ever have written it.
    pub exposed: AtomicBool,
    pub mappings: Mutex<Vec<Mapping>>,
    /// Two threads that map one buffer crash PoCL. The app's calls share this; the layer maps only if it
    /// can have it alone, and then waits for nothing that the app has yet to do.
    pub map_turn: RwLock<()>,
}

pub struct Memory {
    pub id: Id<model::Memory>,
    pub kind: MemoryKind,
    /// A kernel that reads `CL_MEM_WRITE_ONLY` memory may get anything.
    pub kernels_can_read: bool,
    pub size: u64,
    pub allocation: Arc<Allocation>,
    pub offset: u64,
    /// What it was made from.
    pub parent: Option<Arc<Memory>>,
    /// Or why its contents cannot be captured.
    pub source: Result<Source, &'static str>,
    pub lease: Option<Arc<Lease>>,
    /// SVM and USM do not keep theirs alive.
    pub context: Option<Arc<Context>>,
}

impl Tracked for Memory {
    fn id(&self) -> Option<ObjectId> {
        Some(self.id.erased())
    }
}

/// What the driver says of new memory.
pub struct Description {
    pub kind: MemoryKind,
    pub flags: u64,
    pub size: u64,
    pub within: Option<(Arc<Memory>, u64)>,
    pub host_access: HostAccess,
    pub host_pointer: Option<usize>,
    pub source: Result<Source, &'static str>,
    pub first_write: Option<WriteSource>,
}

impl Memory {
    pub fn new(recorder: &Recorder, context: &Arc<Context>, description: Description) -> Self {
        let Description { kind, flags, size, within, host_access, host_pointer, source, first_write } = description;
        let location = within.as_ref().map(|(parent, offset)| parent.location(*offset));
        let id = recorder.sink.create(model::Memory { context: context.id, kind, flags, size, within: location });
        let parent = within.map(|(parent, _)| parent);
        let own = || {
            let exposed = AtomicBool::new(host_access != HostAccess::None || first_write == Some(WriteSource::Shared));
            let (mappings, map_turn) = Default::default();
            Arc::new(Allocation {
                id,
                resource: Resource::new(id.erased()),
                host_access,
                host_pointer,
                exposed,
                mappings,
                map_turn,
            })
        };
        let allocation = parent.as_ref().map_or_else(own, |parent| parent.allocation.clone());
        let lease = matches!(kind, MemoryKind::Svm { .. } | MemoryKind::Usm { .. }).then(Arc::default);
        let kernels_can_read =
            flags & CL_MEM_WRITE_ONLY == 0 && parent.as_ref().is_none_or(|parent| parent.kernels_can_read);
        let memory = Self {
            id,
            kind,
            kernels_can_read,
            size,
            allocation,
            offset: location.map_or(0, |at| at.offset),
            parent,
            source,
            context: lease.is_none().then(|| context.clone()),
            lease,
        };
        if memory.parent.is_none() {
            if let Some(source) = first_write {
                memory.record_write(recorder, source);
            } else {
                memory.fill(recorder, context);
            }
        }
        memory
    }

    pub fn location(&self, offset: u64) -> Location {
        Location { allocation: self.allocation.id, offset: self.offset + offset }
    }

    pub fn range(&self) -> Range<u64> {
        self.offset..self.offset + self.size
    }

    pub fn record_write(&self, recorder: &Recorder, source: WriteSource) {
        let span = Span::linear(self.offset, self.size);
        recorder.sink.append(&Record::Write(Write { allocation: self.allocation.id, span, source }));
    }

    /// Gives uninitialised memory the user's pattern, if there is one.
    fn fill(&self, recorder: &Recorder, context: &Context) {
        let (Some(pattern), Ok(source), Some(device)) = (&recorder.settings.fill, self.source, context.devices.first())
        else {
            return;
        };
        let filled = context.driver.new_queue(context.handle, device.handle).and_then(|queue| {
            let mut commands = Commands::new(context.driver, context.handle, queue.handle, true, &[]);
            commands.fill(source, self.size as usize, pattern).and(commands.finish())
        });
        if let Err(error) = filled {
            recorder.sink.gap(format!("some memory is not filled: {error}"));
        }
    }
}

impl Allocation {
    pub fn mapped(&self, mapping: Mapping) {
        // On a CPU device the pointer goes on working after the unmap, and programs with bugs use it.
        self.exposed.store(true, Relaxed);
        self.mappings.lock().push(mapping);
    }
}

fn describe(context: &Context, handle: ClMem) -> Option<Description> {
    let info = |name| context.driver.memory_info(handle, name);
    let (flags, memory_type): (u64, u32) = (info(CL_MEM_FLAGS).value().ok()?, info(CL_MEM_TYPE).value().ok()?);
    let host_can_read = flags & (CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_WRITE_ONLY) == 0;
    let (kind, size, source) = if memory_type == CL_MEM_OBJECT_BUFFER {
        (MemoryKind::Buffer, info(CL_MEM_SIZE).value().ok()?, Source::Buffer { handle, host_can_read })
    } else {
        let image = describe_image(context, handle, memory_type)?;
        let extent = image.extent.map(|len| len as usize);
        (MemoryKind::Image(image), image.row_pitch * image.rows(), Source::Image { handle, extent, host_can_read })
    };
    Some(Description {
        kind,
        flags,
        size,
        within: None,
        host_access: if flags & CL_MEM_USE_HOST_PTR != 0 { HostAccess::Address } else { HostAccess::None },
        host_pointer: info(CL_MEM_HOST_PTR).value().ok().filter(|_| flags & CL_MEM_USE_HOST_PTR != 0),
        source: Ok(source),
        first_write: (flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR) != 0).then_some(WriteSource::Initial),
    })
}

fn describe_image(context: &Context, handle: ClMem, image_type: u32) -> Option<Image> {
    let info = |name| context.driver.image_info(handle, name);
    let len = |name| info(name).value::<u64>().ok();
    let [channel_order, channel_type] = info(CL_IMAGE_FORMAT).value().ok()?;
    let (width, pixel_size) = (len(CL_IMAGE_WIDTH)?, len(CL_IMAGE_ELEMENT_SIZE)?);
    let extent = match image_type {
        CL_MEM_OBJECT_IMAGE1D_ARRAY => [width, len(CL_IMAGE_ARRAY_SIZE)?, 1],
        CL_MEM_OBJECT_IMAGE2D => [width, len(CL_IMAGE_HEIGHT)?, 1],
        CL_MEM_OBJECT_IMAGE2D_ARRAY => [width, len(CL_IMAGE_HEIGHT)?, len(CL_IMAGE_ARRAY_SIZE)?],
        CL_MEM_OBJECT_IMAGE3D => [width, len(CL_IMAGE_HEIGHT)?, len(CL_IMAGE_DEPTH)?],
        _ => [width, 1, 1],
    };
    Some(Image { image_type, channel_order, channel_type, pixel_size, extent, row_pitch: width * pixel_size })
}

fn track(
    recorder: &Recorder,
    handle: ClMem,
    context: ClContext,
    adjust: impl FnOnce(&Context, &mut Description) -> Option<()>,
) -> Option<()> {
    let context = recorder.objects.contexts.get(context)?;
    let mut description = describe(&context, handle)?;
    adjust(&context, &mut description)?;
    recorder.objects.memory.insert(recorder, handle, Memory::new(recorder, &context, description));
    Some(())
}

pub fn created(recorder: &Recorder, handle: ClMem, context: ClContext, host_pointer: usize) -> Option<()> {
    track(recorder, handle, context, |context, memory| {
        if memory.kind == MemoryKind::Buffer && memory.host_access == HostAccess::Address {
            memory.within = svm::find(context, host_pointer);
        }
        Some(())
    })
}

/// Memory that OpenGL or EGL owns.
pub fn shared_created(recorder: &Recorder, handle: ClMem, context: ClContext) -> Option<()> {
    track(recorder, handle, context, |_, memory| {
        memory.first_write = Some(WriteSource::Shared);
        Some(())
    })
}

pub fn sub_buffer_created(
    recorder: &Recorder,
    driver: &crate::abi::Driver,
    handle: ClMem,
    parent: ClMem,
) -> Option<()> {
    track(recorder, handle, driver.memory_info(handle, CL_MEM_CONTEXT).value().ok()?, |_, memory| {
        memory.within =
            Some((recorder.objects.memory.get(parent)?, driver.memory_info(handle, CL_MEM_OFFSET).value().ok()?));
        memory.inherit_host_access();
        Some(())
    })
}

pub fn image_created(recorder: &Recorder, handle: ClMem, context: ClContext, shape: &cl_image_desc) -> Option<()> {
    track(recorder, handle, context, |_, memory| {
        if shape.num_mip_levels > 1 || shape.num_samples > 0 {
            memory.source = Err("it uses a mipmapped or multi-sample image");
        }
        let (MemoryKind::Image(image), false) = (&mut memory.kind, shape.buffer.is_null()) else { return Some(()) };
        let parent = recorder.objects.memory.get(ClMem(shape.buffer as usize))?;
        image.row_pitch = match parent.kind {
            MemoryKind::Image(other) => other.row_pitch,
            _ if image.rows() > 1 => image.row_pitch.max(shape.image_row_pitch as u64),
            _ => image.row_pitch,
        };
        memory.size = (image.row_pitch * image.rows()).min(parent.size);
        // The bytes between its rows can be read only through the buffer.
        if image.row_pitch != image.row_size() {
            memory.source = parent.source;
        }
        memory.within = Some((parent, 0));
        memory.inherit_host_access();
        Some(())
    })
}

impl Description {
    /// Not every driver shows a parent's limits in the flags of what is made from it.
    fn inherit_host_access(&mut self) {
        if let Some((parent, _)) = &self.within
            && let Ok(Source::Buffer { host_can_read: false, .. } | Source::Image { host_can_read: false, .. }) =
                parent.source
            && let Ok(Source::Buffer { host_can_read, .. } | Source::Image { host_can_read, .. }) = &mut self.source
        {
            *host_can_read = false;
        }
    }
}

pub fn pipe_created(
    recorder: &Recorder,
    handle: ClMem,
    context: ClContext,
    flags: u64,
    packet_size: u32,
    max_packets: u32,
) -> Option<()> {
    let pipe = Description {
        kind: MemoryKind::Pipe { packet_size, max_packets },
        flags,
        size: 0,
        within: None,
        host_access: HostAccess::None,
        host_pointer: None,
        source: Err("the host cannot read a pipe"),
        first_write: None,
    };
    recorder.objects.memory.insert(
        recorder,
        handle,
        Memory::new(recorder, &recorder.objects.contexts.get(context)?, pipe),
    );
    Some(())
}
