//! What to call next: the functions of a loader, of the layer below, or of one platform's extensions.

#![allow(non_snake_case, clippy::too_many_arguments, reason = "these are OpenCL's functions")]

use std::sync::OnceLock;

use super::list::{core_functions, extension_functions};
use super::types::*;

macro_rules! define_methods {
    ($($name:ident($($arg:ident: $type:ty),* $(; $status:ident)?) -> $returned:ty { $($hook:tt)* })*) => {$(
        #[inline(always)]
        pub unsafe fn $name(&self, $($arg: $type,)* $($status: StatusOut)?) -> $returned {
            type Function = unsafe extern "C" fn($($type,)* $($crate::abi::next::status_type!($status))?) -> $returned;
            // SAFETY: the address was found under this name, and the caller answers for the arguments.
            unsafe {
                match std::mem::transmute::<usize, Option<Function>>(self.addresses[Position::$name as usize]) {
                    Some(function) => function($($arg,)* $($status)?),
                    None => {
                        $(if let Some(status) = $status.as_mut() {
                            *status = Status::UNAVAILABLE;
                        })?
                        Returned::UNAVAILABLE
                    }
                }
            }
        }
    )*};
}

macro_rules! status_type {
    ($name:ident) => {
        StatusOut
    };
}

pub(super) use status_type;

/// Defines a table of function addresses, with a method for each.
macro_rules! define_table {
    ($($name:ident $signature:tt -> $returned:ty { $($hook:tt)* })*) => {
        #[allow(non_camel_case_types, clippy::enum_variant_names)]
        pub enum Position {
            $($name,)*
        }

        const NAMES: &[&str] = &[$(stringify!($name)),*];

        #[derive(PartialEq)]
        pub struct Functions {
            addresses: [usize; NAMES.len()],
        }

        impl Functions {
            pub fn find(mut address_of: impl FnMut(&str) -> Option<usize>) -> Self {
                Self { addresses: std::array::from_fn(|position| address_of(NAMES[position]).unwrap_or(0)) }
            }

            define_methods!($($name $signature -> $returned {})*);
        }
    };
}

pub mod core {
    use super::*;
    core_functions!(define_table);
}

pub mod extension {
    use super::*;
    extension_functions!(define_table);
}

pub use self::core::Functions as Driver;

/// Values that C calls cannot carry: each position has a set of functions compiled for it.
pub struct Slots<T, const N: usize>([OnceLock<T>; N]);

impl<T: PartialEq, const N: usize> Slots<T, N> {
    pub const fn new() -> Self {
        Self([const { OnceLock::new() }; N])
    }

    /// The position that holds `value`, unless all hold others.
    pub fn place(&self, value: T) -> Option<usize> {
        let mut value = value;
        for (position, slot) in self.0.iter().enumerate() {
            match slot.set(value) {
                Err(refused) if slot.get() != Some(&refused) => value = refused,
                _ => return Some(position),
            }
        }
        None
    }

    /// A position that [`Slots::place`] gave.
    #[inline(always)]
    pub fn at(&self, position: usize) -> &T {
        self.0[position].wait()
    }
}
