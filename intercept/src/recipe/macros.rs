//! Enough of a preprocessor to learn which files `#include MACRO` may name. A macro that is defined
//! several times, as under different conditions, is tried with each definition.

use std::collections::VecDeque;

use bstr::ByteSlice;
use rustc_hash::FxHashMap;

/// Ends the expansion of macros that name themselves.
const MOST_STEPS: usize = 500;
const LONGEST_OPERAND: usize = 8192;

/// The text after each macro's name.
#[derive(Default)]
pub struct Macros(FxHashMap<Vec<u8>, Vec<Vec<u8>>>);

fn is_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

/// Words, and single other bytes.
fn tokens(text: &[u8]) -> Vec<&[u8]> {
    text.chunk_by(|left, right| is_word(left) && is_word(right)).collect()
}

/// The items of a list that starts with `(`, and what follows its `)`.
fn parenthesised(text: &[u8]) -> Option<(Vec<&[u8]>, &[u8])> {
    let inside = text.strip_prefix(b"(")?;
    let (mut items, mut start, mut depth) = (Vec::new(), 0, 0);
    for (position, &byte) in inside.iter().enumerate() {
        if depth == 0 && matches!(byte, b',' | b')') {
            items.push(inside[start..position].trim_ascii());
            start = position + 1;
        }
        match byte {
            b')' if depth == 0 => return Some((items, &inside[start..])),
            b')' => depth -= 1,
            b'(' => depth += 1,
            _ => {}
        }
    }
    None
}

fn substitute(body: &[u8], parameters: &[&[u8]], arguments: &[&[u8]]) -> Vec<u8> {
    let pasted = |piece: &[u8]| {
        let mut out = Vec::new();
        for token in tokens(piece.trim_ascii()) {
            match parameters.iter().zip(arguments).find(|(parameter, _)| **parameter == token) {
                Some((_, argument)) if out.trim_ascii_end().ends_with(b"#") => {
                    out.truncate(out.trim_ascii_end().len() - 1);
                    out.extend([b"\"", *argument, b"\""].concat());
                }
                Some((_, argument)) => out.extend(*argument),
                None => out.extend(token),
            }
        }
        out
    };
    body.split_str("##").flat_map(pasted).collect()
}

fn literal_name(operand: &[u8]) -> Option<&[u8]> {
    let (closing, rest) = match operand.trim_ascii_start() {
        [b'"', rest @ ..] => ("\"", rest),
        [b'<', rest @ ..] => (">", rest),
        _ => return None,
    };
    Some(rest.split_once_str(closing)?.0)
}

impl Macros {
    pub fn define(&mut self, definition: &[u8]) {
        let definition = definition.trim_ascii();
        let (name, rest) = definition.split_at(definition.iter().take_while(|byte| is_word(byte)).count());
        let rest = [" //", "/*"]
            .into_iter()
            .fold(rest, |rest, comment| rest.split_once_str(comment).map_or(rest, |(code, _)| code));
        self.0.entry(name.into()).or_default().push(rest.into());
    }

    pub fn header_names(&self, operand: &[u8]) -> Vec<Vec<u8>> {
        if let Some(name) = literal_name(operand) {
            return vec![name.into()];
        }
        // Each stage of the expansion counts, which spares knowing when a compiler expands an argument.
        let mut stages = vec![operand.to_vec()];
        let mut waiting = VecDeque::from([0]);
        while let Some(stage) = waiting.pop_front().filter(|_| stages.len() < MOST_STEPS) {
            for next in self.expansions(&stages[stage]) {
                if next.len() <= LONGEST_OPERAND && !stages.contains(&next) {
                    waiting.push_back(stages.len());
                    stages.push(next);
                }
            }
        }
        stages.iter().filter_map(|stage| literal_name(stage)).map(Vec::from).collect()
    }

    /// The text with any one macro replaced.
    fn expansions(&self, text: &[u8]) -> Vec<Vec<u8>> {
        let (mut found, mut end) = (Vec::new(), 0);
        for token in tokens(text) {
            end += token.len();
            let (before, after) = (&text[..end - token.len()], &text[end..]);
            for definition in self.0.get(token).into_iter().flatten() {
                match (parenthesised(definition), parenthesised(after.trim_ascii_start())) {
                    (Some((parameters, body)), Some((arguments, after))) => {
                        found.push([before, &substitute(body, &parameters, &arguments), after].concat())
                    }
                    (Some(_), None) => {}
                    (None, _) => found.push([before, definition.trim_ascii(), after].concat()),
                }
            }
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(definitions: &[&str], operand: &str) -> Vec<String> {
        let mut macros = Macros::default();
        definitions.iter().for_each(|definition| macros.define(definition.as_bytes()));
        macros.header_names(operand.as_bytes()).iter().map(|name| name.to_str_lossy().into()).collect()
    }

    #[test]
    fn stringified_and_pasted_names_expand() {
        let definitions =
            ["TEXT(x) # x", "QUOTE(x) TEXT(x)", "ROOT /opt/kernels // where", "PART(n) QUOTE(ROOT/part_ ## n.h)"];
        assert!(names(&definitions, "PART(two)").contains(&"/opt/kernels/part_two.h".into()));
    }

    #[test]
    fn each_definition_is_tried_and_recursion_ends() {
        assert_eq!(names(&["H \"a.h\"", "H <b.h>", "H H H"], "H")[..2], ["a.h", "b.h"]);
    }
}
