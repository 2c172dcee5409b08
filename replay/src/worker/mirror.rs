//! A private copy of the headers that one build could read, so that it sees those and not today's.

use std::io;
use std::path::{Path, PathBuf};
use std::{env, fs};

use path_clean::PathClean;
use trace_format::Trace;
use trace_format::model::Compilation;

use super::failure::{Attempt, Failure};
use crate::analysis::damaged;
use crate::analysis::includes::{self, Redirection};
use crate::analysis::verdict::Verdict;
use crate::os::{self, path_from_bytes};

/// The folder of an edited source. Its headers take the place of recorded ones, wherever a driver looks first.
pub struct Overlay {
    /// Not every driver can be given a folder with a space in its name.
    pub link: PathBuf,
}

impl Overlay {
    pub fn new(folder: &Path, link: PathBuf) -> Attempt<Self> {
        let _ = fs::remove_file(&link);
        os::symlink(folder, &link).map_err(cannot_copy)?;
        Ok(Self { link })
    }

    /// The text for a recorded header with this include name, if the folder has one.
    pub fn stand_in(&self, name: &Path) -> Option<Vec<u8>> {
        let path = self.link.join(name);
        (name.is_relative() && path.is_file())
            .then(|| [b"#include \"", path.as_os_str().as_encoded_bytes(), b"\"\n"].concat())
    }
}

/// Fills `root`, and makes the copy of the build's working directory this process's own.
pub fn enter<'a>(
    trace: &Trace,
    root: &'a Path,
    compilation: &'a Compilation,
    overlay: Option<&Overlay>,
) -> Attempt<Redirection<'a>> {
    let (files, searched) = (&compilation.includes.files, includes::searched(compilation));
    let redirection = Redirection::new(root, files.iter().map(|file| &*file.path));
    let mirrored = |path: &Path| -> Attempt<PathBuf> {
        Ok(redirection
            .mirrored(path)
            .ok_or_else(|| damaged(format!("the header path {path:?} is not absolute and normal")))?)
    };
    let directory = mirrored(searched.last().expect("the working directory is always searched"))?;
    fs::create_dir_all(&directory).map_err(cannot_copy)?;
    for file in files {
        let recorded = path_from_bytes(&file.path).clean();
        let mut names = includes::names_of(file, &searched).into_iter();
        let text = match overlay.and_then(|overlay| names.find_map(|name| overlay.stand_in(&name))) {
            Some(text) => text,
            None => redirection.source(&trace.read(&file.text)?),
        };
        let path = mirrored(&recorded)?;
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, text)).map_err(cannot_copy)?;
    }
    for passed in includes::passed(compilation, &searched) {
        let _ = fs::create_dir_all(mirrored(&passed)?);
    }
    env::set_current_dir(directory).map_err(cannot_copy)?;
    Ok(redirection)
}

fn cannot_copy(error: io::Error) -> Failure {
    Verdict::BuildFailed.because(format!("its headers cannot be written to a temporary folder: {error}")).into()
}
