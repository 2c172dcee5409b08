//! Finds the padding of a struct, at any depth, from where the compiler says that its members lie. Each question is
//! a statement that cannot compile: either it names no member, or the complaint quotes a type whose array lengths
//! are the answer. Warnings play no part, since a build's options can silence them.

use std::ops::Range;

use itertools::Itertools;
use rangemap::RangeSet;
use regex::regex;

use super::names::Names;
use super::{MARKER, errors, is_struct_or_union};
use crate::analysis::padding::Padding;

const DEEPEST: usize = 32;
/// In one round. Each may cost a few hundred bytes of log.
const MOST_QUESTIONS: usize = 1 << 17;
/// Each can give two errors, and some compilers stop at 20.
const FEW_QUESTIONS: usize = 8;
const MOST_GAPS: usize = 1 << 20;
/// Lays all members end to end, so that one whose name was not guessed leaves a hole.
const END_TO_END: &str = "#define struct struct __attribute__((packed))\n#define union struct\n\
    #define aligned clreplay_aligned\n#define __aligned__ clreplay_aligned\n#define _Alignas(x)\n";

/// Two constant expressions. The second is looked at only if the first is sound.
type Question = [String; 2];

pub struct Survey<'a> {
    /// Gives the log of compiling the program between some macros and some questions.
    pub log: &'a dyn Fn(&str, &str) -> Option<String>,
    pub preamble: String,
    pub subject: String,
    pub names: Names,
}

/// The struct, a member of it at any depth, or the first element of an array.
#[derive(Default)]
struct Part {
    /// As in `.inner[0].tag`.
    path: String,
    offset: u64,
    /// `None` for a flexible array.
    size: Option<u64>,
    has_members: bool,
    is_three_wide: bool,
    /// By position in the list of parts.
    members: Vec<usize>,
    element: Option<usize>,
}

impl Part {
    fn range(&self) -> Range<u64> {
        self.offset..self.size.map_or(u64::MAX, |size| self.offset.saturating_add(size))
    }
}

