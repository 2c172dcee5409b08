//! What an installation needs of `clreplay`: the library's path, shell completions and man pages.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use clap::Command;
use clap_complete::Shell;

use super::terminal;
use crate::os;

pub fn print_library(path: &Path) -> Result<()> {
    if !os::can_preload(path) {
        terminal::notice(format_args!("LD_PRELOAD cannot hold a space, colon or $: use `clreplay record`, or a link"));
    }
    // The exact bytes, since a shell reads them.
    Ok(io::stdout().write_all(&[path.as_os_str().as_encoded_bytes(), b"\n"].concat())?)
}

pub fn print_completions(parser: Command, shell: Shell) -> Result<()> {
    // The generator would offer hidden commands too.
    let shown = parser.get_subcommands().filter(|command| !command.is_hide_set());
    let mut parser =
        Command::new("clreplay").version(env!("CARGO_PKG_VERSION")).args(parser.get_arguments()).subcommands(shown);
    // The generator panics if it cannot write, as into a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut parser, "clreplay", &mut script);
    let mend = |script: String, (wrong, right): &(&str, &str)| script.replace(wrong, right);
    Ok(io::stdout().write_all(mends(shell).iter().fold(String::from_utf8(script)?, mend).as_bytes())?)
}

/// The first word is a command, or else a trace that stands for `replay TRACE`. The generator cannot say so: its
/// script for Zsh expects a trace and then a command, and the one for Fish offers nothing after a trace.
fn mends(shell: Shell) -> &'static [(&'static str, &'static str)] {
    match shell {
        Shell::Zsh => &[
            (
                "':trace -- The trace to replay:_files' \\\n\":: :_clreplay_commands\"",
                "\":: :{_clreplay_commands; _files}\"",
            ),
            (
                "words=($line[2] ",
                "[[ ! -f $line[1] ]] || { words=($line[1] \"${words[@]}\"); (( CURRENT += 1 )); line[1]=replay }\n        \
                 words=($line[1] ",
            ),
            ("$line[2]", "$line[1]"),
        ],
        Shell::Fish => &[("echo $argv[1]", "test -f $argv[1]; and echo replay; or echo $argv[1]")],
        _ => &[],
    }
}

pub fn write_man_pages(parser: Command, folder: &Path) -> Result<()> {
    clap_mangen::generate_to(parser, folder).with_context(|| format!("cannot write into {}", folder.display()))
}
