//! `--to trace`: the chosen dispatches as they were recorded, and nothing else.

use anyhow::Result;
use itertools::Itertools;
use trace_format::{Contents, Recorded, Trace};

use super::{Exported, Options};
use crate::analysis::dispatch_set::DispatchSet;
use crate::analysis::launch::Launch;
use crate::extract::{self, Changes, Extract};
use crate::output;
use crate::views::terminal;

pub fn write(trace: &Trace, chosen: &DispatchSet, options: &Options) -> Result<Exported> {
    let kept = extract::with_makers(trace, chosen, options.effort())?;
    let progress = terminal::progress(kept.count(), "exporting", false);
    let (mut lacking, mut first_lack) = (0, None);
    let size = output::write_file(&options.output, |file| {
        let mut extract = Extract::new(trace, file, &kept, Changes::default())?;
        for dispatch in kept.read(trace) {
            let launch = Launch::new(trace, dispatch?)?;
            if let Err(reason) = launch.inputs() {
                lacking += 1;
                first_lack.get_or_insert((launch.dispatch().id, reason));
            }
            let copy = |regions: &Vec<Contents>| regions.iter().map(|region| extract.copy(region)).try_collect();
            let [pre, post] = [&launch.recorded.pre, &launch.recorded.post].map(|all| all.as_ref().map(copy));
            extract.add(Recorded { pre: pre.transpose()?, post: post.transpose()?, ..launch.recorded }, Vec::new())?;
            progress.inc(1);
        }
        output::refuse_existing(&options.output)?;
        extract.finish()
    })?;
    let note = first_lack.map(|(id, reason)| {
        format!("{} cannot be replayed; dispatch {id}: {reason}", terminal::counted(lacking, "dispatch", "dispatches"))
    });
    Ok(Exported {
        path: options.output.clone(),
        chosen: chosen.count(),
        makers: kept.count() - chosen.count(),
        size,
        notes: note.into_iter().collect(),
        next_step: None,
    })
}
