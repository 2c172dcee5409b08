//! What recording and replay cost, as Markdown tables: `cargo bench -p clintercept-tests -- --help`.

mod comparison;
mod diff;
mod floor;
mod recording;
mod replay;
mod reports;
mod rig;
mod table;
mod workload;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

use crate::rig::Rig;
use crate::table::Table;
use crate::workload::Workload;

/// Measures recording and replay on the first OpenCL device; OCL_ICD_VENDORS chooses the driver.
/// Traces go to TMPDIR.
#[derive(Parser)]
struct Options {
    /// What to run [default: all but huge and million]
    workloads: Vec<Workload>,
    /// Each figure is the median of this many runs
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
    /// Multiplies each workload's steps
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// Leave out the replay table
    #[arg(long)]
    no_replay: bool,
    /// Measure only the comparison of values, which otherwise follows the default workloads
    #[arg(long, conflicts_with = "workloads")]
    comparison: bool,
    /// A folder with libclintercept.so and clreplay [default: build them]
    #[arg(long, env = "BENCH_PRODUCT")]
    product: Option<PathBuf>,
    /// tests/workloads/workloads.c, compiled [default: compile it]
    #[arg(long, env = "BENCH_PROGRAM")]
    program: Option<PathBuf>,
    /// The libOpenCL.so of Intel's OpenCL Intercept Layer, to compare with
    #[arg(long, env = "PEER_LIBRARY")]
    peer: Option<PathBuf>,
    /// A Python with PyOpenCL, to time the peer's replay script
    #[arg(long, env = "PEER_PYTHON", requires = "peer")]
    python: Option<PathBuf>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> ExitCode {
    let options = Options::parse();
    let rig = Rig::new(&options);
    println!("{}", rig.describe());
    if options.comparison {
        print!("{}", comparison::table(&rig));
        return ExitCode::SUCCESS;
    }
    let mut tables = Tables {
        recording: Table::new("Recording", recording::COLUMNS),
        peer: Table::new("Recording with Intel's OpenCL Intercept Layer", recording::PEER_COLUMNS),
        forwarding: Table::new("Forwarding", recording::FORWARDING_COLUMNS),
        replay: Table::new("Replay", replay::COLUMNS),
        diff: Table::new("Diff", diff::COLUMNS),
        reports: Table::new("Calls, stats and check", reports::COLUMNS),
    };
    let mut status = ExitCode::SUCCESS;
    for workload in if options.workloads.is_empty() { Workload::usual() } else { options.workloads.clone() } {
        eprintln!("measuring {workload}");
        // One workload that fails does not cost the figures of the others.
        if catch_unwind(AssertUnwindSafe(|| measure(&rig, workload, &options, &mut tables))).is_err() {
            println!("\n**{workload} failed.**");
            status = ExitCode::FAILURE;
        }
    }
    print!("{}{}{}{}", tables.recording, tables.peer, tables.forwarding, tables.replay);
    print!("{}{}", tables.diff, tables.reports);
    if options.workloads.is_empty() {
        print!("{}", comparison::table(&rig));
    }
    status
}

struct Tables {
    recording: Table,
    peer: Table,
    forwarding: Table,
    replay: Table,
    diff: Table,
    reports: Table,
}

fn measure(rig: &Rig, workload: Workload, options: &Options, tables: &mut Tables) {
    let Some(sample) = recording::Sample::take(rig, workload) else {
        return println!("\nThe device cannot run {workload}.");
    };
    if workload == Workload::Calls {
        return tables.forwarding.add(recording::forwarding_row(rig, &sample));
    }
    let alone = recording::add_rows(rig, &sample, &mut tables.recording, &mut tables.peer);
    tables.diff.add(diff::row(rig, &sample));
    tables.reports.add(reports::row(rig, &sample));
    if !options.no_replay {
        tables.replay.add(replay::row(rig, &sample, alone));
    }
}
