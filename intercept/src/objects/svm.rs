//! Allocations that the app knows by address: SVM, and Intel's USM.

use std::sync::{Arc, OnceLock};

use opencl_sys::{CL_MEM_SVM_FINE_GRAIN_BUFFER, CL_SUCCESS};
use trace_format::model::{MemoryKind, Record, UsmKind, WriteSource};

use super::Context;
use super::memory::{Description, HostAccess, Memory};
use crate::abi::Call;
use crate::abi::types::{ClContext, Enqueue, Out, Status};
use crate::capture::transfer;
use crate::driver::{Owned, Source};
use crate::recorder::Recorder;

/// Held while a read of the layer's may be pending. The app knows nothing of those, and may free an
/// allocation that no kernel of its own still uses; then the free waits for the last holder.
#[derive(Default)]
pub struct Lease(OnceLock<(Owned<ClContext>, &'static crate::abi::Driver, Source)>);

impl Drop for Lease {
    fn drop(&mut self) {
        // SAFETY: the app has freed this pointer, and the call was held back until now.
        unsafe {
            match self.0.get() {
                Some((context, driver, Source::Svm { address })) => driver.clSVMFree(context.handle, *address as Out),
                Some((context, _, Source::Usm { address, functions })) => {
                    _ = functions.clMemFreeINTEL(context.handle, *address as Out)
                }
                Some((.., Source::Buffer { .. } | Source::Image { .. })) | None => {}
            }
        }
    }
}

/// The allocation that `pointer` points into, or just past, and how far.
pub fn find(context: &Context, pointer: usize) -> Option<(Arc<Memory>, u64)> {
    let pointers = context.pointers.read();
    let (start, memory) = pointers.range(..=pointer).next_back()?;
    let offset = (pointer - start) as u64;
    (offset <= memory.size).then(|| (memory.clone(), offset))
}

fn track(
    recorder: &Recorder,
    call: &Call<Out>,
    context: ClContext,
    size: usize,
    flags: u64,
    usm: Option<UsmKind>,
) -> Out {
    let pointer = call.forward();
    let address = pointer as usize;
    let Some(context) = recorder.objects.contexts.get(context).filter(|_| address != 0) else { return pointer };
    let Some(device) = context.devices.first() else { return pointer };
    let (kind, source) = match usm {
        Some(kind) => (
            MemoryKind::Usm { address: address as u64, kind },
            Source::Usm { address, functions: &device.platform.extensions },
        ),
        None => (MemoryKind::Svm { address: address as u64 }, Source::Svm { address }),
    };
    let host_access = match usm {
        Some(UsmKind::Device) if !device.is_cpu => HostAccess::None,
        Some(UsmKind::Host | UsmKind::Shared) => HostAccess::Shared,
        None if flags & CL_MEM_SVM_FINE_GRAIN_BUFFER != 0 => HostAccess::Shared,
        Some(UsmKind::Device) | None => HostAccess::Address,
    };
    let description = Description {
        kind,
        flags,
        size: size as u64,
        within: None,
        host_access,
        host_pointer: None,
        source: Ok(source),
        first_write: None,
    };
    let memory = Memory::new(recorder, &context, description);
    if host_access == HostAccess::Shared {
        memory.record_write(recorder, WriteSource::Shared);
    }
    recorder.sink.name(memory.id.erased(), address);
    context.pointers.write().insert(address, Arc::new(memory));
    pointer
}

pub fn allocate(recorder: &Recorder, call: &Call<Out>, context: ClContext, size: usize, flags: u64) -> Out {
    track(recorder, call, context, size, flags, None)
}

pub fn allocate_unified(recorder: &Recorder, call: &Call<Out>, context: ClContext, size: usize, kind: UsmKind) -> Out {
    track(recorder, call, context, size, 0, Some(kind))
}

fn forget(recorder: &Recorder, context: &Context, pointer: usize) -> Option<Arc<Memory>> {
    let memory = context.pointers.write().remove(&pointer)?;
    recorder.sink.append(&Record::Released(memory.id.erased()));
    Some(memory)
}

/// Forgets the allocation. Returns `Some` if its lease will free it, and the app's call must not.
fn hold_back(recorder: &'static Recorder, context: ClContext, pointer: usize) -> Option<()> {
    let context = recorder.objects.contexts.get(context)?;
    let memory = forget(recorder, &context, pointer)?;
    context.flights.land_all(recorder, &context);
    let lease = memory.lease.as_ref().filter(|lease| Arc::strong_count(lease) > 1)?;
    lease.0.set((Owned::retain(context.driver, context.handle), context.driver, memory.source.ok()?)).ok()
}

pub fn free(recorder: &'static Recorder, call: &Call<()>, context: ClContext, pointer: usize) {
    hold_back(recorder, context, pointer).unwrap_or_else(|| call.forward());
}

pub fn free_unified(recorder: &'static Recorder, call: &Call<Status>, context: ClContext, pointer: usize) -> Status {
    hold_back(recorder, context, pointer).map_or_else(|| call.forward(), |()| CL_SUCCESS)
}

/// The driver waits for every command that uses the allocation, the layer's too.
pub fn free_blocking(recorder: &Recorder, call: &Call<Status>, context: ClContext, pointer: usize) -> Status {
    recorder.objects.contexts.get(context).and_then(|context| forget(recorder, &context, pointer));
    call.forward()
}

/// With a function of its own to call, the app frees the pointers there, or keeps them.
pub fn enqueue_free(
    recorder: &'static Recorder,
    call: &Call<Status>,
    enqueue: Enqueue,
    pointers: &[usize],
    by_app: bool,
) -> Status {
    let Some(queue) = recorder.objects.queues.get(enqueue.queue) else { return call.forward() };
    if by_app {
        return transfer::host_function(recorder, call, enqueue, &[]);
    }
    // Before the driver, which may hand an address out again at once.
    let freed: Vec<_> =
        pointers.iter().filter_map(|pointer| queue.context.pointers.write().remove_entry(pointer)).collect();
    let status = transfer::touch(recorder, call, enqueue, &[]);
    if status == CL_SUCCESS {
        freed.iter().for_each(|(_, memory)| recorder.sink.append(&Record::Released(memory.id.erased())));
    } else {
        queue.context.pointers.write().extend(freed);
    }
    status
}
