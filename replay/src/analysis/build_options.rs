//! Build options as a replay passes them on: without another vendor's, and with the user's changes.

use itertools::Itertools;
use opencl_sys::{CL_DEVICE_TYPE, CL_DEVICE_TYPE_CPU, CL_PLATFORM_VENDOR};
use serde::{Deserialize, Serialize};
use trace_format::opencl::options;
use wildmatch::WildMatch;

use super::device::DeviceInfo;

/// A part of each platform vendor's name, and the options that only its GPU compiler takes.
const VENDOR_OPTIONS: [(&str, &[&str]); 6] = [
    ("NVIDIA", &["-cl-nv-*", "-nv-*"]),
    ("Intel", &["-cl-intel-*", "-ze-*", "-igc_opts*"]),
    (
        "Advanced Micro Devices",
        &["-cl-amd-*", "-fbin-*", "-fno-bin-*", "-save-temps*", "-legacy", "-m*wavefrontsize64", "-m*cumode", "-W?,*"],
    ),
    ("ARM", &["-cl-arm-*", "-fkernel-vectorizer*", "-fkernel-unroller*"]),
    ("QUALCOMM", &["-cl-qcom-*", "-qcom-*"]),
    ("Imagination", &["-cl-img-*"]),
];

/// The user's changes to the options of every compile and build step.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OptionEdit {
    /// Put after the recorded ones. One that sets the same macro or `name=` takes the recorded one's place.
    pub added: String,
    /// Globs for the recorded ones to leave out.
    pub removed: Vec<String>,
}

impl OptionEdit {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The options for one step. `elsewhere` is the device that builds it, if that is not the recorded one.
    pub fn apply(&self, recorded: &[u8], step: StepKind, elsewhere: Option<&DeviceInfo>) -> Vec<u8> {
        let added = if step == StepKind::Link { Vec::new() } else { split(self.added.as_bytes()) };
        let is_dropped = |option: &BuildOption| {
            elsewhere.is_some_and(|device| option.is_foreign_to(device))
                || self.removed.iter().any(|pattern| option.matches(pattern))
                || added.iter().any(|new| new.subject() == option.subject())
        };
        let all = split(recorded);
        if added.is_empty() && !all.iter().any(is_dropped) {
            return recorded.to_vec();
        }
        let kept = all.iter().filter(|option| !is_dropped(option)).chain(&added);
        kept.flat_map(|option| &option.0).copied().collect_vec().join(&b' ')
    }
}

/// A linker takes few of a compiler's options, so nothing is added to its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StepKind {
    Compile,
    Link,
}

/// An option, and the word after it if that is its value.
pub struct BuildOption<'a>(Vec<&'a [u8]>);

pub fn split(text: &[u8]) -> Vec<BuildOption<'_>> {
    let is_value_of = |option: &BuildOption, next: &BuildOption| {
        matches!(option.0[..], [b"-D" | b"-U" | b"-I" | b"-mllvm"]) || !next.0[0].starts_with(b"-")
    };
    let words = options::words(text).map(|word| BuildOption(vec![word]));
    words
        .coalesce(|a, b| if is_value_of(&a, &b) { Ok(BuildOption([a.0, b.0].concat())) } else { Err((a, b)) })
        .collect()
}

impl BuildOption<'_> {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.0.join(&b' ')).into_owned()
    }

    /// What it sets. Compilers differ in which of two settings wins, or refuse the second.
    fn subject(&self) -> Vec<u8> {
        self.0.concat().into_iter().take_while(|&byte| byte != b'=').collect()
    }

    /// Spaces do not count, and the pattern may leave out an `=` and its value.
    pub fn matches(&self, pattern: &str) -> bool {
        let pattern = WildMatch::new(&pattern.split_whitespace().collect::<String>());
        [self.0.concat(), self.subject()].iter().any(|text| pattern.matches(&String::from_utf8_lossy(text)))
    }

    /// Whether it belongs to another vendor than this device's. Intel's CPU runtime refuses Intel's own too.
    pub fn is_foreign_to(&self, device: &DeviceInfo) -> bool {
        let vendor = device.platform.text(CL_PLATFORM_VENDOR);
        let is_cpu = device.number(CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU != 0;
        let mut others = VENDOR_OPTIONS.iter().filter(|(name, _)| is_cpu || !vendor.contains(name));
        others.any(|(_, patterns)| patterns.iter().any(|pattern| self.matches(pattern)))
    }
}

#[cfg(test)]
mod tests {
    use trace_format::opencl::Properties;

    use super::*;

    fn applied(edit: &OptionEdit, recorded: &str, vendor: Option<&str>) -> String {
        let device = vendor.map(|vendor| DeviceInfo {
            platform: Properties(vec![(CL_PLATFORM_VENDOR, Ok(vendor.into()))]),
            device: Properties::default(),
        });
        String::from_utf8(edit.apply(recorded.as_bytes(), StepKind::Compile, device.as_ref())).unwrap()
    }

    #[test]
    fn a_vendors_options_go_with_their_values_and_only_for_another_vendor() {
        let (none, recorded) = (OptionEdit::default(), "-cl-nv-maxrregcount 32  -I -nv-x -cl-intel-no-spill -w");
        assert_eq!(applied(&none, recorded, Some("The pocl project")), "-I -nv-x -w");
        assert_eq!(applied(&none, recorded, Some("NVIDIA Corporation")), "-cl-nv-maxrregcount 32 -I -nv-x -w");
        assert_eq!(applied(&none, recorded, None), recorded);
    }

    #[test]
    fn an_added_setting_replaces_the_recorded_one() {
        let edit =
            OptionEdit { added: "-DN=2 -cl-std=CL1.2".into(), removed: vec!["-cl-*-math".into(), "-D M".into()] };
        let recorded = "-D N=1 -DNN=1 -DM=4 -cl-std=CL2.0 -cl-fast-relaxed-math -I \"a b\"";
        assert_eq!(applied(&edit, recorded, None), "-DNN=1 -I \"a b\" -DN=2 -cl-std=CL1.2");
    }
}
