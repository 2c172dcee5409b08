//! Why a run ended before there was anything to compare.

use super::cl;
use crate::analysis::verdict::{Judgement, Verdict};

pub enum Failure {
    Verdict(Box<Judgement>),
    Unreadable(trace_format::Error),
    /// A kernel failed while it ran. Some drivers are of no use in that process afterwards.
    DeviceLost(String),
}

pub type Attempt<T> = Result<T, Failure>;

pub fn unsupported(reason: impl Into<String>) -> Failure {
    Verdict::Unsupported.because(reason).into()
}

impl From<Judgement> for Failure {
    fn from(judgement: Judgement) -> Self {
        Self::Verdict(judgement.into())
    }
}

impl From<trace_format::Error> for Failure {
    fn from(error: trace_format::Error) -> Self {
        Self::Unreadable(error)
    }
}

impl From<cl::Error> for Failure {
    fn from(error: cl::Error) -> Self {
        Verdict::LaunchFailed.because(error.to_string()).into()
    }
}
