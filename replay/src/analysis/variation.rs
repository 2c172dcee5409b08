//! How a replay departs from the recording.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use trace_format::model::{Arg, Dispatch, Function, Id, NdRange, Recipe, Sizes, Span, Write, WriteSource};
use trace_format::{Contents, Result, Trace};

use super::build_options::OptionEdit;
use super::compare::Criteria;
use super::dispatch_set::DispatchSet;
use super::launch::Launch;
use super::sizes::Crossed;
use super::trial::Trial;

/// Each part names what it applies to, so a dispatch runs the same way whether it is asked for or only
/// makes another's hidden state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Variation {
    pub source: Option<Edit>,
    pub options: OptionEdit,
    /// The builds that `source` and `options` apply to, sorted.
    pub programs: Vec<Id<Recipe>>,
    /// New values by argument index.
    pub arguments: BTreeMap<Id<Function>, Vec<(usize, Value)>>,
    pub range: RangeEdit,
    /// The dispatches that `arguments` and `range` apply to.
    pub dispatches: DispatchSet,
    /// How results are compared, which is no change to the run.
    pub criteria: Criteria,
    /// Its rewrite applies to `programs`, and its overwrites to `dispatches`.
    pub trial: Option<Trial>,
}

/// A replacement for the source that holds the kernel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    /// What the compiler's messages call it, on one line.
    pub name: String,
    pub text: Vec<u8>,
    /// Headers here take the place of recorded ones.
    pub folder: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Value {
    Arg(Arg),
    /// A private file with the argument's contents, which may be too large for a message.
    Contents(PathBuf),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RangeEdit {
    pub global: Option<Sizes>,
    pub local: Option<LocalSize>,
    pub offset: Option<Sizes>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum LocalSize {
    /// The driver chooses.
    Auto,
    Fixed(Sizes),
}

impl Variation {
    /// The run as it was recorded, judged in the same way.
    pub fn unvaried(&self) -> Self {
        Self::judged_by(&self.criteria)
    }

    /// No change to the run.
    pub fn judged_by(criteria: &Criteria) -> Self {
        Self { criteria: criteria.clone(), ..Self::default() }
    }

    pub fn is_none(&self) -> bool {
        !self.changes_programs() && !self.changes_launches()
    }

    pub fn changes_programs(&self) -> bool {
        self.source.is_some()
            || !self.options.is_empty()
            || self.trial.as_ref().is_some_and(|trial| !trial.rewrite.is_empty())
    }

    pub fn changes_launches(&self) -> bool {
        !self.arguments.is_empty() || !self.range.is_empty()
    }

    /// Whether what was built for one trial serves for another.
    pub fn builds_like(&self, other: &Self) -> bool {
        let rewrites = self.trial.as_ref().zip(other.trial.as_ref());
        rewrites.is_some_and(|(this, other)| this.rewrite == other.rewrite)
            && (&self.source, &self.options, &self.programs) == (&other.source, &other.options, &other.programs)
    }

    pub fn guards(&self) -> Option<u8> {
        self.trial.as_ref()?.guards
    }

    pub fn edits(&self, build: Id<Recipe>) -> bool {
        self.changes_programs() && self.programs.binary_search(&build).is_ok()
    }

    fn values(&self, dispatch: &Dispatch) -> &[(usize, Value)] {
        let target = dispatch.target.filter(|_| self.dispatches.contains(dispatch.id));
        target.and_then(|target| self.arguments.get(&target.function)).map_or(&[], Vec::as_slice)
    }

    /// The launch with its new range and arguments. Memory that is set to null stays in the arena, to be compared.
    pub fn launch(&self, trace: &Trace, dispatch: Dispatch) -> Result<Launch> {
        let mut launch = Launch::new(trace, dispatch)?;
        let dispatch = &mut launch.recorded.dispatch;
        if self.dispatches.contains(dispatch.id) {
            dispatch.range = self.range.apply(&dispatch.range);
        }
        for (index, value) in self.values(dispatch) {
            if let (Value::Arg(arg), Some(argument)) = (value, launch.arguments.get_mut(*index)) {
                (dispatch.args[*index], argument.arg) = (arg.clone(), arg.clone());
            }
        }
        Ok(launch)
    }

    /// The memory that is given other contents, as writes by the host.
    pub fn writes(&self, launch: &Launch) -> Vec<Write> {
        let write = |(index, value): &(usize, Value)| {
            let window = launch.arguments[*index].window.filter(|_| matches!(value, Value::Contents(_)))?;
            let region = launch.dispatch().arena[window.region];
            let span = Span { offset: region.offset + window.span.offset, ..window.span };
            Some(Write { allocation: region.allocation, span, source: WriteSource::Host })
        };
        self.values(launch.dispatch()).iter().filter_map(write).collect()
    }

    /// What a region of the arena starts with, if that is not `pre`. Arguments that share memory all see the change.
    pub fn contents(&self, trace: &Trace, launch: &Launch, region: usize, pre: &Contents) -> Result<Option<Vec<u8>>> {
        let (arena, mut bytes) = (&launch.dispatch().arena, None);
        let here = arena[region];
        for (index, value) in self.values(launch.dispatch()) {
            let (Value::Contents(path), Some(window)) = (value, launch.arguments[*index].window) else { continue };
            let home = arena[window.region];
            if home.allocation != here.allocation {
                continue;
            }
            let bytes = read_once(&mut bytes, trace, pre)?;
            let given = fs::read(path)?;
            for (row, given) in window.span.rows().zip(given.chunks(window.span.extent[0].max(1) as usize)) {
                let first = home.offset + row.start;
                let (start, end) = (first.max(here.offset), (first + given.len() as u64).min(here.offset + here.len));
                if start < end {
                    let from = |origin| (start - origin) as usize..(end - origin) as usize;
                    bytes[from(here.offset)].copy_from_slice(&given[from(first)]);
                }
            }
        }
        let trial = self.trial.as_ref().filter(|_| self.dispatches.contains(launch.dispatch().id));
        for overwrite in trial.iter().flat_map(|trial| &trial.overwrites) {
            for part in overwrite.within(&here) {
                read_once(&mut bytes, trace, pre)?[part].fill(overwrite.fill);
            }
        }
        Ok(bytes)
    }
}

fn read_once<'a>(bytes: &'a mut Option<Vec<u8>>, trace: &Trace, contents: &Contents) -> Result<&'a mut Vec<u8>> {
    Ok(match bytes {
        Some(bytes) => bytes,
        unread => unread.insert(trace.read(contents)?),
    })
}

