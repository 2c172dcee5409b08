//! The one way that a command writes a file.

use std::fs::File;
use std::io;
use std::path::Path;

use anyhow::{Context, Result};
use trace_format::{Error, Trace};

use crate::os;

/// Gives `path` all of its new contents or none of them. A trace is never replaced, since the run that it
/// holds may not come again.
pub fn write_file<T>(path: &Path, fill: impl FnOnce(&File) -> Result<T>) -> Result<T> {
    replace(path, fill).map_err(|error| match error.downcast::<io::Error>() {
        Ok(error) => anyhow::Error::from(error).context(format!("cannot write {}", path.display())),
        Err(other) => other,
    })
}

fn replace<T>(path: &Path, fill: impl FnOnce(&File) -> Result<T>) -> Result<T> {
    let existing = path.metadata().ok();
    // A device or a named pipe cannot be replaced.
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        return fill(&File::options().write(true).open(path)?);
    }
    refuse_trace(path)?;
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().context("the path has no folder")?;
    os::check_writable(folder)?;
    let draft = os::draft_in(folder)?;
    os::remove_on_signal(draft.path().to_owned())?;
    if let Some(metadata) = existing {
        draft.as_file().set_permissions(metadata.permissions())?;
    }
    let filled = fill(draft.as_file())?;
    draft.persist(&path).map_err(|failed| failed.error)?;
    Ok(filled)
}

fn refuse_trace(path: &Path) -> io::Result<()> {
    match Trace::open(path) {
        Err(Error::Foreign | Error::Empty | Error::NotAFile) => Ok(()),
        Err(Error::Io(error)) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        // What cannot be read may be someone else's trace.
        Err(Error::Io(error)) => Err(error),
        _ => Err(io::Error::other("it is a trace; remove it first, or write to another file")),
    }
}
