//! What a kernel function declares. It is asked for once in each build, at the function's first launch.

use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use opencl_sys::*;
use trace_format::model::{self, HiddenState, Id, Parameter};
use trace_format::opencl::{Properties, WORK_GROUP_PROPERTIES};

use super::build::{Build, Language};
use super::device::Device;
use super::kernel::Kernel;
use super::program::Program;
use crate::abi::Driver;
use crate::abi::types::ClKernel;
use crate::capture::Resource;
use crate::recorder::Recorder;

pub struct Function {
    pub id: Id<model::Function>,
    pub parameters: Vec<Option<Parameter>>,
    /// For parameters that the driver does not describe: whether each takes a buffer.
    probed: Vec<OnceLock<bool>>,
    pub variables: Option<(HiddenState, Arc<Resource>)>,
    pub largest_work_group: Option<u64>,
    pub needs_uniform_groups: bool,
    /// The launches so far of all kernels with this name.
    pub launches: Arc<AtomicU64>,
    /// The layer once gave up waiting for it, and does not wait for it again.
    pub outlasts_patience: AtomicBool,
}

impl Function {
    pub fn of(recorder: &Recorder, kernel: &Kernel, device: &Device) -> Arc<Self> {
        let build = kernel.program.build_for(device);
        let key = (device.handle, kernel.name.clone());
        if let Some(known) = build.functions.lock().get(&key) {
            return known.clone();
        }
        let function = Arc::new(Self::describe(recorder, kernel, device, &build));
        build.functions.lock().entry(key).or_insert(function).clone()
    }

    fn describe(recorder: &Recorder, kernel: &Kernel, device: &Device, build: &Build) -> Self {
        let driver = kernel.program.context.driver;
        let mut parameters = parameters(driver, kernel.handle);
        let mut origins = std::iter::successors(build.origin.as_deref(), |build| build.origin.as_deref());
        if parameters.contains(&None)
            && let Some(declared) = origins
                .find_map(|origin| origin.signatures.get()?.get(&*kernel.name).filter(|all| !all.contains(&None)))
        {
            parameters.clone_from(declared);
        }
        let work_group = Properties::gather(WORK_GROUP_PROPERTIES, |code| {
            driver.work_group_info(kernel.handle, device.handle, code).property()
        });
        let size = || {
            driver
                .build_info(kernel.program.handle, device.handle, CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE)
                .value::<usize>()
        };
        let reported = build.language != Language::WithoutVariables && size().is_ok_and(|size| size > 0);
        let possible = reported || build.language == Language::WithVariables && !device.reports_variables;
        Self {
            probed: vec![OnceLock::new(); parameters.len()],
            variables: possible
                .then(|| (HiddenState::Variables { build: build.recipe, reported }, build.variables.clone())),
            largest_work_group: work_group.number(CL_KERNEL_WORK_GROUP_SIZE),
            needs_uniform_groups: build.language == Language::WithoutVariables,
            outlasts_patience: AtomicBool::new(false),
            launches: recorder.numbering.launches_of(&kernel.name),
            id: recorder.sink.create(model::Function {
                name: kernel.name.to_string(),
                recipe: build.recipe,
                parameters: parameters.clone(),
                work_group,
            }),
            parameters,
        }
    }

    /// The last resort, for Intel's binaries: the same probe crashes Oclgrind and rusticl, which do give
    /// argument info.
    pub fn takes_buffer(&self, kernel: &Kernel, index: usize) -> bool {
        let probe = || {
            let driver = kernel.program.context.driver;
            driver
                .new_kernel(kernel.program.handle, &kernel.name)
                .is_ok_and(|own| driver.takes_null(own.handle, index as u32))
        };
        let known = &self.probed[index];
        known.get().copied().unwrap_or_else(|| {
            let answer = probe();
            *known.get_or_init(|| answer)
        })
    }
}

fn parameters(driver: &Driver, kernel: ClKernel) -> Vec<Option<Parameter>> {
    let parameter = |index| {
        let info = |name| driver.argument_info(kernel, index, name);
        Some(Parameter {
            address_qualifier: info(CL_KERNEL_ARG_ADDRESS_QUALIFIER).value().ok()?,
            type_name: info(CL_KERNEL_ARG_TYPE_NAME).text().ok()?,
            name: info(CL_KERNEL_ARG_NAME).text().unwrap_or_default(),
            access_qualifier: info(CL_KERNEL_ARG_ACCESS_QUALIFIER).value().unwrap_or(CL_KERNEL_ARG_ACCESS_NONE),
            type_qualifiers: info(CL_KERNEL_ARG_TYPE_QUALIFIER).value().unwrap_or(0),
        })
    };
    (0..driver.kernel_info(kernel, CL_KERNEL_NUM_ARGS).value().unwrap_or(0u32)).map(parameter).collect()
}

impl Build {
    pub fn keep_signatures(&self, program: &Program) {
        let driver = program.context.driver;
        if self.signatures.get().is_none()
            && let Ok(names) = driver.program_info(program.handle, CL_PROGRAM_KERNEL_NAMES).text()
        {
            let signature = |name: &str| {
                Some((name.into(), parameters(driver, driver.new_kernel(program.handle, name).ok()?.handle)))
            };
            let _ = self.signatures.set(names.split(';').filter_map(signature).collect());
        }
    }
}