impl Edit {
    /// The text, for a compiler that would otherwise name a temporary file of its own.
    pub fn named_text(&self) -> Vec<u8> {
        // Intel's compiler takes no escapes here, so quotes, backslashes and trigraphs have to go.
        let name = self.name.replace(['"', '\\', '?'], "_");
        [format!("#line 1 \"{name}\"\n").as_bytes(), &self.text].concat()
    }
}

impl RangeEdit {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn apply(&self, recorded: &NdRange) -> NdRange {
        let dimensions = self.global.as_ref().map_or(recorded.dimensions, |global| global.len() as u32);
        let is_needed = |offset: &Sizes| offset.len() as u32 == dimensions || offset.iter().any(|&start| start != 0);
        NdRange {
            dimensions,
            offset: self.offset.clone().or_else(|| recorded.offset.clone().filter(is_needed)),
            global: self.global.clone().or_else(|| recorded.global.clone()),
            local: match &self.local {
                None => recorded.local.clone(),
                Some(LocalSize::Auto) => None,
                Some(LocalSize::Fixed(sizes)) => Some(sizes.clone()),
            },
        }
    }

    /// Why the changed range cannot be launched anywhere.
    pub fn check(&self, recorded: &NdRange) -> std::result::Result<(), String> {
        let NdRange { global, local, offset, .. } = self.apply(recorded);
        let global = global.ok_or("it has no global size; give --global")?;
        for (option, sizes) in [("local", &local), ("offset", &offset)] {
            if let Some(sizes) = sizes.as_ref().filter(|sizes| sizes.len() != global.len()) {
                return Err(format!(
                    "global {} and {option} {} differ in their number of dimensions; give --global and --{option} to match",
                    Crossed(&global),
                    Crossed(sizes)
                ));
            }
        }
        Ok(())
    }
}
