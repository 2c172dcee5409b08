//! How the file and the run end.

use trace_format::{Ending, State, Trace};

use super::{Finding, Findings, Kind};
use crate::analysis::launch::Launch;

/// The dispatches that had started, and not ended.
#[derive(Default)]
pub struct Unfinished(Option<Finding>, u64);

impl Unfinished {
    pub fn launch(&mut self, launch: &Launch) {
        if launch.recorded.state == State::Unfinished && launch.recorded.failure.is_none() {
            self.1 += 1;
            self.0.get_or_insert_with(|| {
                let advice =
                    format!("its inputs are in the trace: `clreplay explain TRACE --kernel {}`", launch.dispatch().id);
                Finding::warning(Kind::AbruptEnd, "had not finished when the run ended").by(launch).with([advice])
            });
        }
    }

    pub fn finish(self, trace: &Trace, findings: &mut Findings) {
        match (trace.ending(), self.0) {
            (Ending::Damaged { .. }, _) => {}
            (Ending::CutOff, _) => {
                findings.push(Finding::warning(Kind::CutOff, "the file is cut off; everything whole in it was checked"))
            }
            (Ending::Whole, Some(first)) => findings.push(Finding { count: self.1, ..first }),
            (Ending::Whole, None) if trace.has_exited() => {}
            (Ending::Whole, None) => {
                let causes = "it crashed, was killed, called _exit or is still running, or the recording stopped early";
                let finding = Finding::warning(Kind::AbruptEnd, "the trace does not have the program's exit");
                findings.push(finding.with([causes.into()]));
            }
        }
    }
}
