//! What OpenCL's numbers and option strings mean.

mod errors;
pub mod options;
mod properties;

pub use errors::ErrorCode;
pub use properties::{
    DEVICE_PROPERTIES, PLATFORM_PROPERTIES, Properties, Property, PropertyType, WORK_GROUP_PROPERTIES,
};
