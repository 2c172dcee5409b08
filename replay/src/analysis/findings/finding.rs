//! What `check` reports, and how repeats are grouped.

use std::collections::BTreeMap;

use serde::Serialize;
use strum::IntoStaticStr;
use trace_format::model::DispatchId;

use crate::analysis::argument::Argument;
use crate::analysis::launch::Launch;

/// Of one kind and severity. Further groups are counted as one.
const MOST_GROUPS: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    Error,
    Warning,
}

/// In the order of the report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, Serialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    Damaged,
    UseAfterRelease,
    FailedLaunch,
    FailedEvent,
    StrayWrite,
    ReadOnlyWrite,
    FirstNan,
    AbruptEnd,
    CutOff,
    InheritedNan,
    FirstInfinity,
    UsedWhileMapped,
    OverlappingArguments,
    FailedBuild,
    FailedCall,
    DriverMessage,
    Leak,
    NotChecked,
}

impl Kind {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// A group of repeats, described by its first.
#[derive(Debug, Serialize)]
pub struct Finding {
    #[serde(rename = "finding")]
    pub kind: Kind,
    pub severity: Severity,
    pub message: String,
    pub details: Vec<String>,
    pub count: u64,
    pub dispatch: Option<DispatchId>,
    pub kernel: Option<String>,
    pub arg: Option<usize>,
    pub index: Option<u64>,
    pub lane: Option<u64>,
    pub function: Option<String>,
    pub status: Option<i32>,
    pub memory: Option<u64>,
    /// Within the allocation.
    pub offset: Option<u64>,
}

impl Finding {
    pub fn error(kind: Kind, message: impl Into<String>) -> Self {
        Self { severity: Severity::Error, ..Self::warning(kind, message) }
    }

    pub fn warning(kind: Kind, message: impl Into<String>) -> Self {
        let (details, dispatch, kernel, arg, index, lane, function, status, memory, offset) = Default::default();
        let (severity, message, count) = (Severity::Warning, message.into(), 1);
        Self {
            kind,
            severity,
            message,
            details,
            count,
            dispatch,
            kernel,
            arg,
            index,
            lane,
            function,
            status,
            memory,
            offset,
        }
    }

    /// Makes the dispatch the subject of the message.
    pub fn by(self, launch: &Launch) -> Self {
        let message = format!("{} {}", launch.title(), self.message);
        Self { message, dispatch: Some(launch.dispatch().id), kernel: Some(launch.kernel().into()), ..self }
    }

    pub fn of(self, argument: &Argument) -> Self {
        Self { arg: Some(argument.index), memory: argument.location.map(|at| at.allocation.raw()), ..self }
    }

    pub fn with(mut self, details: impl IntoIterator<Item = String>) -> Self {
        self.details.extend(details);
        self
    }

    /// With a doubt, an error is only a warning.
    pub fn doubted(self, doubt: Option<impl ToString>) -> Self {
        match doubt {
            Some(doubt) => {
                Self { severity: Severity::Warning, ..self }.with([format!("not certain: {}", doubt.to_string())])
            }
            None => self,
        }
    }
}

/// Each with its turn, by what its repeats have in common. `None` is for those past the limit.
type Groups = BTreeMap<Option<String>, (u64, Finding)>;

#[derive(Default)]
pub struct Findings {
    groups: BTreeMap<(Severity, Kind), Groups>,
    turn: u64,
}

impl Findings {
    /// Counts a repeat, if there is a finding like it already.
    pub fn repeats(&mut self, severity: Severity, kind: Kind, like: &str) -> bool {
        let group = self.groups.get_mut(&(severity, kind)).and_then(|groups| groups.get_mut(&Some(like.into())));
        group.map(|(_, first)| first.count += 1).is_some()
    }

    pub fn add(&mut self, like: impl Into<String>, finding: Finding) {
        self.turn += 1;
        let (groups, like) = (self.groups.entry((finding.severity, finding.kind)).or_default(), Some(like.into()));
        let (like, finding) = if groups.len() < MOST_GROUPS || groups.contains_key(&like) {
            (like, finding)
        } else {
            let Finding { kind, severity, count, .. } = finding;
            (None, Finding { severity, count, ..Finding::warning(kind, "others of this kind") })
        };
        groups.entry(like).and_modify(|(_, first)| first.count += finding.count).or_insert((self.turn, finding));
    }

    /// For a finding whose repeats have the same message.
    pub fn push(&mut self, finding: Finding) {
        self.add(finding.message.clone(), finding);
    }

    /// Errors first, then by kind, then as they were found.
    pub fn into_sorted(self) -> Vec<Finding> {
        let sorted = |groups: Groups| {
            let mut groups: Vec<_> = groups.into_values().collect();
            groups.sort_by_key(|(turn, _)| *turn);
            groups.into_iter().map(|(_, finding)| finding)
        };
        self.groups.into_values().flat_map(sorted).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_are_bounded_and_nothing_goes_uncounted() {
        let mut findings = Findings::default();
        for number in (0..MOST_GROUPS + 50).chain([0]) {
            findings.push(Finding::warning(Kind::DriverMessage, number.to_string()));
        }
        findings.push(Finding::error(Kind::FirstNan, "late"));
        let sorted = findings.into_sorted();
        assert_eq!(sorted.len(), MOST_GROUPS + 2);
        assert_eq!((sorted[0].kind, sorted[1].count, sorted[MOST_GROUPS + 1].count), (Kind::FirstNan, 2, 50));
    }
}
