//! A first word that is no command is taken for a trace, so the parser blames the wrong word for a
//! command that is misspelt or out of place.

use std::path::Path;

use clap::error::{ContextKind, ErrorKind};
use itertools::Itertools;

/// The error to show for a command line that did not parse.
pub fn clarify(error: clap::Error, mut parser: clap::Command) -> clap::Error {
    let words = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect_vec();
    let shown = parser.get_subcommands().filter(|command| !command.is_hide_set());
    let commands = shown.map(|command| command.get_name().to_owned()).collect_vec();
    let is_stray =
        matches!(error.kind(), ErrorKind::UnknownArgument | ErrorKind::ArgumentConflict | ErrorKind::InvalidSubcommand);
    let blames_option = error.get(ContextKind::InvalidArg).is_some_and(|word| word.to_string().starts_with('-'));
    let message = match (words.iter().position(|word| commands.contains(word)), words.first()) {
        _ if !is_stray => return error,
        (Some(position @ 1..), _) => format!("the command comes first: clreplay {} ...", words[position]),
        (None, Some(first)) if !blames_option && !first.starts_with('-') && !Path::new(first).exists() => {
            format!("{first:?} is neither a command nor a file; the commands are {}", commands.join(", "))
        }
        _ => return error,
    };
    parser.error(ErrorKind::InvalidSubcommand, message)
}
