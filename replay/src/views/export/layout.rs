//! What the C and Python programs write alike: calls that fit their lines, and OpenCL's flags.

use itertools::Itertools;
use trace_format::opencl::names::Names;

/// Less the indent of the function that holds the statements.
const WIDTH: usize = 116;

/// `head`, the items with commas between them, and `tail`: on one line, or with the items on lines of their own.
pub fn call(head: &str, items: impl IntoIterator<Item = String>, tail: &str) -> String {
    let items = items.into_iter().collect_vec();
    let line = format!("{head}{}{tail}", items.join(", "));
    if line.len() <= WIDTH && !line.contains('\n') {
        return line;
    }
    let fits = |line: &String, item: &String| line.len() + item.len() + ", ".len() < WIDTH - 4;
    let lines = items.into_iter().coalesce(|a, b| if fits(&a, &b) { Ok(format!("{a}, {b}")) } else { Err((a, b)) });
    format!("{head}\n    {}\n{tail}", lines.format(",\n").to_string().replace('\n', "\n    "))
}

/// The bits that are set, each spelt by `constant`.
pub fn flags(names: Names, bits: u64, constant: impl Fn(&str) -> String) -> String {
    if bits == 0 { "0".into() } else { names.flags(bits).iter().map(|name| constant(name)).join(" | ") }
}

/// The text of each argument of a call.
macro_rules! arguments {
    ($($argument:expr),* $(,)?) => { vec![$($argument.to_string()),*] };
}
pub(super) use arguments;
