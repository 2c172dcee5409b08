use std::ffi::c_void;
use std::ptr::{null, null_mut};

use opencl_sys::*;
use trace_format::model::Parameter;
use trace_format::opencl::{Properties, WORK_GROUP_PROPERTIES};

use super::{Context, Device, Error, Handle, Mem, Queue, Result, Sampler, Shared, c_string, check, list, text};

handle!(Program, clReleaseProgram);
handle!(Kernel, clReleaseKernel);

impl Context {
    pub fn program_from_source(&self, source: &[u8]) -> Result<Program> {
        let source = c_string(source);
        create!(clCreateProgramWithSource(self.handle, 1, &source.as_ptr(), null())).map(Program)
    }

    pub fn program_from_il(&self, il: &[u8]) -> Result<Program> {
        create!(clCreateProgramWithIL(self.handle, il.as_ptr().cast(), il.len())).map(Program)
    }

    pub fn program_from_binary(&self, binary: &[u8]) -> Result<Program> {
        create!(clCreateProgramWithBinary(
            self.handle,
            1,
            &self.device.handle,
            &binary.len(),
            &binary.as_ptr(),
            null_mut()
        ))
        .map(Program)
    }

    pub fn program_from_built_ins(&self, names: &str) -> Result<Program> {
        let names = c_string(names.as_bytes());
        create!(clCreateProgramWithBuiltInKernels(self.handle, 1, &self.device.handle, names.as_ptr())).map(Program)
    }

    pub fn build(&self, program: &Program, options: &[u8]) -> Result<()> {
        let options = c_string(options);
        call!(clBuildProgram(program.0, 1, &self.device.handle, options.as_ptr(), None, null_mut()))
    }

    pub fn compile(&self, program: &Program, options: &[u8], headers: &[(&[u8], Program)]) -> Result<()> {
        let options = c_string(options);
        let (names, programs): (Vec<_>, Vec<_>) =
            headers.iter().map(|(name, header)| (c_string(name), header.0)).unzip();
        let names: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
        let (device, count) = (&self.device.handle, headers.len() as u32);
        call!(clCompileProgram(
            program.0,
            1,
            device,
            options.as_ptr(),
            count,
            list(&programs),
            list(&names),
            None,
            null_mut()
        ))
    }

    /// A failed link comes with its log.
    pub fn link(&self, inputs: &[Program], options: &[u8]) -> std::result::Result<Program, (Error, String)> {
        let (options, inputs) = (c_string(options), inputs.iter().map(|input| input.0).collect::<Vec<_>>());
        let (device, count, mut status) = (&self.device.handle, inputs.len() as u32, CL_SUCCESS);
        let linked = raw!(clLinkProgram(
            self.handle,
            1,
            device,
            options.as_ptr(),
            count,
            list(&inputs),
            None,
            null_mut(),
            &mut status
        ));
        let program = linked.ok().filter(|handle| !handle.is_null()).map(Program);
        match (check("clLinkProgram", status), program) {
            (Ok(()), Some(program)) => Ok(program),
            (Ok(()), None) => Err((Error::missing("clLinkProgram"), String::new())),
            (Err(error), program) => Err((error, program.map(|program| self.build_log(&program)).unwrap_or_default())),
        }
    }

    pub fn build_log(&self, program: &Program) -> String {
        text(
            &cl3::program::get_program_build_data(program.0, self.device.handle, CL_PROGRAM_BUILD_LOG)
                .unwrap_or_default(),
        )
    }
}

impl Program {
    pub fn specialize(&self, id: u32, value: &[u8]) -> Result<()> {
        call!(clSetProgramSpecializationConstant(self.0, id, value.len(), value.as_ptr().cast()))
    }

    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let name = c_string(name.as_bytes());
        create!(clCreateKernel(self.0, name.as_ptr())).map(Kernel)
    }
}

impl Kernel {
    pub fn work_group(&self, device: Device) -> Properties {
        Properties::gather(WORK_GROUP_PROPERTIES, |query| {
            cl3::kernel::get_kernel_work_group_data(self.0, device.handle, query)
        })
    }

