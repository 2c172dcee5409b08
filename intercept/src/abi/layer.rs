//! The loader layer, which sees programs that open OpenCL at run time.

#![allow(non_snake_case, reason = "these are OpenCL's functions")]

use std::mem::offset_of;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::cl_layer::{CL_LAYER_API_VERSION, CL_LAYER_API_VERSION_100, CL_LAYER_NAME};
use opencl_sys::{CL_INVALID_VALUE, CL_OUT_OF_RESOURCES, CL_SUCCESS};

use super::Driver;
use super::exports::recording;
use super::list::core_functions;
use super::next::Slots;
use super::types::*;

const ENTRIES: usize = size_of::<cl_icd_dispatch>() / size_of::<usize>();

/// A process can hold several loaders, and a call does not say which made it.
static LOADERS: Slots<Driver, 4> = Slots::new();

/// Asks the loaders of this process, and of its children, to start this library as a layer.
#[cfg(not(test))]
pub fn announce() {
    use std::env;
    const LAYERS: &str = "OPENCL_LAYERS";
    let Some(own) = crate::os::own_library().and_then(|path| path.canonicalize().ok()) else { return };
    let listed = env::var_os(LAYERS).filter(|layers| !layers.is_empty());
    let mut layers: Vec<_> = listed.iter().flat_map(env::split_paths).collect();
    // By name, since a second copy would record everything again.
    if !layers.iter().any(|layer| layer.file_name() == own.file_name()) {
        layers.push(own);
        if let Ok(layers) = env::join_paths(layers) {
            crate::os::set_variable_at_load(LAYERS, &layers);
        }
    }
}

macro_rules! define_layer {
    ($($name:ident($($arg:ident: $type:ty),* $(; $status:ident)?) -> $returned:ty { $($hook:tt)* })*) => {
        const POSITIONS: &[(&str, usize)] = &[$((stringify!($name), offset_of!(cl_icd_dispatch, $name) / size_of::<usize>())),*];

        /// This layer's functions for one loader, in the order of `POSITIONS`.
        fn functions<const LOADER: usize>() -> Vec<usize> {
            vec![$({
                #[allow(clippy::unused_unit)]
                unsafe extern "C" fn entry<const LOADER: usize>($($arg: $type,)* $($status: StatusOut)?) -> $returned {
                    // SAFETY: the arguments are the app's own.
                    unsafe { recording::$name(LOADERS.at(LOADER), $($arg,)* $($status)?) }
                }
                entry::<LOADER> as *const () as usize
            }),*]
        }
    };
}

core_functions!(define_layer);

/// The table to hand to a loader whose own is `next`.
fn table_over(next: &[usize]) -> Option<Vec<usize>> {
    let address_of = |name: &str| next.get(POSITIONS.iter().find(|(known, _)| *known == name)?.1).copied();
    let loader = LOADERS.place(Driver::find(address_of))?;
    let own = [functions::<0>, functions::<1>, functions::<2>, functions::<3>][loader]();
    let mut table = next.to_vec();
    for (&(_, position), function) in POSITIONS.iter().zip(own) {
        if let Some(entry) = table.get_mut(position) {
            *entry = function;
        }
    }
    Some(table)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clGetLayerInfo(name: u32, size: usize, value: Out, size_out: *mut usize) -> Status {
    let answer: &[u8] = match name {
        CL_LAYER_API_VERSION => &CL_LAYER_API_VERSION_100.to_ne_bytes(),
        CL_LAYER_NAME => b"clintercept\0",
        _ => return CL_INVALID_VALUE,
    };
    // SAFETY: the pointers are the loader's own.
    unsafe { Reply { size, value, size_out }.give(answer) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayer(
    len: u32,
    next: *const usize,
    len_out: *mut u32,
    table_out: *mut *const usize,
) -> Status {
    if next.is_null() || len_out.is_null() || table_out.is_null() {
        return CL_INVALID_VALUE;
    }
    // SAFETY: the loader's table has `len` entries.
    let next = unsafe { array(next, ENTRIES.min(len as usize)) };
    let Some(table) = table_over(next) else { return CL_OUT_OF_RESOURCES };
    // SAFETY: the pointers are the loader's own.
    unsafe { (*len_out, *table_out) = (table.len() as u32, table.leak().as_ptr()) };
    CL_SUCCESS
}

/// Newer loaders silently drop a layer without this.
#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayerWithProperties(
    len: u32,
    next: *const usize,
    len_out: *mut u32,
    table_out: *mut *const usize,
    _properties: *const u64,
) -> Status {
    // SAFETY: the same contract.
    unsafe { clInitLayer(len, next, len_out, table_out) }
}

/// Exit handlers may call OpenCL after a loader has said this, so there is nothing to undo.
#[unsafe(no_mangle)]
extern "C" fn clDeinitLayer() -> Status {
    CL_SUCCESS
}
