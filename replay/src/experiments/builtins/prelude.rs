//! OpenCL C that puts other functions in the place of built-in ones.

use itertools::Itertools;

use super::table::{Builtin, Operands};

const WIDTHS: [&str; 6] = ["", "2", "3", "4", "8", "16"];
pub const SAMPLE_MARK: &str = "@clreplay";

/// A floating-point type, and the unsigned integers of its size.
struct Type {
    is_double: bool,
    real: String,
    bits: String,
}

/// `body` is the code for one type, in the operands `x` and `y`.
fn replace(builtin: &Builtin, purpose: &str, body: impl Fn(&Type) -> String) -> String {
    let name = builtin.name;
    let overloads = |is_double| {
        let (real, bits) = if is_double { ("double", "ulong") } else { ("float", "uint") };
        let overload = |width| {
            let of = Type { is_double, real: format!("{real}{width}"), bits: format!("{bits}{width}") };
            let (real, body) = (&of.real, body(&of));
            let second = match builtin.operands {
                Operands::One => String::new(),
                Operands::Two => format!(", {real} y"),
                Operands::Counted => format!(", int{width} y"),
            };
            format!(
                "CLREPLAY_STATIC {real} __attribute__((overloadable)) clreplay_{purpose}_{name}({real} x{second}) {{ {body} }}\n"
            )
        };
        WIDTHS.map(overload).concat()
    };
    let doubles = if builtin.standard.is_none() { overloads(true) } else { String::new() };
    let floats = overloads(false);
    format!("{floats}#ifdef cl_khr_fp64\n{doubles}#endif\n#undef {name}\n#define {name} clreplay_{purpose}_{name}\n")
}

/// `sincos` as two calls, so that what replaces those reaches it.
pub const SINCOS: &str = "#undef sincos\n#define sincos(x, cosine) (*(cosine) = cos(x), sin(x))\n";

pub fn standard(builtin: &Builtin) -> String {
    replace(builtin, "standard", |_| format!("return {};", builtin.standard.unwrap_or_default()))
}

/// A number from 0.5 to 1 that is the same on every device. It depends on all the bits of the operands, so it
/// hides no difference that arose before the call.
pub fn stand_in(builtin: &Builtin) -> String {
    replace(builtin, "fixed", |Type { is_double, real, bits }| {
        let second = match builtin.operands {
            Operands::One => String::new(),
            Operands::Two => format!(" + as_{bits}(y)"),
            Operands::Counted => format!(" + convert_{bits}(y)"),
        };
        let (shift, fraction, half) = if *is_double {
            (32, "0xfffffffffffffUL", "0x3fe0000000000000UL")
        } else {
            (16, "0x7fffffu", "0x3f000000u")
        };
        format!(
            "{bits} h = as_{bits}(x) * 2654435761u{second}; return as_{real}(((h ^ (h >> {shift})) & {fraction}) | {half});"
        )
    })
}

/// Prints the operands and results of calls, in every `stride`-th work-item and from each of `suspects` on.
pub fn sampling(builtins: &[&Builtin], stride: u64, suspects: &[u64]) -> String {
    let near = suspects.iter().map(|item| format!(" || item - {item}UL < 16")).join("");
    let chooser = format!(
        "CLREPLAY_STATIC bool clreplay_is_sampled(void) {{
            ulong item = 0;
            for (int d = 2; d >= 0; d--) item = item * get_global_size(d) + get_global_id(d) - get_global_offset(d);
            return item % {stride}UL == 0{near};
        }}\n"
    );
    let wrappers = builtins.iter().map(|builtin| {
        replace(builtin, "sampled", |Type { is_double, real, bits }| {
            let (name, scalar) = (builtin.name, bits.trim_end_matches(char::is_numeric));
            let (operands, second) = match builtin.operands {
                Operands::One => ("x", "x".into()),
                Operands::Two => ("x, y", "y".into()),
                Operands::Counted => ("x, y", format!("convert_{real}(y)")),
            };
            let halves =
                (0..3).map(|at| format!("(uint)((ulong)v[{at}].lanes[i] >> 32), (uint)v[{at}].lanes[i]")).join(", ");
            format!(
                "{real} r = {name}({operands});
                if (clreplay_is_sampled()) {{
                    union {{ {real} whole; {scalar} lanes[vec_step({real})]; }} v[3];
                    v[0].whole = x; v[1].whole = {second}; v[2].whole = r;
                    for (int i = 0; i < {lanes}; i++)
                        printf(\"\\n{SAMPLE_MARK} {name} {double} %x %x %x %x %x %x\\n\", {halves});
                }}
                return r;",
                lanes = real.trim_start_matches(char::is_alphabetic).parse().unwrap_or(1),
                double = u8::from(*is_double),
            )
        })
    });
    chooser + &wrappers.collect::<String>()
}

/// Functions that a driver may compute by any formula, each as one formula in the operands `x` and `y`.
pub const FORMULAS: [(&str, &str); 9] = [
    ("dot", "(x, y) clreplay_sum((x) * (y))"),
    ("length", "(x) sqrt(clreplay_sum((x) * (x)))"),
    ("fast_length", "(x) sqrt(clreplay_sum((x) * (x)))"),
    ("distance", "(x, y) sqrt(clreplay_sum(((x) - (y)) * ((x) - (y))))"),
    ("fast_distance", "(x, y) sqrt(clreplay_sum(((x) - (y)) * ((x) - (y))))"),
    ("normalize", "(x) ((x) / sqrt(clreplay_sum((x) * (x))))"),
    ("fast_normalize", "(x) ((x) / sqrt(clreplay_sum((x) * (x))))"),
    (
        "cross",
        "(x, y) (clreplay_turn(x) * clreplay_turn(clreplay_turn(y)) - clreplay_turn(clreplay_turn(x)) * clreplay_turn(y))",
    ),
    ("mix", "(x, y, share) clreplay_sum_of(x, ((y) - (x)) * (share))"),
];

pub fn formula(name: &str, definition: &str) -> String {
    format!("{}#undef {name}\n#define {name}{definition}\n", include_str!("formulas.cl"))
}
