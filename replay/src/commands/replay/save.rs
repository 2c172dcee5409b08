//! `--save`: a trace of the replay, as if the program had run that way on that device.

use std::fs::File;

use anyhow::Result;
use bytesize::ByteSize;
use itertools::Itertools;
use trace_format::model::Dispatch;
use trace_format::{Contents, Recorded, State, Trace};

use super::Cell;
use crate::analysis::dispatch_set::DispatchSet;
use crate::analysis::hidden::Effort;
use crate::analysis::launch::Launch;
use crate::analysis::variation::Variation;
use crate::analysis::verdict::Verdict;
use crate::extract::{self, Changes, Extract};
use crate::pool::choice::Choice;
use crate::views::terminal::counted;

pub struct Saver<'t> {
    trace: &'t Trace,
    variation: &'t Variation,
    extract: Extract<'t>,
    /// These are reported. The rest of `kept` make their hidden state.
    pub chosen: DispatchSet,
    pub kept: DispatchSet,
    without_results: u64,
}

impl<'t> Saver<'t> {
    pub fn new(
        trace: &'t Trace,
        file: &File,
        chosen: DispatchSet,
        choice: &mut Choice,
        variation: &'t Variation,
    ) -> Result<Self> {
        let kept = extract::with_makers(trace, &chosen, Effort::All)?;
        let mut changes = Changes { variation: variation.clone(), ..Changes::default() };
        for dispatch in kept.read(trace) {
            if let Some(recorded) = Launch::device_of(trace, &dispatch?)? {
                let info = &choice.device(trace, Some(recorded))?.info;
                changes.devices.entry(recorded).or_insert_with(|| (**info).clone());
            }
        }
        let extract = Extract::new(trace, file, &kept, changes)?;
        Ok(Self { trace, variation, extract, chosen, kept, without_results: 0 })
    }

    /// There is no `cell` for a rejected launch that was passed over.
    pub fn add(&mut self, dispatch: Dispatch, cell: Option<&Cell>) -> Result<()> {
        let launch = self.variation.launch(self.trace, dispatch)?;
        let pre = launch.inputs().ok().map(|pre| self.pre(&launch, pre)).transpose()?;
        let post = cell.and_then(|cell| cell.outputs.as_ref()).map(|outputs| {
            let recorded = [launch.reference(), launch.inputs()];
            let region = |(region, hash)| match outputs.bytes.get(&region) {
                Some(bytes) => self.extract.store(bytes),
                None => self.extract.copy_by_hash(hash, recorded.iter().flatten().map(|all| all[region])),
            };
            outputs.hashes.iter().copied().enumerate().map(region).try_collect()
        });
        let post = post.transpose()?;
        let writes = self.variation.writes(&launch);
        let Recorded { mut dispatch, state, .. } = launch.recorded;
        let state = match (cell.map(|cell| &cell.judgement), state) {
            (None, state) | (_, state @ State::NotSelected) => state,
            _ if post.is_some() => State::Complete,
            (Some(judgement), _) if judgement.verdict == Verdict::NoInputs => {
                State::NotCaptured(judgement.reason.clone().unwrap_or_default())
            }
            (Some(_), _) => State::Unfinished,
        };
        self.without_results += u64::from(post.is_none());
        // Nothing but the kernel touches a replay's memory.
        for region in &mut dispatch.arena {
            (region.host_can_write, region.shares_host_pointer) = (false, false);
        }
        self.extract.add(Recorded { dispatch, state, pre, post, failure: None, doubt: None }, writes)
    }

    fn pre(&self, launch: &Launch, recorded: &[Contents]) -> Result<Vec<Contents>> {
        let region = |(region, contents)| match self.variation.contents(self.trace, launch, region, contents)? {
            Some(bytes) => self.extract.store(&bytes),
            None => self.extract.copy(contents),
        };
        recorded.iter().enumerate().map(region).collect()
    }

    /// Completes the file, and says what it holds.
    pub fn finish(self) -> Result<String> {
        let mut parts = vec![counted(self.kept.count(), "dispatch", "dispatches")];
        if let makers @ 1.. = self.kept.count() - self.chosen.count() {
            parts.push(format!("{makers} of them for the pipes or program-scope variables of the others"));
        }
        if self.without_results > 0 {
            parts.push(format!("{} without results", self.without_results));
        }
        parts.push(ByteSize(self.extract.finish()?).to_string());
        Ok(parts.join(", "))
    }
}
