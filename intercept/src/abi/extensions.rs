//! Extension functions. Each platform has its own, so each gets its own wrappers.

use std::ffi::CString;

use super::call::hooked;
use super::list::{extension_functions, names::*};
use super::next::Slots;
use super::next::extension::Position;
use super::{Call, Driver, blind_spots};
use crate::log::{FIRST_EXTENSION, logged};

/// One platform's extension functions, which the layer needs for USM.
pub use super::next::extension::Functions as Usm;

#[derive(PartialEq)]
struct Platform {
    core: &'static Driver,
    extensions: Usm,
}

static PLATFORMS: Slots<Platform, 8> = Slots::new();

macro_rules! define_wrappers {
    ($($name:ident($($arg:ident: $type:ty),* $(; $status:ident)?) -> $returned:ty { $($hook:tt)* })*) => {
        const NAMES: &[&str] = &[$(stringify!($name)),*];

        /// The wrappers for one platform, in the order of `NAMES`.
        fn wrappers<const PLATFORM: usize>() -> Vec<usize> {
            vec![$({
                #[allow(clippy::too_many_arguments)]
                unsafe fn record(platform: &'static Platform, $($arg: $type,)* $($status: StatusOut)?) -> $returned {
                    // SAFETY: the arguments are the app's own.
                    unsafe {
                        logged!(FIRST_EXTENSION + Position::$name as u16, $name($($arg: $type),* $(; $status)?) -> $returned,
                            hooked!(platform.core, platform.extensions.$name($($arg,)* $($status)?), $($hook)*))
                    }
                }
                unsafe extern "C" fn entry<const PLATFORM: usize>($($arg: $type,)* $($status: StatusOut)?) -> $returned {
                    // SAFETY: the arguments are the app's own.
                    unsafe { record(PLATFORMS.at(PLATFORM), $($arg,)* $($status)?) }
                }
                entry::<PLATFORM> as *const () as usize
            }),*]
        }
    };
}

extension_functions!(define_wrappers);

impl Usm {
    pub fn of(driver: &Driver, platform: Option<ClPlatform>) -> Self {
        Self::find(|name| {
            let name = CString::new(name).ok()?;
            // SAFETY: the name is a C string, and the platform is one that the driver has accepted.
            Some(unsafe {
                match platform {
                    Some(platform) => driver.clGetExtensionFunctionAddressForPlatform(platform, name.as_ptr()),
                    None => driver.clGetExtensionFunctionAddress(name.as_ptr()),
                }
            } as usize)
        })
    }
}

/// Answers a request for an extension function.
pub fn wrap(call: &Call<Out>, platform: Option<ClPlatform>, name: &[u8]) -> Out {
    let real = call.forward();
    if real.is_null() {
        return real;
    }
    let wrapper = NAMES.iter().position(|known| known.as_bytes() == name).and_then(|position| {
        let slot = PLATFORMS.place(Platform { core: call.next, extensions: Usm::of(call.next, platform) })?;
        let all = [
            wrappers::<0>,
            wrappers::<1>,
            wrappers::<2>,
            wrappers::<3>,
            wrappers::<4>,
            wrappers::<5>,
            wrappers::<6>,
            wrappers::<7>,
        ];
        Some(all[slot]()[position])
    });
    if name.starts_with(b"clEnqueue") && (wrapper.is_none() || name == b"clEnqueueCommandBufferKHR") {
        blind_spots::note_commands();
    }
    if wrapper.is_none() && (name.starts_with(b"clCreate") || name.starts_with(b"clImport")) {
        blind_spots::note_objects();
    }
    wrapper.map_or(real, |wrapper| wrapper as Out)
}
