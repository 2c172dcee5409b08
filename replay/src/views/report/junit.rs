//! JUnit XML: a suite for each device, and a test case for each dispatch.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};

use anyhow::{Context, Result};
use itertools::Itertools;
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::{Entry, place};
use crate::analysis::verdict::Class;
use crate::views::terminal;

pub struct Suites {
    title: String,
    suites: Vec<Suite>,
}

struct Suite {
    device: String,
    counts: Counts,
    /// The counts come before the cases, which wait in a temporary file.
    cases: Writer<BufWriter<File>>,
}

#[derive(Clone, Copy, Default)]
struct Counts {
    tests: u64,
    failures: u64,
    errors: u64,
}

impl Suites {
    pub fn new(title: &str) -> Self {
        Self { title: legal(title), suites: Vec::new() }
    }

    pub fn add(&mut self, entry: &Entry) -> Result<()> {
        self.spool(entry).context("cannot keep the test cases in a temporary file")
    }

    fn spool(&mut self, entry: &Entry) -> io::Result<()> {
        let device = legal(entry.device);
        let position = self.suites.iter().position(|suite| suite.device == device).unwrap_or(self.suites.len());
        if position == self.suites.len() {
            let cases = Writer::new(BufWriter::new(tempfile::tempfile()?));
            self.suites.push(Suite { device: device.clone(), counts: Counts::default(), cases });
        }
        let Suite { counts, cases, .. } = &mut self.suites[position];
        counts.tests += 1;
        counts.failures += u64::from(entry.class == Class::Disagrees);
        counts.errors += u64::from(entry.class == Class::NotCompared);

        let lines = entry.evidence.iter().map(String::as_str).chain(entry.log.into_iter().flat_map(str::lines));
        let text = lines.map(legal).join("\n");
        let message = legal(&[entry.verdict].into_iter().chain(entry.evidence.first().map(String::as_str)).join(": "));
        let body = |case: &mut Writer<_>| {
            let problem = [("type", entry.verdict), ("message", &message)];
            match entry.class {
                Class::Disagrees => case.create_element("failure").with_attributes(problem),
                Class::NotCompared => case.create_element("error").with_attributes(problem),
                Class::Agrees if text.is_empty() => return Ok(()),
                Class::Agrees => case.create_element("system-out"),
            }
            .write_text_content(BytesText::new(&text))
            .map(drop)
        };
        let (name, class) = (legal(&entry.title()), self.title.clone() + &place(&self.title, &device));
        let case = cases.create_element("testcase").with_attributes([("name", &*name), ("classname", &*class)]);
        case.write_inner_content(body)?.get_mut().write_all(b"\n")
    }

    pub fn write(self, file: &File) -> Result<()> {
        let total = self.suites.iter().fold(Counts::default(), |sum, Suite { counts, .. }| Counts {
            tests: sum.tests + counts.tests,
            failures: sum.failures + counts.failures,
            errors: sum.errors + counts.errors,
        });
        let mut xml = Writer::new_with_indent(BufWriter::new(file), ' ', 0);
        xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
        group(&mut xml, "testsuites", &self.title, total, |xml| {
            self.suites.into_iter().try_for_each(|Suite { device, counts, cases }| {
                let mut cases = cases.into_inner().into_inner()?;
                cases.rewind()?;
                group(xml, "testsuite", &device, counts, |xml| {
                    xml.write_indent()?;
                    io::copy(&mut cases, xml.get_mut()).map(drop)
                })
            })
        })?;
        xml.write_indent()?;
        Ok(xml.into_inner().flush()?)
    }
}

fn group<W: Write>(
    xml: &mut Writer<W>,
    tag: &str,
    name: &str,
    Counts { tests, failures, errors }: Counts,
    inside: impl FnOnce(&mut Writer<W>) -> io::Result<()>,
) -> io::Result<()> {
    let [tests, failures, errors] = [tests, failures, errors].map(|count| count.to_string());
    let attributes = [("name", name), ("tests", &tests), ("failures", &failures), ("errors", &errors)];
    xml.create_element(tag).with_attributes(attributes).write_inner_content(inside).map(drop)
}

/// XML has no way to write control characters, nor these two.
fn legal(text: &str) -> String {
    terminal::safe(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
