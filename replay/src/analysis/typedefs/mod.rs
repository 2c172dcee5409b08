//! Drivers name a parameter's type as the source does, so `real*` says nothing. The compiler is asked what
//! such a name stands for, with a few lines after the program's own source that are wrong on purpose: each
//! member of the type is initialised with a struct, and the complaint about each names the member's type.
//! That needs no member's name, and stops the compiler before it generates any code.

mod members;
mod names;

use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Regex, regex};

use self::members::Survey;
use self::names::Names;
use super::argument::Argument;
use super::compare::Cast;
use super::device::DeviceInfo;
use super::element::ElementType;

/// With the one about its size, the complaints stay under the 20 that a compiler stops at.
const MOST_MEMBERS: usize = 16;
/// Of arrays too. See [`is_struct_or_union`].
const POINTER_CLASS: u64 = 7;
const MARKER: &str = "clreplay_marker";

/// `None` where a compiler cannot say, and `Some(None)` for a type that is plain bytes.
pub type Probed = Option<Option<ElementType>>;

/// An argument's type: as cast, as declared, or as `resolve` finds it from its name. Otherwise bytes.
pub fn element_type(
    argument: &Argument,
    casts: &[Cast],
    resolve: impl FnOnce(&Typedef) -> Option<ElementType>,
) -> ElementType {
    let fitted = |element: ElementType| ElementType {
        padding: element.padding.map(|padding| argument.window.map_or(padding, |window| padding.within(window.size()))),
        ..element
    };
    let resolved = || resolve(&Typedef::of(argument)?).map(fitted);
    Cast::of(casts, argument).or_else(resolved).unwrap_or_else(|| argument.element_type())
}

/// The name of a type that is not built in.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Typedef {
    /// A word, after `struct` or `union` if it is a tag.
    name: String,
    /// The name stands for a pointer to the elements, and not for one of them.
    is_pointer: bool,
}

impl Typedef {
    pub fn of(argument: &Argument) -> Option<Self> {
        let name_pattern = regex!(
            r"^(?:(?:const|volatile|(?:__)?(?:global|constant|local)) )*((?:struct |union )?[A-Za-z_]\w*) ?(\*)?$"
        );
        let parameter = argument.parameter().filter(|parameter| ElementType::parse(&parameter.type_name).is_none())?;
        let is_pointer = match argument.kind() {
            "buffer" | "svm" | "usm" => true,
            "value" => false,
            _ => return None,
        };
        let parts = name_pattern.captures(parameter.type_name.trim())?;
        (&parts[1] != "void")
            .then(|| Self { name: parts[1].to_owned(), is_pointer: is_pointer && parts.get(2).is_none() })
    }

    /// Asks about it with `compile`, which gives the log of building a text in place of `source`. `others` are the
    /// program's headers and the macros of its options.
    pub fn resolve(
        &self,
        source: &[u8],
        others: &[Vec<u8>],
        recorded: &DeviceInfo,
        compile: impl Fn(Vec<u8>) -> Option<String>,
    ) -> Probed {
        // Programs choose their precision by these, so they are as the recorded device had them.
        let extensions = ["cl_khr_fp64", "cl_khr_fp16"].map(|name| match recorded.has_extension(name) {
            true => format!("#ifndef {name}\n#define {name} 1\n#endif\n"),
            false => format!("#undef {name}\n"),
        });
        let extensions = extensions.concat();
        let log = |macros: &str, question: &str| {
            compile([extensions.as_bytes(), macros.as_bytes(), source, question.as_bytes()].concat())
        };
        let ask = |macros: &str, members| Answer::read(&log(macros, &self.question(members))?);
        // Some members cannot be initialised, such as an array of no elements.
        let Answer { element, has_members, may_be_array } = ask("", MOST_MEMBERS).or_else(|| ask("", 0))?;
        // Only the first member of a union is initialised. As a struct, it shows them all.
        let is_uniform = |element: &ElementType| {
            let all_members = || ask("#define union struct\n", MOST_MEMBERS)?.element;
            !has_members || all_members().is_some_and(|all| all.scalar == element.scalar)
        };
        let padded = || {
            let (mut preamble, mut subject) = (has_members || may_be_array).then(|| self.preamble())?;
            let texts = others.iter().map(Vec::as_slice).chain([source]).map(String::from_utf8_lossy).join("\n");
            let mut names = Names::in_text(&texts);
            if may_be_array {
                // Offsets can be asked only of a struct.
                preamble += &format!("\ntypedef struct {{ {subject} clreplay_array; }} clreplay_wrapper;");
                subject = "clreplay_wrapper".into();
                names.words.insert("clreplay_array".into());
            }
            let padding = Survey { log: &log, preamble, subject, names }.padding()?;
            Some(ElementType { padding: Some(padding), ..ElementType::BYTE })
        };
        Some(element.filter(is_uniform).or_else(padded))
    }

