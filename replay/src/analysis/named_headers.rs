//! Learns which headers a program names through macros, without letting the compiler open any: such an `#include`
//! is made to report its name as an error, and is then written with that name. The result has yet to be sealed.

use std::borrow::Cow;
use std::collections::BTreeMap;

use itertools::Itertools;
use regex::bytes::Captures;

use super::sealed::{respelt, spliced};
use super::typedefs::errors;

/// A header can define the macro that names the next.
const MOST_ROUNDS: usize = 16;
const STRINGIFY: &str = "#define clreplay_quote(x) #x\n#define clreplay_text(x) clreplay_quote(x)\n";

#[derive(Default)]
pub struct NamedHeaders {
    /// With their quotes or brackets, by the number of the file and that of the `#include` in it.
    names: BTreeMap<[usize; 2], String>,
    is_asking: bool,
}

impl NamedHeaders {
    /// `log` compiles `files` as they are rewritten. `None` if one `#include` names several headers in turn.
    pub fn learn<'a>(
        mut files: impl Iterator<Item = &'a [u8]>,
        mut log: impl FnMut(&Self) -> Option<String>,
    ) -> Option<Self> {
        let mut known = Self { names: BTreeMap::new(), is_asking: true };
        if files.all(|text| matches!(known.rewrite(0, text), Cow::Borrowed(_))) {
            return Some(Self::default());
        }
        let report_pattern = regex::regex!(r#"clreplay_header (\d+) (\d+) ("[^"]*"|<[^>]*>)"#);
        for _ in 0..MOST_ROUNDS {
            let log = log(&known)?;
            let reports = errors(&log).filter_map(|error| {
                let (_, [file, place, name]) = report_pattern.captures(error)?.extract();
                Some(([file.parse().ok()?, place.parse().ok()?], respelt(name)))
            });
            let reports = reports.unique().collect_vec();
            let names: BTreeMap<_, _> = reports.iter().cloned().collect();
            if names == known.names {
                return (names.len() == reports.len()).then_some(Self { names, is_asking: false });
            }
            known.names = names;
        }
        None
    }

    /// `file` is any number that no other file of the program has.
    pub fn rewrite<'a>(&self, file: usize, text: &'a [u8]) -> Cow<'a, [u8]> {
        let include_pattern =
            regex::bytes::regex!(r"(?m-u)^[ \t]*(?:#|%:)(?:[ \t]|/\*.*?\*/)*include[ \t]+([A-Za-z_].*?)(//|/\*|\*/|$)");
        let mut places = 0..;
        let replace = |found: &Captures| {
            let place = places.next().unwrap_or_default();
            let include = self.names.get(&[file, place]).map(|name| format!("#include {name}"));
            if !self.is_asking {
                return include.map_or(found[0].to_vec(), |include| [include.as_bytes(), &found[2]].concat());
            }
            let report = format!("{STRINGIFY}#pragma GCC error \"clreplay_header {file} {place} \" clreplay_text(");
            [report.as_bytes(), &found[1], b")\n", include.unwrap_or_default().as_bytes(), &found[2]].concat()
        };
        match include_pattern.replace_all(&spliced(text), replace) {
            Cow::Owned(rewritten) => rewritten.into(),
            Cow::Borrowed(_) => text.into(),
        }
    }
}
