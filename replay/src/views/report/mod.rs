//! `--html` and `--junit`: the results of a replay or a diff as files. Rows come one at a time, and only a
//! bounded number stay in memory.

mod detail;
mod histogram;
mod html;
mod junit;
mod pictures;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use trace_format::model::DispatchId;

pub use self::detail::{Compared, Detail};
use self::html::Page;
use self::junit::Suites;
use crate::analysis::compare::Difference;
use crate::analysis::device::DeviceInfo;
use crate::analysis::verdict::Class;
use crate::output;

#[derive(clap::Args)]
pub struct ReportFiles {
    /// Also write a page with the results, kernel sources, error histograms and pictures
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Also write JUnit XML, with a test case for each result
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
}

/// One result. Those of one dispatch come together.
pub struct Entry<'a> {
    pub dispatch: Option<DispatchId>,
    /// Its number in the second trace of a diff.
    pub other: Option<DispatchId>,
    pub kernel: &'a str,
    pub device: &'a str,
    pub verdict: &'static str,
    pub class: Class,
    pub evidence: &'a [String],
    pub differences: &'a [Difference],
    pub log: Option<&'a str>,
}

impl Entry<'_> {
    fn number(&self) -> String {
        match (self.dispatch, self.other) {
            (Some(dispatch), Some(other)) if dispatch != other => format!("{dispatch} / {other}"),
            (Some(dispatch), _) => dispatch.to_string(),
            (None, Some(other)) => format!("- / {other}"),
            (None, None) => "-".into(),
        }
    }

    fn title(&self) -> String {
        format!("dispatch {} ({})", self.number(), self.kernel)
    }
}

/// What follows a result's name to say where it ran. A diff has one column, which the title names already.
fn place(title: &str, device: &str) -> String {
    if title == device { String::new() } else { format!(" on {device}") }
}

pub struct Report {
    html: Option<(PathBuf, Page)>,
    junit: Option<(PathBuf, Suites)>,
}

impl Report {
    /// Fails now if a file cannot be written, and not after an hour's replay.
    pub fn new(files: &ReportFiles, title: impl AsRef<str>) -> Result<Self> {
        let places: Vec<_> =
            files.html.iter().chain(&files.junit).map(|path| output::check(path)).collect::<Result<_>>()?;
        ensure!(!matches!(&places[..], [html, junit] if html == junit), "--html and --junit name the same file");
        let (title, path) = (title.as_ref(), Path::to_owned);
        Ok(Self {
            html: files.html.as_deref().map(|file| (path(file), Page::new(title))),
            junit: files.junit.as_deref().map(|file| (path(file), Suites::new(title))),
        })
    }

    pub fn is_wanted(&self) -> bool {
        self.html.is_some() || self.junit.is_some()
    }

    /// `detail` is called for the few results that the page shows in full.
    pub fn add(&mut self, entry: Entry, detail: impl FnOnce() -> Result<Option<Detail>>) -> Result<()> {
        if let Some((_, suites)) = &mut self.junit {
            suites.add(&entry)?;
        }
        self.html.as_mut().map_or(Ok(()), |(_, page)| page.add(&entry, detail))
    }

    /// A line under the page's headline.
    pub fn note(&mut self, line: impl AsRef<str>) {
        if let Some((_, page)) = &mut self.html {
            page.note(line.as_ref());
        }
    }

    /// Adds a table of the properties in which two devices differ.
    pub fn devices(&mut self, this: &DeviceInfo, other: &DeviceInfo) {
        if let Some((_, page)) = &mut self.html {
            page.contrast(this, other);
        }
    }

    pub fn finish(self) -> Result<()> {
        let junit = self.junit.map_or(Ok(()), |(path, suites)| output::write_file(&path, |file| suites.write(file)));
        let html = self.html.map_or(Ok(()), |(path, page)| output::write_file(&path, |file| page.write(file)));
        junit.and(html)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_gives_a_short_page_that_has_its_late_difference_and_junit_has_all() {
        const RESULTS: u64 = 20_000;
        let folder = tempfile::tempdir().unwrap();
        let [html, junit] = ["page.html", "cases.xml"].map(|name| folder.path().join(name));
        let files = ReportFiles { html: Some(html.clone()), junit: Some(junit.clone()) };
        let (mut report, mut details) = (Report::new(&files, "trace.bin").unwrap(), 0);
        for number in 0..RESULTS {
            let (verdict, class) =
                if number == RESULTS - 1 { ("differs", Class::Disagrees) } else { ("identical", Class::Agrees) };
            let (dispatch, kernel) = (Some(DispatchId(number)), &format!("k{number}"));
            let (evidence, differences) = (&[], &[]);
            let entry =
                Entry { dispatch, other: None, kernel, device: "d", verdict, class, evidence, differences, log: None };
            let detail = || {
                details += 1;
                Ok(None)
            };
            report.add(entry, detail).unwrap();
        }
        report.finish().unwrap();
        let [html, junit] = [html, junit].map(|path| std::fs::read_to_string(path).unwrap());
        assert!(html.len() < 100_000 && html.contains(&format!("dispatch {0} (k{0})", RESULTS - 1)));
        assert_eq!((details, junit.matches("<testcase ").count() as u64), (5, RESULTS));
    }
}
