//! Objects that the layer makes for itself, and the app never sees.

use std::ffi::CString;
use std::ptr;

use opencl_sys::*;

use super::{Refused, Result, check, unbacked};
use crate::abi::Driver;
use crate::abi::types::*;

pub trait Counted: Handle {
    fn retain(self, driver: &Driver) -> Status;
    fn release(self, driver: &Driver);
}

macro_rules! counted {
    ($($handle:ty: $retain:ident $release:ident;)*) => {$(
        impl Counted for $handle {
            fn retain(self, driver: &Driver) -> Status {
                // SAFETY: `Owned` passes a live handle.
                unsafe { driver.$retain(self) }
            }

            fn release(self, driver: &Driver) {
                // SAFETY: `Owned` gives up a reference that it holds.
                unsafe { driver.$release(self) };
            }
        }
    )*};
}

counted! {
    ClContext: clRetainContext clReleaseContext;
    ClQueue: clRetainCommandQueue clReleaseCommandQueue;
    ClMem: clRetainMemObject clReleaseMemObject;
    ClProgram: clRetainProgram clReleaseProgram;
    ClKernel: clRetainKernel clReleaseKernel;
    ClEvent: clRetainEvent clReleaseEvent;
}

/// One reference to an object. Dropping it calls the driver, so do that outside any lock.
pub struct Owned<H: Counted> {
    driver: &'static Driver,
    pub handle: H,
}

impl<H: Counted> Owned<H> {
    /// Takes over a reference that the driver has just handed out.
    pub fn adopt(driver: &'static Driver, handle: H) -> Self {
        Self { driver, handle }
    }

    pub fn retain(driver: &'static Driver, handle: H) -> Self {
        if handle.retain(driver) != CL_SUCCESS {
            unbacked::note(handle);
        }
        Self { driver, handle }
    }

    /// Passes the reference on to the app.
    pub fn into_handle(self) -> H {
        std::mem::ManuallyDrop::new(self).handle
    }

    pub(super) fn create(
        driver: &'static Driver,
        call: &'static str,
        create: impl FnOnce(StatusOut) -> H,
    ) -> Result<Self> {
        let mut status = CL_SUCCESS;
        let handle = create(&mut status);
        check(call, status).map(|()| Self { driver, handle })
    }
}

impl<H: Counted> Clone for Owned<H> {
    fn clone(&self) -> Self {
        Self::retain(self.driver, self.handle)
    }
}

impl<H: Counted> Drop for Owned<H> {
    fn drop(&mut self) {
        if !unbacked::settle(self.handle) {
            self.handle.release(self.driver);
        }
    }
}

impl Driver {
    pub fn new_buffer(&'static self, context: ClContext, size: usize) -> Result<Owned<ClMem>> {
        // SAFETY: there is no host pointer.
        Owned::create(self, "clCreateBuffer", |status| unsafe {
            self.clCreateBuffer(context, CL_MEM_READ_WRITE, size, ptr::null_mut(), status)
        })
    }

    pub fn new_buffer_of(&'static self, context: ClContext, bytes: &[u8]) -> Result<Owned<ClMem>> {
        let (flags, host) = (CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, bytes.as_ptr().cast_mut().cast());
        // SAFETY: the driver only copies from `host`.
        Owned::create(self, "clCreateBuffer", |status| unsafe {
            self.clCreateBuffer(context, flags, bytes.len(), host, status)
        })
    }

    pub fn new_queue(&'static self, context: ClContext, device: ClDevice) -> Result<Owned<ClQueue>> {
        // SAFETY: only handles are passed.
        Owned::create(self, "clCreateCommandQueue", |status| unsafe {
            self.clCreateCommandQueue(context, device, 0, status)
        })
    }

    pub fn new_queue_from_empty_list(&'static self, context: ClContext, device: ClDevice) -> Result<Owned<ClQueue>> {
        // SAFETY: the list has its final zero.
        Owned::create(self, "clCreateCommandQueueWithProperties", |status| unsafe {
            self.clCreateCommandQueueWithProperties(context, device, &0, status)
        })
    }

    /// Release it at once: a program with kernels cannot be built again.
    pub fn new_kernel(&'static self, program: ClProgram, name: &str) -> Result<Owned<ClKernel>> {
        let call = "clCreateKernel";
        let name = CString::new(name).map_err(|_| Refused { call, status: CL_INVALID_KERNEL_NAME })?;
        // SAFETY: the name is a C string.
        Owned::create(self, call, |status| unsafe { self.clCreateKernel(program, name.as_ptr(), status) })
    }
}
