//! What a device can do, and what a dispatch needs that it cannot.

use opencl_sys::*;
use regex::regex;
use trace_format::model::{Arg, Image, NdRange};
use trace_format::opencl::{Properties, options};

use super::device::DeviceInfo;
use super::image;
use super::launch::Launch;
use super::sizes::{self, Crossed};

/// The size of a `cl_name_version`, whose first field is the version.
const NAMED_VERSION: usize = 68;

/// The properties that every dispatch is checked against, looked up once.
pub struct Features {
    pub info: DeviceInfo,
    pub is_cpu: bool,
    /// `cl_device_svm_capabilities`.
    pub svm: u64,
    pub usm: bool,
    pub sub_buffer_alignment: u64,
    pub largest_allocation: u64,
    pub memory: u64,
    largest_group: u64,
    local_memory: u64,
}

impl Features {
    pub fn new(info: DeviceInfo) -> Self {
        Self {
            is_cpu: info.number(CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU != 0,
            svm: info.number(CL_DEVICE_SVM_CAPABILITIES),
            usm: info.has_extension("cl_intel_unified_shared_memory"),
            sub_buffer_alignment: (info.number(CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8).max(1),
            largest_allocation: info.number(CL_DEVICE_MAX_MEM_ALLOC_SIZE),
            memory: info.number(CL_DEVICE_GLOBAL_MEM_SIZE),
            largest_group: info.number(CL_DEVICE_MAX_WORK_GROUP_SIZE),
            local_memory: info.number(CL_DEVICE_LOCAL_MEM_SIZE),
            info,
        }
    }

    /// Checks a dispatch that was changed, or recorded on another device. The error names what this one lacks.
    pub fn check(&self, launch: &Launch) -> Result<(), String> {
        let dispatch = launch.dispatch();
        let has = |property| self.info.number(property) != 0;
        let mut local_memory = 0u64;
        for argument in &launch.arguments {
            match (&argument.arg, argument.image()) {
                (_, Some(image)) => {
                    let is_view = argument.memory.as_ref().is_some_and(|memory| memory.within.is_some());
                    self.check_image(image, is_view).map_err(|lack| format!("{argument} {lack}"))?;
                }
                (Arg::Sampler(_), _) if !has(CL_DEVICE_IMAGE_SUPPORT) => return Err("the device has no images".into()),
                // Before OpenCL 3.0 there was no CL_DEVICE_PIPE_SUPPORT.
                (Arg::Pipe(_), _)
                    if self.info.device.number(CL_DEVICE_PIPE_SUPPORT) == Some(0) || !has(CL_DEVICE_MAX_PIPE_ARGS) =>
                {
                    return Err(format!("{argument} is a pipe, and the device has no pipes"));
                }
                (Arg::DeviceQueue(_), _) if !self.has_device_queues() => {
                    return Err(format!("{argument} is a queue, and the device has no device-side enqueue"));
                }
                (Arg::Local(size), _) => local_memory = local_memory.saturating_add(*size),
                _ => {}
            }
        }
        if local_memory > self.local_memory {
            return Err(self.lacks_local_memory(local_memory));
        }
        let group = sizes::items(dispatch.range.local.as_deref().unwrap_or_default());
        if group > self.largest_group {
            return Err(format!("its work-groups have {group} items, and the device allows {}", self.largest_group));
        }
        Ok(())
    }

    /// The limit that explains a refused launch. `kernel` is the work-group info of its build here.
    pub fn explain_launch(&self, range: &NdRange, kernel: &Properties) -> Option<String> {
        if let Some(needed) = kernel.number(CL_KERNEL_LOCAL_MEM_SIZE).filter(|&needed| needed > self.local_memory) {
            return Some(self.lacks_local_memory(needed));
        }
        let (global, local) = (range.global.as_ref()?, range.local.as_ref());
        let required = kernel.sizes(CL_KERNEL_COMPILE_WORK_GROUP_SIZE);
        let is_as_required = local.is_some_and(|local| local.iter().chain(&[1, 1]).take(3).eq(&required));
        if required.iter().any(|&size| size != 0) && !is_as_required {
            return Some(format!("the kernel requires work-groups of {}", Crossed(&required)));
        }
        let (local, largest) = (local?, self.info.device.sizes(CL_DEVICE_MAX_WORK_ITEM_SIZES));
        let items = sizes::items(local);
        if local.iter().zip(&largest).any(|(size, largest)| size > largest) {
            Some(format!("its work-groups are {}, and the device allows at most {}", Crossed(local), Crossed(&largest)))
        } else if let Some(most) = kernel.number(CL_KERNEL_WORK_GROUP_SIZE).filter(|&most| items > most) {
            Some(format!("its work-groups have {items} items, and the device allows {most} for this kernel"))
        } else if global.iter().zip(local).any(|(global, &local)| !global.is_multiple_of(local)) {
            let (global, local) = (Crossed(global), Crossed(local));
            Some(format!(
                "global {global} is no multiple of local {local}, and this build has no non-uniform work-groups"
            ))
        } else {
            None
        }
    }

    fn lacks_local_memory(&self, needed: u64) -> String {
        format!("it needs {needed} bytes of local memory, and the device has {}", self.local_memory)
    }

    pub fn has_device_queues(&self) -> bool {
        self.info.number(CL_DEVICE_MAX_ON_DEVICE_QUEUES) != 0
    }

    fn check_image(&self, image: &Image, is_view: bool) -> Result<(), String> {
        if self.info.number(CL_DEVICE_IMAGE_SUPPORT) == 0 {
            return Err("is an image, and the device has no images".into());
        }
        let limits = match image.image_type {
            CL_MEM_OBJECT_IMAGE1D_BUFFER => &[CL_DEVICE_IMAGE_MAX_BUFFER_SIZE][..],
            CL_MEM_OBJECT_IMAGE1D_ARRAY => &[CL_DEVICE_IMAGE2D_MAX_WIDTH, CL_DEVICE_IMAGE_MAX_ARRAY_SIZE],
            CL_MEM_OBJECT_IMAGE3D => {
                &[CL_DEVICE_IMAGE3D_MAX_WIDTH, CL_DEVICE_IMAGE3D_MAX_HEIGHT, CL_DEVICE_IMAGE3D_MAX_DEPTH]
            }
            _ => &[CL_DEVICE_IMAGE2D_MAX_WIDTH, CL_DEVICE_IMAGE2D_MAX_HEIGHT, CL_DEVICE_IMAGE_MAX_ARRAY_SIZE]
                [..image::dimensions(image)],
        };
        if let Some((size, limit)) = image
            .extent
            .iter()
            .zip(limits.iter().map(|&limit| self.info.number(limit)))
            .find(|(size, limit)| *size > limit)
        {
            return Err(format!("is a {}, and the device allows {limit} where it has {size}", image::describe(image)));
        }
        if is_view
            && image.image_type == CL_MEM_OBJECT_IMAGE2D
            && self.info.number(CL_DEVICE_IMAGE_PITCH_ALIGNMENT) == 0
        {
            return Err("is a 2D image made from other memory, and the device lacks cl_khr_image2d_from_buffer".into());
        }
        Ok(())
    }

    /// What the device lacks that explains a failed build. Drivers accept more than they list, so this
    /// is only asked afterwards.
    pub fn explain_build(&self, recorded: &DeviceInfo, build_options: &[u8], log: &str) -> Option<String> {
        let feature_pattern = regex!(r"\b(cl|__opencl_c)_\w+");
        let wanted = options::values(build_options, "-cl-std=").pop().map(String::from_utf8_lossy);
        if let Some(wanted) = wanted
            && let Some(version) = first_version(&wanted)
            && !self.has_language(version)
        {
            return Some(format!("it is built with -cl-std={wanted}, and the device lacks that language version"));
        }
        let has = |device: &DeviceInfo, name: &str| {
            device.has_extension(name) || device.device.text(CL_DEVICE_OPENCL_C_FEATURES).contains(&format!("{name}\0"))
        };
        let mut named = feature_pattern.find_iter(log).map(|found| found.as_str());
        named.find(|name| has(recorded, name) && !has(&self.info, name)).map(|name| format!("the device lacks {name}"))
    }

    fn has_language(&self, wanted: (u32, u32)) -> bool {
        let listed = self.info.device.bytes(CL_DEVICE_OPENCL_C_ALL_VERSIONS).unwrap_or_default();
        let versions = listed
            .as_chunks::<NAMED_VERSION>()
            .0
            .iter()
            .map(|entry| u32::from_le_bytes([entry[0], entry[1], entry[2], entry[3]]));
        versions.map(|version| (version >> 22, version >> 12 & 0x3ff)).any(|version| version == wanted)
            || first_version(&self.info.device.text(CL_DEVICE_OPENCL_C_VERSION)).is_some_and(|newest| wanted <= newest)
    }
}

/// The first `MAJOR.MINOR` in a text.
fn first_version(text: &str) -> Option<(u32, u32)> {
    let (before, after) = text.split_once('.')?;
    Some((before.chars().next_back()?.to_digit(10)?, after.chars().next()?.to_digit(10)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn device(extensions: &str) -> DeviceInfo {
        let text = |code, text: &str| (code, Ok(text.into()));
        let device = Properties(vec![
            text(CL_DEVICE_EXTENSIONS, extensions),
            text(CL_DEVICE_OPENCL_C_VERSION, "OpenCL C 1.2 x"),
        ]);
        DeviceInfo { platform: Properties::default(), device }
    }

    #[test]
    fn a_failed_build_is_blamed_only_on_what_the_device_lacks() {
        let (features, recorded) = (Features::new(device("cl_khr_fp16")), device("cl_khr_fp16 cl_khr_fp64"));
        let explained = |options: &str, log| features.explain_build(&recorded, options.as_bytes(), log);
        assert!(explained("-cl-std=CL2.0", "").unwrap().contains("CL2.0"));
        assert_eq!(explained("-cl-std=CL1.1", "requires cl_khr_fp64 support").unwrap(), "the device lacks cl_khr_fp64");
        assert_eq!(explained("", "cl_khr_fp16: unknown name cl_mine"), None);
    }
}
