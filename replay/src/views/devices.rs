use std::io::{self, Stdout};

use anyhow::Result;
use bytesize::ByteSize;
use opencl_sys::*;
use serde::Serialize;
use trace_format::opencl::{Answer, DEVICE_PROPERTIES, PLATFORM_PROPERTIES, Properties, Property};

use super::properties;
use super::terminal::{Output, counted};
use crate::commands::devices::{Listed, Options};

#[derive(Serialize)]
struct Json<'a> {
    index: usize,
    device: &'a str,
    parent: Option<usize>,
    platform: properties::Json<'a>,
    properties: properties::Json<'a>,
}

pub fn print(devices: &[Listed], options: &Options) -> Result<()> {
    let mut output = Output::stdout();
    for device @ Listed { index, parent, label, info } in devices {
        if options.json {
            output.json(&Json {
                index: *index,
                device: label,
                parent: *parent,
                platform: properties::Json(&info.platform, PLATFORM_PROPERTIES),
                properties: properties::Json(&info.device, DEVICE_PROPERTIES),
            })?;
        } else {
            overview(&mut output, device)?;
        }
    }
    if !options.json && !options.brief {
        for siblings in devices.chunk_by(|a, b| a.info.platform == b.info.platform) {
            let first = &siblings[0].info;
            section(&mut output, &format!("platform {}", first.platform_name()), &first.platform, PLATFORM_PROPERTIES)?;
            for Listed { index, info, .. } in siblings {
                section(&mut output, &format!("device {index}: {}", info.name()), &info.device, DEVICE_PROPERTIES)?;
            }
        }
    }
    Ok(output.flush()?)
}

fn overview(output: &mut Output<Stdout>, Listed { index, parent, label, info }: &Listed) -> io::Result<()> {
    let version = info.device.text(CL_DEVICE_VERSION).split(' ').take(2).collect::<Vec<_>>().join(" ");
    let units = counted(info.number(CL_DEVICE_MAX_COMPUTE_UNITS), "compute unit", "compute units");
    let memory = ByteSize(info.number(CL_DEVICE_GLOBAL_MEM_SIZE));
    let part = parent.map(|parent| format!(", a part of device {parent}")).unwrap_or_default();
    output.line(format_args!("{index}: {label}"))?;
    output.line(format_args!("   {}, {version}, {units}, {memory}{part}", info.types()))
}

fn section(
    output: &mut Output<Stdout>,
    title: &str,
    answers: &Properties,
    table: &'static [Property],
) -> io::Result<()> {
    let width = DEVICE_PROPERTIES.iter().map(|property| property.name.len()).max().unwrap_or(0);
    output.line("")?;
    output.line(title)?;
    for (property, answer) in answers.decoded(table) {
        let lines = match answer {
            Answer::List(items) if !items.is_empty() => items,
            other => vec![other.to_string()],
        };
        for (name, line) in [property.name].into_iter().chain(std::iter::repeat("")).zip(lines) {
            output.line(format!("  {name:width$}  {line}").trim_end())?;
        }
    }
    Ok(())
}
