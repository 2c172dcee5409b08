use std::sync::Arc;

use opencl_sys::{CL_PROGRAM_BINARIES, CL_PROGRAM_BINARY_SIZES, CL_PROGRAM_DEVICES};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use trace_format::Hash;
use trace_format::model::{self, Binary, Id, ObjectId, Recipe};

use super::Context;
use super::build::Build;
use super::device::Device;
use super::table::Tracked;
use crate::abi::types::{ClContext, ClDevice, ClProgram, Reply, array};
use crate::recorder::Recorder;

pub enum Origin {
    Source(Vec<u8>),
    /// With the builds that the binaries came from, where this run made them.
    Binaries(Vec<(ClDevice, Arc<Build>)>),
    Il,
    BuiltIn,
    Link,
}

pub struct Program {
    pub id: Id<model::Program>,
    pub handle: ClProgram,
    pub context: Arc<Context>,
    pub recipe: Id<Recipe>,
    pub origin: Origin,
    pub constants: Mutex<Vec<(u32, Vec<u8>)>>,
    /// The latest for each device.
    pub builds: Mutex<FxHashMap<ClDevice, Arc<Build>>>,
}

/// The builds whose binaries the app has asked for, by the hash of those bytes.
#[derive(Default)]
pub struct Binaries(Mutex<FxHashMap<Hash, Arc<Build>>>);

impl Tracked for Program {
    fn id(&self) -> Option<ObjectId> {
        Some(self.id.erased())
    }
}

impl Program {
    pub fn track(
        recorder: &Recorder,
        handle: ClProgram,
        context: Arc<Context>,
        recipe: Id<Recipe>,
        origin: Origin,
    ) -> Arc<Self> {
        let id = recorder.sink.create(model::Program { context: context.id, recipe });
        let (constants, builds) = Default::default();
        recorder.objects.programs.insert(
            recorder,
            handle,
            Self { id, handle, context, recipe, origin, constants, builds },
        )
    }

    /// The program as it stands for a device. Some kinds need no build.
    pub fn build_for(&self, device: &Device) -> Arc<Build> {
        let mut builds = self.builds.lock();
        let own_or_parents = std::iter::successors(Some(device), |device| device.parent.as_deref())
            .find_map(|device| builds.get(&device.handle));
        // PoCL runs on a device what was built for any of its parts.
        let found = own_or_parents.or_else(|| builds.values().next()).cloned();
        found.unwrap_or_else(|| builds.entry(device.handle).or_insert(Arc::new(Build::new(self.recipe))).clone())
    }
}

fn track(recorder: &Recorder, handle: ClProgram, context: ClContext, recipe: Recipe, origin: Origin) -> Option<()> {
    Program::track(recorder, handle, recorder.objects.contexts.get(context)?, recorder.sink.create(recipe), origin);
    Some(())
}

pub fn from_source(recorder: &Recorder, handle: ClProgram, context: ClContext, text: Vec<u8>) -> Option<()> {
    track(recorder, handle, context, Recipe::Source(recorder.sink.store_text(&text)), Origin::Source(text))
}

pub fn from_il(recorder: &Recorder, handle: ClProgram, context: ClContext, il: &[u8]) -> Option<()> {
    track(recorder, handle, context, Recipe::Il(recorder.sink.store_text(il)), Origin::Il)
}

pub fn built_in(recorder: &Recorder, handle: ClProgram, context: ClContext, names: &[u8]) -> Option<()> {
    track(recorder, handle, context, Recipe::BuiltIn(String::from_utf8_lossy(names).into()), Origin::BuiltIn)
}

pub fn from_binaries(
    recorder: &Recorder,
    handle: ClProgram,
    context: ClContext,
    devices: &[ClDevice],
    binaries: &[&[u8]],
) -> Option<()> {
    let driver = recorder.objects.contexts.get(context)?.driver;
    let (mut recorded, mut origins) = (Vec::new(), Vec::new());
    for (&device, bytes) in devices.iter().zip(binaries) {
        let bytes = recorder.sink.store_text(bytes);
        let origin = recorder.objects.binaries.0.lock().get(&bytes.hash).cloned();
        let id = recorder.objects.devices.get(recorder, driver, device)?.id;
        recorded.push(Binary { device: id, bytes, origin: origin.as_ref().map(|build| build.recipe) });
        origins.extend(origin.map(|build| (device, build)));
    }
    track(recorder, handle, context, Recipe::Binaries(recorded), Origin::Binaries(origins))
}

pub fn specialised(recorder: &Recorder, handle: ClProgram, id: u32, value: &[u8]) {
    if let Some(program) = recorder.objects.programs.get(handle) {
        let mut constants = program.constants.lock();
        constants.retain(|(other, _)| *other != id);
        constants.push((id, value.into()));
    }
}

/// Notes where binaries came from, so that a program made from them keeps its source.
///
/// # Safety
/// `reply` is the app's, and the driver has just filled it.
pub unsafe fn answered(recorder: &Recorder, handle: ClProgram, name: u32, reply: Reply) -> Option<()> {
    let program = (name == CL_PROGRAM_BINARIES).then(|| recorder.objects.programs.get(handle))??;
    let driver = program.context.driver;
    let devices: Vec<ClDevice> = driver.program_info(handle, CL_PROGRAM_DEVICES).list().ok()?;
    let sizes: Vec<usize> = driver.program_info(handle, CL_PROGRAM_BINARY_SIZES).list().ok()?;
    // SAFETY: by the contract above, each of these pointers is null or has a binary of that size.
    let binaries = unsafe {
        array(reply.value.cast::<*const u8>(), sizes.len()).iter().zip(sizes).map(|(&bytes, size)| array(bytes, size))
    };
    for (device, bytes) in devices.into_iter().zip(binaries).filter(|(_, bytes)| !bytes.is_empty()) {
        let build = program.build_for(&*recorder.objects.devices.get(recorder, driver, device)?);
        build.keep_signatures(&program);
        recorder.objects.binaries.0.lock().entry(Hash::of(bytes)).or_insert(build);
    }
    Some(())
}
