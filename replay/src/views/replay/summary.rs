//! A replay as text: the answer, the table, and evidence for as many results as fit a screen.

use std::collections::BTreeSet;
use std::io::{self, Stdout};

use itertools::Itertools;
use trace_format::model::DispatchId;

use super::table::Table;
use crate::analysis::verdict::{Class, Judgement, Tally, Verdict};
use crate::commands::replay::Row;
use crate::views::judgement::{self, Depth};
use crate::views::terminal::{Output, counted};

/// Up to this many results are all shown. Of more, one stands for those of its kernel and verdict.
const FEW: usize = 6;

#[derive(Default)]
pub struct Summary {
    /// How often each dispatch runs.
    runs: u32,
    table: Table,
    /// The worst verdict of each dispatch.
    worst: Tally,
    /// How many results that agree have effects which were not compared.
    partly_compared: u64,
    /// How many results are not `identical`.
    notable: u64,
    mentions: Vec<Mention>,
    kinds: BTreeSet<(Verdict, String, bool)>,
}

/// A result, on all the devices that gave it.
struct Mention {
    dispatch: DispatchId,
    kernel: String,
    letters: Vec<String>,
    judgement: Judgement,
    /// No earlier mention has its kernel and verdict, and is as large.
    is_first_of_kind: bool,
}

impl Mention {
    fn is_large(&self) -> bool {
        is_large(&self.judgement)
    }
}

fn is_large(judgement: &Judgement) -> bool {
    judgement.differences.iter().any(|difference| difference.is_large())
}

impl Summary {
    pub fn new(runs: u32) -> Self {
        Self { runs, ..Self::default() }
    }

    pub fn add(&mut self, row: Row) {
        self.table.add(&row);
        row.cells.iter().map(|cell| cell.judgement.verdict).min().into_iter().for_each(|worst| self.worst.add(worst));
        for cell in &row.cells {
            let judgement = &cell.judgement;
            let is_identical = judgement.verdict == Verdict::Identical;
            self.partly_compared += u64::from(is_identical && judgement.reason.is_some());
            self.notable += u64::from(!is_identical);
            if is_identical && self.table.dispatches > FEW as u64 {
                continue;
            }
            let letter = self.table.letter(cell);
            let mut of_row = self.mentions.iter_mut().rev().take_while(|mention| mention.dispatch == row.dispatch);
            if let Some(same) = of_row.find(|mention| mention.judgement == *judgement) {
                same.letters.push(letter);
                continue;
            }
            let is_first_of_kind = self.kinds.insert((judgement.verdict, row.kernel.clone(), is_large(judgement)));
            let alike = |mention: &&Mention| {
                (mention.judgement.verdict, mention.is_large()) == (judgement.verdict, is_large(judgement))
            };
            let has_room = || self.mentions.iter().filter(alike).count() < 2 * FEW;
            if self.notable <= FEW as u64 || is_first_of_kind && has_room() {
                let (dispatch, kernel, judgement) = (row.dispatch, row.kernel.clone(), judgement.clone());
                self.mentions.push(Mention { dispatch, kernel, letters: vec![letter], judgement, is_first_of_kind });
            }
        }
    }

    pub fn print(&self, output: &mut Output<Stdout>) -> io::Result<()> {
        let (table, shown) = (&self.table, self.shown());
        match &table.devices[..] {
            [] => return Ok(()),
            [_] if table.dispatches == 1 => {}
            [(device, tally)] => {
                output.line(format_args!("{tally} on {device}"))?;
                if self.notable > FEW as u64 && table.kernel_count() > 1 {
                    output.line("")?;
                    table.print_lines(output)?;
                    output.line("")?;
                }
            }
            several => {
                output.line(self.headline(several.len()))?;
                table.print_devices(output)?;
                if self.notable > 0 && table.dispatches > 1 {
                    output.line("")?;
                    table.print_lines(output)?;
                }
                table.print_splits(output)?;
                if !shown.is_empty() {
                    output.line("")?;
                }
            }
        }
        self.print_mentions(&shown, output)?;
        if self.runs > 1 && self.worst.0.keys().all(|verdict| verdict.class() == Class::Agrees) {
            output.line(format_args!("that held in each of {} runs", self.runs))?;
        }
        if let (count @ 1.., true) = (self.partly_compared, table.dispatches > FEW as u64) {
            output.line(format_args!(
                "{count} of the identical ones may have effects outside memory, which were not compared; --json says which"
            ))?;
        }
        let notable = shown.iter().filter(|mention| mention.judgement.verdict != Verdict::Identical);
        match self.notable - notable.map(|mention| mention.letters.len() as u64).sum::<u64>() {
            0 => Ok(()),
            more => output.line(format_args!("and {more} more; --kernel N shows one, and --json lists all")),
        }
    }

