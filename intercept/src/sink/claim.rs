//! Takes the trace's path without destroying what is there.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::os;

/// A folder that stays locked for longer is held by some other program, perhaps the one that started this.
const TURN_PATIENCE: Duration = Duration::from_secs(3);

/// Creates and locks the file. The lock tells later processes that this one is alive.
pub fn claim(wanted: &Path) -> io::Result<(PathBuf, File)> {
    let _turn = take_turn(wanted);
    let mut path = wanted.to_owned();
    if is_taken(&path) && is_being_written(&path)? {
        path = numbered(wanted, std::process::id());
    }
    if is_taken(&path) {
        move_aside(&path)?;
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

/// Processes that start together take turns. Not every file system has locks, so none is required.
fn take_turn(path: &Path) -> io::Result<File> {
    let folder = File::open(path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(".".as_ref()))?;
    let start = Instant::now();
    while is_locked(&folder) && start.elapsed() < TURN_PATIENCE {
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(folder)
}

/// Takes the lock if it is free.
fn is_locked(file: &File) -> bool {
    matches!(file.try_lock(), Err(TryLockError::WouldBlock))
}

/// The new name is taken first, since a rename would replace what a process without a turn has just put there.
fn move_aside(path: &Path) -> io::Result<()> {
    for spare in (1..).map(|number| numbered(path, number)) {
        match File::create_new(&spare) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => continue,
            created => created?,
        };
        return match fs::rename(path, &spare).inspect_err(|_| drop(fs::remove_file(&spare))) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            moved => moved,
        };
    }
    Err(io::ErrorKind::AlreadyExists.into())
}

fn is_taken(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

fn is_being_written(path: &Path) -> io::Result<bool> {
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return Err(io::Error::other("it is not a regular file"));
    }
    Ok(File::open(path).is_ok_and(|file| is_locked(&file)))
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
