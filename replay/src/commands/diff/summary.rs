//! What a diff keeps of its rows.

use trace_format::model::DispatchId;

use crate::analysis::compare::Difference;
use crate::analysis::diff::Ruling;
use crate::analysis::verdict::{Class, Tally, Verdict};

const UNMATCHED_KEPT: usize = 4;

/// A pair of dispatches, or one that has no partner.
#[derive(Clone)]
pub struct Row {
    /// Its number in each run.
    pub numbers: [Option<DispatchId>; 2],
    pub kernel: String,
    pub ruling: Ruling,
}

impl Row {
    fn has_other_results(&self) -> bool {
        matches!(self.ruling.verdict, Verdict::Differs | Verdict::InputsDiffer)
    }
}

/// How many rows are of some kind, and the first of them.
#[derive(Default)]
pub struct Group {
    pub count: u64,
    pub first: Vec<Row>,
}

impl Group {
    fn add(&mut self, row: &Row, kept: usize) {
        self.count += 1;
        if self.first.len() < kept {
            self.first.push(row.clone());
        }
    }
}

#[derive(Default)]
pub struct Summary {
    pub tally: Tally,
    pub first: Option<Row>,
    pub first_large: Option<Row>,
    /// Some difference was found whose size is not known.
    pub unmeasured: bool,
    /// The first with the verdict `differs`.
    pub first_of_kernel: Option<Row>,
    pub tolerated: Group,
    /// Pairs to which the host gave other work, and pairs that it set up otherwise.
    pub other_work: Group,
    pub other_setup: Group,
    pub unmatched: [Group; 2],
    pub not_compared: Group,
    /// Those that agree, and may have effects which were not compared.
    pub partly_compared: Group,
}

impl Summary {
    /// The places that `row` is the first to fill, of those that are shown with all their evidence.
    pub(super) fn vacancies(&mut self, row: &Row) -> impl Iterator<Item = &mut Option<Row>> {
        let is_large = row.has_other_results() && row.ruling.differences.iter().any(Difference::is_large);
        let places = [
            (&mut self.first, row.has_other_results()),
            (&mut self.first_large, is_large),
            (&mut self.first_of_kernel, row.ruling.verdict == Verdict::Differs),
        ];
        places.into_iter().filter_map(|(place, fits)| (fits && place.is_none()).then_some(place))
    }

    pub(super) fn add(&mut self, row: &Row) {
        let Ruling { verdict, reason, differences, host, .. } = &row.ruling;
        self.tally.add(*verdict);
        self.vacancies(row).for_each(|place| *place = Some(row.clone()));
        self.unmeasured |= row.has_other_results() && differences.is_empty();
        if *verdict == Verdict::Unmatched {
            self.unmatched[usize::from(row.numbers[0].is_none())].add(row, UNMATCHED_KEPT);
        }
        let groups = [
            (&mut self.tolerated, *verdict == Verdict::WithinTolerance),
            (&mut self.other_work, !host.inputs.is_empty()),
            (&mut self.other_setup, !host.setup.is_empty()),
            (&mut self.not_compared, verdict.class() == Class::NotCompared),
            (&mut self.partly_compared, verdict.class() == Class::Agrees && reason.is_some()),
        ];
        groups.into_iter().filter(|(_, fits)| *fits).for_each(|(group, _)| group.add(row, 1));
    }
}
