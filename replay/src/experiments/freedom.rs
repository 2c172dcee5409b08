//! The freedoms that OpenCL gives a compiler, and how to take each away.

use opencl_sys::{CL_DEVICE_SINGLE_FP_CONFIG, CL_FILTER_LINEAR, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT};
use trace_format::model::Arg;

use super::builtins::{Usage, prelude};
use super::diagnosis::Cause;
use super::grid::{Grid, Triple};
use super::group_size;
use super::lab::{Lab, Setup, Subject};
use crate::analysis::sizes::Crossed;

/// From the narrowest to the widest.
const RELAXED_OPTIONS: [&str; 6] = [
    "-cl-mad-enable",
    "-cl-no-signed-zeros",
    "-cl-finite-math-only",
    "-cl-unsafe-math-optimizations",
    "-cl-fast-relaxed-math",
    "-ffast-math",
];
const FLUSH: &str = "-cl-denorms-are-zero";
const ROUND_CORRECTLY: &str = "-cl-fp32-correctly-rounded-divide-sqrt";
const UNFUSED_MAD: &str = "#undef mad\n#define mad(a, b, c) ((a) * (b) + (c))\n";
const UNFILTERED: &str = "#undef CLK_FILTER_LINEAR\n#define CLK_FILTER_LINEAR CLK_FILTER_NEAREST\n";

#[derive(Clone, Copy)]
pub enum Freedom<'a> {
    Relaxed(&'static str),
    Contraction,
    /// Whether the recorded options ask for flushing.
    Denormals(bool),
    Division,
    /// Of images, between pixels.
    Filtering,
    /// A `native_` or `half_` function.
    Coarse(&'a Usage),
    Formula(&'static str, &'static str),
    Function(&'a Usage),
    GroupSize(&'a Grid, Triple),
    Optimizer,
}

impl Freedom<'_> {
    /// Those that options and pragmas govern.
    pub fn of_the_build(lab: &Lab) -> Vec<Self> {
        let relaxed = RELAXED_OPTIONS.into_iter().filter(|option| lab.program.has_option(option)).map(Self::Relaxed);
        let contraction = lab.program.is_source.then_some(Self::Contraction);
        let can_round = lab.subjects.iter().any(rounds_correctly) && !lab.program.has_option(ROUND_CORRECTLY);
        let denormals = Self::Denormals(lab.program.has_option(FLUSH));
        relaxed.chain(contraction).chain([denormals]).chain(can_round.then_some(Self::Division)).collect()
    }

    pub fn formulas(lab: &Lab) -> Vec<Self> {
        let used =
            prelude::FORMULAS.into_iter().filter(|(name, _)| lab.program.is_source && lab.program.mentions(name));
        used.map(|(name, definition)| Self::Formula(name, definition)).collect()
    }

    pub fn filtering(lab: &Lab) -> Option<Self> {
        let is_linear = |arg: &Arg| match arg {
            Arg::Sampler(id) => lab.trace.get(*id).is_ok_and(|sampler| sampler.filter_mode == CL_FILTER_LINEAR),
            _ => false,
        };
        (lab.program.mentions("CLK_FILTER_LINEAR") || lab.launch.dispatch().args.iter().any(is_linear))
            .then_some(Self::Filtering)
    }

    pub fn take_away(self, mut setup: Setup, subject: &Subject) -> Setup {
        match self {
            Self::Relaxed(option) => setup.options.removed.push(option.into()),
            Self::Contraction => {
                setup.trial.rewrite.without_contraction = true;
                return setup.with_prelude(UNFUSED_MAD);
            }
            Self::Denormals(true) => setup.options.removed.push(FLUSH.into()),
            Self::Denormals(false) => return setup.with_option(FLUSH),
            Self::Division if rounds_correctly(subject) => return setup.with_option(ROUND_CORRECTLY),
            Self::Division => {}
            Self::Filtering => {
                setup.trial.without_filtering = true;
                return setup.with_prelude(UNFILTERED);
            }
            Self::Coarse(usage) => return setup.with_prelude(&prelude::standard(usage.builtin)),
            Self::Formula(name, definition) => return setup.with_prelude(&prelude::formula(name, definition)),
            Self::Function(usage) => return setup.with_prelude(&(prelude::stand_in(usage.builtin) + prelude::SINCOS)),
            Self::GroupSize(grid, local) => return group_size::sized(setup, grid, local),
            Self::Optimizer => return setup.with_option("-cl-opt-disable"),
        }
        setup
    }

    pub fn cause(self) -> Cause {
        match self {
            Self::Relaxed(_) => Cause::FastMath,
            Self::Contraction => Cause::FpContraction,
            Self::Denormals(_) => Cause::Denormals,
            Self::Division | Self::Filtering | Self::Coarse(_) | Self::Formula(..) | Self::Function(_) => {
                Cause::MathPrecision
            }
            Self::GroupSize(..) => Cause::WorkGroupSize,
            Self::Optimizer => Cause::Optimizer,
        }
    }

    /// The change, to follow "with".
    pub fn change(self) -> String {
        match self {
            Self::Relaxed(option) => format!("{option} left out"),
            Self::Contraction => "contraction of a * b + c off".into(),
            Self::Denormals(true) => format!("{FLUSH} left out"),
            Self::Denormals(false) => format!("denormals flushed ({FLUSH})"),
            Self::Division => format!("division and sqrt correctly rounded ({ROUND_CORRECTLY})"),
            Self::Filtering => "images read from the nearest pixel, without linear filtering".into(),
            Self::Coarse(usage) => format!("{} made standard", usage.builtin.name),
            Self::Formula(name, _) => format!("{name} computed by one formula"),
            Self::Function(usage) => format!("{} replaced by an exact stand-in", usage.builtin.name),
            Self::GroupSize(grid, local) => format!("work-groups of {}", Crossed(&local[..grid.dimensions])),
            Self::Optimizer => "optimisation off (-cl-opt-disable)".into(),
        }
    }

    /// Whether taking it away may also hide a difference from another source.
    pub fn may_hide(self) -> bool {
        match self {
            Self::Function(usage) => !usage.disagrees,
            other => matches!(other, Self::Filtering),
        }
    }

    /// What else is known of it.
    pub fn measurements(self) -> Vec<String> {
        match self {
            Self::Coarse(usage) | Self::Function(usage) => usage.evidence.clone(),
            Self::Division => {
                vec!["without that option the specification allows 2.5 ULP in x / y, and 3 in sqrt".into()]
            }
            Self::Filtering => vec!["the specification sets no bound on the error of linear filtering".into()],
            Self::Relaxed(_)
            | Self::Contraction
            | Self::Denormals(_)
            | Self::Formula(..)
            | Self::GroupSize(..)
            | Self::Optimizer => Vec::new(),
        }
    }
}

fn rounds_correctly(subject: &Subject) -> bool {
    subject.device.info.number(CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0
}
