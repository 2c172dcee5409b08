//! Parts of the file that fail their checksum or hash, or contradict each other.

use trace_format::model::DispatchId;
use trace_format::{Error, Trace};

use super::{Finding, Findings, Kind};

pub fn finding(dispatch: Option<DispatchId>, error: &Error) -> Finding {
    let what = if let Error::Damaged(what) = error { what.clone() } else { error.to_string() };
    let place = dispatch.map(|id| format!("in dispatch {id}, ")).unwrap_or_default();
    Finding { dispatch, ..Finding::error(Kind::Damaged, format!("{place}{what}")) }
}

pub fn verify(trace: &Trace) -> Vec<Finding> {
    let mut findings = Findings::default();
    trace.verify(|dispatch, error| findings.add(error.to_string(), finding(dispatch, &error)));
    findings.into_sorted()
}
