//! Dispatches against devices, and which devices agree with each other.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Stdout};
use std::rc::Rc;

use itertools::Itertools;
use trace_format::model::DispatchId;

use crate::analysis::verdict::{Class, Tally, Verdict};
use crate::commands::replay::{Cell, Row};
use crate::views::terminal::{Output, counted, letter};

/// With more dispatches than this, a line is a kernel's.
const LINES: usize = 10;
const SPLITS_SHOWN: usize = 4;

#[derive(Default)]
pub struct Table {
    pub devices: Vec<(Rc<str>, Tally)>,
    pub dispatches: u64,
    singles: Vec<(String, Line)>,
    kernels: BTreeMap<String, Line>,
    /// Each way in which the devices fell into camps: how often, and where first.
    splits: BTreeMap<String, (u64, DispatchId)>,
}

struct Line {
    first: DispatchId,
    dispatches: u64,
    /// The first dispatch of the worst class, as `first` is the first of all.
    worst: (Class, Reverse<DispatchId>),
    tallies: BTreeMap<usize, Tally>,
}

impl Line {
    fn new(first: DispatchId) -> Self {
        Self { first, dispatches: 0, worst: (Class::Agrees, Reverse(first)), tallies: BTreeMap::new() }
    }

    fn add(&mut self, row: &Row, columns: &[usize]) {
        self.dispatches += 1;
        for (cell, column) in row.cells.iter().zip(columns) {
            self.worst = self.worst.max((cell.judgement.verdict.class(), Reverse(row.dispatch)));
            self.tallies.entry(*column).or_default().add(cell.judgement.verdict);
        }
    }

    fn cell(&self, column: usize) -> String {
        match self.tallies.get(&column) {
            None => "-".into(),
            Some(tally) if tally.0.keys().eq([&Verdict::Identical]) => Verdict::Identical.name().into(),
            Some(tally) => {
                let notable = tally.0.iter().filter(|(verdict, _)| **verdict != Verdict::Identical);
                results(&Tally(notable.map(|(verdict, count)| (*verdict, *count)).collect()), self.dispatches)
            }
        }
    }
}

/// One dispatch needs no count.
fn results(tally: &Tally, dispatches: u64) -> String {
    if dispatches == 1 { tally.0.keys().map(|verdict| verdict.name()).join("") } else { tally.to_string() }
}

impl Table {
    pub fn add(&mut self, row: &Row) {
        let mut columns = Vec::new();
        for cell in &row.cells {
            let column = self.column(cell).unwrap_or_else(|| {
                self.devices.push((cell.device.label.clone(), Tally::default()));
                self.devices.len() - 1
            });
            self.devices[column].1.add(cell.judgement.verdict);
            columns.push(column);
        }
        self.dispatches += 1;
        if self.singles.len() < LINES {
            let mut line = Line::new(row.dispatch);
            line.add(row, &columns);
            self.singles.push((row.kernel.clone(), line));
        }
        self.kernels.entry(row.kernel.clone()).or_insert_with(|| Line::new(row.dispatch)).add(row, &columns);
        if row.cells.len() > 1
            && let Some(split) = self.split(row)
        {
            self.splits.entry(split).or_insert((0, row.dispatch)).0 += 1;
        }
    }

    fn column(&self, cell: &Cell) -> Option<usize> {
        self.devices.iter().position(|(label, _)| *label == cell.device.label)
    }

    /// The letter that stands for a cell's device.
    pub fn letter(&self, cell: &Cell) -> String {
        self.column(cell).map(letter).unwrap_or_default()
    }

    /// As in `recorded = A | B = C`. `None` where the table says it all.
    fn split(&self, row: &Row) -> Option<String> {
        let is_recorded = |camp: &Vec<&Cell>| camp[0].judgement.verdict == Verdict::Identical;
        let (recorded, others): (Vec<_>, Vec<_>) = row.camps().into_iter().partition(is_recorded);
        if others.is_empty() || recorded.iter().chain(&others).flatten().count() < 2 {
            return None;
        }
        let letters = |camp: &[&Cell]| camp.iter().map(|cell| self.letter(cell)).collect_vec();
        let was_compared = !recorded.is_empty() || others.iter().any(|camp| !camp[0].judgement.differences.is_empty());
        let recorded = was_compared.then(|| [vec!["recorded".into()], letters(&recorded.concat())].concat());
        Some(
            recorded
                .into_iter()
                .chain(others.iter().map(|camp| letters(camp)))
                .map(|camp| camp.join(" = "))
                .join(" | "),
        )
    }

    pub fn print_devices(&self, output: &mut Output<Stdout>) -> io::Result<()> {
        self.devices.iter().enumerate().try_for_each(|(column, (label, tally))| {
            output.line(format_args!("  {}  {label}: {}", letter(column), results(tally, self.dispatches)))
        })
    }

    pub fn kernel_count(&self) -> usize {
        self.kernels.len()
    }

    pub fn print_lines(&self, output: &mut Output<Stdout>) -> io::Result<()> {
        let columns = 0..self.devices.len();
        let titles = columns.clone().map(|column| if columns.len() == 1 { "result".into() } else { letter(column) });
        let cells = |line: &Line| columns.clone().map(|column| line.cell(column)).collect_vec();
        let is_short = self.dispatches <= LINES as u64;
        let heading = if is_short { ["dispatch", "kernel"] } else { ["kernel", "dispatches"] };
        let mut lines = vec![heading.map(String::from).into_iter().chain(titles).collect_vec()];
        let ranked = self.kernels.iter().sorted_by_key(|(_, line)| Reverse(line.worst)).collect_vec();
        if is_short {
            let single =
                |(kernel, line): &(String, Line)| [vec![line.first.to_string(), kernel.clone()], cells(line)].concat();
            lines.extend(self.singles.iter().map(single));
        } else {
            let kernel = |(name, line): &(&String, &Line)| {
                [vec![(*name).clone(), line.dispatches.to_string()], cells(line)].concat()
            };
            lines.extend(ranked.iter().take(LINES).map(kernel));
        }
        output.table(&lines)?;
        match ranked.get(LINES..) {
            Some(rest @ [(_, worst), ..]) => {
                let agreeing = if worst.worst.0 == Class::Agrees { ", which all agree" } else { "" };
                output.line(format_args!("and {}{agreeing}", counted(rest.len() as u64, "more kernel", "more kernels")))
            }
            _ => Ok(()),
        }
    }

    pub fn print_splits(&self, output: &mut Output<Stdout>) -> io::Result<()> {
        if self.splits.is_empty() {
            return Ok(());
        }
        output.line("")?;
        output.line("who agrees with whom, bit for bit:")?;
        let ranked = self.splits.iter().sorted_by_key(|(_, (count, first))| (Reverse(*count), *first));
        for (split, (count, first)) in ranked.take(SPLITS_SHOWN) {
            match count {
                1 => output.line(format_args!("  {split}  in dispatch {first}"))?,
                _ => output.line(format_args!("  {split}  in {count} dispatches, first in {first}"))?,
            }
        }
        match self.splits.len().saturating_sub(SPLITS_SHOWN) {
            0 => Ok(()),
            more => output.line(format_args!("  and {}", counted(more as u64, "rarer way", "rarer ways"))),
        }
    }
}
