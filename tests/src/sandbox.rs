//! A temporary folder, and an environment that sees one driver.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

use crate::product::cache;
use crate::{Driver, Run, product, program};

pub struct Sandbox {
    folder: TempDir,
    driver: Driver,
}

impl Sandbox {
    pub fn new(driver: Driver) -> Self {
        Self { folder: TempDir::with_prefix("clintercept-").expect("a temporary folder can be made"), driver }
    }

    pub fn driver(&self) -> Driver {
        self.driver
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|error| panic!("cannot read {name}: {error}"))
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.with_file_name(""))
            .and_then(|()| fs::write(path, contents))
            .unwrap_or_else(|error| panic!("cannot write {name}: {error}"));
    }

    /// The sorted names of the files that start so.
    pub fn files(&self, prefix: &str) -> Vec<String> {
        let mut names: Vec<_> = fs::read_dir(&self.folder)
            .expect("the sandbox can be listed")
            .map(|entry| entry.expect("the sandbox can be listed").file_name().to_string_lossy().into_owned())
            .filter(|name| name.starts_with(prefix))
            .collect();
        names.sort();
        names
    }

    /// Any program, to be run in the folder.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Run {
        let mut command = Command::new(program);
        for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"CLINTERCEPT_")) {
            command.env_remove(name);
        }
        command.current_dir(&self.folder);
        Run::new(command)
            .env("OCL_ICD_VENDORS", self.driver.icd())
            .env("RUSTICL_ENABLE", "llvmpipe")
            .env("POCL_CACHE_DIR", cache("pocl"))
    }

    /// A case of one of the test programs, written as `"PROGRAM CASE [BYTES]"`.
    pub fn app(&self, case: &str) -> Run {
        let mut words = case.split(' ');
        self.command(program(words.next().expect("a case names its program"))).args(words)
    }

    /// `clreplay` with these space-separated arguments.
    pub fn clreplay(&self, arguments: &str) -> Run {
        self.command(&product().clreplay).args(arguments.split_whitespace())
    }
}
