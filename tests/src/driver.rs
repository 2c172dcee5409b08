//! The real drivers that the tests run on.

use std::env;
use std::path::PathBuf;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver {
    Pocl,
    /// Intel's CPU runtime: the only one with pipes, USM and device-side enqueue.
    Intel,
    /// No SVM and no out-of-order queues.
    Rusticl,
    /// An OpenCL 1.2 simulator: slow, and not thread-safe.
    Oclgrind,
}

impl Driver {
    pub const ALL: [Self; 4] = [Self::Pocl, Self::Intel, Self::Rusticl, Self::Oclgrind];

    pub fn name(self) -> &'static str {
        match self {
            Self::Pocl => "pocl",
            Self::Intel => "intel",
            Self::Rusticl => "rusticl",
            Self::Oclgrind => "oclgrind",
        }
    }

    /// The `.icd` file that `scripts/install` wrote. A missing driver is a failure, never a reason to skip.
    pub fn icd(self) -> String {
        let cache = env::var_os("XDG_CACHE_HOME")
            .filter(|folder| !folder.is_empty())
            .map_or_else(|| env::home_dir().expect("the user has a home").join(".cache"), PathBuf::from);
        let icd = cache.join("clintercept/drivers").join(self.name()).with_extension("icd");
        assert!(icd.exists(), "{} is missing: run `scripts/install tests`", icd.display());
        icd.display().to_string()
    }
}
