//! The command line of a benchmark, and the variants that it asks for.

use std::path::PathBuf;

use itertools::iproduct;
use trace_format::selection::Selection;

use crate::analysis::compare::Criteria;
use crate::analysis::variation::LocalSize;
use crate::input::parse_selection;
use crate::replaying::options::{Devices, MOST_RUNS};
use crate::what_if::options::{Adjustments, WHAT_IF, WhatIf, parse_local};

#[derive(clap::Args)]
pub struct Options {
    /// The trace that holds the dispatches
    pub trace: PathBuf,
    /// The dispatches to time
    #[arg(short, long, value_name = "SEL", value_parser = parse_selection)]
    pub(super) kernel: Selection,
    #[command(flatten)]
    pub(super) devices: Devices,
    /// How many runs of each variant to time, after the warm-up [default: as many as take a second, from 5 to 200]
    #[arg(long, visible_alias = "repeat", value_name = "N", value_parser = clap::value_parser!(u32).range(2..=MOST_RUNS))]
    pub(super) runs: Option<u32>,
    /// Print JSON Lines
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub(super) criteria: Criteria,
    /// Time this file in place of the source that holds the kernel; may be repeated
    #[arg(long, value_name = "FILE", help_heading = WHAT_IF)]
    source: Vec<PathBuf>,
    /// Time a build with these options added, or with none for ''; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, help_heading = WHAT_IF)]
    options: Vec<String>,
    /// Time this work-group size, `auto` for the driver's choice, or `sweep` for all worth trying; may be repeated
    #[arg(long, value_name = "SIZES", value_parser = parse_groups, help_heading = WHAT_IF)]
    local: Vec<Groups>,
    #[command(flatten)]
    adjustments: Adjustments,
}

#[derive(Clone)]
enum Groups {
    Given(LocalSize),
    Sweep,
}

fn parse_groups(text: &str) -> Result<Groups, String> {
    match &*text.trim().to_ascii_lowercase() {
        "sweep" | "all" => Ok(Groups::Sweep),
        size => parse_local(size).map(Groups::Given).map_err(|problem| format!("{problem}; or `auto`, or `sweep`")),
    }
}

impl Options {
    /// The recording itself, then each combination of the changes, with whether its local size is to be swept.
    pub(super) fn combinations(&self) -> impl Iterator<Item = (WhatIf, bool)> {
        let changed = iproduct!(each(&self.source), each(&self.options), each(&self.local));
        let changed = changed.map(|(source, options, groups)| {
            let local = groups.map(|groups| match groups {
                Groups::Given(size) => size.clone(),
                Groups::Sweep => LocalSize::Auto,
            });
            let options = options.filter(|text| !text.trim().is_empty()).into_iter().cloned().collect();
            let what_if = WhatIf { source: source.cloned(), options, local, adjustments: self.adjustments.clone() };
            (what_if, matches!(groups, Some(Groups::Sweep)))
        });
        std::iter::once((WhatIf::default(), false)).chain(changed)
    }
}

/// An option that is not given has one value: the recorded one.
fn each<T>(values: &[T]) -> Vec<Option<&T>> {
    if values.is_empty() { vec![None] } else { values.iter().map(Some).collect() }
}
