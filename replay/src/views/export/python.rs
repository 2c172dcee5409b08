//! A reproducer in Python, with PyOpenCL and NumPy.

use std::fmt::Display;

use anyhow::{Result, bail};
use askama::Template;
use itertools::Itertools;
use trace_format::opencl::names::{MEMORY_FLAGS, QUEUE_PROPERTIES};

use super::layout::{arguments, call, flags};
use super::{Language, Texts};
use crate::analysis::element::Scalar;
use crate::analysis::image;
use crate::reproducer::{Binding, Code, Reproducer, Statement, Values, image_shape};
use crate::views::terminal::safe;

pub const PYTHON: Language = Language {
    command: "python3 reproduce.py",
    needs: "Python 3.9, PyOpenCL 2022.3 and NumPy, or newer ones",
    program: "reproduce.py",
    support: "support.py, calls.py",
    sources,
};

/// Constants that PyOpenCL has no name for.
const UNNAMED: [(&str, u64); 4] = [
    ("CL_ARGB", opencl_sys::CL_ARGB as u64),
    ("CL_DEPTH", opencl_sys::CL_DEPTH as u64),
    ("CL_UNORM_INT_101010_2", opencl_sys::CL_UNORM_INT_101010_2 as u64),
    ("CL_QUEUE_THREAD_LOCAL_EXEC_ENABLE_INTEL", opencl_sys::CL_QUEUE_THREAD_LOCAL_EXEC_ENABLE_INTEL),
];

#[derive(Template)]
#[template(path = "export/reproduce.py.in", escape = "none")]
struct Main<'a> {
    reproducer: &'a Reproducer,
    device: String,
    lines: Vec<String>,
    uses_numpy: bool,
    uses_pyopencl: bool,
    uses_values: bool,
}

fn sources(reproducer: &Reproducer) -> Result<Texts> {
    let all = &reproducer.statements;
    let lines = super::lines(all.iter().map(statement).collect::<Result<Vec<_>>>()?.into_iter());
    let uses_values =
        all.iter().any(|one| matches!(one, Statement::Compare { arguments, .. } if !arguments.is_empty()));
    let uses_numpy =
        uses_values || all.iter().any(|one| matches!(one, Statement::Argument { binding: Binding::Value(..), .. }));
    let uses_pyopencl = all.iter().any(|one| {
        use Statement::*;
        matches!(
            one,
            Buffer { .. }
                | Image { .. }
                | Svm { .. }
                | Sampler { .. }
                | DeviceQueue { .. }
                | Argument { binding: Binding::Local(_), .. }
        )
    });
    let main =
        Main { reproducer, device: super::device_name(reproducer), lines, uses_numpy, uses_pyopencl, uses_values };
    Ok(vec![
        (PYTHON.program, main.render()? + "\n"),
        ("calls.py", include_str!("../../../templates/export/calls.py.in").into()),
        ("support.py", include_str!("../../../templates/export/support.py.in").into()),
    ])
}

