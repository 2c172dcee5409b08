//! What could not be checked, and how to record it so that it can.

use trace_format::model::Fact;
use trace_format::{State, Trace};

use super::{Finding, Findings, Kind, Severity};
use crate::analysis::argument::Argument;
use crate::analysis::launch::Launch;

pub fn facts(trace: &Trace, findings: &mut Findings) {
    for fact in trace.facts() {
        let message = match fact {
            Fact::Gap(gap) => format!("while recording: {gap}"),
            Fact::Extracted => {
                "this trace was made from another; check that one for calls, leaks and stray writes".into()
            }
            Fact::Process(_) | Fact::UserEventFailed { .. } | Fact::Exited { .. } | Fact::Unseen(_) => continue,
        };
        findings.push(Finding::warning(Kind::NotChecked, message));
    }
}

pub fn launch(launch: &Launch, findings: &mut Findings) {
    let state = &launch.recorded.state;
    let (why, advice) = match state {
        State::HashesOnly => (
            "has only hashes, so NaNs were not looked for",
            Some("record with `--contents full`, and `--kernel` or `--max-size` if the run is long"),
        ),
        State::NotSelected => (
            "was not selected, so its memory was not checked",
            Some("record without `--kernel`, or with one that has it"),
        ),
        State::NotCaptured(reason) => ("was not captured, so its memory was not checked", Some(reason.as_str())),
        State::Complete | State::Unfinished | State::NotStarted | State::Rejected(_) => return,
    };
    if !findings.repeats(Severity::Warning, Kind::NotChecked, state.name()) {
        findings.add(state.name(), Finding::warning(Kind::NotChecked, why).by(launch).with(advice.map(str::to_owned)));
    }
}

pub fn untyped(launch: &Launch, argument: &Argument, findings: &mut Findings) {
    let type_name = argument.parameter().map_or("undeclared", |parameter| &parameter.type_name);
    if argument.image().is_none() && !findings.repeats(Severity::Warning, Kind::NotChecked, type_name) {
        let message = format!(
            "wrote {argument}, whose type ({type_name}) is not known to be floats, so NaNs were not looked for"
        );
        let advice = format!(
            "if it holds floats, say so: `--as {}=float`",
            argument.name().map_or(argument.index.to_string(), str::to_owned)
        );
        findings.add(type_name, Finding::warning(Kind::NotChecked, message).by(launch).of(argument).with([advice]));
    }
}
