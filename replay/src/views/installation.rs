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
    Ok(io::stdout().write_all(&script)?)
}

pub fn write_man_pages(parser: Command, folder: &Path) -> Result<()> {
    clap_mangen::generate_to(parser, folder).with_context(|| format!("cannot write into {}", folder.display()))
}
