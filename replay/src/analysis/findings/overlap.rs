//! Two arguments on the same bytes, where one is written or `restrict`.

use itertools::Itertools;
use opencl_sys::CL_KERNEL_ARG_TYPE_RESTRICT;
use trace_format::{Result, Trace};

use super::bytes::{self, View};
use super::{Finding, Findings, Kind, Severity};
use crate::analysis::argument::Argument;
use crate::analysis::launch::Launch;
use crate::analysis::ranges::overlap;

pub fn check(trace: &Trace, launch: &Launch, findings: &mut Findings) -> Result<()> {
    let located = launch.arguments.iter().filter_map(|argument| Some((argument, argument.location?.allocation)));
    for ((one, allocation), (other, _)) in located.tuple_combinations().filter(|(one, other)| one.1 == other.1) {
        let shared = overlap(&bytes::own_bytes(launch, one), &bytes::own_bytes(launch, other));
        if shared.is_empty() {
            continue;
        }
        let is_writable = one.read_only_by().is_none() || other.read_only_by().is_none();
        let views = one.window.and_then(|window| View::around(launch, window.region));
        let why = match views {
            Some([pre, post]) if post.first_change(trace, &pre, &shared)?.is_some() => "and it changed them",
            None if is_writable => "and it may write them",
            _ if is_restrict(one) || is_restrict(other) => "though it only read them",
            _ => continue,
        };
        let like = format!("{} {} {}", launch.kernel(), one.index, other.index);
        if !findings.repeats(Severity::Warning, Kind::OverlappingArguments, &like) {
            let len = shared.end - shared.start;
            let message = format!("has {one} and {other} on the same {len} bytes of memory {allocation}, {why}");
            let promises = [one, other].into_iter().filter(|argument| is_restrict(argument));
            let finding = Finding::warning(Kind::OverlappingArguments, message)
                .by(launch)
                .of(one)
                .with(promises.map(|argument| format!("{argument} is declared restrict")));
            findings.add(like, Finding { offset: Some(shared.start), ..finding });
        }
    }
    Ok(())
}

fn is_restrict(argument: &Argument) -> bool {
    argument
        .parameter()
        .is_some_and(|parameter| parameter.type_qualifiers & u64::from(CL_KERNEL_ARG_TYPE_RESTRICT) != 0)
}
