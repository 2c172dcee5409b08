//! Prepares a recorded compilation for a command that only reads the trace. The compiler is given no recorded
//! option but the language, and no way to name a file but the copies of the recorded headers.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use path_clean::PathClean;
use regex::bytes::{Captures, Regex, regex};
use trace_format::model::{Compilation, Header};
use trace_format::opencl::options;

use super::includes::{self, regex};
use crate::os::path_from_bytes;

/// Operators that look at files, and whose names a macro could paste together.
const PREAMBLE: &[u8] =
    b"#undef __has_include\n#undef __has_include_next\n#undef __has_embed\n#undef _Pragma\n#define _Pragma(text)\n";

pub struct Sealed<'a> {
    compilation: &'a Compilation,
    folder: &'a Path,
    searched: Vec<PathBuf>,
}

impl<'a> Sealed<'a> {
    /// The copies of the headers go in `folder`.
    pub fn new(compilation: &'a Compilation, folder: &'a Path) -> Self {
        Self { compilation, folder, searched: includes::searched(compilation) }
    }

    /// Each header, and where its copy goes. The copies are numbered, so no recorded path is ever written to.
    pub fn headers(&self) -> impl Iterator<Item = (&'a Header, PathBuf)> {
        self.compilation.headers().enumerate().map(|(number, header)| (header, self.folder.join(format!("{number}.h"))))
    }

    pub fn options(&self) -> Vec<u8> {
        let harmless_pattern = regex!(r"(?-u)^(?:-cl-std=[A-Za-z0-9.+]+|-cl-fast-relaxed-math)$");
        let words = options::words(&self.compilation.options);
        words.filter(|word| harmless_pattern.is_match(word)).collect::<Vec<_>>().join(&b' ')
    }

    /// With the recorded `-D` and `-U` in front of it. As options, their values could hold other options.
    pub fn source(&self, text: &[u8]) -> Vec<u8> {
        let mut macros = Vec::new();
        let mut words = options::words(&self.compilation.options);
        while let Some(word) = words.next() {
            let Some((flag @ (b"-D" | b"-U"), joined)) = word.split_at_checked(2) else { continue };
            let setting = if joined.is_empty() { words.next().unwrap_or_default() } else { joined };
            let setting = if setting.contains(&b' ') { options::unquoted(setting) } else { setting.to_vec() };
            let mut parts = setting.splitn(2, |&byte| byte == b'=');
            let (name, value) = (parts.next().unwrap_or_default(), parts.next().unwrap_or(b"1"));
            let value = value.iter().copied().filter(|&byte| byte != b'\\').collect::<Vec<_>>();
            macros.extend([b"#undef ", name.split(|&byte| byte == b'(').next().unwrap_or(name), b"\n"].concat());
            if flag == b"-D" {
                macros.extend([b"#define ", name, b" ", &value, b"\n"].concat());
            }
        }
        [PREAMBLE, &self.text(&[&macros, text].concat(), None)].concat()
    }

    /// Points each `#include` of a recorded header at its copy. Every other word that could make a directive
    /// read a file is misspelt, wherever it stands, so that no comment or digraph can hide one.
    pub fn text(&self, text: &[u8], header: Option<&Header>) -> Vec<u8> {
        static WORD: LazyLock<Regex> = LazyLock::new(|| {
            regex(
                r#"(?-u)(?:(include)[ \t]*(?:"([^"\n]*)"|<([^>\n]*)>))|(?:include(?:_next|_macros)?|import|embed|dependency|module|__debug)\b"#,
            )
        });
        let beside = header.and_then(|header| path_from_bytes(&header.path).parent());
        let replace = |found: &Captures| {
            let copy = match (found.get(2), found.get(3)) {
                (Some(name), _) => self.copy_of(name.as_bytes(), beside),
                (_, Some(name)) => self.copy_of(name.as_bytes(), None),
                (None, None) => return [&found[0], b"_"].concat(),
            };
            // The name is dropped, since it may hold the end of a comment and another directive.
            copy.map_or(b"include_ ".to_vec(), |copy| {
                [b"include \"", copy.as_os_str().as_encoded_bytes(), b"\""].concat()
            })
        };
        WORD.replace_all(&spliced(text), replace).into_owned()
    }