    /// One for each parameter; `None` where the driver will not say.
    pub fn parameters(&self) -> Result<Vec<Option<Parameter>>> {
        let mut count = 0u32;
        call!(clGetKernelInfo(self.0, CL_KERNEL_NUM_ARGS, size_of_val(&count), (&raw mut count).cast(), null_mut()))?;
        let parameter = |index| {
            let answer = |query| cl3::kernel::get_kernel_arg_data(self.0, index, query).ok();
            Some(Parameter {
                name: text(&answer(CL_KERNEL_ARG_NAME)?),
                type_name: text(&answer(CL_KERNEL_ARG_TYPE_NAME)?),
                address_qualifier: u32::from_ne_bytes(answer(CL_KERNEL_ARG_ADDRESS_QUALIFIER)?.try_into().ok()?),
                access_qualifier: u32::from_ne_bytes(answer(CL_KERNEL_ARG_ACCESS_QUALIFIER)?.try_into().ok()?),
                type_qualifiers: u64::from_ne_bytes(answer(CL_KERNEL_ARG_TYPE_QUALIFIER)?.try_into().ok()?),
            })
        };
        Ok((0..count).map(parameter).collect())
    }

    fn set(&self, index: usize, size: usize, value: *const c_void) -> Result<()> {
        call!(clSetKernelArg(self.0, index as u32, size, value))
    }

    fn set_handle(&self, index: usize, handle: Handle) -> Result<()> {
        self.set(index, size_of::<Handle>(), (&raw const handle).cast())
    }

    pub fn set_value(&self, index: usize, bytes: &[u8]) -> Result<()> {
        self.set(index, bytes.len(), bytes.as_ptr().cast())
    }

    pub fn set_local(&self, index: usize, size: u64) -> Result<()> {
        self.set(index, size as usize, null())
    }

    pub fn set_memory(&self, index: usize, memory: Option<&Mem>) -> Result<()> {
        self.set_handle(index, memory.map_or(null_mut(), |memory| memory.0))
    }

    pub fn set_sampler(&self, index: usize, sampler: &Sampler) -> Result<()> {
        self.set_handle(index, sampler.0)
    }

    pub fn set_queue(&self, index: usize, queue: &Queue) -> Result<()> {
        self.set_handle(index, queue.0)
    }

    pub fn set_pointer(&self, index: usize, memory: &Shared, offset: u64) -> Result<()> {
        const SET_USM: &str = "clSetKernelArgMemPointerINTEL";
        if !memory.is_usm {
            return call!(clSetKernelArgSVMPointer(self.0, index as u32, memory.at(offset)));
        }
        let set = memory.context.usm.set_argument.ok_or(Error::missing(SET_USM))?;
        // SAFETY: the kernel is live, and the driver checks the index and the pointer.
        check(SET_USM, unsafe { set(self.0, index as u32, memory.at(offset)) })
    }

    /// Declares the memory that the kernel may reach through stored pointers.
    pub fn set_indirect(&self, memory: &[&Shared]) -> Result<()> {
        // Intel's CPU runtime refuses to launch with a list of USM pointers alone.
        if memory.iter().any(|shared| shared.is_usm) {
            for name in [
                CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL,
                CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL,
                CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL,
            ] {
                call!(clSetKernelExecInfo(self.0, name, size_of::<cl_bool>(), std::ptr::from_ref(&CL_TRUE).cast()))?;
            }
        }
        for (is_usm, name) in [(false, CL_KERNEL_EXEC_INFO_SVM_PTRS), (true, CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL)] {
            let pointers: Vec<_> =
                memory.iter().filter(|shared| shared.is_usm == is_usm).map(|shared| shared.pointer).collect();
            if !pointers.is_empty() {
                call!(clSetKernelExecInfo(self.0, name, size_of_val(&*pointers), pointers.as_ptr().cast()))?;
            }
        }
        Ok(())
    }
}
