//! `clreplay record`: runs a program with the layer preloaded.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};
use trace_format::Trace;
use trace_format::selection::Selection;
use trace_format::settings::{self, OFF_VARIABLE, REPORT_VARIABLE, Settings};

use crate::input::Input;
use crate::views::terminal;
use crate::{layer, os};

macro_rules! options {
    ($($field:ident: $variable:ident, $($how:tt = $value:expr),*;)*) => {
        #[derive(clap::Args)]
        pub struct Options {
            $(
                #[arg(long, $($how = $value,)* help = settings::$variable.help)]
                $field: Option<OsString>,
            )*
            /// The program, and its arguments
            #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
            command: Vec<OsString>,
        }

        impl Options {
            /// Each variable, with its option's name and value.
            fn settings(&self) -> Vec<(&'static str, &'static str, Option<&OsString>)> {
                vec![$((settings::$variable.name, stringify!($field), self.$field.as_ref())),*]
            }
        }
    };
}

options! {
    output: OUTPUT, value_name = "PATH", short = 'o';
    kernel: KERNEL, value_name = "SEL", short = 'k';
    contents: CONTENTS, value_name = "WHAT";
    max_size: MAX_SIZE, value_name = "SIZE";
    fill: FILL, value_name = "PATTERN";
    calls: CALLS, num_args = 0, default_missing_value = "on";
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let (output, selection) = check(options)?;
    let folder = os::private_folder().context("cannot make a temporary folder")?;
    let report = folder.path().join("report");
    fs::write(&report, "")?;
    let mut preload = env::var_os(os::PRELOAD_VARIABLE).unwrap_or_default();
    preload.extend([OsStr::new(if preload.is_empty() { "" } else { ":" }), preloadable(folder.path())?.as_os_str()]);

    let program = Path::new(&options.command[0]);
    let mut command = Command::new(program);
    command.args(&options.command[1..]).env(os::PRELOAD_VARIABLE, preload).env(REPORT_VARIABLE, &report);
    command.envs(options.settings().into_iter().filter_map(|(variable, _, value)| Some((variable, value?))));
    command.env(settings::OUTPUT.name, output);
    // A linked OpenCV reads its switch before the layer's constructor can set it.
    command.envs(settings::kernel_cache_switches());
    let status = os::run_forwarding_signals(&mut command).with_context(|| {
        let is_here = program.components().count() == 1 && program.is_file();
        let hint = if is_here {
            format!(" (write ./{} for the file in this folder)", program.display())
        } else {
            String::new()
        };
        format!("cannot run {}{hint}", program.display())
    })?;
    match (fs::read(&report), selection) {
        (Ok(traces), _) if traces.is_empty() => {
            terminal::notice(format_args!("nothing was recorded: {}", likely_reason(program, status)));
        }
        (Ok(traces), Some(selection)) => report_unmatched(&traces, &selection),
        _ => {}
    }
    drop(folder);
    Ok(os::exit_like(status))
}

/// Names the terms that chose nothing in any of the traces, whose paths each end in a NUL.
fn report_unmatched(traces: &[u8], selection: &Selection) {
    let mut inputs = traces.split(|&byte| byte == 0).map(os::path_from_bytes).filter_map(|path| {
        let input = Input { path: path.to_owned(), trace: Trace::open(path).ok()? };
        Some((input.unmatched(selection).ok()?, input))
    });
    let Some((mut terms, first)) = inputs.next() else { return };
    inputs.for_each(|(others, _)| terms.retain(|term| others.contains(term)));
    for term in terms {
        terminal::notice(format_args!("--kernel {}", first.no_match(&term)));
    }
}

/// Refuses what the layer would. Gives the output's template, anchored here in case the program changes
/// its directory, and the selection.
fn check(options: &Options) -> Result<(OsString, Option<Selection>)> {
    let given = options.settings();
    let option = |name: &OsStr| given.iter().find(|(variable, _, value)| name == *variable && value.is_some());
    let value = |name: &OsStr| option(name).and_then(|(.., value)| value.cloned()).or_else(|| env::var_os(name));
    let Settings { output, selection, .. } = Settings::read(std::process::id(), value).map_err(|bad| {
        let name = option(bad.variable.as_ref())
            .map_or(bad.variable.into(), |(_, field, _)| format!("--{}", field.replace('_', "-")));
        let is_template = bad.variable == settings::OUTPUT.name;
        let hint =
            if is_template { " (if a launcher sets it, put that first: mpirun clreplay record ...)" } else { "" };
        anyhow!("{name} {:?}: {}{hint}", bad.value, bad.problem)
    })?;

    let unwritable = || format!("cannot write the trace to {}", output.display());
    ensure!(!output.is_dir() && !output.to_string_lossy().ends_with('/'), "{}: it is a folder", unwritable());
    ensure!(!output.exists() || output.is_file(), "{}: it is not a regular file", unwritable());
    let here = env::current_dir().context("cannot find the current folder")?;
    here.join(&output).parent().map_or(Ok(()), os::check_writable).with_context(unwritable)?;
    let template = value(settings::OUTPUT.name.as_ref()).filter(|value| !value.is_empty());
    let template = template.unwrap_or_else(|| output.clone().into());
    if output.is_absolute() {
        return Ok((template, selection));
    }
    let escaped = here.as_os_str().as_encoded_bytes().split(|&byte| byte == b'%').collect::<Vec<_>>().join(&b"%%"[..]);
    Ok((os::path_from_bytes(&escaped).join(template).into(), selection))
}

/// The layer, by a path that can be preloaded.
fn preloadable(scratch: &Path) -> Result<PathBuf> {
    let layer = layer::path()?;
    if os::can_preload(&layer) {
        return Ok(layer);
    }
    let link = scratch.join(os::LAYER_FILE);
    os::symlink(&layer, &link)?;
    Ok(link)
}

fn likely_reason(program: &Path, status: ExitStatus) -> String {
    if env::var_os(OFF_VARIABLE).is_some_and(|value| !value.is_empty()) {
        format!("{OFF_VARIABLE} is set")
    } else if os::changes_user(program) {
        "the program is set-user-ID or set-group-ID, so no library is preloaded into it".into()
    } else if !status.success() {
        format!("the program ended with {} before it made an OpenCL context", os::describe_exit(status))
    } else {
        "the program made no OpenCL context. If it should have, check that it finds a driver, that it is not \
         linked statically, and that no wrapper clears LD_PRELOAD"
            .into()
    }
}
