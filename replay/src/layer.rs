//! Finds `libclintercept.so`: inside this program after `cargo install`, and otherwise near it.

use std::hash::BuildHasher;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use rustc_hash::FxBuildHasher;

use crate::os::{self, LAYER_FILE};

#[cfg(embedded_layer)]
const EMBEDDED: Option<&[u8]> = Some(include_bytes!(env!("EMBEDDED_LAYER")));
#[cfg(not(embedded_layer))]
const EMBEDDED: Option<&[u8]> = None;

pub fn path() -> Result<PathBuf> {
    let Some(layer) = EMBEDDED else { return nearby() };
    let advice = "set XDG_CACHE_HOME to a folder of your own";
    let cache = xdg::BaseDirectories::new().get_cache_home().with_context(|| format!("no home folder: {advice}"))?;
    let folder = cache.join("clreplay");
    unpack(layer, &folder).with_context(|| format!("cannot unpack {LAYER_FILE} into {} ({advice})", folder.display()))
}

fn nearby() -> Result<PathBuf> {
    let executable = env::current_exe().context("cannot find this program's own path")?;
    let places = executable.ancestors().skip(1).zip([LAYER_FILE.into(), Path::new("lib").join(LAYER_FILE)]);
    places.map(|(folder, file): (_, PathBuf)| folder.join(file)).find(|path| path.is_file()).with_context(|| {
        format!(
            "{LAYER_FILE} is not beside {} or in ../lib; `cargo build --release` builds both, and \
             `CLREPLAY_EMBED_LAYER=1 cargo install --locked --path replay` installs them as one file",
            executable.display()
        )
    })
}

/// Each build has a name of its own, and a file appears whole, since other processes may be loading it.
fn unpack(layer: &[u8], folder: &Path) -> Result<PathBuf> {
    os::claim_folder(folder)?;
    let path = folder.join(format!("libclintercept-{:016x}.so", FxBuildHasher.hash_one(layer)));
    let is_there = || fs::read(&path).is_ok_and(|found| found == layer);
    if is_there() {
        return Ok(path);
    }
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(layer)?;
    // The ranks of a job all come here at once, and on NFS a file that is replaced is lost to those who have it mapped.
    match draft.persist_noclobber(&path) {
        Err(taken) if !is_there() => drop(taken.file.persist(&path)?),
        _ => {}
    }
    Ok(path)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};

    use super::*;

    #[test]
    fn each_build_is_unpacked_once_and_damage_is_mended() {
        let home = tempfile::tempdir().unwrap();
        let folder = home.path().join("cache/clreplay");
        let inode = || unpack(b"old", &folder).unwrap().metadata().unwrap().ino();
        let inodes = std::thread::scope(|scope| [(); 8].map(|()| scope.spawn(inode)).map(|rank| rank.join().unwrap()));
        assert_eq!(inodes, [inode(); 8]);

        let (old, new) = (unpack(b"old", &folder).unwrap(), unpack(b"new", &folder).unwrap());
        fs::write(&new, "").unwrap();
        assert_eq!(unpack(b"new", &folder).unwrap(), new);
        assert_eq!([old, new].map(|path| fs::read(path).unwrap()), [b"old", b"new"]);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
    }

    #[test]
    fn a_folder_that_others_can_write_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
        assert_eq!(unpack(b"layer", folder.path()).unwrap_err().to_string(), "another user can write to it");
    }
}
