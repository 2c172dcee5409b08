//! The one way out for text. Names, sources and logs come from traces and drivers, so whatever a terminal
//! would act on is written as an escape.

use std::borrow::Cow;
use std::fmt::{Display, Write as _};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::sync::LazyLock;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use itertools::Itertools;
use serde::Serialize;

/// Draws on standard error, and only if that is a terminal.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Escapes control characters but the tab, and those that reorder text. The escapes are JSON's own, so a
/// line of JSON keeps its meaning.
pub fn safe(text: &str) -> Cow<'_, str> {
    let acts = |letter: char| {
        letter.is_control() && letter != '\t'
            || matches!(letter, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    // Without an early exit, so that it is vectorised.
    if text.bytes().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~')) || !text.contains(acts) {
        return text.into();
    }
    let escaped = |letter| if acts(letter) { format!("\\u{:04x}", u32::from(letter)) } else { letter.to_string() };
    text.chars().map(escaped).collect()
}

/// A number with its noun, as in `1 dispatch` or `2 dispatches`.
pub fn counted(count: u64, one: &str, several: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { several })
}

/// What stands for a device in a table.
pub fn letter(column: usize) -> String {
    ('A'..='Z').nth(column).map_or_else(|| format!("#{}", column + 1), String::from)
}

pub fn duration(nanoseconds: u64) -> String {
    format!("{:.2?}", Duration::from_nanos(nanoseconds))
}

/// One line on standard error.
pub fn notice(message: impl Display) {
    let _ = BARS.suspend(|| writeln!(io::stderr(), "clreplay: {}", safe(&message.to_string())));
}

/// A notice, with lines of someone else's under it.
pub fn quote(heading: impl Display, text: &str) {
    notice(heading);
    let mut output = Output::new(io::stderr());
    let _ = BARS.suspend(|| output.block("", text).and_then(|()| output.flush()));
}

/// A bar that goes when it is dropped. None is drawn among lines that `stream` to the same terminal.
pub fn progress(len: u64, doing: &'static str, streams: bool) -> ProgressBar {
    if !io::stderr().is_terminal() || streams && io::stdout().is_terminal() {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template("{msg} {wide_bar} {human_pos}/{human_len} {elapsed}")
        .expect("the template is valid");
    let bar =
        BARS.add(ProgressBar::new(len).with_style(style).with_message(doing).with_finish(ProgressFinish::AndClear));
    bar.enable_steady_tick(Duration::from_millis(200));
    bar
}

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe)
}

/// For a command whose exit status is an answer, which must stand though no one reads on.
pub fn unless_unread(printed: Result<(), impl Into<anyhow::Error>>) -> anyhow::Result<()> {
    printed.map_err(Into::into).or_else(|error| if is_closed_pipe(&error) { Ok(()) } else { Err(error) })
}

pub struct Output<W: Write> {
    writer: BufWriter<W>,
    line: String,
}

impl Output<io::Stdout> {
    pub fn stdout() -> Self {
        Self::new(io::stdout())
    }
}

impl<W: Write> Output<W> {
    pub fn new(writer: W) -> Self {
        Self { writer: BufWriter::with_capacity(64 << 10, writer), line: String::new() }
    }

    pub fn line(&mut self, text: impl Display) -> io::Result<()> {
        self.line.clear();
        write!(self.line, "{text}").map_err(io::Error::other)?;
        writeln!(self.writer, "{}", safe(&self.line))
    }

    /// Text that has lines of its own, such as a log.
    pub fn block(&mut self, indent: &str, text: &str) -> io::Result<()> {
        text.lines().try_for_each(|line| self.line(format_args!("{indent}{line}")))
    }

    /// Lines of equally many cells, in aligned columns.
    pub fn table(&mut self, lines: &[Vec<String>]) -> io::Result<()> {
        let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
        for line in lines {
            let padded = line.iter().enumerate().map(|(column, text)| format!("{text:0$}", width(column))).join("  ");
            self.line(padded.trim_end())?;
        }
        Ok(())
    }

    pub fn json(&mut self, value: &impl Serialize) -> io::Result<()> {
        let mut line = std::mem::take(&mut self.line).into_bytes();
        line.clear();
        serde_json::to_writer(&mut line, value)?;
        self.line = String::from_utf8(line).map_err(io::Error::other)?;
        writeln!(self.writer, "{}", safe(&self.line))
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_keep_text_inert_and_json_intact() {
        let hostile = "é\t\x1b[2J\r\n\u{9b}\u{202e}";
        assert_eq!(safe(hostile), "é\t\\u001b[2J\\u000d\\u000a\\u009b\\u202e");
        let json = serde_json::to_string(hostile).unwrap();
        assert_eq!(serde_json::from_str::<String>(&safe(&json)).unwrap(), hostile);
    }
}
