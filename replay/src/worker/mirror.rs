//! A private copy of the headers that one build could read, so that it sees those and not today's.

use std::io;
use std::path::{Path, PathBuf};
use std::{env, fs};

use path_clean::PathClean;
use trace_format::Trace;
use trace_format::model::{Compilation, Includes};
use trace_format::opencl::options;

use super::failure::{Attempt, Failure};
use crate::analysis::damaged;
use crate::analysis::includes::Redirection;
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
    let Includes { working_directory, files, .. } = &compilation.includes;
    let redirection = Redirection::new(root, files.iter().map(|file| &*file.path));
    let mirrored = |path: &Path| -> Attempt<PathBuf> {
        Ok(redirection
            .mirrored(path)
            .ok_or_else(|| damaged(format!("the header path {path:?} is not absolute and normal")))?)
    };
    let recorded_directory = path_from_bytes(if working_directory.is_empty() { b"/" } else { working_directory });
    let directory = mirrored(recorded_directory)?;
    fs::create_dir_all(&directory).map_err(cannot_copy)?;
    let given = options::values(&compilation.options, "-I").into_iter().map(options::unquoted);
    let searched: Vec<_> = given
        .map(|folder| recorded_directory.join(path_from_bytes(&folder)))
        .chain([recorded_directory.into()])
        .collect();
    for file in files {
        let recorded = path_from_bytes(&file.path).clean();
        let mut names = searched.iter().filter_map(|folder| recorded.strip_prefix(folder.clean()).ok());
        let text = match overlay.and_then(|overlay| names.find_map(|name| overlay.stand_in(name))) {
            Some(text) => text,
            None => redirection.source(&trace.read(&file.text)?),
        };
        let path = mirrored(&recorded)?;
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, text)).map_err(cannot_copy)?;
    }
    // `a/../b` finds nothing unless `a` is there too.
    let holders = files.iter().filter_map(|file| path_from_bytes(&file.path).parent());
    for passed in searched.iter().map(PathBuf::as_path).chain(holders).flat_map(Path::ancestors) {
        let _ = fs::create_dir_all(mirrored(&passed.clean())?);
    }
    env::set_current_dir(directory).map_err(cannot_copy)?;
    Ok(redirection)
}

fn cannot_copy(error: io::Error) -> Failure {
    Verdict::BuildFailed.because(format!("its headers cannot be written to a temporary folder: {error}")).into()
}
