//! What `export` says, and the programs that it writes.

mod c;
mod layout;
mod python;

use anyhow::Result;
use askama::Template;
use bytesize::ByteSize;

pub use self::c::C;
pub use self::python::PYTHON;
use super::terminal::{self, Output, counted, safe};
use crate::commands::export::Exported;
use crate::reproducer::Reproducer;

/// Files by name, with their text.
type Texts = Vec<(&'static str, String)>;

pub struct Language {
    /// Runs the program, in its folder.
    pub command: &'static str,
    needs: &'static str,
    /// The file that is particular to the dispatches, and those that are not.
    program: &'static str,
    support: &'static str,
    sources: fn(&Reproducer) -> Result<Texts>,
}

#[derive(Template)]
#[template(path = "export/README.txt", escape = "none")]
struct Readme<'a> {
    reproducer: &'a Reproducer,
    language: &'a Language,
    devices: Vec<String>,
}

impl Language {
    /// All that the folder has beside the kernel and its data.
    pub fn files(&self, reproducer: &Reproducer) -> Result<Texts> {
        let devices = reproducer.devices.iter().map(|device| safe(&device.to_string()).into_owned()).collect();
        let mut properties = String::new();
        for device in &reproducer.devices {
            let answers = device.answers().map(|(property, answer)| format!("  {}: {answer}", property.name));
            properties.extend([device.to_string()].into_iter().chain(answers).map(|line| format!("{}\n", safe(&line))));
        }
        let readme = Readme { reproducer, language: self, devices }.render()? + "\n";
        Ok([(self.sources)(reproducer)?, vec![("README.txt", readme), ("recorded-device.txt", properties)]].concat())
    }
}

/// How the label of the device that a program prefers starts: any version of its driver will do.
fn device_name(reproducer: &Reproducer) -> String {
    let device = reproducer.devices.first();
    device.map(|device| format!("{} ({}", device.name(), device.platform_name())).unwrap_or_default()
}

fn lines(statements: impl Iterator<Item = String>) -> Vec<String> {
    statements.flat_map(|statement| statement.lines().map(str::to_owned).collect::<Vec<_>>()).collect()
}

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
