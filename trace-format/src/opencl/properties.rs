//! The platform, device and work-group properties of OpenCL 1.0 to 3.0, and a driver's answers for them.

use serde::{Deserialize, Serialize};

use self::Unit::*;
use super::answer::{self, Answer};
use super::names::{self, Names};

/// The answers to `clGet*Info`, by query: the bytes as the driver gave them, or its error.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Properties(pub Vec<(u32, Result<Vec<u8>, i32>)>);

impl Properties {
    /// Asks for each property of a table. Handles are left out: they mean nothing in another process.
    pub fn gather(table: &[Property], mut query: impl FnMut(u32) -> Result<Vec<u8>, i32>) -> Self {
        let lasting = table.iter().filter(|property| property.value_type != PropertyType::Handle);
        Self(lasting.map(|property| (property.code, query(property.code))).collect())
    }

    pub fn bytes(&self, code: u32) -> Option<&[u8]> {
        self.0.iter().find(|(asked, _)| *asked == code)?.1.as_deref().ok()
    }

    /// An array of `size_t`. Empty if the query failed.
    pub fn sizes(&self, code: u32) -> Vec<u64> {
        self.bytes(code).unwrap_or_default().as_chunks().0.iter().map(|size| u64::from_le_bytes(*size)).collect()
    }

    /// Empty if the query failed.
    pub fn text(&self, code: u32) -> String {
        String::from_utf8_lossy(self.bytes(code).unwrap_or_default()).trim_end_matches('\0').to_owned()
    }

    /// An integer, boolean or bit field of 4 or 8 bytes.
    pub fn number(&self, code: u32) -> Option<u64> {
        answer::number(self.bytes(code)?)
    }

