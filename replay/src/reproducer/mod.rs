//! Plans a standalone host program for some dispatches: its statements, and the files that they read.

mod arguments;
mod dispatches;
mod order;
mod programs;
mod statement;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use trace_format::model::{Id, Memory, ObjectId};
use trace_format::{Contents, Hash, Trace};

use self::order::Turn;
pub use self::statement::{Binding, Code, FileName, Name, Statement, Values, image_shape};
use crate::analysis::caveat::Caveats;
use crate::analysis::device::DeviceInfo;
use crate::analysis::dispatch_set::DispatchSet;
use crate::analysis::hidden::Effort;
use crate::types::Types;
use crate::views::terminal::safe;

const LONGEST_NAME: usize = 40;

/// The title and the notes have nothing in them that a terminal would act on.
#[derive(Default)]
pub struct Reproducer {
    pub title: String,
    /// Those that the dispatches ran on. There is at least one.
    pub devices: Vec<DeviceInfo>,
    pub notes: Vec<String>,
    pub statements: Vec<Statement>,
    /// By paths that stay inside the folder.
    pub files: BTreeMap<PathBuf, Entry>,
    pub chosen: u64,
    pub makers: u64,
}

pub enum Entry {
    Folder,
    Text(Vec<u8>),
    Recorded(Contents),
}

struct Planner<'a> {
    trace: &'a Trace,
    types: Types<'a>,
    caveats: Caveats<'a>,
    plan: Reproducer,
    /// The variables of programs, allocations, pipes and queues, which last to the end.
    lasting: FxHashMap<ObjectId, Name>,
    /// How often each stem has been used.
    stems: FxHashMap<String, usize>,
    data: FxHashMap<Hash, FileName>,
    first_origins: FxHashMap<Id<Memory>, u64>,
    is_relocating: bool,
}

impl Reproducer {
    pub fn plan<'a>(trace: &'a Trace, types: Types<'a>, chosen: &DispatchSet, effort: Effort) -> Result<Self> {
        let (turns, notes) = order::turns(trace, chosen, effort)?;
        let (checked, makers): (Vec<_>, Vec<_>) = turns.iter().partition(|turn| turn.is_chosen);
        let title = match checked[..] {
            [only] => only.launch.title(),
            _ => {
                let kernels = checked.iter().map(|turn| turn.launch.kernel()).unique().join(", ");
                format!("{} dispatches ({kernels})", checked.len())
            }
        };
        let devices = checked.iter().chain(&makers).filter_map(|turn| turn.launch.device).unique();
        let plan = Self {
            title: safe(&title).into_owned(),
            devices: devices.map(|device| DeviceInfo::recorded(trace, device)).try_collect()?,
            chosen: checked.len() as u64,
            makers: makers.len() as u64,
            ..Self::default()
        };
        let locations = turns.iter().flat_map(|turn| &turn.launch.arguments).filter_map(|argument| argument.location);
        let first_origins = locations.map(|location| (location.allocation, location.offset)).into_grouping_map().min();
        let mut planner = Planner {
            trace,
            types,
            caveats: Caveats::new(trace),
            plan,
            lasting: FxHashMap::default(),
            stems: FxHashMap::default(),
            data: FxHashMap::default(),
            first_origins: first_origins.into_iter().collect(),
            is_relocating: false,
        };
        notes.iter().for_each(|note| planner.note(note));
        for turn @ Turn { launch, .. } in &turns {
            planner.dispatch(turn).with_context(|| format!("cannot export {}", launch.title()))?;
        }
        Ok(planner.plan)
    }
}

impl Planner<'_> {
    fn say(&mut self, statement: Statement) {
        self.plan.statements.push(statement);
    }

    fn note(&mut self, note: &str) {
        let note = safe(note).into_owned();
        if !self.plan.notes.contains(&note) {
            self.plan.notes.push(note);
        }
    }

    /// A new variable. Its number keeps it apart from keywords and the support code.
    fn name(&mut self, hint: &str) -> Name {
        let stem = stem(hint);
        let count = self.stems.entry(stem.clone()).or_default();
        *count += 1;
        format!("{stem}_{count}")
    }

    /// The variable of an object that lasts, which `make` declares the first time.
    fn once(&mut self, id: ObjectId, make: impl FnOnce(&mut Self) -> Result<Name>) -> Result<Name> {
        if !self.lasting.contains_key(&id) {
            let name = make(self)?;
            self.lasting.insert(id, name);
        }
        Ok(self.lasting[&id].clone())
    }

    fn file(&mut self, name: FileName, entry: Entry) -> FileName {
        self.plan.files.insert(name.clone().into(), entry);
        name
    }

    /// Equal contents share the file that was named first.
    fn data(&mut self, name: FileName, contents: &Contents) -> FileName {
        let name = self.data.entry(contents.hash).or_insert(name).clone();
        self.file(name, Entry::Recorded(*contents))
    }
}

/// Lower case keeps it clear of C's macros, and of another file where letter case does not count.
fn stem(hint: &str) -> String {
    let words = hint.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).join("_");
    let stem: String =
        words.to_ascii_lowercase().chars().skip_while(|letter| !letter.is_alphabetic()).take(LONGEST_NAME).collect();
    if stem.is_empty() { "memory".into() } else { stem }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_gives_an_identifier() {
        for (hint, expected) in [("__dstPtr", "dstptr"), ("../a b$c", "a_b_c"), ("2d", "d"), ("é", "memory")] {
            assert_eq!(stem(hint), expected);
        }
    }
}