fn statement(statement: &Statement) -> Result<String> {
    let run = |method: &str, arguments| call(&format!("host.{method}("), arguments, ")");
    let make = |name: &str, method: &str, arguments| call(&format!("{name} = host.{method}("), arguments, ")");
    let access = |bits: &u64| flags(MEMORY_FLAGS, *bits, |name| constant("mem_flags", "CL_MEM_", name));
    Ok(match statement {
        Statement::Heading(text) => format!("\n# {}", comment(text)),
        Statement::Program { name, from } => match from {
            Code::Source(file) => make(name, "program_from_source", arguments![string(file)]),
            Code::Il(file) => make(name, "program_from_il", arguments![string(file)]),
            Code::Binary(file) => make(name, "program_from_binary", arguments![string(file)]),
            Code::BuiltIn(names) => make(name, "program_from_built_ins", arguments![bytes(names.as_bytes())]),
        },
        Statement::Specialize { program, id, value } => run("specialize", arguments![program, id, bytes(value)]),
        Statement::Build { program, folder, options } => {
            run("build_program", arguments![program, bytes(folder), bytes(options)])
        }
        Statement::Compile { program, folder, options, headers } => {
            let headers = list(headers.iter().map(|(name, file)| format!("({}, {})", bytes(name), string(file))));
            run("compile_program", arguments![program, bytes(folder), bytes(options), headers])
        }
        Statement::Link { name, inputs, options } => {
            make(name, "link_program", arguments![bytes(options), list(inputs)])
        }
        Statement::Buffer { name, flags, size, first_origin } => make(
            name,
            "new_buffer",
            [arguments![access(flags), size], keywords([("first_origin", *first_origin)])].concat(),
        ),
        Statement::Part { name, whole, flags, origin, size } => {
            make(name, "part_of", arguments![whole, access(flags), origin, size])
        }
        Statement::Image { name, flags, image, row_pitch, over } => {
            let ([order, channel], (kind, sizes)) = (image::format_names(image), image_shape(image));
            let mut all = arguments![
                access(flags),
                constant("channel_order", "CL_", &order),
                constant("channel_type", "CL_", &channel),
                constant("mem_object_type", "CL_MEM_OBJECT_", &kind)
            ];
            all.extend(keywords(sizes.into_iter().chain([("row_pitch", *row_pitch)])));
            all.extend(over.iter().map(|over| format!("over={over}")));
            make(name, "new_image", all)
        }
        Statement::Svm { name, flags: bits, size, address } => {
            let flags = flags(MEMORY_FLAGS, *bits, |name| constant("svm_mem_flags", "CL_MEM_", name));
            make(name, "new_svm", arguments![flags, size, format!("recorded_address={address:#x}")])
        }
        Statement::Usm { .. } => bail!(
            "cannot export to Python: the kernel uses USM (cl_intel_unified_shared_memory), which PyOpenCL lacks; use --to c"
        ),
        Statement::Pipe { name, packet_size, max_packets } => {
            make(name, "new_pipe", arguments![packet_size, max_packets])
        }
        Statement::Sampler { name, sampler } => {
            let [addressing, filter] = image::sampler_modes(sampler);
            let all = arguments![
                "host.context",
                if sampler.normalized_coordinates { "True" } else { "False" },
                constant("addressing_mode", "CL_ADDRESS_", &addressing),
                constant("filter_mode", "CL_FILTER_", &filter)
            ];
            call(&format!("{name} = cl.Sampler("), all, ")")
        }
        Statement::DeviceQueue { name, properties, size } => {
            let properties =
                flags(QUEUE_PROPERTIES, *properties, |name| constant("command_queue_properties", "CL_QUEUE_", name));
            // A default queue need not be an argument, and the underscore says that this is meant.
            make(&format!("_{name}"), "new_device_queue", arguments![properties, size])
        }
        Statement::Relocate(allocations) => run("relocate_pointers_into", arguments![list(allocations)]),
        Statement::Upload { memory, offset, file } => run("upload", arguments![memory, offset, string(file)]),
        Statement::Kernel { name, program, function } => {
            make(name, "new_kernel", arguments![program, bytes(function.as_bytes())])
        }
        Statement::Argument { kernel, index, binding, declaration } => {
            format!("{}  # {index}: {}", argument(kernel, *index, binding), comment(declaration))
        }
        Statement::Indirect { kernel, allocations } => run("set_indirect", arguments![kernel, list(allocations)]),
        Statement::Launch { kernel, title, range } => {
            let sizes = [("size", &range.global), ("local", &range.local), ("offset", &range.offset)];
            let sizes = sizes.into_iter().filter_map(|(name, sizes)| Some(format!("{name}={}", list(sizes.as_ref()?))));
            run("launch", [arguments![kernel, printed(title)], sizes.collect()].concat())
        }
        Statement::Compare { memory, offset, file, arguments } => {
            run("compare", [arguments![memory, offset, string(file)], arguments.iter().map(values).collect()].concat())
        }
        Statement::Verdict { unseen, doubt } => {
            let given = |(name, text): (_, &Option<String>)| Some(format!("{name}={}", printed(text.as_ref()?)));
            run("verdict", [("unseen", unseen), ("doubt", doubt)].into_iter().filter_map(given).collect())
        }
        Statement::NoVerdict(reason) => run("no_verdict", arguments![printed(reason)]),
    })
}

