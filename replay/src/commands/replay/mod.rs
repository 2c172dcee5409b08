//! `clreplay TRACE`: runs each chosen dispatch alone, and compares it with the recording.

mod options;
mod replayer;
mod save;

use std::rc::Rc;

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use trace_format::model::DispatchId;

pub use self::options::Options;
pub use self::replayer::Replayer;
use self::replayer::Task;
use self::save::Saver;
use crate::analysis::verdict::{Judgement, Verdict};
use crate::input::Input;
use crate::pool::choice::Choice;
use crate::pool::{Device, Pool};
use crate::replaying::chosen;
use crate::views::terminal::{self, counted};
use crate::worker::protocol::{Outputs, Wanted};
use crate::{output, what_if};

/// The results of one dispatch.
pub struct Row {
    pub dispatch: DispatchId,
    pub kernel: String,
    pub cells: Vec<Cell>,
}

/// Its result on one device.
pub struct Cell {
    pub device: Device,
    pub judgement: Judgement,
    /// If it ran to its end.
    pub outputs: Option<Outputs>,
}

impl Row {
    /// The cells that gave one definite result, grouped by that result.
    pub fn camps(&self) -> Vec<Vec<&Cell>> {
        let definite = self.cells.iter().filter(|cell| cell.judgement.verdict != Verdict::Varies);
        let results = definite.filter_map(|cell| Some((&cell.outputs.as_ref()?.hashes, cell)));
        let results = results.filter(|(hashes, _)| !hashes.is_empty()).collect_vec();
        let camp = |result| results.iter().filter(|(hashes, _)| *hashes == result).map(|(_, cell)| *cell).collect();
        results.iter().map(|(hashes, _)| *hashes).unique().map(camp).collect()
    }
}

/// Gives `report` each row, in dispatch order.
pub fn run(input: &Input, options: &Options, mut report: impl FnMut(Row, &mut Replayer) -> Result<()>) -> Result<()> {
    let (trace, selected) = (&input.trace, chosen::all(input, options.kernel.as_ref())?);
    options.save.as_deref().map(output::refuse_existing).transpose()?;
    crate::types::check_casts(input, options.kernel.as_ref(), &options.criteria.casts)?;
    let mut pool = Pool::new(Some(&input.path), options.devices.timeout)?;
    let variation =
        what_if::variation(input, options.kernel.as_ref(), &options.what_if, &options.criteria, pool.scratch());
    let variation = Rc::new(variation?);
    let mut choices = Choice::given(&mut pool, &options.devices.device)?;
    let wanted = Wanted { runs: options.repeat, bytes: options.save.is_some(), timed: false };
    let task = |position, dispatch: trace_format::model::Dispatch| Task {
        even_if_rejected: chosen::is_by_number(input, options.kernel.as_ref(), dispatch.id),
        position,
        dispatch,
    };
    let mut reported = 0u64;
    let mut report = |row: Row, replayer: &mut Replayer| {
        reported += u64::from(!row.cells.is_empty());
        if row.cells.is_empty() { Ok(()) } else { report(row, replayer) }
    };

    let mut census = Census { candidates: selected.candidates, chosen: 0 };
    let tasks = selected.dispatches.filter_map_ok(|(position, dispatch)| {
        let is_in_shard = options.shard.is_none_or(|shard| shard.has(census.chosen));
        census.chosen += 1;
        is_in_shard.then(|| task(position, dispatch))
    });
    let Some(path) = &options.save else {
        let progress = terminal::progress(selected.candidates, "replaying", options.json);
        Replayer::new(input, pool, choices, variation, wanted)
            .run(tasks, &progress, |_, row, this| report(row, this))?;
        return census.explain(options, reported);
    };

    ensure!(choices.len() == 1, "--save writes the results of one device, and {} are chosen", choices.len());
    let chosen = tasks.map_ok(|task| task.dispatch.id).try_collect()?;
    let summary = output::write_file(path, |file| {
        let mut saver = Saver::new(trace, file, chosen, &mut choices[0], &variation)?;
        let kept: Vec<_> = saver.kept.ranges().iter().map(|range| trace.dispatches(range.clone())).try_collect()?;
        let tasks = kept.into_iter().flatten().zip(0..).map(|(dispatch, position)| Ok(task(position, dispatch?)));
        let progress = terminal::progress(saver.kept.count(), "replaying", options.json);
        Replayer::new(input, pool, choices, variation.clone(), wanted).run(
            tasks,
            &progress,
            |dispatch, row, this| {
                saver.add(dispatch, row.cells.first())?;
                if saver.chosen.contains(row.dispatch) { report(row, this) } else { Ok(()) }
            },
        )?;
        output::refuse_existing(path)?;
        saver.finish()
    })?;
    terminal::notice(format_args!("wrote {}: {summary}", path.display()));
    census.explain(options, reported)
}

/// How many dispatches each step of choosing left.
struct Census {
    candidates: u64,
    chosen: u64,
}

impl Census {
    /// Accounts for the dispatches that have no row.
    fn explain(&self, options: &Options, reported: u64) -> Result<()> {
        ensure!(self.chosen > 0, "there is nothing to replay: no dispatch was selected for recording");
        if let (None, left_out @ 1..) = (&options.kernel, self.candidates - self.chosen) {
            let left_out = counted(left_out, "dispatch that was", "dispatches that were");
            terminal::notice(format_args!("passed over {left_out} not selected for recording"));
        }
        if reported == 0 {
            if options.shard.is_none() {
                bail!(chosen::ALL_REJECTED);
            }
            terminal::notice("this shard has nothing to replay");
        }
        Ok(())
    }
}
