//! `clreplay devices`: every platform and device property, of this machine or as recorded.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use itertools::Itertools;
use opencl_sys::*;
use trace_format::model::Device;

use crate::analysis::device::DeviceInfo;
use crate::input::Input;
use crate::pool::Pool;
use crate::views::terminal;

#[derive(clap::Args)]
pub struct Options {
    /// Show the devices that this trace was recorded on, and not this machine's
    trace: Option<PathBuf>,
    /// Only devices of these types: gpu, cpu, accelerator, custom, default
    #[arg(short = 't', long = "type", value_name = "TYPE", value_delimiter = ',', value_parser = parse_type)]
    types: Vec<DeviceType>,
    /// Print the overview alone
    #[arg(short, long, conflicts_with = "json")]
    pub brief: bool,
    /// Print JSON Lines
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum DeviceType {
    Gpu,
    Cpu,
    Accelerator,
    Custom,
    Default,
}

fn parse_type(text: &str) -> Result<DeviceType, &'static str> {
    DeviceType::from_str(text.trim(), true).or(Err("the types are gpu, cpu, accelerator, custom and default"))
}

pub struct Listed {
    /// On this machine, what `--device` takes.
    pub index: usize,
    /// The index of the device that it is a part of.
    pub parent: Option<usize>,
    /// What results call it.
    pub label: String,
    pub info: DeviceInfo,
}

pub fn run(options: &Options, show: impl FnOnce(&[Listed]) -> Result<()>) -> Result<()> {
    match &options.trace {
        Some(path) => Input::read(path, |input| show(&of_types(recorded(input)?, &options.types))),
        None => show(&of_types(installed()?, &options.types)),
    }
}

fn installed() -> Result<Vec<Listed>> {
    let mut pool = Pool::new(None, Duration::MAX)?;
    let devices = pool.installed()?.into_iter().enumerate();
    pool.broken().for_each(|problem| terminal::notice(format_args!("a driver gives no device: {problem}")));
    let listed = devices.map(|(index, device)| Listed {
        index,
        parent: None,
        label: device.label.to_string(),
        info: (*device.info).clone(),
    });
    Ok(listed.collect())
}

fn recorded(input: &Input) -> Result<Vec<Listed>> {
    let devices = input.trace.all::<Device>()?;
    ensure!(!devices.is_empty(), "the trace has no devices");
    let listed = devices.iter().enumerate().map(|(index, (id, device))| {
        let parent = devices.iter().position(|(id, _)| Some(*id) == device.parent);
        let info = DeviceInfo::recorded(&input.trace, *id)?;
        Ok(Listed { index, parent, label: info.to_string(), info })
    });
    listed.collect()
}

fn of_types(devices: Vec<Listed>, types: &[DeviceType]) -> Vec<Listed> {
    let has = |device: &Listed, bit| device.info.number(CL_DEVICE_TYPE) & bit != 0;
    // Few drivers set the bit. A platform's first device is then the one that it gives for the default.
    let is_default = |device: &Listed| {
        let siblings = devices.iter().filter(|other| other.info.platform == device.info.platform);
        let default = siblings.find_or_first(|other| has(other, CL_DEVICE_TYPE_DEFAULT));
        default.is_some_and(|default| default.index == device.index)
    };
    let is = |device: &Listed, wanted: &DeviceType| match wanted {
        DeviceType::Gpu => has(device, CL_DEVICE_TYPE_GPU),
        DeviceType::Cpu => has(device, CL_DEVICE_TYPE_CPU),
        DeviceType::Accelerator => has(device, CL_DEVICE_TYPE_ACCELERATOR),
        DeviceType::Custom => has(device, CL_DEVICE_TYPE_CUSTOM),
        DeviceType::Default => is_default(device),
    };
    let kept =
        devices.iter().map(|device| types.is_empty() || types.iter().any(|wanted| is(device, wanted))).collect_vec();
    if !kept.contains(&true) {
        let others = devices.iter().map(|Listed { index, info, .. }| format!("{index}: {info}, {}", info.types()));
        terminal::notice(format_args!("no device is of that type; there are {}", others.format("; ")));
    }
    devices.into_iter().zip(kept).filter_map(|(device, kept)| kept.then_some(device)).collect()
}
