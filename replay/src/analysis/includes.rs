//! Points a build at a copy of the headers that it was recorded with, which lies under a root folder at
//! their own absolute paths.

use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use path_clean::PathClean;
use regex::bytes::{Captures, Regex, regex};
use trace_format::model::{Compilation, Header};
use trace_format::opencl::options;

use crate::os::path_from_bytes;

pub struct Redirection<'a> {
    root: &'a Path,
    headers: Vec<&'a Path>,
}

impl<'a> Redirection<'a> {
    pub fn new(root: &'a Path, headers: impl Iterator<Item = &'a [u8]>) -> Self {
        Self { root, headers: headers.map(path_from_bytes).collect() }
    }

    /// Where a recorded path lies in the copy. `None` for one that could lead out of it.
    pub fn mirrored(&self, path: &Path) -> Option<PathBuf> {
        let inside = path.strip_prefix("/").ok()?;
        inside.components().all(|part| matches!(part, Component::Normal(_))).then(|| self.root.join(inside))
    }

    fn redirected(&self, path: &[u8]) -> Option<Vec<u8>> {
        Some(self.mirrored(&path_from_bytes(path).clean())?.into_os_string().into_encoded_bytes())
    }

    /// Redirects absolute `-I` folders, and `-D` values that name a recorded header or a folder of them.
    /// Relative ones stay, since the build runs in the copy of its working directory.
    pub fn options(&self, recorded: &[u8]) -> Vec<u8> {
        let path_option_pattern = regex!(r#"(?s-u)^(-I[ "]*|-D[^=]*=[\\"'<]*)(/.*?)([\\"'>]*)$"#);
        let mut words = options::words(recorded);
        let mut redirected = Vec::new();
        while let Some(word) = words.next() {
            let value = if word == b"-I" || word == b"-D" { words.next() } else { None };
            let option = value.map_or_else(|| word.to_vec(), |value| [word, value].join(&b' '));
            let redirect = |parts: &Captures| {
                let path = path_from_bytes(&parts[2]).clean();
                let names_headers =
                    path.parent().is_some() && self.headers.iter().any(|header| header.starts_with(&path));
                self.replacement(parts, word.starts_with(b"-I") || names_headers)
            };
            redirected.push(path_option_pattern.replace(&option, redirect).into_owned());
        }
        redirected.join(&b' ')
    }

    /// Redirects the absolute names of recorded headers, in `#include` or in a macro that is used there.
    pub fn source(&self, text: &[u8]) -> Vec<u8> {
        static ABSOLUTE_NAME: LazyLock<Regex> = LazyLock::new(|| {
            let gap = r"(?:[ \t]|\\\r?\n|/\*[^*]*\*+(?:[^/*][^*]*\*+)*/)";
            regex(&format!(r#"(?-u)((?:#|%:){gap}*(?:include|define{gap}+\w+){gap}*["<])(/[^">\r\n]*)([">])"#))
        });
        let redirect =
            |parts: &Captures| self.replacement(parts, self.headers.contains(&&*path_from_bytes(&parts[2]).clean()));
        ABSOLUTE_NAME.replace_all(text, redirect).into_owned()
    }

    /// `parts` are a path and what stands before and after it.
    fn replacement(&self, parts: &Captures, wanted: bool) -> Vec<u8> {
        let Some(mut path) = self.redirected(&parts[2]).filter(|_| wanted) else { return parts[0].to_vec() };
        if parts[2].ends_with(b"/") {
            path.push(b'/');
        }
        [&parts[1], &path, &parts[3]].concat()
    }
}

/// The folders that a build looks for headers in. The last is its working directory.
pub fn searched(compilation: &Compilation) -> Vec<PathBuf> {
    let directory = &compilation.includes.working_directory;
    let directory = path_from_bytes(if directory.is_empty() { b"/" } else { directory });
    let given = options::values(&compilation.options, "-I").into_iter().map(options::unquoted);
    given.map(|folder| directory.join(path_from_bytes(&folder))).chain([directory.into()]).collect()
}

/// The folders that must be there beside the headers: `a/../b` finds nothing unless `a` is.
pub fn passed<'a>(compilation: &'a Compilation, searched: &'a [PathBuf]) -> impl Iterator<Item = PathBuf> {
    let holders = compilation.includes.files.iter().filter_map(|file| path_from_bytes(&file.path).parent());
    searched.iter().map(PathBuf::as_path).chain(holders).flat_map(Path::ancestors).map(|folder| folder.clean())
}

/// The include names that find a recorded header in the `searched` folders.
pub fn names_of(file: &Header, searched: &[PathBuf]) -> Vec<PathBuf> {
    let path = path_from_bytes(&file.path).clean();
    searched.iter().filter_map(|folder| Some(path.strip_prefix(folder.clean()).ok()?.to_owned())).collect()
}

pub(super) fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redirection() -> Redirection<'static> {
        Redirection::new(Path::new("/m"), [&b"/app/cl/a.h"[..], b"/my lib/b.h"].into_iter())
    }

    #[test]
    fn no_path_leads_out_of_the_copy() {
        for path in ["a.h", "/app/../../a.h", ""] {
            assert_eq!(redirection().mirrored(Path::new(path)), None, "{path}");
        }
        assert_eq!(redirection().mirrored(Path::new("//app/a.h")).unwrap(), Path::new("/m/app/a.h"));
    }

    #[test]
    fn folders_and_macros_that_name_headers_are_redirected() {
        let recorded = br#"-I inc -I/app/x/../cl -I "/my lib" -D P=/app/cl/ -DH=\"/app/cl/a.h\" -DOP=/ -DQ=/other -w"#;
        let expected =
            r#"-I inc -I/m/app/cl -I "/m/my lib" -D P=/m/app/cl/ -DH=\"/m/app/cl/a.h\" -DOP=/ -DQ=/other -w"#;
        assert_eq!(String::from_utf8(redirection().options(recorded)).unwrap(), expected);
    }

    #[test]
    fn only_recorded_absolute_includes_are_redirected() {
        let text = b"# include </app/cl/a.h>\r\n#include \"/gone.h\"\n#include \"a.h\" // \xe9";
        assert_eq!(
            redirection().source(text),
            b"# include </m/app/cl/a.h>\r\n#include \"/gone.h\"\n#include \"a.h\" // \xe9"
        );
    }
}