    fn copy_of(&self, name: &[u8], beside: Option<&Path>) -> Option<PathBuf> {
        let name = path_from_bytes(name);
        // An embedded header's path is its bare name.
        let mut folders = beside.into_iter().chain([Path::new("")]).chain(self.searched.iter().map(PathBuf::as_path));
        folders.find_map(|folder| {
            let wanted = folder.join(name).clean();
            self.headers().find(|(header, _)| path_from_bytes(&header.path).clean() == wanted).map(|(_, copy)| copy)
        })
    }
}

/// A path as it was before [`Sealed::text`] misspelt words in it.
pub(super) fn respelt(path: &str) -> String {
    regex::regex!(r"(include|import|embed|dependency|module)_\b").replace_all(path, "$1").into_owned()
}

/// With continued lines joined, as a compiler does before it looks for words.
pub(super) fn spliced(text: &[u8]) -> Vec<u8> {
    let line_end_pattern = regex!(r"\r\n?");
    let mut joined = Vec::with_capacity(text.len());
    for &byte in line_end_pattern.replace_all(text, b"\n").iter() {
        if byte == b'\n' {
            let blanks = joined.iter().rev().take_while(|byte| b" \t\x0b\x0c".contains(byte)).count();
            let line: &[u8] = &joined[..joined.len() - blanks];
            if let Some(kept) = line.strip_suffix(b"\\").or(line.strip_suffix(b"??/")).map(<[u8]>::len) {
                joined.truncate(kept);
                continue;
            }
        }
        joined.push(byte);
    }
    joined
}

#[cfg(test)]
mod tests {
    use trace_format::model::Id;
    use trace_format::{Contents, Hash};

    use super::*;
    use crate::analysis::recipe;

    fn compilation(options: &str) -> Compilation {
        let mut compilation = Compilation { options: options.into(), ..recipe::bare(Id::new(0)) };
        let header = |path: &str| Header { path: path.into(), text: Contents::hashed(0, Hash::of(b"")) };
        compilation.includes.working_directory = b"/app".into();
        compilation.includes.files = vec![header("/app/cl/a.h"), header("/app/b.h")];
        compilation
    }

    #[test]
    fn only_the_language_stays_an_option() {
        let compilation =
            compilation(r#"-Xclang -load x.so -D "A=1 -o x" -DF(x)=x -UB -cl-std=CL2.0 -cl-std="a b" -I/"#);
        let sealed = Sealed::new(&compilation, Path::new("/m"));
        assert_eq!(sealed.options(), b"-cl-std=CL2.0");
        let macros = b"#undef A\n#define A 1 -o x\n#undef F\n#define F(x) x\n#undef B\n";
        assert_eq!(sealed.source(b""), [PREAMBLE, macros].concat());
    }

    #[test]
    fn only_recorded_headers_can_be_included() {
        let compilation = compilation("-I cl");
        let sealed = Sealed::new(&compilation, Path::new("/m"));
        let text = |text: &str| String::from_utf8(sealed.text(text.as_bytes(), compilation.includes.files.first()));
        for (recorded, expected) in [
            ("#include <a.h>\r\n", "#include \"/m/0.h\"\n"),
            ("# include \"../b.h\"", "# include \"/m/1.h\""),
            ("#include \"/other.h\"", "#include_ "),
            ("#include\"x\"next <y>", "#include_ next <y>"),
            ("%:/**/inc\\ \r\nlu??/\nde NAME", "%:/**/include_ NAME"),
            ("#inc\\\\\n\nlude_next <a.h>", "#include_next_ <a.h>"),
        ] {
            assert_eq!(text(recorded).unwrap(), expected);
        }
    }
}
