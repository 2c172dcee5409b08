//! A device, live or recorded, as its properties describe it.

use std::fmt;

use itertools::Itertools;
use opencl_sys::*;
use serde::{Deserialize, Serialize};
use trace_format::model::{Device, Id};
use trace_format::opencl::{Answer, DEVICE_PROPERTIES, PLATFORM_PROPERTIES, Properties, Property, names};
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

/// A property for which two devices give different answers. Of a list, each side has what the other lacks.
pub struct PropertyDifference {
    pub name: &'static str,
    pub this: String,
    pub other: String,
}

/// The properties most likely to change what a kernel computes, or which kernel a library picks.
const TELLING: [u32; 12] = [
    CL_DEVICE_SINGLE_FP_CONFIG,
    CL_DEVICE_DOUBLE_FP_CONFIG,
    CL_DEVICE_HALF_FP_CONFIG,
    CL_DEVICE_OPENCL_C_VERSION,
    CL_DEVICE_MAX_WORK_GROUP_SIZE,
    CL_DEVICE_MAX_COMPUTE_UNITS,
    CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT,
    CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE,
    CL_DEVICE_LOCAL_MEM_SIZE,
    CL_DEVICE_ADDRESS_BITS,
    CL_DEVICE_TYPE,
    CL_DRIVER_VERSION,
];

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

    /// Such as `gpu`. A simulator may claim to be of every type.
    pub fn types(&self) -> String {
        let flags = names::DEVICE_TYPES.flags(self.number(CL_DEVICE_TYPE));
        flags.iter().map(|flag| flag.trim_start_matches("CL_DEVICE_TYPE_").to_lowercase()).join("+")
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

    /// The platform's properties, then the device's.
    pub fn answers(&self) -> impl Iterator<Item = (&'static Property, Answer)> {
        self.platform.decoded(PLATFORM_PROPERTIES).chain(self.device.decoded(DEVICE_PROPERTIES))
    }

    /// Those that bear on results come first.
    pub fn differences(&self, other: &Self) -> Vec<PropertyDifference> {
        let rank = |code| TELLING.iter().position(|&telling| telling == code).unwrap_or(TELLING.len());
        let others = other.answers().collect_vec();
        let differing = |(property, this): (&Property, Answer)| {
            let (_, other) = others.iter().find(|(known, _)| known.code == property.code)?;
            let (this, other) = (apart(&this, other), apart(other, &this));
            (this != other).then_some(PropertyDifference { name: property.name, this, other })
        };
        self.answers().sorted_by_key(|(property, _)| rank(property.code)).filter_map(differing).collect()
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

/// An answer as text, without the items that it shares with another.
fn apart(answer: &Answer, other: &Answer) -> String {
    let (Answer::Flags(items) | Answer::List(items), Answer::Flags(others) | Answer::List(others)) = (answer, other)
    else {
        return answer.to_string();
    };
    match items.iter().filter(|item| !others.contains(item)).join(", ") {
        own if own.is_empty() => "nothing more".into(),
        own => format!("+ {own}"),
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
    fn differences_lead_with_arithmetic_and_leave_out_what_is_shared() {
        let [mut this, mut other] = ["a", "b"].map(|name| device("platform", "3.0", name));
        for (info, config, extensions) in [(&mut this, 3u64, "x y"), (&mut other, 2, "y  x")] {
            info.device.0.push((CL_DEVICE_SINGLE_FP_CONFIG, Ok(config.to_le_bytes().into())));
            info.device.0.push((CL_DEVICE_EXTENSIONS, Ok(extensions.into())));
        }
        assert_eq!(
            this.differences(&other).iter().map(|found| [found.name, &found.this, &found.other]).collect_vec(),
            [["CL_DEVICE_SINGLE_FP_CONFIG", "+ CL_FP_DENORM", "nothing more"], ["CL_DEVICE_NAME", "a", "b"]]
        );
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
