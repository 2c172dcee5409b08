//! What a replay concludes.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;
use trace_format::model::DispatchId;

use super::compare::Difference;
use super::pointers::Relocation;
use super::trial::Stray;

/// In the order that a summary names them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    Differs,
    Varies,
    InputsDiffer,
    Unmatched,
    Crashed,
    Timeout,
    BuildFailed,
    LaunchFailed,
    Unsupported,
    NoInputs,
    NoReference,
    WithinTolerance,
    Identical,
}

/// What a verdict says of the kernel, from the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Agrees,
    NotCompared,
    Disagrees,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn class(self) -> Class {
        match self {
            Self::Identical | Self::WithinTolerance => Class::Agrees,
            Self::Differs | Self::Varies | Self::InputsDiffer | Self::Unmatched => Class::Disagrees,
            Self::Crashed
            | Self::Timeout
            | Self::BuildFailed
            | Self::LaunchFailed
            | Self::Unsupported
            | Self::NoInputs
            | Self::NoReference => Class::NotCompared,
        }
    }

    /// Whether the kernel ran and misbehaved.
    pub fn is_symptom(self) -> bool {
        matches!(self, Self::Differs | Self::Varies | Self::Crashed | Self::Timeout)
    }

    pub fn because(self, reason: impl Into<String>) -> Judgement {
        Judgement { reason: Some(reason.into()), ..self.into() }
    }
}

/// A verdict with its evidence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Judgement {
    pub verdict: Verdict,
    pub reason: Option<String>,
    /// The build log, or the driver's last words before a crash.
    pub log: Option<String>,
    pub differences: Vec<Difference>,
    /// With a mismatch: the values that were taken for pointers.
    pub relocations: Vec<Relocation>,
    /// The dispatches that ran first, to rebuild pipes and program-scope variables.
    pub ran_first: Vec<DispatchId>,
    /// It ran without variables that its program may have had, since they could not be rebuilt.
    pub on_guess: bool,
    /// What the kernel printed.
    pub printed: String,
    /// In a trial with guard zones.
    pub strays: Vec<Stray>,
}

impl From<Verdict> for Judgement {
    fn from(verdict: Verdict) -> Self {
        Self {
            verdict,
            reason: None,
            log: None,
            differences: vec![],
            relocations: vec![],
            ran_first: vec![],
            on_guess: false,
            printed: String::new(),
            strays: vec![],
        }
    }
}

impl Judgement {
    pub fn with_log(self, log: &str) -> Self {
        Self { log: Some(log.trim().to_owned()).filter(|log| !log.is_empty()), ..self }
    }

    /// The same evidence, for another conclusion.
    pub fn overruled(self, verdict: Verdict, reason: impl Into<String>) -> Self {
        Self { verdict, reason: Some(reason.into()), ..self }
    }
}

#[derive(Debug, Default)]
pub struct Tally(pub BTreeMap<Verdict, u64>);

impl Tally {
    pub fn add(&mut self, verdict: Verdict) {
        *self.0.entry(verdict).or_default() += 1;
    }

    pub fn total(&self) -> u64 {
        self.0.values().sum()
    }

    /// Each count in words, the worst first: `5 differ`, `1 varies`.
    pub fn phrases(&self) -> impl Iterator<Item = (Verdict, String)> {
        self.0.iter().map(|(&verdict, &count)| {
            let words = match verdict {
                Verdict::Differs if count != 1 => "differ",
                Verdict::Varies if count != 1 => "vary",
                Verdict::Timeout => "timed out",
                Verdict::BuildFailed => "failed to build",
                Verdict::LaunchFailed => "failed to launch",
                Verdict::NoInputs => "with no inputs",
                Verdict::NoReference => "with no reference",
                Verdict::WithinTolerance => "within tolerance",
                _ => verdict.name(),
            };
            (verdict, format!("{count} {words}"))
        })
    }

    pub fn exit_status(&self) -> u8 {
        match self.0.keys().map(|verdict| verdict.class()).max() {
            None | Some(Class::Agrees) => 0,
            Some(Class::Disagrees) => 1,
            Some(Class::NotCompared) => 3,
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.phrases().map(|(_, phrase)| phrase).format(", ").fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_difference_outranks_what_could_not_be_compared() {
        let mut tally = Tally::default();
        for (verdict, status) in
            [(Verdict::Identical, 0), (Verdict::Crashed, 3), (Verdict::Varies, 1), (Verdict::NoInputs, 1)]
        {
            tally.add(verdict);
            assert_eq!(tally.exit_status(), status);
        }
    }
}