    /// What each question starts with, and how it names the type of one element.
    fn preamble(&self) -> (String, String) {
        let Self { name, is_pointer } = self;
        let word = name.rsplit(' ').next().unwrap_or(name);
        let subject = if *is_pointer { format!("__typeof__((({name})0)[0])") } else { name.clone() };
        (format!("\n\n#undef {word}\nstruct {MARKER} {{ int clreplay_unused; }};"), subject)
    }

    fn question(&self, members: usize) -> String {
        let (preamble, subject) = self.preamble();
        let markers = vec![MARKER; members].join(", ");
        format!(
            "{preamble}
            struct clreplay_holder {{ {subject} clreplay_value; struct {MARKER} clreplay_rest[{MOST_MEMBERS}]; }};
            void clreplay_ask(struct {MARKER} {MARKER}, struct clreplay_holder *clreplay_sound) {{
                struct clreplay_holder clreplay_members = {{ {markers} }};
                enum {{ clreplay_class = __builtin_classify_type(clreplay_sound->clreplay_value) + 2 }};
                char (*clreplay_facts)[sizeof({subject})][clreplay_class] = {MARKER};
            }}\n"
        )
    }
}

struct Answer {
    /// `None` for a type that is not one scalar throughout.
    element: Option<ElementType>,
    has_members: bool,
    may_be_array: bool,
}

impl Answer {
    fn read(log: &str) -> Option<Self> {
        let facts_pattern = regex!(r"\)\[(\d+)\]\[(\d+)\]");
        let complaints = complaints(log)?;
        let (last, members) = complaints.split_last()?;
        let facts = facts_pattern.captures(last)?;
        let members: Option<Vec<_>> = members.iter().map(|complaint| member(complaint)).collect();
        let element = match members.as_deref() {
            None => None,
            Some([only]) => Some(*only),
            Some(several) => {
                let lanes: usize = several.iter().map(|member| usize::from(member.lanes)).sum();
                let scalar = several.iter().map(|member| member.scalar).all_equal_value().ok();
                scalar.filter(|_| lanes <= MOST_MEMBERS).map(|scalar| ElementType::packed(scalar, lanes as u8))
            }
        };
        // Padding, and members past the last marker, leave the size unaccounted for.
        let element = element.filter(|element| facts[1].parse() == Ok(element.size()));
        let class = facts[2].parse().ok()?;
        Some(Self { element, has_members: is_struct_or_union(class), may_be_array: class == POINTER_CLASS })
    }
}

/// From what `__builtin_classify_type` gives, plus the 2 that keeps every class above 0.
fn is_struct_or_union(class: u64) -> bool {
    matches!(class, 14 | 15)
}

/// The lines of a compiler's log that report errors.
pub fn errors(log: &str) -> impl Iterator<Item = &str> {
    log.lines().filter(|line| regex!(r"(?:^|[: ])error: ").is_match(line))
}

/// The type that each error names. `None` if the program itself does not compile, since a compiler takes what it
/// cannot read for `int`.
fn complaints(log: &str) -> Option<Vec<&str>> {
    static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!("initializing (.*) with an expression of incompatible type .*{MARKER}"))
            .expect("it is valid")
    });
    errors(log).map(|line| Some(COMPLAINT.captures(line)?.get(1)?.as_str())).collect()
}

/// Reads `'float'`, `'real' (aka 'float')` or `'real4' (vector of 4 'float' values)`.
fn member(description: &str) -> Option<ElementType> {
    let lanes_pattern = regex!(r"\(vector of (\d+) '");
    let name = description.rsplit('\'').nth(1).filter(|name| !name.contains('*'))?;
    let lanes = lanes_pattern.captures(description).map_or(String::new(), |lanes| lanes[1].to_owned());
    ElementType::parse(&format!("{}{lanes}", ElementType::parse(name)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log(types: &[&str]) -> String {
        let line = |name| {
            format!(
                "<kernel>:9:1: error: initializing {name} with an expression of incompatible type 'struct {MARKER}'"
            )
        };
        types.iter().map(line).join("\n    the line of source\n")
    }

    #[test]
    fn an_answer_counts_only_if_it_is_whole_and_the_program_compiles() {
        let element = |log: &str| Answer::read(log).map(|answer| answer.element.map(|element| element.to_string()));
        let pair = log(&["'real' (aka 'float')", "'float'", "'char (*)[8][14]'"]);
        assert_eq!(element(&pair), Some(Some("float2".into())));
        assert_eq!(element(&pair.replace("[8]", "[12]")), Some(None));
        assert_eq!(element(&log(&["'real' (aka 'float')"])), None);
        assert_eq!(element(&format!("<kernel>:1:9: error: use of type 'double' requires cl_khr_fp64\n{pair}")), None);
    }
}
