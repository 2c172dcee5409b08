//! The one way that a command writes a file or a folder.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use trace_format::{Error, Trace};

use crate::os;

/// Gives `path` all of its new contents or none of them. A trace is never replaced, since the run that it
/// holds may not come again.
pub fn write_file<T>(path: &Path, fill: impl FnOnce(&File) -> Result<T>) -> Result<T> {
    replace(path, fill).map_err(|error| blame(path, error))
}

/// Where `path` leads, or why it cannot be written. For a command that has much to do before it writes.
pub fn check(path: &Path) -> Result<PathBuf> {
    destination(path).map_err(|error| blame(path, error))
}

/// For what must replace nothing at all.
pub fn refuse_existing(path: &Path) -> Result<()> {
    ensure!(
        path.symlink_metadata().is_err(),
        "cannot write {}: it exists; remove it first, or choose another name",
        path.display()
    );
    Ok(())
}

/// Gives a folder that is new or empty all that `fill` puts in the one that it is handed, or nothing.
pub fn write_folder<T>(path: &Path, fill: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    let around = check_folder(path)?;
    let write = || -> Result<T> {
        let draft = tempfile::tempdir_in(around)?;
        os::remove_on_signal(draft.path().to_owned())?;
        let filled = fill(draft.path())?;
        if draft.path().parent() == path.canonicalize().ok().as_deref() {
            // Someone may be working in the empty folder, so it stays.
            for entry in fs::read_dir(&draft)?.collect::<io::Result<Vec<_>>>()? {
                fs::rename(entry.path(), path.join(entry.file_name()))?;
            }
        } else {
            fs::rename(&draft, path)?;
        }
        Ok(filled)
    };
    write().map_err(|error| blame(path, error))
}

/// Where the draft of a folder goes, or why the folder cannot be written.
pub fn check_folder(path: &Path) -> Result<PathBuf> {
    let is_empty = path.read_dir().is_ok_and(|mut entries| entries.next().is_none());
    if !is_empty {
        refuse_existing(path)?;
    }
    let around = || -> Result<PathBuf> {
        let around = if is_empty { path.canonicalize()? } else { folder_of(&std::path::absolute(path)?)?.to_owned() };
        os::check_writable(&around)?;
        Ok(around)
    };
    around().map_err(|error| blame(path, error))
}

fn blame(path: &Path, error: anyhow::Error) -> anyhow::Error {
    match error.downcast::<io::Error>() {
        Ok(error) => anyhow::Error::from(error).context(format!("cannot write {}", path.display())),
        Err(other) => other,
    }
}

fn destination(path: &Path) -> Result<PathBuf> {
    if path.is_dir() {
        return Err(io::Error::from(io::ErrorKind::IsADirectory).into());
    }
    if path.exists() && !path.is_file() {
        return Ok(path.to_owned());
    }
    refuse_trace(path)?;
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    os::check_writable(folder_of(&path)?)?;
    Ok(path)
}

fn folder_of(path: &Path) -> Result<&Path> {
    path.parent().context("the path has no folder")
}

fn replace<T>(path: &Path, fill: impl FnOnce(&File) -> Result<T>) -> Result<T> {
    let existing = path.metadata().ok();
    // A device or a named pipe cannot be replaced.
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        return fill(&File::options().write(true).open(path)?);
    }
    let path = destination(path)?;
    let draft = os::draft_in(folder_of(&path)?)?;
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