impl Survey<'_> {
    pub fn padding(&self) -> Option<Padding> {
        let mut parts = self.parts()?;
        if gaps(&parts, 0).is_empty() {
            return None;
        }
        self.drop_incomplete(&mut parts)?;
        Padding::new(parts[0].size?, gaps(&parts, 0), open_end(&parts, 0).unwrap_or(u64::MAX))
    }

    /// Goes one level deeper with each compilation.
    fn parts(&self) -> Option<Vec<Part>> {
        let mut parts = vec![Part { has_members: true, ..Part::default() }];
        let mut level = 0..1;
        for _ in 0..DEEPEST {
            let steps = |part: &Part| match part.has_members {
                true => self.names.words.iter().map(|name| format!("{}.{name}", part.path)).collect(),
                false => vec![format!("{}[0]", part.path)],
            };
            let inner = level.clone().flat_map(|at| steps(&parts[at]).into_iter().map(move |path| (at, path)));
            let inner = inner.take(MOST_QUESTIONS).collect_vec();
            let size = |(at, lane): (usize, &str)| [size_of(&format!("{}{lane}", parts[at].path)), "0".into()];
            let place = |path: &str| [self.offset_of(path), format!("__builtin_classify_type({}) + 2", value(path))];
            let sizes = level.clone().cartesian_product(["", ".s2", ".s3"]).map(size);
            let answers = self.ask("", &sizes.chain(inner.iter().map(|(_, path)| place(path))).collect_vec())?;
            let (sizes, places) = answers.split_at(3 * level.len());
            for (part, (whole, third, fourth)) in parts[level.clone()].iter_mut().zip(sizes.iter().tuples()) {
                part.size = whole.map(|[size, _]| size);
                part.is_three_wide = !part.has_members && third.is_some() && fourth.is_none();
            }
            for ((outer, path), place) in inner.into_iter().zip(places) {
                let (Some([offset, class]), position) = (*place, parts.len()) else { continue };
                match parts[outer].has_members {
                    true => parts[outer].members.push(position),
                    false => parts[outer].element = Some(position),
                }
                parts.push(Part { path, offset, has_members: is_struct_or_union(class), ..Part::default() });
            }
            level = level.end..parts.len();
            if level.is_empty() {
                return Some(parts);
            }
        }
        None
    }

    /// Leaves each struct or union that has an unknown member as one value, with no gaps.
    fn drop_incomplete(&self, parts: &mut [Part]) -> Option<()> {
        let questions = parts.iter().map(|part| [size_of(&part.path), self.offset_of(&part.path)]).collect_vec();
        let answers = self.ask(END_TO_END, &questions)?;
        for (part, whole) in parts.iter_mut().zip(&answers) {
            let members = part.members.iter().filter_map(|&member| answers[member]);
            let mut members = members.map(|[size, offset]| (offset, size)).sorted().dedup();
            let is_filled = whole.is_some_and(|[size, start]| {
                let end =
                    members.try_fold(start, |end, (offset, size)| end.checked_add(size).filter(|_| offset == end));
                end.is_some_and(|end| end - start == size)
            });
            if !is_filled {
                part.members.clear();
            }
        }
        Some(())
    }

    fn offset_of(&self, path: &str) -> String {
        path.strip_prefix('.').map_or("0".into(), |path| format!("__builtin_offsetof({}, {path})", self.subject))
    }

    /// All at once, or a few at a time if the compiler stops after some errors.
    fn ask(&self, macros: &str, questions: &[Question]) -> Option<Vec<Option<[u64; 2]>>> {
        self.ask_at_once(macros, questions).or_else(|| {
            let few = questions.chunks(FEW_QUESTIONS).map(|few| self.ask_at_once(macros, few));
            Some(few.collect::<Option<Vec<_>>>()?.concat())
        })
    }

    fn ask_at_once(&self, macros: &str, questions: &[Question]) -> Option<Vec<Option<[u64; 2]>>> {
        // Its answer shows that the log is whole.
        let last = ["0".into(), "0".into()];
        // Pointers between the arrays keep the type from growing too large.
        let statements = questions.iter().chain([&last]).zip(1..).map(|([first, second], number)| {
            format!(
                "{{ struct {MARKER} clreplay_answer = __builtin_choose_expr({first} + 1, \
                 (char (*(*(*)[{number}])[{first} + 1])[{second} + 1])0, 0); }}\n"
            )
        });
        let undefined = self.names.macros.iter().map(|name| format!("#undef {name}\n")).join("");
        let Self { preamble, subject, .. } = self;
        let body: String = statements.collect();
        let text = format!("{preamble}\n{undefined}void clreplay_ask({subject} *clreplay_sound) {{\n{body}}}\n");
        let answer_pattern =
            regex!(r"clreplay_marker' with an expression of incompatible type [^\[]*\[(\d+)\]\)\[(\d+)\]\)\[(\d+)\]");
        let mut answers = vec![None; questions.len() + 1];
        for found in errors(&(self.log)(macros, &text)?).filter_map(|error| answer_pattern.captures(error)) {
            let [number, first, second] = found.extract().1.map(|digits| digits.parse::<u64>().ok()?.checked_sub(1));
            *answers.get_mut(number? as usize)? = Some([first?, second?]);
        }
        answers.pop()?.map(|_| answers)
    }
}

fn value(path: &str) -> String {
    format!("(*clreplay_sound){path}")
}

fn size_of(path: &str) -> String {
    format!("sizeof({})", value(path))
}

/// The bytes of a part that hold no value, in order, from the start of the whole struct.
fn gaps(parts: &[Part], position: usize) -> Vec<Range<u64>> {
    let part = &parts[position];
    let (Some(size), range) = (part.size, part.range()) else { return Vec::new() };
    if let Some(element) = part.element {
        let (step, inner) = (parts[element].size.unwrap_or(0), gaps(parts, element));
        let count = if inner.is_empty() { 0 } else { size.checked_div(step).unwrap_or(0) };
        let moved = |(index, gap): (u64, Range<u64>)| gap.start + index * step..gap.end + index * step;
        return (0..count).cartesian_product(inner).map(moved).take(MOST_GAPS).collect();
    }
    if part.members.is_empty() {
        return Vec::from_iter(part.is_three_wide.then(|| range.end - size / 4..range.end));
    }
    // In a union, a byte holds a value if it does so in any member.
    let mut values = RangeSet::new();
    for &member in part.members.iter().filter(|&&member| !parts[member].range().is_empty()) {
        let inner: RangeSet<_> = gaps(parts, member).into_iter().filter(|gap| !gap.is_empty()).collect();
        values.extend(inner.gaps(&parts[member].range()));
    }
    values.gaps(&range).take(MOST_GAPS).collect()
}

/// Where an array of at most one element ends a struct. Programs put as many there as they like.
fn open_end(parts: &[Part], position: usize) -> Option<u64> {
    let part = &parts[position];
    if let Some(element) = part.element {
        return (part.size <= parts[element].size).then_some(part.offset);
    }
    let last = part.members.iter().max_set_by_key(|&&member| parts[member].offset);
    last.into_iter().filter_map(|&member| open_end(parts, member)).min()
}
