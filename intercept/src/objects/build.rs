//! Builds, compiles and links. Each is recorded before the driver sees it, since the driver may call
//! back, and the app launch a kernel, before the call returns.

use std::ffi::CString;
use std::sync::{Arc, OnceLock};

use opencl_sys::*;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use trace_format::model::{BuildLog, Compilation, Header, Id, Parameter, Recipe, Record};
use trace_format::opencl::options::{self, ARGUMENT_INFO};

use super::Context;
use super::device::Device;
use super::function::Function;
use super::program::{Origin, Program};
use crate::abi::Call;
use crate::abi::types::{ClContext, ClDevice, ClProgram, Notify, Out, Reply, Status, Text};
use crate::capture::Resource;
use crate::recipe::find_includes;
use crate::recorder::Recorder;

/// Whether a program's language has program-scope variables.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Language {
    WithoutVariables,
    /// OpenCL C 3.0, IL or a foreign binary: only a device that reports them can have them.
    VariablesOptional,
    /// OpenCL C 2.0, which PoCL 3.1 compiles with variables that it does not report.
    WithVariables,
}

const LONGEST_LOG: usize = 1 << 20;

type DeviceAndName = (ClDevice, Arc<str>);

/// A program as built for one device.
pub struct Build {
    pub recipe: Id<Recipe>,
    pub language: Language,
    option_added: bool,
    /// The build that this one's binary came from.
    pub origin: Option<Arc<Build>>,
    pub functions: Mutex<FxHashMap<DeviceAndName, Arc<Function>>>,
    /// Every kernel's parameters, kept for a program made from this build's binary, which may not give them.
    pub signatures: OnceLock<FxHashMap<String, Vec<Option<Parameter>>>>,
    pub variables: Arc<Resource>,
}

impl Build {
    pub fn new(recipe: Id<Recipe>) -> Self {
        let (functions, signatures) = Default::default();
        let variables = Resource::new(recipe.erased());
        Self {
            recipe,
            language: Language::VariablesOptional,
            option_added: false,
            origin: None,
            functions,
            signatures,
            variables,
        }
    }
}

fn language(program: &Program, origin: Option<&Build>, options: &[u8]) -> Language {
    let chosen = options::values(options, "-cl-std=").pop().unwrap_or_default().to_ascii_uppercase();
    match (&program.origin, origin) {
        (_, Some(origin)) => origin.language,
        (Origin::Source(_), _) if chosen.starts_with(b"CL2") => Language::WithVariables,
        (Origin::Source(_), _) if !options::chooses_newer_language(options) => Language::WithoutVariables,
        _ => Language::VariablesOptional,
    }
}

/// First, where no unfinished option of the app's can take it as its value.
fn with_argument_info(options: &[u8]) -> CString {
    let separator: &[u8] = if options.is_empty() { b"" } else { b" " };
    CString::new([ARGUMENT_INFO.as_bytes(), separator, options].concat()).expect("options hold no NUL")
}

/// Those named that the context has, without showing the driver a handle that may be invalid.
fn chosen_devices(context: &Context, named: &[ClDevice]) -> Vec<Arc<Device>> {
    let chosen: Vec<_> = context.devices.iter().filter(|device| named.contains(&device.handle)).cloned().collect();
    if chosen.is_empty() { context.devices.clone() } else { chosen }
}

/// `clBuildProgram`, or with `embedded` headers `clCompileProgram`.
pub fn build(
    recorder: &'static Recorder,
    call: &Call<Status>,
    handle: ClProgram,
    devices: &[ClDevice],
    options: &[u8],
    embedded: Option<Vec<(&[u8], &ClProgram)>>,
    forward_with: impl FnOnce(Text) -> Status,
) -> Status {
    let Some(program) = recorder.objects.programs.get(handle) else { return call.forward() };
    // The layer's events may hold kernels, which keep a program from being built again.
    program.context.tidy(recorder);
    let compilation = compilation(recorder, &program, options, embedded.as_deref().unwrap_or_default());
    let recipe = if embedded.is_some() { Recipe::Compile(compilation) } else { Recipe::Build(compilation) };
    let devices = chosen_devices(&program.context, devices);
    let option_added =
        devices.iter().all(|device| device.has_argument_info) && !matches!(program.origin, Origin::BuiltIn);
    let before = program.builds.lock().clone();
    for device in &devices {
        let origin = match &program.origin {
            Origin::Binaries(origins) => {
                origins.iter().find(|(other, _)| *other == device.handle).map(|(_, build)| build.clone())
            }
            Origin::Source(_) | Origin::Il | Origin::BuiltIn | Origin::Link => None,
        };
        let language = language(&program, origin.as_deref(), options);
        let build = Build { language, option_added, origin, ..Build::new(recorder.sink.create(recipe.clone())) };
        program.builds.lock().insert(device.handle, Arc::new(build));
    }
    let status =
        if option_added { call.forwarded(forward_with(with_argument_info(options).as_ptr())) } else { call.forward() };
    let attempted = [
        CL_SUCCESS,
        CL_BUILD_PROGRAM_FAILURE,
        CL_COMPILE_PROGRAM_FAILURE,
        CL_INVALID_BUILD_OPTIONS,
        CL_INVALID_COMPILER_OPTIONS,
    ];
    if !attempted.contains(&status) {
        *program.builds.lock() = before;
    } else {
        devices.iter().for_each(|device| record_log(recorder, &program, device));
    }
    status
}

