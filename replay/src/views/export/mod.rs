//! What `export` says, and the programs that it writes.

use anyhow::Result;
use bytesize::ByteSize;

use super::terminal::{self, Output, counted};
use crate::commands::export::Exported;

pub fn print(exported: &Exported) -> Result<()> {
    let Exported { path, chosen, makers, size, notes, next_step } = exported;
    let mut output = Output::stdout();
    let makers = match makers {
        0 => String::new(),
        count => format!(" and {count} more for pipes or program-scope variables"),
    };
    let chosen = counted(*chosen, "dispatch", "dispatches");
    output.line(format_args!("wrote {}: {chosen}{makers}, {}", path.display(), ByteSize(*size)))?;
    if let Some(command) = next_step {
        output.line(format_args!("in that folder, run: {command}"))?;
    }
    output.flush()?;
    notes.iter().for_each(terminal::notice);
    Ok(())
}
