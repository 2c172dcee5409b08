use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::rc::Rc;

use opencl_sys::*;
use trace_format::model::{self, Image, UsmKind};

use super::{Context, Error, Result, check};

handle!(Mem, clReleaseMemObject);
handle!(Sampler, clReleaseSampler);

/// An SVM or USM allocation.
pub struct Shared {
    pub(super) context: Rc<Context>,
    pub(super) pointer: *mut c_void,
    pub(super) is_usm: bool,
}

/// Device memory that can be written and read.
pub enum Storage {
    Buffer(Mem),
    Image(Mem, Image),
    Shared(Shared),
}

impl Context {
    pub fn buffer(&self, flags: u64, size: u64) -> Result<Mem> {
        create!(clCreateBuffer(self.handle, flags, size as usize, null_mut())).map(Mem)
    }

    /// An image with storage of its own, or made from a buffer or another image.
    pub fn image(&self, flags: u64, image: &Image, parent: Option<&Mem>, row_pitch: u64) -> Result<Mem> {
        let format =
            cl_image_format { image_channel_order: image.channel_order, image_channel_data_type: image.channel_type };
        let [width, second, third] = image.extent.map(|size| size as usize);
        let (height, depth, layers) = match image.image_type {
            CL_MEM_OBJECT_IMAGE1D_ARRAY => (0, 0, second),
            CL_MEM_OBJECT_IMAGE2D => (second, 0, 0),
            CL_MEM_OBJECT_IMAGE2D_ARRAY => (second, 0, third),
            CL_MEM_OBJECT_IMAGE3D => (second, third, 0),
            _ => (0, 0, 0),
        };
        let description = cl_image_desc {
            image_type: image.image_type,
            image_width: width,
            image_height: height,
            image_depth: depth,
            image_array_size: layers,
            image_row_pitch: row_pitch as usize,
            image_slice_pitch: 0,
            num_mip_levels: 0,
            num_samples: 0,
            buffer: parent.map_or(null_mut(), |parent| parent.0),
        };
        create!(clCreateImage(self.handle, flags, &format, &description, null_mut())).map(Mem)
    }

    pub fn has_format(&self, flags: u64, image: &Image) -> bool {
        let formats =
            cl3::memory::get_supported_image_formats(self.handle, flags, image.image_type).unwrap_or_default();
        formats.iter().any(|format| {
            (format.image_channel_order, format.image_channel_data_type) == (image.channel_order, image.channel_type)
        })
    }

    pub fn pipe(&self, packet_size: u32, max_packets: u32) -> Result<Mem> {
        create!(clCreatePipe(self.handle, 0, packet_size, max_packets, null())).map(Mem)
    }

    pub fn sampler(&self, sampler: &model::Sampler) -> Result<Sampler> {
        let normalized = sampler.normalized_coordinates.into();
        create!(clCreateSampler(self.handle, normalized, sampler.addressing_mode, sampler.filter_mode)).map(Sampler)
    }

    pub fn svm(self: &Rc<Self>, flags: u64, size: u64) -> Result<Shared> {
        let pointer = raw!(clSVMAlloc(self.handle, flags, size as usize, 0))?;
        if pointer.is_null() {
            return Err(Error { call: "clSVMAlloc", code: CL_MEM_OBJECT_ALLOCATION_FAILURE });
        }
        Ok(Shared { context: self.clone(), pointer, is_usm: false })
    }

    pub fn usm(self: &Rc<Self>, kind: UsmKind, size: u64) -> Result<Shared> {
        let (device, size, mut status) = (self.device.handle, size as usize, CL_SUCCESS);
        // SAFETY: the handles are live, and the extension allows null properties.
        let (call, pointer) = unsafe {
            match kind {
                UsmKind::Host => (
                    "clHostMemAllocINTEL",
                    self.usm.host_alloc.map(|alloc| alloc(self.handle, null(), size, 0, &mut status)),
                ),
                UsmKind::Device => (
                    "clDeviceMemAllocINTEL",
                    self.usm.device_alloc.map(|alloc| alloc(self.handle, device, null(), size, 0, &mut status)),
                ),
                UsmKind::Shared => (
                    "clSharedMemAllocINTEL",
                    self.usm.shared_alloc.map(|alloc| alloc(self.handle, device, null(), size, 0, &mut status)),
                ),
            }
        };
        check(call, status)?;
        Ok(Shared { context: self.clone(), pointer: pointer.ok_or(Error::missing(call))?, is_usm: true })
    }
}

impl Mem {
    pub fn sub_buffer(&self, flags: u64, origin: u64, size: u64) -> Result<Mem> {
        let region = cl_buffer_region { origin: origin as usize, size: size as usize };
        create!(clCreateSubBuffer(self.0, flags, CL_BUFFER_CREATE_TYPE_REGION, (&raw const region).cast())).map(Mem)
    }
}

impl Shared {
    pub fn address(&self) -> u64 {
        self.pointer as u64
    }

    pub(super) fn at(&self, offset: u64) -> *mut c_void {
        self.pointer.wrapping_byte_add(offset as usize)
    }

    /// A buffer that uses a part of this memory. It must be dropped first.
    pub fn buffer(&self, flags: u64, offset: u64, size: u64) -> Result<Mem> {
        create!(clCreateBuffer(self.context.handle, flags | CL_MEM_USE_HOST_PTR, size as usize, self.at(offset)))
            .map(Mem)
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if !self.is_usm {
            let _ = raw!(clSVMFree(self.context.handle, self.pointer));
        } else if let Some(free) = self.context.usm.free {
            // SAFETY: the pointer is this context's, and is freed only here.
            unsafe { free(self.context.handle, self.pointer) };
        }
    }
}
