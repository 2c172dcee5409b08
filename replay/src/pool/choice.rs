//! Which device a dispatch is replayed on.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use trace_format::Trace;
use trace_format::model::{self, Id};

use super::drivers::{self, Driver};
use super::{Device, Pool};
use crate::analysis::device::{self, DeviceInfo, Likeness};
use crate::views::terminal;

/// One `--device`, or the lack of any.
pub struct Choice {
    candidates: Vec<Device>,
    /// Whether the user named the candidates.
    named: bool,
    chosen: FxHashMap<Option<Id<model::Device>>, Device>,
}

impl Choice {
    /// One for each `--device`, and for each installed device if that is `all`.
    pub fn given(pool: &mut Pool, wanted: &[OsString]) -> Result<Vec<Self>> {
        let mut choices = if wanted.is_empty() { vec![Self::recorded(pool)?] } else { Vec::new() };
        for wanted in wanted {
            if wanted.to_string_lossy().trim().eq_ignore_ascii_case("all") {
                choices.extend(pool.installed()?.into_iter().map(|device| Self::among(vec![device])));
                pool.broken().for_each(|driver| terminal::notice(format_args!("left out the driver {driver}")));
            } else {
                choices.push(Self::named(pool, wanted)?);
            }
        }
        Ok(choices)
    }

    fn among(candidates: Vec<Device>) -> Self {
        Self { candidates, named: true, chosen: FxHashMap::default() }
    }

    /// The device that each dispatch was recorded on.
    fn recorded(pool: &mut Pool) -> Result<Self> {
        Ok(Self { candidates: pool.installed()?, named: false, chosen: FxHashMap::default() })
    }

    /// An index, a part of a name, or the path of an `.icd` file or a driver library.
    fn named(pool: &mut Pool, wanted: &OsStr) -> Result<Self> {
        let (path, text) = (Path::new(wanted), wanted.to_string_lossy());
        // An unset variable in a script would otherwise match whichever device there is.
        ensure!(
            !text.trim().is_empty(),
            "--device is empty; give an index, a part of a name, a driver's path, or `all`"
        );
        let is_library = text.contains(".so") && path.is_file();
        // Device names have slashes too, as in `Tesla/PCIe`.
        let is_path =
            text.contains('/') && (path.exists() || text.starts_with(['/', '.', '~']) || text.contains(".so"));
        let candidates = if drivers::is_icd(path) || is_library || is_path {
            pool.devices_of(&[Driver::at(path)?])
                .with_context(|| format!("{} gives no OpenCL device", path.display()))?
        } else {
            let installed = pool.installed()?;
            let found = match text.trim().parse::<usize>() {
                Ok(index) if index < installed.len() => vec![index],
                // Longer numbers are parts of names, such as 4090.
                Ok(..100) => Vec::new(),
                _ => device::named(&installed.iter().map(|device| &*device.info).collect_vec(), &text),
            };
            match found[..] {
                [only] => vec![installed[only].clone()],
                [] => bail!("no device matches `{text}`; there are {}", offer(&installed, 0..installed.len())),
                _ => bail!("`{text}` matches several devices; give an index: {}", offer(&installed, found)),
            }
        };
        Ok(Self::among(candidates))
    }

    /// The device for dispatches that were recorded on `recorded`.
    pub fn device(&mut self, trace: &Trace, recorded: Option<Id<model::Device>>) -> Result<&Device> {
        if !self.chosen.contains_key(&recorded) {
            let device = match recorded {
                Some(id) => self.choose(&DeviceInfo::recorded(trace, id)?)?,
                None => &self.candidates[0],
            };
            self.chosen.insert(recorded, device.clone());
        }
        Ok(&self.chosen[&recorded])
    }

    fn choose(&self, recorded: &DeviceInfo) -> Result<&Device> {
        let (likeness, nearest) = nearest(self.candidates.iter(), recorded).expect("a choice has candidates");
        match (likeness, self.named, self.candidates.len()) {
            (Likeness::Same, ..) | (Likeness::OtherDriverVersion, true, _) | (_, true, 1) => {}
            (Likeness::Other, true, _) => {
                terminal::notice(format_args!("the driver has several devices; using {}", nearest.label))
            }
            (Likeness::OtherDriverVersion, false, _) | (Likeness::Other, false, 1) => {
                terminal::notice(format_args!("the recorded device, {recorded}, is absent; using {}", nearest.label));
            }
            (Likeness::Other, false, count) => bail!(
                "the recorded device, {recorded}, is absent; choose another with --device: {}",
                offer(&self.candidates, 0..count)
            ),
        }
        Ok(nearest)
    }
}

/// The device of each choice for dispatches that were recorded on `recorded`, each once.
pub fn devices(choices: &mut [Choice], trace: &Trace, recorded: Option<Id<model::Device>>) -> Result<Vec<Device>> {
    let mut devices = Vec::<Device>::new();
    for choice in choices {
        let device = choice.device(trace, recorded)?;
        if devices.iter().all(|other| other.label != device.label) {
            devices.push(device.clone());
        }
    }
    Ok(devices)
}

/// The very device that a dispatch was recorded on, if this machine has it.
pub fn find_recorded(pool: &mut Pool, recorded: &DeviceInfo) -> Option<Device> {
    let among_known = |pool: &Pool| {
        nearest(pool.known(), recorded)
            .filter(|(likeness, _)| *likeness == Likeness::Same)
            .map(|(_, device)| device.clone())
    };
    among_known(pool).or_else(|| pool.installed().ok().and_then(|_| among_known(pool)))
}

/// The first of those most like `recorded`.
fn nearest<'a>(devices: impl Iterator<Item = &'a Device>, recorded: &DeviceInfo) -> Option<(Likeness, &'a Device)> {
    devices
        .map(|device| (device.info.likeness(recorded), device))
        .min_by_key(|(likeness, _)| std::cmp::Reverse(*likeness))
}

fn offer(devices: &[Device], indices: impl IntoIterator<Item = usize>) -> String {
    indices.into_iter().map(|index| format!("{index}: {}", devices[index].label)).join("; ")
}
