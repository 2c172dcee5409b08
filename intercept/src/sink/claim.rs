//! Takes the trace's path without destroying what is there.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use crate::os;

/// Creates and locks the file. The lock tells later processes that this one is alive.
pub fn claim(wanted: &Path) -> io::Result<(PathBuf, File)> {
    // Processes that start together take turns. Not every file system has locks, so none is required.
    let folder = File::open(wanted.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(".".as_ref()));
    let _turn = folder.inspect(|folder| drop(folder.lock()));
    let mut path = wanted.to_owned();
    if is_taken(&path) && is_being_written(&path)? {
        path = numbered(wanted, std::process::id());
    }
    if is_taken(&path) {
        let spare = (1..).map(|number| numbered(&path, number)).find(|spare| !is_taken(spare));
        fs::rename(&path, spare.ok_or(io::ErrorKind::AlreadyExists)?)?;
    }
    let file = match os::create_private(&path) {
        // A process on another machine, which shares the folder but not its lock, was faster.
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            path = numbered(wanted, std::process::id());
            os::create_private(&path)
        }
        created => created,
    }?;
    let _ = file.try_lock();
    Ok((path, file))
}

fn is_taken(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

fn is_being_written(path: &Path) -> io::Result<bool> {
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return Err(io::Error::other("it is not a regular file"));
    }
    Ok(File::open(path).is_ok_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock))))
}

/// `trace.bin` becomes `trace.N.bin`.
fn numbered(path: &Path, number: u32) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!(".{number}"));
    if let Some(extension) = path.extension() {
        name.push(".");
        name.push(extension);
    }
    path.with_file_name(name)
}
