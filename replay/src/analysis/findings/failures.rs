//! Launches, events, builds and calls that failed, and what the driver said.

use opencl_sys::{
    CL_BUILD_PROGRAM_FAILURE, CL_COMPILE_PROGRAM_FAILURE, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
    CL_LINK_PROGRAM_FAILURE,
};
use trace_format::model::{BuildLog, Fact};
use trace_format::opencl::ErrorCode;
use trace_format::{State, Trace};

use super::{Finding, Findings, Kind, Severity};
use crate::analysis::launch::Launch;
use crate::analysis::log::{Decoded, Log};

const LOG_LINES: usize = 3;

#[derive(Default)]
pub struct Failures {
    /// Failed builds that were reported with their logs, and whose calls have yet to come.
    logged_builds: u64,
}

pub fn facts(trace: &Trace, findings: &mut Findings) {
    for fact in trace.facts() {
        if let &Fact::UserEventFailed { status } = fact {
            let message =
                format!("the program set a user event to {}, which fails all that waits for it", ErrorCode(status));
            findings.push(Finding { status: Some(status), ..Finding::error(Kind::FailedEvent, message) });
        }
    }
}

pub fn launch(launch: &Launch, findings: &mut Findings) {
    let (kind, status, what) = match (&launch.recorded.state, launch.recorded.failure) {
        (&State::Rejected(status), _) => (Kind::FailedLaunch, status, "was refused"),
        (_, Some(status)) => (Kind::FailedEvent, status, "ended"),
        (_, None) => return,
    };
    let finding = Finding::error(kind, format!("{what} with {}", ErrorCode(status))).by(launch);
    findings.add(format!("{} {status}", launch.kernel()), Finding { status: Some(status), ..finding });
}

pub fn driver_message(text: &str, findings: &mut Findings) {
    let mut lines = text.trim().lines();
    let message = format!("the driver said: {}", lines.next().unwrap_or_default());
    findings.push(Finding::warning(Kind::DriverMessage, message).with(lines.take(LOG_LINES).map(str::to_owned)));
}

impl Failures {
    pub fn build(&mut self, log: &Log, build: &BuildLog, findings: &mut Findings) {
        if build.failed {
            self.logged_builds += 1;
            let first_error = build.text.lines().position(|line| line.contains("error")).unwrap_or(0);
            let lines = build.text.lines().skip(first_error).take(LOG_LINES).map(str::to_owned);
            let [program, device] = [build.program.erased(), build.device.erased()].map(|id| log.label(id));
            let finding = Finding::warning(Kind::FailedBuild, format!("{program} did not build for {device}"));
            findings.add(&build.text, finding.with(lines));
        }
    }

    pub fn call(&mut self, call: &Decoded, findings: &mut Findings) {
        let status = call.call.status;
        // A launch is reported as its dispatch.
        if !call.failed() || call.call.dispatch.is_some() {
            return;
        }
        let (severity, kind) = match status {
            CL_BUILD_PROGRAM_FAILURE | CL_COMPILE_PROGRAM_FAILURE | CL_LINK_PROGRAM_FAILURE => {
                if std::mem::take(&mut self.logged_builds) > 0 {
                    return;
                }
                (Severity::Warning, Kind::FailedBuild)
            }
            CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST => (Severity::Error, Kind::FailedEvent),
            _ => (Severity::Warning, Kind::FailedCall),
        };
        let like = format!("{} {status}", call.name());
        if !findings.repeats(severity, kind, &like) {
            let (function, status) = (Some(call.name().into()), Some(status));
            findings.add(like, Finding { severity, function, status, ..Finding::warning(kind, call.to_string()) });
        }
    }
}
