//! Who last wrote some bytes.

use std::fmt;
use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::Serialize;
use trace_format::model::{DispatchId, Id, Memory, WriteSource};
use trace_format::{Result, Trace};

use super::{Moment, Provenance, overlap, parts, unpack};
use crate::analysis::launch::Launch;

/// How many changes may be looked at in all, and how many more for each question. Without a limit, a long
/// run that asks about another old byte at each dispatch would take quadratic time.
const FIRST_ALLOWANCE: u64 = 1 << 22;
const ALLOWANCE: u64 = 32;
const REMEMBERED_ANSWERS: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "writer", rename_all = "kebab-case")]
pub enum Writer {
    Dispatch {
        dispatch: DispatchId,
    },
    /// The last that could have: the trace has only hashes of its memory, or nothing.
    ProbablyDispatch {
        dispatch: DispatchId,
    },
    /// The host pointer that the memory was made with.
    Initial,
    HostWrite {
        before: DispatchId,
    },
    Fill {
        before: DispatchId,
    },
    Map {
        before: DispatchId,
    },
    /// The host or another API, with no call to show for it.
    Shared,
    /// Something that an extracted trace leaves out.
    Omitted,
    /// The search was given up at this dispatch.
    Earlier {
        before: DispatchId,
    },
    Nothing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Origin {
    #[serde(flatten)]
    pub writer: Writer,
    /// How many copies brought the bytes here.
    pub copies: u32,
}

type Question = (Id<Memory>, Range<u64>);

pub struct Origins<'p> {
    provenance: &'p Provenance<'p>,
    /// With how many changes the allocation had by then.
    answers: FxHashMap<Question, (usize, Origin)>,
    allowance: u64,
}

impl<'p> Origins<'p> {
    pub fn new(provenance: &'p Provenance<'p>) -> Self {
        Self { provenance, answers: FxHashMap::default(), allowance: FIRST_ALLOWANCE }
    }

    /// The last to write any byte of `range` before `at`, followed back through copies.
    pub fn of(&mut self, allocation: Id<Memory>, range: Range<u64>, at: Moment) -> Result<Origin> {
        self.allowance += ALLOWANCE;
        let origin = self.search((allocation, range.clone()), at)?;
        if self.answers.len() >= REMEMBERED_ANSWERS {
            self.answers.clear();
        }
        self.answers.insert((allocation, range), (self.provenance.changes_before(allocation, at).len(), origin));
        Ok(origin)
    }

    fn search(&mut self, mut question: Question, mut at: Moment) -> Result<Origin> {
        let mut copies = 0;
        'copies: loop {
            let (allocation, range) = question.clone();
            let changes = self.provenance.changes_before(allocation, at);
            let known = self.answers.get(&question).copied().filter(|&(seen, _)| seen <= changes.len());
            for change in changes[known.map_or(0, |(seen, _)| seen)..].iter().rev() {
                let (next, range) = (DispatchId(change.at.next_dispatch), overlap(&change.range, &range));
                let Some(allowance) = self.allowance.checked_sub(1) else {
                    return Ok(Origin {
                        writer: Writer::Earlier { before: DispatchId(next.0.saturating_add(1)) },
                        copies,
                    });
                };
                self.allowance = allowance;
                if range.is_empty() {
                    continue;
                }
                let writer = if let Some(write) = &change.command {
                    let Some((skipped, part)) = parts(write.span, &range).next() else { continue };
                    match write.source {
                        WriteSource::Initial => Writer::Initial,
                        WriteSource::Host => Writer::HostWrite { before: next },
                        WriteSource::Fill => Writer::Fill { before: next },
                        WriteSource::Map => Writer::Map { before: next },
                        WriteSource::Shared => Writer::Shared,
                        WriteSource::Omitted => Writer::Omitted,
                        WriteSource::Copy { allocation, span } => {
                            let Some(from) = unpack(span, skipped, part.end - part.start).next() else { continue };
                            (question, at, copies) = ((allocation, from), change.at, copies + 1);
                            continue 'copies;
                        }
                    }
                } else {
                    let mut touched = self.provenance.touched(allocation, change, range)?;
                    match touched.find(|part| !matches!(part, Ok((_, Some([pre, post]))) if pre == post)).transpose()? {
                        Some((_, Some(_))) => Writer::Dispatch { dispatch: next },
                        Some((_, None)) => Writer::ProbablyDispatch { dispatch: next },
                        None => continue,
                    }
                };
                return Ok(Origin { writer, copies });
            }
            let earlier = known.map_or(Origin { writer: Writer::Nothing, copies: 0 }, |(_, origin)| origin);
            return Ok(Origin { copies: copies + earlier.copies, ..earlier });
        }
    }
}

impl Writer {
    pub fn dispatch(self) -> Option<DispatchId> {
        if let Self::Dispatch { dispatch } | Self::ProbablyDispatch { dispatch } = self { Some(dispatch) } else { None }
    }

    /// The name of its kernel, if it is a dispatch.
    pub fn kernel(self, trace: &Trace) -> Result<Option<String>> {
        let dispatch = self.dispatch().map(|id| trace.dispatch(id)).transpose()?.flatten();
        dispatch.map(|dispatch| Launch::kernel_name(trace, &dispatch)).transpose()
    }
}

impl Origin {
    /// `kernel` is the name of the writer's, if that is a dispatch.
    pub fn describe(&self, kernel: Option<&str>) -> String {
        let kernel = kernel.map(|name| format!(" ({name})")).unwrap_or_default();
        let copies = match self.copies {
            0 => String::new(),
            1 => " through a copy".into(),
            copies => format!(" through {copies} copies"),
        };
        format!("{}{kernel}{copies}", self.writer)
    }
}

impl fmt::Display for Writer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Writer::Dispatch { dispatch } => write!(f, "dispatch {dispatch}"),
            Writer::ProbablyDispatch { dispatch } => write!(f, "probably dispatch {dispatch}"),
            Writer::Initial => f.write_str("the host data that its memory was made with"),
            Writer::HostWrite { before } => write!(f, "a host write before dispatch {before}"),
            Writer::Fill { before } => write!(f, "a fill before dispatch {before}"),
            Writer::Map { before } => write!(f, "the host, which mapped it before dispatch {before}"),
            Writer::Shared => f.write_str("the host, which shares this memory"),
            Writer::Omitted => f.write_str("something that the trace leaves out"),
            Writer::Earlier { before } => write!(f, "something before dispatch {before}"),
            Writer::Nothing => f.write_str("memory that nothing had changed"),
        }
    }
}