fn argument(kernel: &str, index: usize, binding: &Binding) -> String {
    let set = |value: &str| format!("{kernel}.set_arg({index}, {value})");
    match binding {
        Binding::Unset => "# Never set.".into(),
        Binding::Value(scalar, literals) => {
            let head = format!("host.set_value({kernel}, {index}, np.array([");
            call(&head, literals.clone(), &format!("], {}))", dtype(*scalar)))
        }
        Binding::Local(size) => set(&format!("cl.LocalMemory({size})")),
        Binding::Null => set("None"),
        Binding::Memory(name) => set(&format!("{name}.handle")),
        Binding::Pointer(name, offset) => format!("host.set_pointer({kernel}, {index}, {name}, {offset})"),
        Binding::Sampler(name) => set(name),
        Binding::Queue(name) => set(&format!("_{name}")),
    }
}

fn values(Values { label, scalar, layout, gaps }: &Values) -> String {
    let layout = layout.iter().map(|(field, value)| format!("{field}={value}")).join(", ");
    let listed = call(", gaps=[", gaps.iter().map(|gap| format!("({}, {})", gap.start, gap.end)), "]");
    let gaps = if gaps.is_empty() { "" } else { &listed };
    format!("Values({}, {}, {layout}{gaps})", printed(label), dtype(*scalar))
}

fn dtype(scalar: Scalar) -> String {
    let kind = match scalar {
        Scalar::Char | Scalar::Short | Scalar::Int | Scalar::Long => "int",
        Scalar::UChar | Scalar::UShort | Scalar::UInt | Scalar::ULong | Scalar::Byte => "uint",
        Scalar::Half | Scalar::Float | Scalar::Double => "float",
    };
    format!("np.{kind}{}", 8 * scalar.size())
}

/// PyOpenCL's spelling of a constant of the C API, or of a number.
fn constant(class: &str, prefix: &str, name: &str) -> String {
    match UNNAMED.iter().find(|(unnamed, _)| *unnamed == name) {
        Some((_, value)) => format!("{value:#x}"),
        None => name.strip_prefix(prefix).map_or_else(|| name.into(), |rest| format!("cl.{class}.{rest}")),
    }
}

/// Those that are not 0.
fn keywords(all: impl IntoIterator<Item = (&'static str, u64)>) -> Vec<String> {
    all.into_iter().filter(|(_, value)| *value != 0).map(|(name, value)| format!("{name}={value}")).collect()
}

fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    call("[", items.into_iter().map(|item| item.to_string()), "]")
}

fn bytes(text: &[u8]) -> String {
    format!("b\"{}\"", text.escape_ascii())
}

fn string(text: impl AsRef<str>) -> String {
    let escaped = text.as_ref().chars().map(|letter| match letter {
        '"' | '\\' => format!("\\{letter}"),
        ' '..='~' => letter.into(),
        _ => format!("\\U{:08x}", u32::from(letter)),
    });
    format!("\"{}\"", escaped.format(""))
}

/// A literal that the program will show on a terminal.
fn printed(text: &str) -> String {
    string(safe(text))
}

fn comment(text: impl Display) -> String {
    safe(&text.to_string()).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_inside_its_literal_or_comment() {
        assert_eq!(string("\"\\\né"), r#""\"\\\U0000000a\U000000e9""#);
        assert_eq!(bytes(b"\"\\\n\xe9"), r#"b"\"\\\n\xe9""#);
        assert_eq!(comment("a\rb\nc"), "a\\u000db\\u000ac");
    }
}
