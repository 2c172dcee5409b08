//! Guesses at the names of members, from a program's text. The compiler says which are right, and whether any is missed.

use std::collections::BTreeSet;

use itertools::Itertools;
use regex::regex;
use rustc_hash::FxHashMap;

pub struct Names {
    /// Every word in the body of a struct or union, and in the macros that are used there.
    pub words: BTreeSet<String>,
    /// Those of them that the program defines as macros.
    pub macros: Vec<String>,
}

impl Names {
    pub fn in_text(text: &str) -> Self {
        let text = regex!(r"\\\r?\n").replace_all(text, "");
        let text = regex!(r"(?s)/\*.*?\*/|//[^\n]*").replace_all(&text, " ");
        let definitions = regex!(r"(?m-u)^[ \t]*#[ \t]*define[ \t]+(\w+)(?u:(.*))").captures_iter(&text);
        let definitions: FxHashMap<_, _> =
            definitions.map(|found| found.extract().1.into()).into_group_map().into_iter().collect();
        let heads = regex!(r"\b(?:struct|union)\b(?:[^;{}=*()]|\([^;{}]*\))*\{").find_iter(&text);
        let words: BTreeSet<_> = heads.flat_map(|head| words_of(body(&text[head.end()..]), &definitions)).collect();
        Self { macros: words.iter().filter(|word| definitions.contains_key(word.as_str())).cloned().collect(), words }
    }
}

/// Up to the brace that closes one which is already open.
fn body(text: &str) -> &str {
    let mut depth = 1;
    let closes = |letter| {
        depth += i32::from(letter == '{') - i32::from(letter == '}');
        depth == 0
    };
    &text[..text.find(closes).unwrap_or(text.len())]
}

fn words_of<'a>(body: &'a str, definitions: &FxHashMap<&str, Vec<&'a str>>) -> Vec<String> {
    let (mut words, mut prefixes, mut suffixes) = (BTreeSet::new(), BTreeSet::from([""]), BTreeSet::from([""]));
    let mut unread = vec![body];
    while let Some(text) = unread.pop() {
        for word in regex!(r"(?-u)\w+").find_iter(text) {
            if words.insert(word.as_str()) {
                unread.extend(definitions.get(word.as_str()).into_iter().flatten());
            }
            prefixes.extend(text[word.end()..].trim_start().starts_with("##").then_some(word.as_str()));
            suffixes.extend(text[..word.start()].trim_end().ends_with("##").then_some(word.as_str()));
        }
    }
    let prefixed = prefixes.iter().cartesian_product(&words).map(|(prefix, word)| format!("{prefix}{word}"));
    let suffixed = words.iter().cartesian_product(&suffixes).map(|(word, suffix)| format!("{word}{suffix}"));
    prefixed.chain(suffixed).filter(|word| !word.starts_with(|letter: char| letter.is_ascii_digit())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_come_from_bodies_and_their_macros_alone() {
        let names = Names::in_text(
            "#define AT(n) T n##_x; \\\n MORE\n#define MORE T y;\n#define OTHER z
            struct ALIGNED(8) s { AT(p) /* } no */ union { T u; }; T last; }; void f(struct s *a) { T local; }",
        );
        for word in ["p_x", "y", "u", "last"] {
            assert!(names.words.contains(word), "{word}");
        }
        for word in ["z", "no", "local", "a"] {
            assert!(!names.words.contains(word), "{word}");
        }
        assert_eq!(names.macros, ["AT", "MORE"]);
    }
}
