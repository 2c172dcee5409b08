//! A kernel that changed an argument which it had no right to write.

use trace_format::model::Arg;
use trace_format::{Result, Trace};

use super::bytes::{self, View};
use super::{Finding, Findings, Kind};
use crate::analysis::argument::Argument;
use crate::analysis::element::Scalar;
use crate::analysis::launch::Launch;

pub fn check(trace: &Trace, launch: &Launch, findings: &mut Findings) -> Result<()> {
    for argument in &launch.arguments {
        let (Some(window), Some(promise)) = (argument.window, argument.read_only_by()) else { continue };
        let Some([pre, post]) = View::around(launch, window.region) else { continue };
        if pre.contents.hash == post.contents.hash || may_be_reached_by_stored_pointer(launch, argument) {
            continue;
        }
        let writable = bytes::neighbours(launch, argument).filter(|other| other.read_only_by().is_none());
        let mut own = bytes::own_bytes(launch, argument);
        own.end = own.end.min(own.start + window.span.end() - window.span.offset);
        let parts = bytes::without(&own, writable.filter_map(|other| Some(other.bytes()?.1)));
        let mut changes = parts.iter().filter_map(|part| post.first_change(trace, &pre, part).transpose());
        let Some(change) = changes.next().transpose()? else { continue };
        let place = bytes::describe(&(change.start - own.start..change.end - own.start));
        let finding = Finding::error(Kind::ReadOnlyWrite, format!("changed {argument}, which is {promise}, {place}"))
            .by(launch)
            .of(argument)
            .doubted(bytes::doubt(trace, launch, window.region)?);
        findings
            .add(format!("{} {}", launch.kernel(), argument.index), Finding { offset: Some(change.start), ..finding });
    }
    Ok(())
}

/// `const` says nothing of what is written through a pointer that lies in memory or in a struct.
fn may_be_reached_by_stored_pointer(launch: &Launch, argument: &Argument) -> bool {
    let is_pointer = |argument: &Argument| matches!(argument.arg, Arg::Svm(_) | Arg::Usm(_));
    let may_hold_pointers = |other: &Argument| {
        other.location.is_some() && matches!(other.element_type().scalar, Scalar::Byte | Scalar::Long | Scalar::ULong)
    };
    let indirect = &launch.dispatch().exec_info.indirect;
    argument.location.is_some_and(|at| indirect.contains(&at.allocation))
        || is_pointer(argument) && (!indirect.is_empty() || launch.arguments.iter().any(may_hold_pointers))
}
