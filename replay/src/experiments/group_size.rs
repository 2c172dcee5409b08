//! Tries other work-group sizes where the program left the choice to the driver.

use anyhow::Result;
use itertools::Itertools;

use super::grid::{Grid, Triple};
use super::lab::{Lab, Setup, describe, exceeds_rounding};
use crate::analysis::sizes::Crossed;
use crate::analysis::variation::LocalSize;

const CHECK: &str = "work-group size";

pub fn sized(mut setup: Setup, grid: &Grid, local: Triple) -> Setup {
    setup.range.local = Some(LocalSize::Fixed(local[..grid.dimensions].into()));
    setup
}

/// Evidence that two legal sizes give different results. A size that the program gave is one of its inputs.
pub fn run(lab: &mut Lab) -> Result<Option<String>> {
    lab.begin(CHECK);
    let (grid, pinned) = (Grid::of(lab.launch), lab.pinned.clone());
    let subject = lab.subjects.iter().rfind(|subject| subject.baseline.outputs.is_some());
    let (None, Some(subject)) = (grid.local, subject) else { return Ok(None) };
    let (first, mut tried) = (lab.run(subject, &pinned)?, Vec::new());
    for local in [64, 1, 256].map(|items| grid.dividing(items)).into_iter().unique() {
        let (setup, shape) = (sized(pinned.clone(), &grid, local), Crossed(&local[..grid.dimensions]));
        let other = lab.run(subject, &setup)?;
        let differences = lab.contrast(&first, &other)?;
        if exceeds_rounding(&differences) && lab.repeats(subject, [(&pinned, &first), (&setup, &other)])? {
            let (effect, label) = (describe(&differences), &subject.device.label);
            return Ok(Some(format!(
                "the launch leaves the local size to the driver; with {shape} on {label}, {effect}"
            )));
        }
        tried.extend(other.outputs.map(|_| shape.to_string()));
    }
    match &tried[..] {
        [] => lab.diagnosis.skip(CHECK, "it runs with no other size"),
        _ => lab.diagnosis.rule_out(CHECK, format!("sizes {} agree with the driver's choice", tried.join(", "))),
    }
    Ok(None)
}
