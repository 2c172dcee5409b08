//! A device, live or recorded, as its properties describe it.

use std::fmt;

use opencl_sys::*;
use serde::{Deserialize, Serialize};
use trace_format::model::{Device, Id};
use trace_format::opencl::Properties;
use trace_format::{Result, Trace};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeviceInfo {
    pub platform: Properties,
    pub device: Properties,
}

/// How near one device is to another, from the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    Other,
    OtherDriverVersion,
    Same,
}

impl DeviceInfo {
    pub fn recorded(trace: &Trace, id: Id<Device>) -> Result<Self> {
        let device = trace.get(id)?;
        Ok(Self { platform: trace.get(device.platform)?.properties.clone(), device: device.properties.clone() })
    }

    pub fn name(&self) -> String {
        self.device.text(CL_DEVICE_NAME).trim().to_owned()
    }

    pub fn platform_name(&self) -> String {
        self.platform.text(CL_PLATFORM_NAME).trim().to_owned()
    }

    pub fn driver_version(&self) -> String {
        self.device.text(CL_DRIVER_VERSION).trim().to_owned()
    }

    pub fn is_pocl(&self) -> bool {
        self.platform_name() == "Portable Computing Language"
    }

    /// 0 if the device did not answer.
    pub fn number(&self, property: u32) -> u64 {
        self.device.number(property).unwrap_or(0)
    }

    pub fn has_extension(&self, name: &str) -> bool {
        self.device.text(CL_DEVICE_EXTENSIONS).split_whitespace().any(|extension| extension == name)
    }

    pub fn likeness(&self, other: &Self) -> Likeness {
        if (self.name(), self.platform_name()) != (other.name(), other.platform_name()) {
            Likeness::Other
        } else if self.driver_version() != other.driver_version() {
            Likeness::OtherDriverVersion
        } else {
            Likeness::Same
        }
    }
}

impl fmt::Display for DeviceInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({} {})", self.name(), self.platform_name(), self.driver_version())
    }
}

/// The positions of the devices that have `part` in their platform's name or, if none has, in their own.
pub fn named(devices: &[&DeviceInfo], part: &str) -> Vec<usize> {
    // Nobody calls PoCL by its platform's name, but its version has the short one.
    let version = |device: &DeviceInfo| device.platform.text(CL_PLATFORM_VERSION);
    let part = part.trim().to_lowercase();
    let matching = |name: fn(&DeviceInfo) -> String| {
        (0..devices.len())
            .filter(|&position| name(devices[position]).to_lowercase().contains(&part))
            .collect::<Vec<_>>()
    };
    let names = [DeviceInfo::platform_name, DeviceInfo::name, version, DeviceInfo::to_string];
    names.into_iter().map(matching).find(|found| !found.is_empty()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn device(platform: &str, version: &str, name: &str) -> DeviceInfo {
        let text = |code, text: &str| (code, Ok(text.into()));
        DeviceInfo {
            platform: Properties(vec![text(CL_PLATFORM_NAME, platform), text(CL_PLATFORM_VERSION, version)]),
            device: Properties(vec![text(CL_DEVICE_NAME, name)]),
        }
    }

    #[test]
    fn platform_names_come_before_device_names() {
        let pocl = device("Portable Computing Language", "OpenCL 3.0 PoCL 7.1", "cpu-Intel(R) Xeon");
        let intel = device("Intel(R) OpenCL", "OpenCL 3.0", "Intel(R) Xeon");
        let found = |part| named(&[&pocl, &intel], part);
        assert_eq!(
            [found("INTEL"), found("xeon"), found("pocl"), found("amd")],
            [vec![1], vec![0, 1], vec![0], vec![]]
        );
    }
}
