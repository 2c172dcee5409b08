//! Finds the headers that a compiler could read. Conditions are not evaluated, so it finds a superset.

mod comments;
mod macros;

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use macros::Macros;
use path_clean::PathClean;
use rustc_hash::FxHashSet;
use trace_format::Contents;
use trace_format::model::{Header, Includes};
use trace_format::opencl::options;

use crate::os::path_from;

const LARGEST_HEADER: u64 = 256 << 20;

/// The operand of an `#include`, and the folder of the file that has it.
type Directive = (Vec<u8>, Option<PathBuf>);

pub fn find_includes(
    source: &[u8],
    embedded: &[(&[u8], &[u8])],
    options: &[u8],
    store: impl Fn(&[u8]) -> Contents,
) -> Includes {
    let mut macros = Macros::default();
    for definition in options::values(options, "-D") {
        macros.define(&definition.replacen("=", " ", 1).replace("\\\"", "\""));
    }
    let mut directives: Vec<Directive> = Vec::new();
    for text in [source].into_iter().chain(embedded.iter().map(|(_, text)| *text)) {
        scan(text, None, &mut macros, &mut directives);
    }
    directives.extend(
        options::values(options, "-include")
            .into_iter()
            .map(|name| ([b"<", &*options::unquoted(name), b">"].concat(), None)),
    );
    let Some(working) = std::env::current_dir().ok().filter(|_| !directives.is_empty()) else {
        return Includes::default();
    };
    let given =
        options::values(options, "-I").into_iter().map(|folder| working.join(path_from(&options::unquoted(folder))));
    let folders: Vec<PathBuf> = given.chain([working.clone()]).collect();

    let mut includes = Includes { working_directory: working.as_os_str().as_bytes().into(), ..Includes::default() };
    let (mut tried, mut resolved) = (FxHashSet::default(), FxHashSet::default());
    let mut passed = FxHashSet::default();
    // A header may define the macro that names another, so go round until nothing is new.
    loop {
        let known = includes.files.len();
        for (operand, beside) in directives.clone() {
            for name in macros.header_names(&operand) {
                if embedded.iter().any(|(embedded, _)| *embedded == name) {
                    resolved.insert(operand.clone());
                }
                // Every match, since drivers search in different orders.
                for path in beside
                    .iter()
                    .chain(&folders)
                    .map(|folder| folder.join(path_from(&name)))
                    .filter(|path| is_header(path))
                {
                    resolved.insert(operand.clone());
                    let clean = path.clean();
                    if tried.insert(clean.clone())
                        && let Ok(text) = std::fs::read(&path)
                    {
                        passed.extend(clean.ancestors().map(Path::to_owned));
                        scan(&text, path.parent(), &mut macros, &mut directives);
                        includes.files.push(Header { path: clean.as_os_str().as_bytes().into(), text: store(&text) });
                    }
                    // A replay needs the `sub` of `sub/../a.h` too, so the path is also kept as it was written.
                    let left = path.ancestors().filter(|part| part.ends_with("..")).filter_map(Path::parent);
                    if name.contains_str("..")
                        && left.filter(|folder| passed.insert(folder.clean())).count() > 0
                        && let Ok(text) = std::fs::read(&path)
                    {
                        includes.files.push(Header { path: path.as_os_str().as_bytes().into(), text: store(&text) });
                    }
                }
            }
        }
        if includes.files.len() == known {
            break;
        }
    }
    let unresolved = directives.into_iter().filter(|(operand, _)| resolved.insert(operand.clone()));
    includes.unresolved = unresolved.map(|(operand, _)| operand.to_str_lossy().into()).collect();
    includes
}

fn is_header(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() <= LARGEST_HEADER)
}

fn scan(text: &[u8], folder: Option<&Path>, macros: &mut Macros, directives: &mut Vec<Directive>) {
    let text = comments::without_block_comments(&text.replace("\\\r\n", "").replace("\\\n", ""));
    for line in text.split(|byte| matches!(byte, b'\n' | b'\r')) {
        let probes = line
            .split_str("__has_include")
            .skip(1)
            .map(|probe| probe.trim_start_with(|letter| letter == '(' || letter == ' '));
        // A byte-order mark may come before the `#`, or its digraph.
        let directive = line
            .split_once_str("#")
            .or_else(|| line.split_once_str("%:"))
            .map_or(&[][..], |(_, rest)| rest.trim_ascii_start());
        if let Some(definition) = directive.strip_prefix(b"define") {
            macros.define(definition);
        }
        let included = directive.strip_prefix(b"include_next").or(directive.strip_prefix(b"include"));
        directives
            .extend(probes.chain(included).map(|operand| (operand.trim_ascii().into(), folder.map(Path::to_owned))));
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use trace_format::Hash;

    use super::*;

    #[test]
    fn nested_and_computed_includes_are_found() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().join("with space");
        fs::create_dir_all(root.join("sub")).unwrap();
        fs::write(root.join("outer.h"), "\u{feff}# include \"sub/inner.h\"\r\n#include NEXT\n").unwrap();
        fs::write(root.join("sub/inner.h"), "#include \"../outer.h\"\n#define NEXT <last.h>\n").unwrap();
        fs::write(root.join("last.h"), "").unwrap();
        fs::write(root.join("unused.h"), "").unwrap();
        let source = b"#include <outer.h>\n#include \"given.h\"\n#if 0\n#include <cuda.h>\n#endif";
        let options = format!("-I \"{}\"", root.display());
        let found =
            find_includes(source, &[(b"given.h", b"")], options.as_bytes(), |text| Contents::hashed(0, Hash::of(text)));
        let names: Vec<_> = found.files.iter().map(|file| path_from(&file.path).strip_prefix(&root).unwrap()).collect();
        assert_eq!(names, ["outer.h", "sub/inner.h", "last.h"].map(Path::new));
        assert_eq!(found.unresolved, ["<cuda.h>"]);
    }
}
