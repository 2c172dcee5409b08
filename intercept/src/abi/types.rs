//! The types of the declaration list, and how its pointers become Rust values.

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::ptr;

pub use opencl_sys::{cl_image_desc, cl_image_format};
use trace_format::model::{NdRange, Sizes};

/// An OpenCL object's handle. The layer never looks behind one.
pub trait Handle: Copy {
    fn address(self) -> usize;
}

/// What a function gives when the next library lacks it.
pub trait Returned: Copy {
    const UNAVAILABLE: Self;
}

macro_rules! handles {
    ($($name:ident)*) => {$(
        #[repr(transparent)]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, bytemuck::Pod, bytemuck::Zeroable)]
        pub struct $name(pub usize);

        impl Handle for $name {
            fn address(self) -> usize {
                self.0
            }
        }

        impl Returned for $name {
            const UNAVAILABLE: Self = Self(0);
        }
    )*};
}

handles!(ClPlatform ClDevice ClContext ClQueue ClMem ClSampler ClProgram ClKernel ClEvent);

/// An error code, or an event's execution status.
pub type Status = i32;
/// Where a function that returns an object puts its status.
pub type StatusOut = *mut Status;
pub type In = *const c_void;
pub type Out = *mut c_void;
pub type Text = *const c_char;
pub type Truth = u32;
pub type Constant = u32;
pub type MemoryFlags = u64;
pub type MapFlags = u64;
pub type MigrationFlags = u64;
pub type Addresses = *const usize;
pub type QueueFlags = u64;
pub type DeviceType = u64;
pub type ByValue = *const u8;
/// Names and values by turns, up to a zero.
pub type Properties = *const u64;
pub type ErrorNotify = Option<unsafe extern "C" fn(Text, In, usize, Out)>;
pub type Triple = *const usize;
pub type Events = *const ClEvent;
pub type EventOut = *mut ClEvent;
pub type Notify<H> = Option<unsafe extern "C" fn(H, Out)>;
pub type EventNotify = Option<unsafe extern "C" fn(ClEvent, Status, Out)>;

impl Returned for Status {
    const UNAVAILABLE: Self = opencl_sys::CL_INVALID_OPERATION;
}

impl Returned for Out {
    const UNAVAILABLE: Self = ptr::null_mut();
}

impl Returned for () {
    const UNAVAILABLE: Self = ();
}

/// The app's array, or nothing if it gave none.
///
/// # Safety
/// A pointer that is not null must have `len` items behind it, as OpenCL asks of its callers.
pub unsafe fn array<'a, T>(items: *const T, len: impl TryInto<usize>) -> &'a [T] {
    match len.try_into() {
        // SAFETY: by the contract above.
        Ok(len) if !items.is_null() && len <= isize::MAX as usize / size_of::<T>() => unsafe {
            std::slice::from_raw_parts(items, len)
        },
        _ => &[],
    }
}

/// # Safety
/// A pointer that is not null must point to a string that ends in NUL.
pub unsafe fn text<'a>(text: Text) -> &'a [u8] {
    // SAFETY: by the contract above.
    if text.is_null() { &[] } else { unsafe { CStr::from_ptr(text) }.to_bytes() }
}

/// A list of properties, without its final zero.
///
/// # Safety
/// A pointer that is not null must point to such a list.
pub unsafe fn property_list<'a>(list: Properties) -> &'a [u64] {
    // SAFETY: by the contract above.
    unsafe { array(list, (0..).step_by(2).find(|&name| list.is_null() || *list.add(name) == 0).unwrap_or(0usize)) }
}

/// The app's arrays, each with its length.
///
/// # Safety
/// As for [`array`], for the two outer arrays and each inner one.
pub unsafe fn arrays<'a>(count: u32, arrays: *const *const u8, lens: *const usize) -> Vec<&'a [u8]> {
    // SAFETY: by the contract above.
    unsafe { array(arrays, count).iter().zip(array(lens, count)).map(|(&bytes, &len)| array(bytes, len)).collect() }
}

/// A program's source strings as one. A string without a length ends in NUL.
///
/// # Safety
/// As for [`array`] and [`text`].
pub unsafe fn joined(count: u32, strings: *const Text, lens: *const usize) -> Vec<u8> {
    // SAFETY: by the contract above.
    unsafe {
        let string = |(position, &string): (usize, &Text)| match array(lens, count).get(position) {
            None | Some(0) => text(string),
            Some(&len) => array(string.cast(), len),
        };
        array(strings, count).iter().enumerate().map(string).collect::<Vec<_>>().concat()
    }
}

