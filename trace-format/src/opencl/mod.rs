//! What OpenCL's numbers and option strings mean.

mod answer;
mod errors;
pub mod names;
pub mod options;
mod properties;

pub use answer::Answer;
pub use errors::ErrorCode;
pub use properties::{
    DEVICE_PROPERTIES, PLATFORM_PROPERTIES, Properties, Property, PropertyType, Unit, WORK_GROUP_PROPERTIES,
};