    /// Each property of a table that was asked for, in the table's order.
    pub fn decoded(&self, table: &'static [Property]) -> impl Iterator<Item = (&'static Property, Answer)> {
        table.iter().filter_map(|property| {
            let (_, answer) = self.0.iter().find(|(asked, _)| *asked == property.code)?;
            Some((property, Answer::decode(property.value_type, answer)))
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Property {
    pub code: u32,
    pub name: &'static str,
    pub value_type: PropertyType,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PropertyType {
    Text,
    /// Names between spaces or semicolons.
    Words,
    Number(Unit),
    Bool,
    /// An array of `size_t`.
    Sizes,
    /// A `cl_version`.
    Version,
    /// An array of `cl_name_version`.
    NamedVersions,
    Handle,
    Enumerant(Names),
    Flags(Names),
    /// The ways that a device can be divided.
    Partitions,
    /// The way that a sub-device was made.
    Partition,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Count,
    Identifier,
    Bits,
    Bytes,
    Pixels,
    Megahertz,
    Nanoseconds,
}

impl Unit {
    pub fn name(self) -> Option<&'static str> {
        match self {
            Count | Identifier => None,
            Bits => Some("bits"),
            Bytes => Some("bytes"),
            Pixels => Some("pixels"),
            Megahertz => Some("MHz"),
            Nanoseconds => Some("ns"),
        }
    }
}

macro_rules! table {
    ($($kind:ident $(($detail:expr))?: $($name:ident)+;)*) => {
        table!(@typed $(PropertyType::$kind $(($detail))? => $($name)+;)*)
    };
    (@typed $($value_type:expr => $($name:ident)+;)*) => {
        &[$($(Property { code: opencl_sys::$name, name: stringify!($name), value_type: $value_type },)+)*]
    };
}

pub const PLATFORM_PROPERTIES: &[Property] = table! {
    Text: CL_PLATFORM_NAME CL_PLATFORM_VENDOR CL_PLATFORM_VERSION CL_PLATFORM_PROFILE;
    Version: CL_PLATFORM_NUMERIC_VERSION;
    Number(Nanoseconds): CL_PLATFORM_HOST_TIMER_RESOLUTION;
    Words: CL_PLATFORM_EXTENSIONS;
    NamedVersions: CL_PLATFORM_EXTENSIONS_WITH_VERSION;
};

/// In the order to show them.
pub const DEVICE_PROPERTIES: &[Property] = table! {
    Text: CL_DEVICE_NAME CL_DEVICE_VENDOR CL_DEVICE_VERSION CL_DRIVER_VERSION CL_DEVICE_PROFILE
        CL_DEVICE_OPENCL_C_VERSION CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED;
    Flags(names::DEVICE_TYPES): CL_DEVICE_TYPE;
    Version: CL_DEVICE_NUMERIC_VERSION;
    Handle: CL_DEVICE_PLATFORM CL_DEVICE_PARENT_DEVICE;
    Number(Identifier): CL_DEVICE_VENDOR_ID;
    Number(Count): CL_DEVICE_REFERENCE_COUNT;
    Number(Bits): CL_DEVICE_ADDRESS_BITS;
    Bool: CL_DEVICE_AVAILABLE CL_DEVICE_COMPILER_AVAILABLE CL_DEVICE_LINKER_AVAILABLE CL_DEVICE_ENDIAN_LITTLE;

    Number(Megahertz): CL_DEVICE_MAX_CLOCK_FREQUENCY;
    Number(Count): CL_DEVICE_MAX_COMPUTE_UNITS CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS;
    Sizes: CL_DEVICE_MAX_WORK_ITEM_SIZES;
    Number(Count): CL_DEVICE_MAX_WORK_GROUP_SIZE CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE
        CL_DEVICE_MAX_NUM_SUB_GROUPS;
    Bool: CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT
        CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT;
    Flags(names::EXECUTION_CAPABILITIES): CL_DEVICE_EXECUTION_CAPABILITIES;

    Flags(names::FLOAT_CONFIGS): CL_DEVICE_SINGLE_FP_CONFIG CL_DEVICE_DOUBLE_FP_CONFIG CL_DEVICE_HALF_FP_CONFIG;
    Number(Count): CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE
        CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT CL_DEVICE_NATIVE_VECTOR_WIDTH_INT
        CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT
        CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE;

    Number(Bytes): CL_DEVICE_GLOBAL_MEM_SIZE CL_DEVICE_MAX_MEM_ALLOC_SIZE CL_DEVICE_GLOBAL_MEM_CACHE_SIZE
        CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE;
    Enumerant(names::CACHE_TYPES): CL_DEVICE_GLOBAL_MEM_CACHE_TYPE;
    Enumerant(names::LOCAL_MEMORY_TYPES): CL_DEVICE_LOCAL_MEM_TYPE;
    Number(Bytes): CL_DEVICE_LOCAL_MEM_SIZE CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE CL_DEVICE_MAX_PARAMETER_SIZE
        CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE CL_DEVICE_PRINTF_BUFFER_SIZE
        CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE;
    Number(Bits): CL_DEVICE_MEM_BASE_ADDR_ALIGN;
    Number(Count): CL_DEVICE_MAX_CONSTANT_ARGS;
    Bool: CL_DEVICE_HOST_UNIFIED_MEMORY CL_DEVICE_ERROR_CORRECTION_SUPPORT;
    Flags(names::SVM_CAPABILITIES): CL_DEVICE_SVM_CAPABILITIES;
    Flags(names::ATOMIC_CAPABILITIES): CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES CL_DEVICE_ATOMIC_FENCE_CAPABILITIES;
    Number(Bytes): CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT CL_DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT
        CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT;

    Bool: CL_DEVICE_IMAGE_SUPPORT;
    Number(Count): CL_DEVICE_MAX_READ_IMAGE_ARGS CL_DEVICE_MAX_WRITE_IMAGE_ARGS CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS
        CL_DEVICE_MAX_SAMPLERS CL_DEVICE_IMAGE_MAX_ARRAY_SIZE;
    Number(Pixels): CL_DEVICE_IMAGE2D_MAX_WIDTH CL_DEVICE_IMAGE2D_MAX_HEIGHT CL_DEVICE_IMAGE3D_MAX_WIDTH
        CL_DEVICE_IMAGE3D_MAX_HEIGHT CL_DEVICE_IMAGE3D_MAX_DEPTH CL_DEVICE_IMAGE_MAX_BUFFER_SIZE
        CL_DEVICE_IMAGE_PITCH_ALIGNMENT CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT;

    Bool: CL_DEVICE_PIPE_SUPPORT;
    Number(Count): CL_DEVICE_MAX_PIPE_ARGS CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS;
    Number(Bytes): CL_DEVICE_PIPE_MAX_PACKET_SIZE;

    Flags(names::QUEUE_PROPERTIES): CL_DEVICE_QUEUE_ON_HOST_PROPERTIES CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES;
    Flags(names::ENQUEUE_CAPABILITIES): CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES;
    Number(Bytes): CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE;
    Number(Count): CL_DEVICE_MAX_ON_DEVICE_QUEUES CL_DEVICE_MAX_ON_DEVICE_EVENTS;
    Number(Nanoseconds): CL_DEVICE_PROFILING_TIMER_RESOLUTION;
    Bool: CL_DEVICE_PREFERRED_INTEROP_USER_SYNC;

    Number(Count): CL_DEVICE_PARTITION_MAX_SUB_DEVICES;
    Partitions: CL_DEVICE_PARTITION_PROPERTIES;
    Partition: CL_DEVICE_PARTITION_TYPE;
    Flags(names::AFFINITY_DOMAINS): CL_DEVICE_PARTITION_AFFINITY_DOMAIN;

    Words: CL_DEVICE_IL_VERSION CL_DEVICE_BUILT_IN_KERNELS CL_DEVICE_EXTENSIONS;
    NamedVersions: CL_DEVICE_OPENCL_C_ALL_VERSIONS CL_DEVICE_OPENCL_C_FEATURES CL_DEVICE_ILS_WITH_VERSION
        CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION CL_DEVICE_EXTENSIONS_WITH_VERSION;
};

pub const WORK_GROUP_PROPERTIES: &[Property] = table! {
    Number(Count): CL_KERNEL_WORK_GROUP_SIZE CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE;
    Sizes: CL_KERNEL_COMPILE_WORK_GROUP_SIZE;
    Number(Bytes): CL_KERNEL_LOCAL_MEM_SIZE CL_KERNEL_PRIVATE_MEM_SIZE;
};