    fn headline(&self, devices: usize) -> String {
        if let Some(only) = self.mentions.first().filter(|_| self.table.dispatches == 1) {
            let mut tally = Tally::default();
            self.table.devices.iter().flat_map(|(_, tally)| tally.0.keys()).for_each(|verdict| tally.add(*verdict));
            return format!("dispatch {} ({}) on {devices} devices: {tally}", only.dispatch, only.kernel);
        }
        let dispatches = counted(self.table.dispatches, "dispatch", "dispatches");
        if self.notable == 0 {
            return format!("{dispatches} identical on all {devices} devices");
        }
        format!(
            "{dispatches} on {devices} devices: {}",
            self.worst
                .phrases()
                .map(|(verdict, phrase)| {
                    if verdict == Verdict::Identical { format!("{phrase} on all") } else { phrase }
                })
                .join(", ")
        )
    }

    /// In dispatch order. Each verdict is among them, and so is the first large difference.
    fn shown(&self) -> Vec<&Mention> {
        let is_single = self.table.devices.len() == 1;
        let is_told = |mention: &&Mention| {
            let Judgement { verdict, reason, .. } = &mention.judgement;
            *verdict != Verdict::Identical || self.table.dispatches <= FEW as u64 && (is_single || reason.is_some())
        };
        let told = self.mentions.iter().filter(is_told);
        if self.notable <= FEW as u64 {
            return told.collect();
        }
        let kinds = told.filter(|mention| mention.is_first_of_kind).enumerate().collect_vec();
        let firsts = kinds.iter().unique_by(|(_, mention)| (mention.judgement.verdict.name(), mention.is_large()));
        let count = firsts.clone().count().max(FEW);
        let ranked = firsts.chain(kinds.iter().sorted_by_key(|(_, mention)| mention.judgement.verdict));
        let chosen = ranked.unique_by(|(position, _)| *position).take(count);
        chosen.sorted_by_key(|(position, _)| *position).map(|(_, mention)| *mention).collect()
    }

    fn print_mentions(&self, shown: &[&Mention], output: &mut Output<Stdout>) -> io::Result<()> {
        let is_alone = self.table.dispatches == 1;
        let disagreeing = || shown.iter().filter(|mention| mention.judgement.verdict.class() == Class::Disagrees);
        let in_full = disagreeing().find(|mention| mention.is_large()).or(disagreeing().next());
        let mut logs = Vec::new();
        for mention in shown {
            let Mention { dispatch, kernel, letters, judgement, .. } = mention;
            let place = match &self.table.devices[..] {
                [(device, _)] if is_alone => format!(" on {device}"),
                [_] => String::new(),
                _ => format!(" on {}", letters.join(", ")),
            };
            output.line(format_args!("dispatch {dispatch} ({kernel}): {}{place}", judgement.verdict.name()))?;
            let is_full = is_alone || in_full.is_some_and(|chosen| std::ptr::eq(*chosen, *mention));
            for line in judgement::lines(judgement, if is_full { Depth::Full } else { Depth::Headlines }) {
                output.line(format_args!("  {line}"))?;
            }
            if let Some(log) = judgement.log.as_ref().filter(|log| !logs.contains(log)) {
                output.block("  | ", log)?;
                logs.push(log);
            }
        }
        Ok(())
    }
}