fn record_log(recorder: &Recorder, program: &Program, device: &Device) {
    let info = |name| program.context.driver.build_info(program.handle, device.handle, name);
    let Ok(status @ (CL_BUILD_SUCCESS | CL_BUILD_ERROR)) = info(CL_PROGRAM_BUILD_STATUS).value() else { return };
    let log = info(CL_PROGRAM_BUILD_LOG).text().unwrap_or_default();
    let text: String = log.trim().chars().take(LONGEST_LOG).collect();
    let failed = status == CL_BUILD_ERROR;
    if failed || !text.is_empty() {
        recorder.sink.append(&Record::BuildLog(BuildLog { program: program.id, device: device.id, failed, text }));
    }
}

fn compilation(
    recorder: &Recorder,
    program: &Program,
    options: &[u8],
    embedded: &[(&[u8], &ClProgram)],
) -> Compilation {
    fn source(program: &Program) -> Option<&[u8]> {
        if let Origin::Source(text) = &program.origin { Some(text) } else { None }
    }
    let headers: Vec<_> =
        embedded.iter().filter_map(|&(name, &header)| Some((name, recorder.objects.programs.get(header)?))).collect();
    let headers: Vec<_> = headers.iter().filter_map(|(name, header)| Some((*name, source(header)?))).collect();
    let store = |text: &[u8]| recorder.sink.store_text(text);
    Compilation {
        input: program.recipe,
        options: options.into(),
        constants: program.constants.lock().clone(),
        embedded: headers.iter().map(|(name, text)| Header { path: name.to_vec(), text: store(text) }).collect(),
        includes: source(program).map(|text| find_includes(text, &headers, options, store)).unwrap_or_default(),
    }
}

/// A link whose program does not exist yet.
pub struct Link {
    recorder: &'static Recorder,
    context: Arc<Context>,
    options: Option<CString>,
    builds: FxHashMap<ClDevice, Arc<Build>>,
    tracked: std::sync::Once,
}

impl Link {
    pub fn new(
        recorder: &'static Recorder,
        context: ClContext,
        devices: &[ClDevice],
        options: &[u8],
        inputs: &[ClProgram],
    ) -> Option<Self> {
        let context = recorder.objects.contexts.get(context)?;
        let programs: Vec<_> =
            inputs.iter().map(|&input| recorder.objects.programs.get(input)).collect::<Option<_>>()?;
        let devices = chosen_devices(&context, devices);
        let option_added = devices.iter().all(|device| device.platform.links_with_argument_info);
        let link = |device: &Arc<Device>| {
            let inputs: Vec<_> = programs.iter().map(|program| program.build_for(device)).collect();
            let recipe =
                Recipe::Link { inputs: inputs.iter().map(|input| input.recipe).collect(), options: options.into() };
            let language = inputs.iter().map(|input| input.language).max().unwrap_or(Language::WithoutVariables);
            (device.handle, Arc::new(Build { language, option_added, ..Build::new(recorder.sink.create(recipe)) }))
        };
        let builds = devices.iter().map(link).collect();
        Some(Self {
            recorder,
            context,
            options: option_added.then(|| with_argument_info(options)),
            builds,
            tracked: std::sync::Once::new(),
        })
    }

    fn track(&self, handle: ClProgram) {
        if let Some(first) = self.builds.values().next().filter(|_| handle.0 != 0) {
            self.tracked.call_once(|| {
                let program = Program::track(self.recorder, handle, self.context.clone(), first.recipe, Origin::Link);
                program.builds.lock().clone_from(&self.builds);
            });
        }
    }
}

pub fn link(
    call: &Call<ClProgram>,
    link: Option<Link>,
    options: Text,
    notify: Notify<ClProgram>,
    data: Out,
    forward_with: impl FnOnce(Text, Notify<ClProgram>, Out) -> ClProgram,
) -> ClProgram {
    type Notified = (Arc<Link>, unsafe extern "C" fn(ClProgram, Out), Out);
    unsafe extern "C" fn linked(program: ClProgram, notified: Out) {
        // SAFETY: `notified` is the leaked box below, and the rest is the app's own callback.
        unsafe {
            let (link, notify, data) = &*notified.cast::<Notified>();
            Recorder::guarded(|| link.track(program));
            notify(program, *data);
        }
    }
    let Some(link) = link.map(Arc::new) else { return call.forward() };
    let options = link.options.as_ref().map_or(options, |options| options.as_ptr());
    let program = call.forwarded(match notify {
        // Leaked, since a driver may call back once for each device.
        Some(notify) => forward_with(
            options,
            Some(linked),
            Box::into_raw(Box::<Notified>::new((link.clone(), notify, data))).cast(),
        ),
        None => forward_with(options, None, data),
    });
    link.track(program);
    if let Some(linked) = link.recorder.objects.programs.get(program) {
        let devices = link.context.devices.iter().filter(|device| link.builds.contains_key(&device.handle));
        devices.for_each(|device| record_log(link.recorder, &linked, device));
    }
    program
}

/// Hides the layer's option from `CL_PROGRAM_BUILD_OPTIONS`.
///
/// # Safety
/// `reply` is the app's.
pub unsafe fn info(
    recorder: &Recorder,
    call: &Call<Status>,
    handle: ClProgram,
    device: ClDevice,
    name: u32,
    reply: Reply,
) -> Status {
    let added = |program: &Arc<Program>| program.builds.lock().values().any(|build| build.option_added);
    if name == CL_PROGRAM_BUILD_OPTIONS
        && recorder.objects.programs.get(handle).filter(added).is_some()
        && let Ok(answer) = call.next.build_info(handle, device, name).list::<u8>()
        && let Some(rest) = answer.strip_prefix(ARGUMENT_INFO.as_bytes())
    {
        // SAFETY: by the contract above.
        return unsafe { reply.give(rest.strip_prefix(b" ").unwrap_or(rest)) };
    }
    call.forward()
}
