//! Brings the headers beside an edited source into the new trace.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use path_clean::PathClean;
use regex::bytes::regex;
use trace_format::model::{Compilation, Header};

use super::Extract;
use crate::analysis::includes;
use crate::analysis::variation::Edit;
use crate::os::path_from_bytes;

/// Where the edit's folder lies in the new trace. Its own path may have spaces, which not every driver takes.
const FOLDER: &str = "/edited/source";

/// Gives `copy` the headers that a build of `edit` finds in its folder, in the place of the recorded ones.
pub fn take_in(extract: &Extract, edit: &Edit, recorded: &Compilation, copy: &mut Compilation) -> Result<()> {
    let Some(folder) = &edit.folder else { return Ok(()) };
    let is_there = |name: &Path| name.is_relative() && folder.join(name).is_file();
    let inside = |name: &Path| Path::new(FOLDER).join(name).clean().into_os_string().into_encoded_bytes();
    let mut wanted = names_in(&edit.text, Path::new(""));
    let searched = includes::searched(recorded);
    let files = recorded.includes.files.iter().map(|file| includes::names_of(file, &searched));
    let embedded = recorded.embedded.iter().map(|header| vec![path_from_bytes(&header.path).to_owned()]);
    let originals = recorded.includes.files.iter().chain(&recorded.embedded);
    let copies = copy.includes.files.iter_mut().chain(&mut copy.embedded);
    for ((names, original), header) in files.chain(embedded).zip(originals).zip(copies) {
        match names.into_iter().find(|name| is_there(name)) {
            Some(name) => {
                header.text = extract.store(&[b"#include \"", &*inside(&name), b"\"\n"].concat())?;
                wanted.push(name);
            }
            None => wanted.extend(names_in(&extract.trace.read(&original.text)?, Path::new(""))),
        }
    }
    let mut taken = BTreeSet::new();
    while let Some(name) = wanted.pop() {
        if is_there(&name) && taken.insert(name.clean()) {
            let path = folder.join(&name);
            let text = fs::read(&path).map_err(anyhow::Error::msg);
            let text = text.with_context(|| format!("cannot read {}", path.display()))?;
            wanted.extend(names_in(&text, name.parent().unwrap_or(Path::new(""))));
            copy.includes.files.push(Header { path: inside(&name), text: extract.store(&text)? });
        }
    }
    if !taken.is_empty() {
        copy.options = [b"-I ", FOLDER.as_bytes(), b" ", &copy.options].concat();
    }
    Ok(())
}

/// The names that a text in `folder` may include, directly or through a macro, from there and from the top.
fn names_in(text: &[u8], folder: &Path) -> Vec<PathBuf> {
    let name_pattern = regex!(r#"(?-u)(?:#|%:)[^\n"<]*(?:include|define)[^\n"<]*["<]([^">\n]+)[">]"#);
    let names = name_pattern.captures_iter(text).map(|parts| path_from_bytes(&parts[1]).to_owned());
    names.flat_map(|name| [folder.join(&name), name]).collect()
}
