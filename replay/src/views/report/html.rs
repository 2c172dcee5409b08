//! One page that needs no network and runs no script. The template escapes all that it is given.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufWriter, Write};

use anyhow::Result;
use askama::Template;
use itertools::Itertools;
use trace_format::model::DispatchId;

use super::detail::OUTPUTS_SHOWN;
use super::histogram::Histogram;
use super::pictures::Pictures;
use super::{Detail, Entry, place};
use crate::analysis::device::{DeviceInfo, PropertyDifference};
use crate::analysis::verdict::Class;
use crate::views::{self, terminal};

const KERNELS_LISTED: usize = 200;
const LOG_LINES: usize = 200;

/// How much the page has of one class of result.
struct Share {
    rows: usize,
    /// Of one verdict.
    cards: usize,
    /// Of those, for one kernel and device.
    alike: usize,
}

fn share(class: Class) -> Share {
    match class {
        Class::Disagrees => Share { rows: 500, cards: 12, alike: 3 },
        Class::NotCompared => Share { rows: 200, cards: 6, alike: 1 },
        Class::Agrees => Share { rows: 100, cards: 4, alike: 1 },
    }
}

#[derive(Default, Template)]
#[template(path = "report.html")]
pub struct Page {
    title: String,
    notes: Vec<String>,
    devices: Vec<String>,
    tally: Counts,
    /// For each kernel, its counts on each device.
    kernels: BTreeMap<String, Vec<Counts>>,
    has_more_kernels: bool,
    rows: Vec<Row>,
    /// The dispatches of each class, listed or not.
    rows_seen: BTreeMap<Class, usize>,
    open_row: Option<Row>,
    cards: Vec<Card>,
    sources: Vec<Source>,
    contrasts: Vec<Contrast>,
}

