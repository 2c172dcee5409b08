//! Kernels, with what the app has set for their next launch.

use std::cell::RefCell;
use std::sync::Arc;

use opencl_sys::*;
use parking_lot::Mutex;
use trace_format::model::{self, Id, ObjectId, UsmKind};

use super::argument::Argument;
use super::program::Program;
use super::table::Tracked;
use crate::abi::types::{ClKernel, ClProgram};
use crate::recorder::Recorder;

/// What `clSetKernelExecInfo` has declared.
#[derive(Clone, Default)]
pub struct Declared {
    pub svm_pointers: Vec<usize>,
    pub usm_pointers: Vec<usize>,
    /// Kinds of which the kernel may reach every allocation.
    pub indirect_usm: Vec<UsmKind>,
}

pub struct Kernel {
    pub id: Id<model::Kernel>,
    pub handle: ClKernel,
    pub program: Arc<Program>,
    pub name: Arc<str>,
    pub arguments: Vec<Argument>,
    pub declared: Mutex<Declared>,
}

impl Tracked for Kernel {
    const LIVES_ON_IN_OTHERS: bool = false;

    fn id(&self) -> Option<ObjectId> {
        Some(self.id.erased())
    }
}

fn track(recorder: &Recorder, handle: ClKernel, program: Arc<Program>, original: Option<&Kernel>) -> Option<()> {
    let info = |name| program.context.driver.kernel_info(handle, name);
    let (name, count) = (info(CL_KERNEL_FUNCTION_NAME).text().ok()?, info(CL_KERNEL_NUM_ARGS).value::<u32>().ok()?);
    let arguments =
        original.map_or_else(|| vec![Argument::default(); count as usize], |original| original.arguments.clone());
    let declared = Mutex::new(original.map(|original| original.declared.lock().clone()).unwrap_or_default());
    let id = recorder.sink.create(model::Kernel {
        program: program.id,
        name: name.clone(),
        cloned_from: original.map(|original| original.id),
    });
    recorder.objects.kernels.insert(
        recorder,
        handle,
        Kernel { id, handle, program, name: name.into(), arguments, declared },
    );
    Some(())
}

pub fn created(recorder: &Recorder, handle: ClKernel, program: ClProgram) -> Option<()> {
    track(recorder, handle, recorder.objects.programs.get(program)?, None)
}

/// `handles` may be longer than the number of kernels made.
pub fn all_created(recorder: &Recorder, handles: &[ClKernel], program: ClProgram) -> Option<()> {
    let count = recorder.objects.programs.get(program)?.context.driver.kernel_count(program).ok()?;
    handles.iter().take(count as usize).try_for_each(|&handle| created(recorder, handle, program))
}

pub fn cloned(recorder: &Recorder, handle: ClKernel, original: ClKernel) -> Option<()> {
    let original = recorder.objects.kernels.get(original)?;
    track(recorder, handle, original.program.clone(), Some(&original))
}

thread_local! {
    /// The kernel that this thread last set an argument of, and the table's generation then.
    static RECENT: RefCell<Option<(Arc<Kernel>, u64)>> = const { RefCell::new(None) };
}

#[inline]
fn change(recorder: &Recorder, handle: ClKernel, index: u32, edit: impl Fn(&Argument)) {
    let kernels = &recorder.objects.kernels;
    let generation = kernels.generation();
    let edit = |kernel: &Kernel| kernel.arguments.get(index as usize).map(&edit);
    let cached = RECENT.try_with(|recent| {
        let mut recent = recent.borrow_mut();
        if !matches!(&*recent, Some((kernel, then)) if kernel.handle == handle && *then == generation) {
            *recent = kernels.get(handle).map(|kernel| (kernel, generation));
        }
        recent.as_ref().and_then(|(kernel, _)| edit(kernel))
    });
    // Exit handlers run after a thread's locals are gone.
    if cached.is_err() {
        kernels.get(handle).as_deref().map(edit);
    }
}

#[inline]
pub fn set_bytes(recorder: &Recorder, handle: ClKernel, index: u32, size: usize, value: &[u8]) {
    change(recorder, handle, index, |argument| argument.set_bytes(size, value, recorder.sink.next_object()));
}

pub fn set_pointer(recorder: &Recorder, handle: ClKernel, index: u32, pointer: usize) {
    change(recorder, handle, index, |argument| argument.set_pointer(pointer));
}

pub fn set_exec_info(recorder: &Recorder, handle: ClKernel, name: u32, value: &[u8]) {
    let Some(kernel) = recorder.objects.kernels.get(handle) else { return };
    let mut declared = kernel.declared.lock();
    let kind = match name {
        CL_KERNEL_EXEC_INFO_SVM_PTRS => return declared.svm_pointers = bytemuck::pod_collect_to_vec(value),
        CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL => return declared.usm_pointers = bytemuck::pod_collect_to_vec(value),
        CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL => UsmKind::Host,
        CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL => UsmKind::Device,
        CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL => UsmKind::Shared,
        _ => return,
    };
    declared.indirect_usm.retain(|&other| other != kind);
    declared.indirect_usm.extend(value.iter().any(|&byte| byte != 0).then_some(kind));
}
