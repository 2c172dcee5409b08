//! Kernels and their arguments. Setting one is the commonest call of all, so it only keeps the bytes;
//! what they mean is worked out at the launch.

use std::cell::RefCell;
use std::sync::Arc;

use opencl_sys::*;
use parking_lot::Mutex;
use smallvec::SmallVec;
use trace_format::model::{self, Id, ObjectId, UsmKind};

use super::program::Program;
use super::table::Tracked;
use crate::abi::types::{ClKernel, ClProgram};
use crate::recorder::Recorder;

#[derive(Clone, Default)]
pub enum Setting {
    #[default]
    Unset,
    /// A handle among them can only be that of an object with an id below `before`.
    Bytes {
        bytes: SmallVec<[u8; 16]>,
        before: u64,
    },
    /// A null value: local memory, or a null buffer.
    Size(usize),
    Pointer(usize),
}

#[derive(Clone, Default)]
pub struct Settings {
    pub args: Vec<Setting>,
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
    pub settings: Mutex<Settings>,
}

impl Tracked for Kernel {
    fn id(&self) -> Option<ObjectId> {
        Some(self.id.erased())
    }
}

fn track(recorder: &Recorder, handle: ClKernel, program: Arc<Program>, original: Option<&Kernel>) -> Option<()> {
    let info = |name| program.context.driver.kernel_info(handle, name);
    let (name, count) = (info(CL_KERNEL_FUNCTION_NAME).text().ok()?, info(CL_KERNEL_NUM_ARGS).value::<u32>().ok()?);
    let unset = || Settings { args: vec![Setting::Unset; count as usize], ..Settings::default() };
    let settings = Mutex::new(original.map_or_else(unset, |original| original.settings.lock().clone()));
    let id = recorder.sink.create(model::Kernel {
        program: program.id,
        name: name.clone(),
        cloned_from: original.map(|original| original.id),
    });
    recorder.objects.kernels.insert(handle, Kernel { id, handle, program, name: name.into(), settings });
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
fn change(recorder: &Recorder, handle: ClKernel, edit: impl Fn(&mut Settings)) {
    let kernels = &recorder.objects.kernels;
    let generation = kernels.generation();
    let cached = RECENT.try_with(|recent| {
        let mut recent = recent.borrow_mut();
        if !matches!(&*recent, Some((kernel, then)) if kernel.handle == handle && *then == generation) {
            *recent = kernels.get(handle).map(|kernel| (kernel, generation));
        }
        if let Some((kernel, _)) = &*recent {
            edit(&mut kernel.settings.lock());
        }
    });
    // Exit handlers run after a thread's locals are gone.
    if cached.is_err()
        && let Some(kernel) = kernels.get(handle)
    {
        edit(&mut kernel.settings.lock());
    }
}

#[inline]
pub fn set_bytes(recorder: &Recorder, handle: ClKernel, index: u32, size: usize, value: &[u8]) {
    let now = recorder.sink.next_object();
    change(recorder, handle, |settings| match settings.args.get_mut(index as usize) {
        Some(Setting::Bytes { bytes, before }) if bytes.len() == value.len() => {
            bytes.copy_from_slice(value);
            *before = now;
        }
        Some(arg) if value.is_empty() => *arg = Setting::Size(size),
        Some(arg) => *arg = Setting::Bytes { bytes: SmallVec::from_slice(value), before: now },
        None => {}
    });
}

pub fn set_pointer(recorder: &Recorder, handle: ClKernel, index: u32, pointer: usize) {
    change(recorder, handle, |settings| {
        if let Some(arg) = settings.args.get_mut(index as usize) {
            *arg = Setting::Pointer(pointer);
        }
    });
}

pub fn set_exec_info(recorder: &Recorder, handle: ClKernel, name: u32, value: &[u8]) {
    let indirect = |settings: &mut Settings, kind| {
        settings.indirect_usm.retain(|&other| other != kind);
        settings.indirect_usm.extend(value.iter().any(|&byte| byte != 0).then_some(kind));
    };
    change(recorder, handle, |settings| match name {
        CL_KERNEL_EXEC_INFO_SVM_PTRS => settings.svm_pointers = bytemuck::pod_collect_to_vec(value),
        CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL => settings.usm_pointers = bytemuck::pod_collect_to_vec(value),
        CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL => indirect(settings, UsmKind::Host),
        CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL => indirect(settings, UsmKind::Device),
        CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL => indirect(settings, UsmKind::Shared),
        _ => {}
    });
}
