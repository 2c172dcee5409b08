use std::fmt;

use clap::ValueEnum;

/// The cases of `tests/workloads/workloads.c`, which describes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Workload {
    Tiny,
    Stencil,
    Weights,
    Pool,
    Calls,
    Images,
    Svm,
    Buffers,
    Sparse,
    Threads,
    Huge,
    Million,
}

impl Workload {
    pub fn usual() -> Vec<Self> {
        Self::value_variants().iter().copied().filter(|workload| !workload.is_extreme()).collect()
    }

    /// These run only when named, and never under the peer, which would fill the disk.
    pub fn is_extreme(self) -> bool {
        matches!(self, Self::Huge | Self::Million)
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().expect("no workload is hidden").get_name())
    }
}