pub fn pitches(row: usize, slice: usize) -> [u64; 2] {
    [row as u64, slice as u64]
}

/// An origin or region.
///
/// # Safety
/// As for [`array`], with three items.
pub unsafe fn triple(items: Triple) -> [u64; 3] {
    // SAFETY: by the contract above.
    <[usize; 3]>::try_from(unsafe { array(items, 3) }).unwrap_or_default().map(|item| item as u64)
}

/// # Safety
/// As for [`array`], with `dimensions` items in each.
pub unsafe fn nd_range(dimensions: u32, offset: *const usize, global: *const usize, local: *const usize) -> NdRange {
    let sizes = |sizes: *const usize| {
        // SAFETY: by the contract above. With an invalid count the arrays may be any length.
        let sizes: Sizes = unsafe { array(sizes, if dimensions <= 3 { dimensions } else { 0 }) }
            .iter()
            .map(|&size| size as u64)
            .collect();
        Some(sizes).filter(|sizes| !sizes.is_empty())
    };
    NdRange { dimensions, offset: sizes(offset), global: sizes(global), local: sizes(local) }
}

/// The arguments that every enqueue has.
#[derive(Clone, Copy)]
pub struct Enqueue<'a> {
    pub queue: ClQueue,
    pub waits: &'a [ClEvent],
    /// Whether the wait list's count and pointer disagree, so that the driver will refuse it.
    pub malformed: bool,
    pub blocking: bool,
    event: EventOut,
}

impl Enqueue<'_> {
    /// # Safety
    /// As for [`array`]; `event` is null or writable.
    pub unsafe fn new(queue: ClQueue, count: u32, waits: Events, event: EventOut) -> Self {
        let malformed = waits.is_null() != (count == 0);
        // SAFETY: by the contract above.
        let waits = unsafe { array(waits, count) };
        Self { queue, waits, malformed, blocking: false, event }
    }

    pub fn blocking(self, blocking: u32) -> Self {
        Self { blocking: blocking != 0, ..self }
    }

    pub fn wants_event(&self) -> bool {
        !self.event.is_null()
    }

    /// The event that a successful enqueue gave the app.
    pub fn event(&self) -> Option<ClEvent> {
        // SAFETY: by the contract of `new`.
        unsafe { self.event.as_ref() }.copied()
    }

    /// Enqueues the app's command for the layer, which gets the event. The driver is shown the app's own pointers
    /// wherever they will do: it may refuse an event that lies in the wait list, or clear that of a refused command.
    ///
    /// # Safety
    /// `waits` has `count` events, and `event` is writable.
    pub unsafe fn on_behalf(
        &self,
        (count, waits, event): (u32, Events, EventOut),
        submit: impl FnOnce(u32, Events, EventOut) -> Status,
    ) -> Status {
        if !self.wants_event() {
            return submit(count, waits, event);
        }
        // SAFETY: by the contract above, and that of `new`.
        unsafe {
            let waits = if count > 0 && array(waits, count) == self.waits { self.waits.as_ptr() } else { waits };
            let before = self.event.cast::<MaybeUninit<ClEvent>>().read();
            let status = submit(count, waits, self.event);
            if status == opencl_sys::CL_SUCCESS {
                event.write(self.event.read());
                self.event.cast::<MaybeUninit<ClEvent>>().write(before);
            }
            status
        }
    }

    pub fn give_event(&self, event: ClEvent) {
        // SAFETY: by the contract of `new`.
        if let Some(place) = unsafe { self.event.as_mut() } {
            *place = event;
        }
    }
}

/// The arguments through which a `clGet*Info` answers.
#[derive(Clone, Copy)]
pub struct Reply {
    pub size: usize,
    pub value: Out,
    pub size_out: *mut usize,
}

impl Reply {
    /// Answers as a driver does.
    ///
    /// # Safety
    /// The pointers are the app's own, from the call being answered.
    pub unsafe fn give(self, answer: &[u8]) -> Status {
        if !self.value.is_null() && self.size < answer.len() {
            return opencl_sys::CL_INVALID_VALUE;
        }
        // SAFETY: each is null or has the room, as checked.
        unsafe {
            if !self.value.is_null() {
                self.value.cast::<u8>().copy_from_nonoverlapping(answer.as_ptr(), answer.len());
            }
            if !self.size_out.is_null() {
                self.size_out.write(answer.len());
            }
        }
        opencl_sys::CL_SUCCESS
    }
}
