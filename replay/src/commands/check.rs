//! `clreplay check`: whether a trace is sound, and what went wrong in its run.

use std::path::PathBuf;
use std::thread;

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;
use trace_format::{Error, Trace};

use crate::analysis::compare::Cast;
use crate::analysis::findings::{self, Finding, Findings, Kind, Severity, damage};
use crate::analysis::launch::Launch;
use crate::input::Input;
use crate::types::{Types, check_casts};
use crate::views::terminal;

#[derive(clap::Args)]
pub struct Options {
    /// The trace to check
    trace: PathBuf,
    /// Read an argument, by index or name, as this type: out=float4
    #[arg(long = "as", value_name = "ARG=TYPE", value_delimiter = ',')]
    casts: Vec<Cast>,
    /// Print JSON Lines
    #[arg(long)]
    pub json: bool,
}

pub struct Checked {
    pub dispatches: u64,
    /// Errors first.
    pub findings: Vec<Finding>,
}

impl Checked {
    pub fn count(&self, severity: Severity) -> u64 {
        self.findings.iter().filter(|finding| finding.severity == severity).count() as u64
    }

    pub fn exit_status(&self) -> u8 {
        (self.count(Severity::Error) > 0).into()
    }
}

/// Damage is a finding here, where other commands take it for bad input.
pub fn run(options: &Options) -> Result<Checked> {
    let input = match Trace::open(&options.trace) {
        Ok(trace) => Input { path: options.trace.clone(), trace },
        Err(error @ Error::Damaged(_)) => {
            return Ok(Checked { dispatches: 0, findings: vec![damage::finding(None, &error)] });
        }
        Err(error) => return Err(error).with_context(|| format!("cannot read {}", options.trace.display())),
    };
    check_casts(&input, None, &options.casts)?;
    let trace = &input.trace;
    let (damage, examined) = thread::scope(|scope| {
        let verifier = scope.spawn(|| damage::verify(trace));
        let examined = examine(&input, &options.casts);
        (verifier.join().expect("verifying does not panic"), examined)
    });
    let mut findings = examined.map_or_else(|error| vec![damage::finding(None, &error)], Findings::into_sorted);
    // The pass stumbles over the same faults, and says less well where they are.
    if !damage.is_empty() {
        findings.retain(|finding| finding.kind != Kind::Damaged);
        findings.splice(..0, damage);
    }
    Ok(Checked { dispatches: trace.dispatch_count(), findings })
}

fn examine(input: &Input, casts: &[Cast]) -> trace_format::Result<Findings> {
    let (mut types, mut known) = (Types::new(input, casts), FxHashMap::default());
    let mut type_of = |launch: &Launch, index: usize| {
        let argument = &launch.arguments[index];
        let format = argument.image().map(|image| (image.channel_order, image.channel_type));
        let key = (launch.dispatch().target.map(|target| target.function), index, format);
        *known.entry(key).or_insert_with(|| types.of_argument(launch, index))
    };
    let progress = terminal::progress(input.trace.dispatch_count(), "checking", false);
    findings::examine(&input.trace, &mut type_of, || progress.inc(1))
}
