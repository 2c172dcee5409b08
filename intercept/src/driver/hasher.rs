//! A kernel of the layer's own that names chunks where they lie, so that only new ones have to leave a GPU.

use std::ptr;

use opencl_sys::*;
use trace_format::{CHUNK_SIZE, Hash};

use super::{Commands, Owned, Result, Source, check};
use crate::abi::Driver;
use crate::abi::types::*;

const SOURCE: &str = include_str!("hasher.cl");
const NAME: &str = "clintercept_hash";
/// One work-item for each sum of a chunk.
const BEST_GROUP: usize = 256;
/// Where the kernel's runs of keys start in the secret, and their lengths in words.
const KEYS: [(usize, usize); 4] = [(0, 24), (121, 8), (11, 8), (117, 8)];
const TRIAL_CHUNKS: usize = 4;

pub struct Hasher {
    driver: &'static Driver,
    context: ClContext,
    /// For buffers, and for addresses: NVIDIA fails a launch once an SVM argument has been set to a buffer.
    kernels: [Owned<ClKernel>; 2],
    group: usize,
    keys: Owned<ClMem>,
    /// With the number of hashes that it has room for.
    results: (Owned<ClMem>, usize),
}

impl Hasher {
    /// `None` unless the kernel builds and agrees with the host: the driver may be the thing that is broken.
    pub fn tested(driver: &'static Driver, context: ClContext, device: ClDevice) -> Option<Self> {
        let mut hasher = Self::build(driver, context, device).ok()?;
        let words = (0..TRIAL_CHUNKS * CHUNK_SIZE / size_of::<Hash>()).map(|word| Hash::of(&word.to_le_bytes()).0);
        let trial = words.collect::<Vec<_>>().into_flattened();
        let (buffer, queue) = (driver.new_buffer_of(context, &trial).ok()?, driver.new_queue(context, device).ok()?);
        let mut commands = Commands::new(driver, context, queue.handle, true, &[]);
        let mut found = [0; TRIAL_CHUNKS * size_of::<Hash>()];
        hasher.reserve(TRIAL_CHUNKS).ok()?;
        hasher.start(&mut commands, Source::readable(buffer.handle), TRIAL_CHUNKS, 0).ok()?;
        commands.read(hasher.results(), 0, &mut found).ok()?;
        trial.chunks(CHUNK_SIZE).flat_map(|chunk| Hash::of(chunk).0).eq(found).then_some(hasher)
    }

    fn build(driver: &'static Driver, context: ClContext, device: ClDevice) -> Result<Self> {
        // SAFETY: there is one string, of this length.
        let program = Owned::create(driver, "clCreateProgramWithSource", |status| unsafe {
            driver.clCreateProgramWithSource(context, 1, &SOURCE.as_ptr().cast(), &SOURCE.len(), status)
        })?;
        // SAFETY: there is one device.
        check("clBuildProgram", unsafe {
            driver.clBuildProgram(program.handle, 1, &device, ptr::null(), None, ptr::null_mut())
        })?;
        let kernels = [driver.new_kernel(program.handle, NAME)?, driver.new_kernel(program.handle, NAME)?];
        let largest = driver.work_group_info(kernels[0].handle, device, CL_KERNEL_WORK_GROUP_SIZE).value()?;
        let keys = KEYS.map(|(start, words)| &Hash::secret()[start..][..words * 8]).concat();
        Ok(Self {
            driver,
            context,
            kernels,
            group: BEST_GROUP.min(largest),
            keys: driver.new_buffer_of(context, &keys)?,
            results: (driver.new_buffer(context, size_of::<Hash>())?, 1),
        })
    }

    pub fn reserve(&mut self, hashes: usize) -> Result<()> {
        if self.results.1 < hashes {
            let room = hashes.next_power_of_two();
            self.results = (self.driver.new_buffer(self.context, room * size_of::<Hash>())?, room);
        }
        Ok(())
    }

    pub fn results(&self) -> Source {
        Source::readable(self.results.0.handle)
    }

    /// Hashes the first `chunks` chunks of `source` into the results, from the position `first` on.
    pub fn start(&mut self, commands: &mut Commands, source: Source, chunks: usize, first: usize) -> Result<()> {
        assert!(first + chunks <= self.results.1);
        let (driver, kernel) =
            (self.driver, self.kernels[usize::from(!matches!(source, Source::Buffer { .. }))].handle);
        let set = |index, value: &[u8]| {
            // SAFETY: the value has this size.
            check("clSetKernelArg", unsafe { driver.clSetKernelArg(kernel, index, value.len(), value.as_ptr()) })
        };
        // SAFETY: the addresses are those of live allocations.
        unsafe {
            match source {
                Source::Buffer { handle, .. } => set(0, bytemuck::bytes_of(&handle)),
                Source::Svm { address } => {
                    check("clSetKernelArgSVMPointer", driver.clSetKernelArgSVMPointer(kernel, 0, address as In))
                }
                Source::Usm { address, functions } => check(
                    "clSetKernelArgMemPointerINTEL",
                    functions.clSetKernelArgMemPointerINTEL(kernel, 0, address as In),
                ),
                Source::Image { .. } => unreachable!("an image has no chunks on the device"),
            }?;
        }
        set(1, bytemuck::bytes_of(&self.keys.handle))?;
        set(2, bytemuck::bytes_of(&self.results.0.handle))?;
        set(3, &(first as u64).to_ne_bytes())?;
        commands.launch(kernel, chunks * self.group, self.group)
    }
}
