//! A reproducer in C.

use std::fmt::Display;

use anyhow::Result;
use askama::Template;
use itertools::Itertools;
use trace_format::model::{Sizes, UsmKind};
use trace_format::opencl::ErrorCode;
use trace_format::opencl::names::{MEMORY_FLAGS, Names, QUEUE_PROPERTIES};

use super::layout::{self, arguments, call};
use super::{Language, Texts};
use crate::analysis::element::Scalar;
use crate::analysis::image;
use crate::reproducer::{Binding, Code, Reproducer, Statement, Values, image_shape};
use crate::views::terminal::safe;

const COMMAND: &str = "cc *.c -lOpenCL && ./a.out";

pub const C: Language = Language {
    command: COMMAND,
    needs: "a C compiler, and OpenCL's headers and loader",
    program: "main.c",
    support: "support.h, other *.c",
    sources,
};

#[derive(Template)]
#[template(path = "export/main.c", escape = "none")]
struct Main<'a> {
    reproducer: &'a Reproducer,
    device: String,
    lines: Vec<String>,
}

#[derive(Template)]
#[template(path = "export/session.c", escape = "none")]
struct Session {
    errors: Vec<(i32, &'static str)>,
}

fn sources(reproducer: &Reproducer) -> Result<Texts> {
    let lines = super::lines(reproducer.statements.iter().map(statement));
    let errors = (1..100).filter_map(|code| Some((-code, ErrorCode(-code).name()?))).collect();
    Ok(vec![
        (C.program, Main { reproducer, device: super::device_name(reproducer), lines }.render()? + "\n"),
        ("session.c", Session { errors }.render()? + "\n"),
        ("support.h", include_str!("../../../templates/export/support.h").into()),
        ("programs.c", include_str!("../../../templates/export/programs.c").into()),
        ("memory.c", include_str!("../../../templates/export/memory.c").into()),
        ("kernels.c", include_str!("../../../templates/export/kernels.c").into()),
        ("compare.c", include_str!("../../../templates/export/compare.c").into()),
    ])
}

fn statement(statement: &Statement) -> String {
    let run = |function: &str, arguments| call(&format!("{function}("), arguments, ");");
    let make =
        |kind: &str, name: &str, function: &str, arguments| run(&format!("{kind} {name} = {function}"), arguments);
    let access = |bits: &u64| flags(MEMORY_FLAGS, *bits);
    match statement {
        Statement::Heading(text) => format!("\n/* {} */", comment(text)),
        Statement::Program { name, from } => {
            let (function, argument) = match from {
                Code::Source(file) => ("program_from_source", file),
                Code::Il(file) => ("program_from_il", file),
                Code::Binary(file) => ("program_from_binary", file),
                Code::BuiltIn(names) => ("program_from_built_ins", names),
            };
            make("cl_program", name, function, arguments![string(argument)])
        }
        Statement::Specialize { program, id, value } => run(
            "specialize",
            arguments![program, id, list("cl_uchar", value.iter().map(|byte| format!("{byte:#04x}")))],
        ),
        Statement::Build { program, folder, options } => {
            run("build_program", arguments![program, string(folder), string(options)])
        }
        Statement::Compile { program, folder, options, headers } => {
            let headers =
                list("Header", headers.iter().map(|(name, file)| format!("{{{}, {}}}", string(name), string(file))));
            run("compile_program", arguments![program, string(folder), string(options), headers])
        }
        Statement::Link { name, inputs, options } => {
            make("cl_program", name, "link_program", arguments![string(options), list("cl_program", inputs)])
        }
        Statement::Buffer { name, flags, size, first_origin: 0 } => {
            make("Memory", name, "new_buffer", arguments![access(flags), size])
        }
        Statement::Buffer { name, flags, size, first_origin } => {
            make("Memory", name, "new_parent_buffer", arguments![access(flags), size, first_origin])
        }
        Statement::Part { name, whole, flags, origin, size } => {
            make("Memory", name, "part_of", arguments![whole, access(flags), origin, size])
        }
        Statement::Image { name, flags, image, row_pitch, over } => {
            let (kind, sizes) = image_shape(image);
            let sizes = sizes.into_iter().chain([("row_pitch", *row_pitch)]).filter(|(_, size)| *size != 0);
            let fields = [format!(".image_type = {kind}")]
                .into_iter()
                .chain(sizes.map(|(field, size)| format!(".image_{field} = {size}")))
                .chain(over.iter().map(|over| format!(".buffer = {over}.handle")));
            let format = format!("(cl_image_format){{{}}}", image::format_names(image).join(", "));
            make("Memory", name, "new_image", arguments![access(flags), format, call("(cl_image_desc){", fields, "}")])
        }
        Statement::Svm { name, flags, size, address } => {
            make("Memory", name, "new_svm", arguments![access(flags), size, format!("{address:#x}")])
        }
        Statement::Usm { name, kind, size, address } => {
            let kind = match kind {
                UsmKind::Host => "USM_HOST",
                UsmKind::Device => "USM_DEVICE",
                UsmKind::Shared => "USM_SHARED",
            };
            make("Memory", name, "new_usm", arguments![kind, size, format!("{address:#x}")])
        }
        Statement::Pipe { name, packet_size, max_packets } => {
            make("Memory", name, "new_pipe", arguments![packet_size, max_packets])
        }
        Statement::Sampler { name, sampler } => {
            let [addressing, filter] = image::sampler_modes(sampler);
            let normalized = if sampler.normalized_coordinates { "CL_TRUE" } else { "CL_FALSE" };
            make("cl_sampler", name, "new_sampler", arguments![normalized, addressing, filter])
        }
        Statement::DeviceQueue { name, properties, size } => {
            let made = make(
                "cl_command_queue",
                name,
                "new_device_queue",
                arguments![flags(QUEUE_PROPERTIES, *properties), size],
            );
            format!("{made}\n(void){name}; /* A default queue need not be an argument. */")
        }
        Statement::Relocate(allocations) => run("relocate_pointers_into", arguments![list("Memory", allocations)]),
        Statement::Upload { memory, offset, file } => run("upload", arguments![memory, offset, string(file)]),
        Statement::Kernel { name, program, function } => {
            make("cl_kernel", name, "new_kernel", arguments![program, string(function)])
        }
        Statement::Argument { kernel, index, binding, declaration } => {
            format!("{} /* {} */", argument(kernel, *index, binding), comment(declaration))
        }
        Statement::Indirect { kernel, allocations } => {
            run("set_indirect", arguments![kernel, list("Memory", allocations)])
        }
        Statement::Launch { kernel, title, range } => {
            let sizes = |label, sizes: &Option<Sizes>| match sizes {
                Some(sizes) => {
                    format!("/* {label} */ (size_t[]){{{}}}", sizes.iter().map(|&size| unsigned(size)).join(", "))
                }
                None => format!("/* {label} */ NULL"),
            };
            let (offset, global, local) =
                (sizes("offset", &range.offset), sizes("global", &range.global), sizes("local", &range.local));
            run("launch", arguments![kernel, printed(title), range.dimensions, offset, global, local])
        }
        Statement::Compare { memory, offset, file, arguments } => {
            run("compare", arguments![memory, offset, string(file), list("Values", arguments.iter().map(values))])
        }
        Statement::Verdict { unseen, doubt } => {
            run("verdict", [unseen, doubt].map(|text| text.as_deref().map_or("NULL".into(), printed)).into())
        }
        Statement::NoVerdict(reason) => run("no_verdict", arguments![printed(reason)]),
    }
}

fn argument(kernel: &str, index: usize, binding: &Binding) -> String {
    let set = |size: &str, value: &str| format!("CHECK(clSetKernelArg({kernel}, {index}, {size}, {value}));");
    match binding {
        Binding::Unset => format!("/* Argument {index} was never set. */"),
        Binding::Value(scalar, literals) => {
            let (name, suffix) = match scalar {
                Scalar::Byte => ("uchar", ""),
                Scalar::Float => ("float", "f"),
                Scalar::ULong => ("ulong", "u"),
                other => (other.name(), ""),
            };
            let literals = literals.iter().map(|literal| format!("{literal}{suffix}"));
            call(&format!("SET_VALUE({kernel}, {index}, cl_{name}, "), literals, ");")
        }
        Binding::Local(size) => set(&unsigned(*size), "NULL"),
        Binding::Null => set("sizeof(cl_mem)", "&(cl_mem){NULL}"),
        Binding::Memory(name) => set("sizeof(cl_mem)", &format!("&{name}.handle")),
        Binding::Pointer(name, offset) => format!("set_pointer({kernel}, {index}, {name}, {offset});"),
        Binding::Sampler(name) => set("sizeof(cl_sampler)", &format!("&{name}")),
        Binding::Queue(name) => set("sizeof(cl_command_queue)", &format!("&{name}")),
    }
}

fn values(Values { label, scalar, layout, gaps }: &Values) -> String {
    let layout = layout.iter().map(|(field, value)| format!(".{field} = {value}")).join(", ");
    let listed = call("(Gap[]){", gaps.iter().map(|gap| format!("{{{}, {}}}", gap.start, gap.end)), "}");
    let gaps = if gaps.is_empty() { String::new() } else { format!(", .gap_count = {}, .gaps = {listed}", gaps.len()) };
    format!("{{{}, {}, {layout}{gaps}}}", printed(label), scalar.name().to_uppercase())
}

fn flags(names: Names, bits: u64) -> String {
    layout::flags(names, bits, str::to_owned)
}

/// The launch that a driver rejected may have any size.
fn unsigned(number: u64) -> String {
    format!("{number}{}", if i64::try_from(number).is_ok() { "" } else { "u" })
}

/// An array and its length.
fn list(kind: &str, items: impl IntoIterator<Item = impl Display>) -> String {
    let items = items.into_iter().map(|item| item.to_string()).collect_vec();
    if items.is_empty() { "NULL, 0".into() } else { call(&format!("LIST({kind}, "), items, ")") }
}

/// A literal of exactly these bytes. An octal escape cannot run on, and `\?` rules out trigraphs.
fn string(text: impl AsRef<[u8]>) -> String {
    let escaped = text.as_ref().iter().map(|&byte| match byte {
        b'"' | b'\\' | b'?' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).into(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", escaped.format(""))
}

/// A literal that the program will show on a terminal.
fn printed(text: &str) -> String {
    string(&*safe(text))
}

/// One line that neither ends a comment nor draws a warning in one.
fn comment(text: impl Display) -> String {
    safe(&text.to_string()).replace("*/", "* /").replace("/*", "/ *").replace("??", "? ? ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_inside_its_literal_or_comment() {
        assert_eq!(string(b"\"\\\n1??/\xe9"), r#""\"\\\0121\?\?/\351""#);
        assert_eq!(comment("*/*/\n"), "* / * /\\u000a");
    }
}