/// By verdict, the worst first.
#[derive(Default)]
struct Counts(BTreeMap<(Reverse<Class>, &'static str), u64>);

struct Row {
    key: (Option<DispatchId>, Option<DispatchId>),
    number: String,
    kernel: String,
    /// By device.
    cells: BTreeMap<usize, Cell>,
}

struct Cell {
    verdict: &'static str,
    class: Class,
    summary: String,
    card: Option<usize>,
}

struct Card {
    id: usize,
    title: String,
    kernel: String,
    device: usize,
    verdict: &'static str,
    class: Class,
    evidence: Vec<String>,
    log: Option<String>,
    outputs: Vec<Output>,
    /// The source, and the line that names the kernel.
    source: Option<(usize, usize)>,
}

struct Output {
    name: String,
    histogram: Histogram,
    pictures: Option<Pictures>,
}

struct Source {
    lines: Vec<String>,
    kernels: Vec<String>,
}

struct Contrast {
    this: String,
    other: String,
    differences: Vec<PropertyDifference>,
}

impl Page {
    pub fn new(title: &str) -> Self {
        Self { title: plain(title), ..Self::default() }
    }

    pub fn note(&mut self, line: &str) {
        self.notes.push(plain(line));
    }

    pub fn contrast(&mut self, this: &DeviceInfo, other: &DeviceInfo) {
        let (differences, [this, other]) =
            (this.differences(other), [this, other].map(|info| plain(&info.to_string())));
        if !differences.is_empty() && !self.contrasts.iter().any(|known| known.this == this && known.other == other) {
            self.contrasts.push(Contrast { this, other, differences });
        }
    }

    pub fn add(&mut self, entry: &Entry, detail: impl FnOnce() -> Result<Option<Detail>>) -> Result<()> {
        let (key, kernel) = ((entry.dispatch, entry.other), plain(entry.kernel));
        if self.open_row.as_ref().is_some_and(|row| row.key != key) {
            self.close_row();
        }
        let device = self.column(entry.device);
        self.tally.add(entry);
        if self.kernels.len() < KERNELS_LISTED || self.kernels.contains_key(&kernel) {
            let counts = self.kernels.entry(kernel.clone()).or_default();
            counts.resize_with(self.devices.len(), Counts::default);
            counts[device].add(entry);
        } else {
            self.has_more_kernels = true;
        }
        let peers = || self.cards.iter().filter(|card| card.verdict == entry.verdict);
        let alike = peers().filter(|peer| peer.kernel == kernel && peer.device == device);
        let is_told = peers().count() < share(entry.class).cards && alike.count() < share(entry.class).alike;
        let card = if is_told { self.tell(entry, device, detail()?) } else { None };
        let summary = entry.evidence.first().map(|line| plain(line)).unwrap_or_default();
        let row =
            self.open_row.get_or_insert_with(|| Row { key, number: entry.number(), kernel, cells: BTreeMap::new() });
        row.cells.insert(device, Cell { verdict: entry.verdict, class: entry.class, summary, card });
        Ok(())
    }

    pub fn write(mut self, file: &File) -> Result<()> {
        self.close_row();
        self.cards.retain(Card::says_something);
        self.cards.sort_by_key(|card| Reverse(card.class));
        let mut writer = BufWriter::new(file);
        self.write_into(&mut writer)?;
        Ok(writer.flush()?)
    }

    /// Two devices of one model have the same name, and a column each.
    fn column(&mut self, device: &str) -> usize {
        let device = plain(device);
        let is_free = |column: &usize| self.open_row.as_ref().is_none_or(|row| !row.cells.contains_key(column));
        let known = self.devices.iter().positions(|known| *known == device).find(is_free);
        known.unwrap_or_else(|| {
            self.devices.push(device);
            self.devices.len() - 1
        })
    }

    fn close_row(&mut self) {
        let Some(row) = self.open_row.take() else { return };
        let class = row.cells.values().map(|cell| cell.class).max().unwrap_or(Class::Agrees);
        let seen = self.rows_seen.entry(class).or_default();
        *seen += 1;
        if *seen <= share(class).rows || row.cells.values().any(|cell| cell.card.is_some()) {
            self.rows.push(row);
        }
    }

    /// Gives the card's id, if the page will show it.
    fn tell(&mut self, entry: &Entry, device: usize, detail: Option<Detail>) -> Option<usize> {
        let Detail { source, mut pictures } = detail.unwrap_or_default();
        let outputs = entry.differences.iter().take(OUTPUTS_SHOWN).map(|difference| Output {
            name: plain(&difference.name.clone().unwrap_or_else(|| views::difference::headline(difference))),
            histogram: Histogram::new(difference),
            pictures: difference.arg.and_then(|arg| pictures.remove(&arg)),
        });
        let card = Card {
            id: self.cards.len(),
            title: plain(&entry.title()),
            kernel: plain(entry.kernel),
            device,
            verdict: entry.verdict,
            class: entry.class,
            evidence: entry.evidence.iter().map(|line| plain(line)).collect(),
            log: entry.log.map(|log| log.lines().take(LOG_LINES).map(plain).join("\n")),
            outputs: outputs.collect(),
            source: source.map(|text| self.keep_source(&text, plain(entry.kernel))),
        };
        let id = card.says_something().then_some(card.id);
        self.cards.push(card);
        id
    }

    fn keep_source(&mut self, text: &str, kernel: String) -> (usize, usize) {
        let lines = text.lines().map(plain).collect_vec();
        let naming = || {
            let words = |line: &String| {
                line.split(|letter: char| !letter.is_alphanumeric() && letter != '_').contains(&&*kernel)
            };
            lines.iter().positions(words)
        };
        let line = naming().find(|&line| lines[line].contains("void")).or_else(|| naming().next()).unwrap_or(0);
        let position = self.sources.iter().position(|known| known.lines == lines).unwrap_or_else(|| {
            self.sources.push(Source { lines, kernels: Vec::new() });
            self.sources.len() - 1
        });
        if !self.sources[position].kernels.contains(&kernel) {
            self.sources[position].kernels.push(kernel);
        }
        (position, line + 1)
    }

    fn worst(&self) -> Class {
        self.tally.0.keys().next().map_or(Class::NotCompared, |(class, _)| class.0)
    }

    fn headline(&self) -> String {
        let total: u64 = self.tally.0.values().sum();
        let count: u64 = self.tally.list().filter(|(class, ..)| *class == self.worst()).map(|(.., count)| count).sum();
        match (self.worst(), count, total) {
            (_, _, 0) => "Nothing was compared".into(),
            (Class::Agrees, _, 1) => "The result agrees".into(),
            (Class::Agrees, ..) => format!("All {total} results agree"),
            (Class::NotCompared, _, 1) => "The result could not be compared".into(),
            (Class::NotCompared, ..) => format!("{count} of {total} results could not be compared"),
            (Class::Disagrees, _, 1) => "The result differs".into(),
            (Class::Disagrees, 1, _) => format!("1 of {total} results differs"),
            (Class::Disagrees, ..) => format!("{count} of {total} results differ"),
        }
    }

    fn first(&self) -> Option<&Card> {
        self.cards.first().filter(|card| card.class != Class::Agrees)
    }

    fn rows_left_out(&self) -> usize {
        self.rows_seen.values().sum::<usize>() - self.rows.len()
    }

    fn is_marked(&self, source: usize, line: usize) -> bool {
        self.cards.iter().any(|card| card.source == Some((source, line)))
    }
}

impl Card {
    fn says_something(&self) -> bool {
        self.class != Class::Agrees || !self.outputs.is_empty()
    }
}

impl Counts {
    fn add(&mut self, entry: &Entry) {
        *self.0.entry((Reverse(entry.class), entry.verdict)).or_default() += 1;
    }

    fn list(&self) -> impl Iterator<Item = (Class, &'static str, u64)> {
        self.0.iter().map(|(&(class, verdict), &count)| (class.0, verdict, count))
    }
}

/// The style sheet's name for a class.
trait Tone {
    fn tone(&self) -> &'static str;
}

impl Tone for Class {
    fn tone(&self) -> &'static str {
        match self {
            Self::Agrees => "good",
            Self::NotCompared => "unknown",
            Self::Disagrees => "bad",
        }
    }
}

/// A browser would hide control characters, and obey those that reorder text.
fn plain(text: &str) -> String {
    terminal::safe(text).into_owned()
}
