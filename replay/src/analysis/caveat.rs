//! Reasons why a bad verdict may be the recording's doing, and not the kernel's or the driver's.

use trace_format::model::Memory;
use trace_format::{Doubt, Result, State, Trace};

use super::launch::Launch;
use super::pointers::{self, AddressMap, Offsets};
use super::verdict::{Judgement, Verdict};
use crate::os::HOST_ADDRESSES;

/// The verdict to give instead, unless a replay on the recorded device proves the recording sound.
pub struct Caveat {
    pub verdict: Verdict,
    pub reason: String,
}

pub struct Caveats<'t> {
    trace: &'t Trace,
    /// Every SVM and USM allocation of the run, read when first needed.
    shared: Option<AddressMap<()>>,
}

impl<'t> Caveats<'t> {
    pub fn new(trace: &'t Trace) -> Self {
        Self { trace, shared: None }
    }

    pub fn find(&mut self, launch: &Launch, judgement: &Judgement) -> Result<Option<Caveat>> {
        let verdict = judgement.verdict;
        // One that died when it was recorded as well has nothing to excuse.
        if judgement.on_guess && launch.recorded.state == State::Complete {
            let reason = "its program may have program-scope variables, and they could not be rebuilt; record the \
                          earlier dispatches that set them too";
            return Ok(Some(Caveat { verdict: Verdict::NoInputs, reason: reason.into() }));
        }
        if let Some(reason) = self.unrecorded_memory(launch, verdict)? {
            return Ok(Some(Caveat { verdict: Verdict::NoInputs, reason }));
        }
        let reason = match (verdict, launch.recorded.doubt) {
            (Verdict::Differs, Some(doubt)) => format!("the results differ, but {doubt}"),
            (Verdict::Timeout, Some(doubt @ Doubt::HostWrites(_))) => {
                format!("it did not end, and may be waiting for the host: {doubt}")
            }
            _ => return Ok(None),
        };
        Ok(Some(Caveat { verdict: Verdict::NoReference, reason }))
    }

    fn unrecorded_memory(&mut self, launch: &Launch, verdict: Verdict) -> Result<Option<String>> {
        let (trace, Ok(pre), Some(_)) = (self.trace, launch.inputs(), launch.device) else { return Ok(None) };
        let shared = match &mut self.shared {
            Some(shared) => shared,
            unread => unread.insert(
                trace
                    .all::<Memory>()?
                    .iter()
                    .filter_map(|(_, memory)| Some((pointers::addresses(memory)?, ())))
                    .collect(),
            ),
        };
        let arena = pointers::in_arena(launch);
        let outside = |word| shared.find(word).is_some() && arena.find(word).is_none();
        if !shared.is_empty()
            && let Some(holder) = pointers::search(trace, launch, pre, Offsets::All, outside)?
        {
            return Ok(Some(format!(
                "{holder} holds a pointer into SVM or USM that was not recorded with this dispatch; \
                 declare that memory with clSetKernelExecInfo"
            )));
        }
        // One that the kernel stores is not mapped back either.
        for snapshot in [Ok(pre), launch.reference()].into_iter().flatten().filter(|_| !arena.is_empty()) {
            let inside = |word| arena.find(word).is_some();
            if let Some(holder) = pointers::search(trace, launch, snapshot, Offsets::Unaligned, inside)? {
                return Ok(Some(format!(
                    "{holder} holds a pointer at an offset that is no multiple of 8, as in a packed struct, \
                     and such a pointer is not relocated"
                )));
            }
        }
        // Plain integers can look like host addresses, so it takes a crash that the recording did not have.
        let has_system_svm = launch.had_system_svm(trace)?;
        if verdict != Verdict::Crashed || launch.recorded.state != State::Complete || !has_system_svm {
            return Ok(None);
        }
        let on_host = |word| HOST_ADDRESSES.iter().any(|range| range.contains(&word)) && arena.find(word).is_none();
        Ok(pointers::search(trace, launch, pre, Offsets::All, on_host)?.map(|holder| {
            format!("it crashed, and {holder} seems to hold system SVM pointers to host memory, which is not recorded")
        }))
    }
}
