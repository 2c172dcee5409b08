//! Finds OpenCL drivers the way that the loader does, so that each can have a process to itself.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt, fs, io};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use crate::os;
use crate::text::without_byte_order_mark;

const VENDORS_VARIABLE: &str = "OCL_ICD_VENDORS";
const LIBRARIES_VARIABLE: &str = "OCL_ICD_FILENAMES";
/// Mesa's rusticl hides its devices until this names their drivers.
const RUSTICL_VARIABLE: &str = "RUSTICL_ENABLE";
const RUSTICL_DRIVERS: &str = "llvmpipe,iris,radeonsi,nouveau,asahi,freedreno,panfrost";
const LONGEST_ICD_FILE: u64 = 4096;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Driver {
    /// A library's path, or a name for the dynamic linker to find.
    Library(PathBuf),
    /// Whatever `libOpenCL.so.1` offers where no driver is registered, as when it is a vendor's own.
    Unregistered,
}

impl Driver {
    /// From an `.icd` file, or the library itself.
    pub fn at(path: &Path) -> Result<Self> {
        let read = || {
            let metadata = path.metadata()?;
            ensure!(metadata.is_file(), "it is not a file");
            if !is_icd(path) {
                return Ok(path.to_owned());
            }
            ensure!(metadata.len() <= LONGEST_ICD_FILE, "it is too long to be a library's name");
            let text = without_byte_order_mark(fs::read(path)?);
            let name = text.trim_ascii().split(|&byte| byte == b'\n').next().unwrap_or_default().trim_ascii();
            ensure!(!name.is_empty(), "it names no library");
            Ok(os::path_from_bytes(name).to_owned())
        };
        let library = read().with_context(|| format!("cannot use the driver {}", path.display()))?;
        // Workers change their directory.
        let is_name = is_icd(path) && library.components().count() == 1;
        Ok(Self::Library(if is_name { library } else { std::path::absolute(library)? }))
    }

    /// In a fixed order, which gives devices their indices.
    pub fn installed() -> Vec<Self> {
        let variable = |name| env::var_os(name).filter(|value: &OsString| !value.is_empty());
        let folder = PathBuf::from(variable("OPENCL_VENDOR_PATH").unwrap_or(os::VENDORS_FOLDER.into()));
        let listed = |folder: &Path| {
            let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
            files.filter(|path| is_icd(path)).sorted().filter_map(|path| Self::at(&path).ok()).collect_vec()
        };
        let library = |path: PathBuf| Self::at(&path).unwrap_or(Self::Library(path));
        let registered = match variable(VENDORS_VARIABLE).map(PathBuf::from) {
            None => listed(&folder),
            Some(path) if path.is_dir() => listed(&path),
            Some(path) if is_icd(&path) => {
                Self::at(&folder.join(&path)).or_else(|_| Self::at(&path)).into_iter().collect()
            }
            Some(path) => vec![library(path)],
        };
        let named = variable(LIBRARIES_VARIABLE).map(|list| env::split_paths(&list).map(library).collect_vec());
        let drivers = named.into_iter().flatten().chain(registered).unique().collect_vec();
        if drivers.is_empty() { vec![Self::Unregistered] } else { drivers }
    }

    /// Makes this the only driver that `command` finds. The Khronos loader takes only a folder.
    pub fn confine(&self, command: &mut Command, folder: &Path) -> io::Result<()> {
        if env::var_os(RUSTICL_VARIABLE).is_none() {
            command.env(RUSTICL_VARIABLE, RUSTICL_DRIVERS);
        }
        let Self::Library(library) = self else { return Ok(()) };
        let vendors = folder.join("vendors");
        fs::create_dir(&vendors)?;
        fs::write(vendors.join("only.icd"), [library.as_os_str().as_encoded_bytes(), b"\n"].concat())?;
        command.env(VENDORS_VARIABLE, vendors.join("")).env_remove(LIBRARIES_VARIABLE);
        Ok(())
    }
}

impl fmt::Display for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Library(library) => library.display().fmt(f),
            Self::Unregistered => f.write_str("the system's OpenCL library"),
        }
    }
}

pub fn is_icd(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("icd"))
}
