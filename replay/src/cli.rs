//! The command line: joins each command to its view, and turns the result into an exit status.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use clap::{CommandFactory, Parser, Subcommand};

use crate::analysis::verdict::{Tally, Verdict};
use crate::commands::{bench, calls, check, devices, diff, dump, explain, export, list, record, replay, show, stats};
use crate::input::Input;
use crate::layer;
use crate::usage;
use crate::views;
use crate::views::terminal::{self, is_closed_pipe, unless_unread};
use crate::worker;

const BAD_INPUT: u8 = 2;

const EPILOGUE: &str = "\
SEL chooses dispatches: 42, 40-45, 40-, last, a kernel name or glob (blur*), blur#3 (that kernel's
fourth dispatch), or a comma-separated list of these.

Exit status: 0 all identical, 1 some differ, 2 bad usage or unreadable input, 3 some could not be compared.";

/// Runs recorded OpenCL dispatches alone, and compares their results with the recording.
#[derive(Parser)]
#[command(name = "clreplay", version, after_help = EPILOGUE)]
#[command(args_conflicts_with_subcommands = true, arg_required_else_help = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    replay: Option<replay::Options>,
}

#[derive(Subcommand)]
enum Command {
    /// Run a program and record its dispatches
    Record(record::Options),
    /// List the dispatches of a trace
    List(list::Options),
    /// Show the range, arguments, device and build of dispatches
    Show(show::Options),
    /// Print or save the contents of one argument
    Dump(dump::Options),
    /// Find where two recorded runs part, and whether it is a kernel or its inputs
    Diff(diff::Options),
    /// Say whether a trace is sound and what went wrong in the run: first NaN, stray writes, failures, leaks
    Check(check::Options),
    /// Find out by experiment why a dispatch differs, varies or dies
    Explain(explain::Options),
    /// Write dispatches as a small trace, a standalone C or Python program, or a timeline
    Export(export::Options),
    /// Time dispatches from their recorded inputs, across devices, sources, options and work-group sizes
    Bench(Box<bench::Options>),
    /// Print the program's OpenCL calls, with build logs and the driver's messages
    Calls(calls::Options),
    /// Sum up where time and memory went: kernels, calls, transfers, builds and the trace itself
    Stats(stats::Options),
    /// Show every platform and device property, of this machine or of a trace
    Devices(devices::Options),
    /// Replay dispatches; the same as giving no command
    Replay(Box<replay::Options>),
    /// Print the path of the recording library, for LD_PRELOAD
    Library,
    /// Print a script that completes clreplay's commands and options in a shell
    Completions { shell: clap_complete::Shell },
    /// Write the man pages into a folder
    #[command(hide = true)]
    ManPages { folder: PathBuf },
    #[command(name = worker::COMMAND, hide = true)]
    Worker(worker::Options),
}

pub fn main() -> ExitCode {
    main_with(std::env::args_os())
}

/// Runs a command line, whose first word is the program's name.
pub fn main_with(arguments: impl Iterator<Item = OsString>) -> ExitCode {
    let cli = Cli::try_parse_from(arguments).unwrap_or_else(|error| usage::clarify(error, Cli::command()).exit());
    let command = cli
        .command
        .or(cli.replay.map(|options| Command::Replay(options.into())))
        .expect("clap asks for a command or a trace");
    match run(command) {
        Ok(status) => status,
        // Whoever was reading has seen enough.
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::notice(format_args!("{error:#}"));
            ExitCode::from(BAD_INPUT)
        }
    }
}

fn run(command: Command) -> Result<ExitCode> {
    let success = |()| ExitCode::SUCCESS;
    match command {
        Command::Record(options) => record::run(&options),
        Command::List(options) => {
            Input::read(&options.trace, |input| views::list::print(list::run(input, &options)?, options.json))
                .map(success)
        }
        Command::Show(options) => Input::read(&options.trace, |input| match (options.source, options.json) {
            (true, false) => views::show::print_sources(&show::sources(input, &options)?),
            (_, json) => show::run(input, &options, |all| views::show::print(all, json)),
        })
        .map(success),
        Command::Dump(options) => Input::read(&options.trace, |input| {
            views::dump::write(&dump::run(input, &options)?, options.output.as_deref(), options.json)
        })
        .map(success),
        Command::Diff(options) => Input::read(&options.first, |a| {
            // As text, or a fault of the second trace would be laid to the first.
            Input::read(&options.second, |b| compare_runs([a, b], &options)).map_err(|error| anyhow!("{error:#}"))
        }),
        Command::Check(options) => {
            let checked = check::run(&options)?;
            unless_unread(views::check::print(&checked, options.json))?;
            Ok(checked.exit_status().into())
        }
        Command::Explain(options) => Input::read(&options.trace, |input| {
            let summary = explain::run(input, &options, |found| unless_unread(views::explain::print(found, &options)))?;
            unless_unread(views::explain::finish(&summary, &options))?;
            Ok(summary.exit_status().into())
        }),
        Command::Export(options) => {
            Input::read(&options.trace, |input| views::export::print(&export::run(input, &options)?)).map(success)
        }
        Command::Calls(options) => Input::read(&options.trace, |input| {
            let mut output = terminal::Output::stdout();
            let print = if options.json { views::calls::json } else { views::calls::text };
            calls::run(input, &options, |entry| Ok(print(&mut output, entry)?))?;
            Ok(output.flush()?)
        })
        .map(success),
        Command::Stats(options) => {
            Input::read(&options.trace, |input| Ok(views::stats::print(&stats::run(input)?, &options)?)).map(success)
        }
        Command::Devices(options) => devices::run(&options, |all| views::devices::print(all, &options)).map(success),
        Command::Replay(options) => Input::read(&options.trace, |input| {
            let mut view = views::replay::View::new(&options)?;
            let replayed = replay::run(input, &options, |row, replayer| view.add(row, replayer));
            status(view.finish(replayed.is_ok())?, replayed)
        }),
        Command::Bench(options) => Input::read(&options.trace, |input| {
            let mut view = views::bench::View::new(options.json);
            let timed = bench::run(input, &options, |contest| Ok(view.add(&contest)?));
            status(view.tally, timed)
        }),
        Command::Library => views::installation::print_library(&layer::path()?).map(success),
        Command::Completions { shell } => views::installation::print_completions(Cli::command(), shell).map(success),
        Command::ManPages { folder } => views::installation::write_man_pages(Cli::command(), &folder).map(success),
        Command::Worker(options) => worker::serve(&options).map(success),
    }
}

fn status(mut tally: Tally, ended: Result<()>) -> Result<ExitCode> {
    match ended {
        // The rest went unjudged, so the status must not say that all agree.
        Err(error) if is_closed_pipe(&error) => tally.add(Verdict::NoReference),
        ended => ended?,
    }
    Ok(tally.exit_status().into())
}

fn compare_runs(inputs: [&Input; 2], options: &diff::Options) -> Result<ExitCode> {
    let mut view = views::diff::View::new(inputs, options)?;
    let shows_every_row = view.shows_every_row();
    let sink: &mut diff::Sink = &mut |row, launches, types| view.add(row, launches, types);
    let summary = diff::run(inputs, options, shows_every_row.then_some(sink))?;
    view.finish(&summary)?;
    Ok(summary.tally.exit_status().into())
}
