//! What the experiments conclude.

use serde::Serialize;
use strum::IntoStaticStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Cause {
    OutOfBounds,
    DataRace,
    BarrierDivergence,
    Uninitialized,
    FpContraction,
    FastMath,
    MathPrecision,
    Denormals,
    AtomicOrder,
    WorkGroupSize,
    Optimizer,
    Nondeterministic,
    Unexplained,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Certainty {
    /// Changing that one thing moved the result.
    Confirmed,
    /// A checker reported it, or it is what the experiments left.
    Likely,
}

pub struct Conclusion {
    pub cause: Cause,
    pub certainty: Certainty,
    pub evidence: Vec<String>,
}

/// An experiment that found nothing, or was not made.
#[derive(Serialize)]
pub struct Remark {
    pub check: String,
    pub detail: String,
}

#[derive(Default)]
pub struct Diagnosis {
    /// The root cause first.
    pub conclusions: Vec<Conclusion>,
    /// What was seen, and is too weak to be a cause.
    pub notes: Vec<String>,
    pub ruled_out: Vec<Remark>,
    pub untested: Vec<Remark>,
}

impl Certainty {
    pub fn of(is_confirmed: bool) -> Self {
        if is_confirmed { Self::Confirmed } else { Self::Likely }
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl Diagnosis {
    /// More evidence for a cause that is known joins it.
    pub fn find(&mut self, cause: Cause, certainty: Certainty, evidence: Vec<String>) {
        match self.conclusions.iter_mut().find(|conclusion| conclusion.cause == cause) {
            Some(known) => known.evidence.extend(evidence),
            None => self.conclusions.push(Conclusion { cause, certainty, evidence }),
        }
    }

    pub fn rule_out(&mut self, check: impl Into<String>, detail: impl Into<String>) {
        self.ruled_out.push(Remark { check: check.into(), detail: detail.into() });
    }

    pub fn skip(&mut self, check: impl Into<String>, reason: impl Into<String>) {
        self.untested.push(Remark { check: check.into(), detail: reason.into() });
    }
}

impl Cause {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn fix(self) -> &'static str {
        match self {
            Self::OutOfBounds => {
                "check the index against the memory's size, or allocate more, even for a discarded read"
            }
            Self::DataRace => {
                "put a barrier between the accesses, or make them atomic; work-groups need separate dispatches"
            }
            Self::BarrierDivergence => {
                "let every work-item of a group reach each barrier: no early return or branch around it"
            }
            Self::Uninitialized => "write the memory before it is read; multiplying by 0 does not clear a NaN",
            Self::FpContraction => {
                "add `#pragma OPENCL FP_CONTRACT OFF` and write fma() where fusing is wanted, or compare with --ulp"
            }
            Self::FastMath => "build this kernel without that option",
            Self::MathPrecision => {
                "where the error is within the bound, compare with --ulp or --rtol; use standard functions in place of \
                 native_, half_ and fast_ ones"
            }
            Self::Denormals => "scale the values into the normal range, or build with -cl-denorms-are-zero everywhere",
            Self::AtomicOrder => {
                "reduce or compact in a fixed order, sum in integers, or accept any order of the results"
            }
            Self::WorkGroupSize => "pass the local size that the kernel needs, and state it with reqd_work_group_size",
            Self::Optimizer => {
                "look for undefined behaviour (signed overflow, aliased pointers, conversions out of range); if there \
                 is none, send the reproducer to the compiler's makers"
            }
            Self::Nondeterministic => {
                "look for a race outside the simulated work-groups, or a result that uses an address"
            }
            Self::Unexplained => {
                "make any checks that went untested, and then send the reproducer to the driver's makers"
            }
        }
    }
}
