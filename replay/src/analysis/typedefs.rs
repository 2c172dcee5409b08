//! Drivers name a parameter's type as the source does, so `real*` says nothing. The compiler is asked what
//! such a name stands for, with a few lines after the program's own source that are wrong on purpose: each
//! member of the type is initialised with a struct, and the complaint about each names the member's type.
//! That needs no member's name, and stops the compiler before it generates any code.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::argument::Argument;
use super::compare::Cast;
use super::device::DeviceInfo;
use super::element::ElementType;

/// With the one about its size, the complaints stay under the 20 that a compiler stops at.
const MOST_MEMBERS: usize = 16;
const MARKER: &str = "clreplay_marker";

/// Each argument's type: as cast, as declared, or as `resolve` finds it from its name. Otherwise bytes.
pub fn element_type(
    argument: &Argument,
    casts: &[Cast],
    resolve: impl FnOnce(&Typedef) -> Option<ElementType>,
) -> ElementType {
    Cast::of(casts, argument).or_else(|| resolve(&Typedef::of(argument)?)).unwrap_or_else(|| argument.element_type())
}

/// The name of a type that is not built in.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Typedef {
    /// A word, after `struct` or `enum` if it is a tag.
    name: String,
    /// The name stands for a pointer to the elements, and not for one of them.
    is_pointer: bool,
}

impl Typedef {
    pub fn of(argument: &Argument) -> Option<Self> {
        static NAME: LazyLock<Regex> = LazyLock::new(|| {
            regex(r"^(?:(?:const|volatile|(?:__)?(?:global|constant|local)) )*((?:struct )?[A-Za-z_]\w*) ?(\*)?$")
        });
        let parameter = argument.parameter()?;
        let is_pointer = match argument.kind() {
            "buffer" | "svm" | "usm" => true,
            "value" => false,
            _ => return None,
        };
        let parts = NAME.captures(parameter.type_name.trim())?;
        (ElementType::parse(&parameter.type_name).is_none() && &parts[1] != "void")
            .then(|| Self { name: parts[1].to_owned(), is_pointer: is_pointer && parts.get(2).is_none() })
    }

    /// `source`, as the `recorded` device would have read it, with the question after it.
    pub fn question(&self, source: &[u8], recorded: &DeviceInfo) -> Vec<u8> {
        // Programs choose their precision by these.
        let extensions = ["cl_khr_fp64", "cl_khr_fp16"].map(|name| match recorded.has_extension(name) {
            true => format!("#ifndef {name}\n#define {name} 1\n#endif\n"),
            false => format!("#undef {name}\n"),
        });
        let Self { name, is_pointer } = self;
        let word = name.trim_start_matches("struct ");
        let markers = [MARKER; MOST_MEMBERS].join(", ");
        let subject = if *is_pointer { format!("__typeof__((({name})0)[0])") } else { name.clone() };
        // The size of a union is given as 1, since it has no one type. 13 is the class of unions.
        let question = format!(
            "\n\n#undef {word}
            struct {MARKER} {{ int unused; }};
            struct clreplay_answer {{ {subject} clreplay_value; struct {MARKER} clreplay_rest[{MOST_MEMBERS}]; }};
            void clreplay_ask(struct {MARKER} {MARKER}) {{
                struct clreplay_answer clreplay_members = {{ {markers} }};
                char (*clreplay_size)[__builtin_classify_type(clreplay_members.clreplay_value) == 13 ? 1 : sizeof({subject})] = {MARKER};
            }}\n"
        );
        [extensions.concat().as_bytes(), source, question.as_bytes()].concat()
    }
}

/// What the log of a question says. `Err` if the program itself does not compile there, since a compiler
/// takes whatever it cannot read for `int`. `Ok(None)` for a type that is not made of one scalar alone.
pub fn answer(log: &str) -> Result<Option<ElementType>, Unanswered> {
    static COMPLAINT: LazyLock<Regex> =
        LazyLock::new(|| regex(&format!("initializing (.*) with an expression of incompatible type .*{MARKER}")));
    static ERROR: LazyLock<Regex> = LazyLock::new(|| regex(r"(?:^|[: ])error: "));
    static SIZE: LazyLock<Regex> = LazyLock::new(|| regex(r"\)\[(\d+)\]"));
    let complaints = log.lines().filter(|line| ERROR.is_match(line)).map(|line| COMPLAINT.captures(line));
    let complaints: Vec<_> = complaints.collect::<Option<_>>().ok_or(Unanswered)?;
    let (last, members) = complaints.split_last().ok_or(Unanswered)?;
    let size: usize = SIZE.captures(&last[1]).and_then(|size| size[1].parse().ok()).ok_or(Unanswered)?;
    let members: Option<Vec<_>> = members.iter().map(|complaint| member(&complaint[1])).collect();
    let element = match members.as_deref() {
        None => None,
        Some([only]) => Some(*only),
        Some(several) => {
            let lanes: usize = several.iter().map(|member| usize::from(member.lanes)).sum();
            let scalar = several.iter().map(|member| member.scalar).all_equal_value().ok();
            scalar.filter(|_| lanes <= MOST_MEMBERS).map(|scalar| ElementType::packed(scalar, lanes as u8))
        }
    };
    Ok(element.filter(|element| element.size() == size))
}

#[derive(Debug, PartialEq, Eq)]
pub struct Unanswered;

/// Reads `'float'`, `'real' (aka 'float')` or `'real4' (vector of 4 'float' values)`.
fn member(description: &str) -> Option<ElementType> {
    static LANES: LazyLock<Regex> = LazyLock::new(|| regex(r"\(vector of (\d+) '"));
    let name = description.rsplit('\'').nth(1).filter(|name| !name.contains('*'))?;
    let lanes = LANES.captures(description).map_or(String::new(), |lanes| lanes[1].to_owned());
    ElementType::parse(&format!("{}{lanes}", ElementType::parse(name)?))
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}
