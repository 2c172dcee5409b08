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
use crate::os::path_from_bytes;

/// Fills `root`, and makes the copy of the build's working directory this process's own.
pub fn enter<'a>(trace: &Trace, root: &'a Path, compilation: &'a Compilation) -> Attempt<Redirection<'a>> {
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
    for file in files {
        let path = mirrored(path_from_bytes(&file.path))?;
        let text = redirection.source(&trace.read(&file.text)?);
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, text)).map_err(cannot_copy)?;
    }
    // `-I a/../b` finds nothing unless `a` is there too.
    for folder in options::values(&compilation.options, "-I").into_iter().map(options::unquoted) {
        for passed in recorded_directory.join(path_from_bytes(&folder)).ancestors() {
            let _ = fs::create_dir_all(mirrored(&passed.clean())?);
        }
    }
    env::set_current_dir(directory).map_err(cannot_copy)?;
    Ok(redirection)
}

fn cannot_copy(error: io::Error) -> Failure {
    Verdict::BuildFailed.because(format!("its headers cannot be written to a temporary folder: {error}")).into()
}
