//! A new buffer often gets the memory of a released one, and with it the very results that a kernel is about to
//! store. Such stores change nothing, so the results would pass for garbage. Earlier dispatches tell the two apart.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use trace_format::model::{Dispatch, DispatchId, Phase};
use trace_format::{Contents, Hash, Recorded, Result, Trace};

use super::Run;
use super::areas::Area;
use super::scan::Pair;
use crate::analysis::align::Key;
use crate::analysis::code::Code;
use crate::analysis::provenance::{Coverage, Moment, Written, may_have_changed};
use crate::analysis::ranges::{overlap, shifted};

/// The witnesses are a kernel's first and latest dispatches, and the last of each kernel that ran just before.
const LATEST: usize = 3;
const JUST_BEFORE: usize = 8;
/// Single bytes are equal by chance too often.
const WORD: usize = 4;

/// Why bytes that differ, and that nothing was seen to write, may be results.
#[derive(Clone, Copy, Debug)]
pub enum Stale {
    NothingChanged,
    PartOfValue,
    /// By its number in A.
    LeftBy(DispatchId),
}

impl fmt::Display for Stale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("its new memory differs, and ")?;
        match self {
            Self::NothingChanged => f.write_str("it changed nothing in either run"),
            Self::PartOfValue => f.write_str("other bytes of the same value were written"),
            Self::LeftBy(dispatch) => write!(f, "holds what dispatch {dispatch} left in other memory"),
        }?;
        f.write_str(": it may have stored what reused memory already held; record both again with `--fill zero`")
    }
}

/// Unwritten bytes that differ, in one part of an area after a pair of dispatches.
pub struct Loose<'a> {
    pub pair: &'a Pair<'a>,
    pub area: &'a Area,
    pub part: &'a Range<u64>,
    /// From the start of the part. `None` where it is known by its hashes alone.
    pub positions: Option<&'a [usize]>,
}

impl Loose<'_> {
    fn range(&self, run: usize) -> Range<u64> {
        shifted(self.part, self.area.starts[run])
    }

    /// What a snapshot of any region has in the same place: as many of the bytes as it has, or their hash.
    fn sample(&self, trace: &Trace, run: usize, contents: &Contents) -> Result<Vec<u8>> {
        let range = overlap(&self.range(run), &(0..contents.len));
        Ok(match (self.positions, &trace.chunks_within(contents, &range, None)?[..]) {
            (None, [(_, chunk)]) => chunk.hash.0.to_vec(),
            (Some(_), [_, ..]) if contents.is_stored() && !range.is_empty() => trace.read_range(contents, range)?,
            _ => Vec::new(),
        })
    }

    /// Whether two samples agree around a position. `None` if one ends before it.
    fn agree(&self, a: &[u8], b: &[u8], position: usize) -> Option<bool> {
        let width = if self.positions.is_some() { WORD } else { size_of::<Hash>() };
        Some(a.chunks(width).nth(position / width)? == b.chunks(width).nth(position / width)?)
    }

    fn words(&self) -> impl Iterator<Item = usize> {
        self.positions.unwrap_or(&[0]).iter().copied().dedup_by(|a, b| a / WORD == b / WORD)
    }

    /// From the first of the positions to the last, as far as `values` goes. Often a look at that settles all of them.
    fn span<'v, T>(&self, values: &'v [T]) -> &'v [T] {
        let Some(positions) = self.positions else { return values };
        let bounds = [positions.first().copied(), positions.last().map(|last| last + 1)];
        let [start, end] = bounds.map(|bound| bound.unwrap_or(0).min(values.len()));
        &values[start..end]
    }

    /// Whether a dispatch's region is other memory than that of the area.
    fn is_elsewhere(&self, run: usize, witness: &Recorded, region: usize) -> bool {
        let own = self.pair.locate(self.area, run, self.part).0;
        witness.dispatch.arena.get(region).is_some_and(|region| region.allocation != own)
    }
}

/// An earlier dispatch of one kernel in each run.
type Witness = [Arc<Recorded>; 2];

pub struct Leftovers<'a> {
    runs: [&'a Run<'a>; 2],
    /// The dispatches of each kernel, listed when they are first needed.
    kernels: Option<[FxHashMap<Key, Vec<DispatchId>>; 2]>,
}

impl<'a> Leftovers<'a> {
    pub fn new(runs: [&'a Run<'a>; 2]) -> Self {
        Self { runs, kernels: None }
    }

    pub fn suspect(&mut self, loose: &Loose, coverage: &mut [Coverage; 2]) -> Result<Option<Stale>> {
        let ids = loose.pair.launches.map(|launch| launch.dispatch().id);
        let marks = &self.runs[0].marks;
        let (before, rest) = marks.split_at(marks.partition_point(|mark| mark.id < ids[0]));
        let Some(own) = rest.first().map(|mark| mark.kernel) else { return Ok(None) };
        let mut witnesses = self.witnesses(own, ids, LATEST, true)?;
        let mut source = self.repeated(loose, &witnesses)?;
        let kernels = before.iter().rev().take(JUST_BEFORE).map(|mark| mark.kernel).filter(|&kernel| kernel != own);
        for kernel in kernels.unique() {
            witnesses.extend(self.witnesses(kernel, ids, 1, false)?);
        }
        for witness in &witnesses {
            if source.is_none() && self.inherited(loose, witness, coverage)? {
                source = Some(witness[0].dispatch.id);
            }
        }
        Ok(source.map(Stale::LeftBy).or_else(|| self.changed_nothing(loose).then_some(Stale::NothingChanged)))
    }

    fn changed_nothing(&self, Loose { pair, area, .. }: &Loose) -> bool {
        (0..2).all(|run| {
            let (dispatch, recorded) = (pair.launches[run].dispatch(), &pair.launches[run].recorded);
            let allocation = dispatch.arena[area.regions[run]].allocation;
            !(0..dispatch.arena.len()).any(|region| may_have_changed(recorded, region))
                && self.runs[run].provenance.is_untouched(allocation, Moment::before(dispatch.id))
        })
    }

    /// The kernel has stored to such a word before, and in one run the word is as one of its dispatches left it.
    fn repeated(&self, loose: &Loose, witnesses: &[Witness]) -> Result<Option<DispatchId>> {
        let (mut alike, mut stored) = (Vec::new(), Vec::new());
        for (witness, run) in witnesses.iter().cartesian_product(0..2) {
            let (trace, earlier, region) = (self.runs[run].trace, &witness[run], loose.area.regions[run]);
            let now = loose.pair.launches[run].dispatch();
            let is_alike = loose.is_elsewhere(run, earlier, region) && does_like_work(trace, [&earlier.dispatch, now])?;
            let (true, Some(pre), Some(post)) = (is_alike, &earlier.pre, &earlier.post) else { continue };
            let (pre, post) = (&pre[region], &post[region]);
            alike.push((witness[0].dispatch.id, run, post));
            if !trace.chunks_within(post, &loose.range(run), Some(pre))?.is_empty() {
                let (old, new) = (loose.sample(trace, run, pre)?, loose.sample(trace, run, post)?);
                if loose.span(&old) == loose.span(&new) {
                    continue;
                }
                // Byte by byte, since a kernel may store only a part of its last word.
                let is_changed = |&at: &usize| old.get(at).zip(new.get(at)).is_some_and(|(old, new)| old != new);
                stored.extend(loose.positions.map_or(vec![0], |all| all.iter().copied().filter(is_changed).collect()));
            }
        }
        for (id, run, post) in alike.into_iter().filter(|_| !stored.is_empty()) {
            let trace = self.runs[run].trace;
            let now = loose.sample(trace, run, loose.pair.contents(loose.area, Phase::Post)[run])?;
            let then = loose.sample(trace, run, post)?;
            if stored.iter().any(|&at| loose.agree(&now, &then, at) == Some(true)) {
                return Ok(Some(id));
            }
        }
        Ok(None)
    }

    /// In both runs, a word is as it was written in the witness's memory, where it differed too.
    fn inherited(&self, loose: &Loose, witness: &Witness, coverage: &mut [Coverage; 2]) -> Result<bool> {
        let [Some(a), Some(b)] = witness.each_ref().map(|earlier| earlier.post.as_ref()) else { return Ok(false) };
        for (region, (a, b)) in a.iter().zip(b).enumerate() {
            if a.hash == b.hash || !(0..2).all(|run| loose.is_elsewhere(run, &witness[run], region)) {
                continue;
            }
            // First, since most of what differs beside garbage is garbage too.
            let mut written = Vec::new();
            for run in 0..2 {
                let (place, now) = (witness[run].dispatch.arena[region], loose.pair.launches[run].dispatch().id);
                let range = overlap(&shifted(&loose.range(run), place.offset), &place.range());
                // Otherwise what counts as written now may have been garbage in the witness's post.
                let since = Moment::after(witness[run].dispatch.id)..Moment::before(now);
                if range.is_empty() || self.runs[run].provenance.is_touched_within(place.allocation, since) {
                    continue;
                }
                let states = coverage[run].of(place.allocation, range, Moment::before(now))?;
                if states.as_ref().is_some_and(|states| Written::No.fills(loose.span(states))) {
                    continue;
                }
                let is_written = |&at: &usize| {
                    states.as_ref().zip(loose.positions).is_none_or(|(states, _)| states.get(at) == Some(&Written::Yes))
                };
                written.extend(loose.words().filter(is_written));
            }
            for (run, post) in [a, b].into_iter().enumerate() {
                if !written.is_empty() {
                    let trace = self.runs[run].trace;
                    let now = loose.sample(trace, run, loose.pair.contents(loose.area, Phase::Post)[run])?;
                    let then = loose.sample(trace, run, post)?;
                    written.retain(|&at| loose.agree(&now, &then, at) == Some(true));
                }
            }
            if !written.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A kernel's latest dispatches before `ids`, and then its first: in a loop, only that may show any stores.
    fn witnesses(&mut self, kernel: Key, ids: [DispatchId; 2], latest: usize, first: bool) -> Result<Vec<Witness>> {
        let list = |run: &Run| {
            let mut kernels = FxHashMap::<_, Vec<_>>::default();
            run.marks.iter().for_each(|mark| kernels.entry(mark.kernel).or_default().push(mark.id));
            kernels
        };
        let kernels = self.kernels.get_or_insert_with(|| self.runs.map(list));
        let [a, b] = [0, 1].map(|run| {
            let all = kernels[run].get(&kernel).map_or(&[][..], Vec::as_slice);
            all[..all.partition_point(|&id| id < ids[run])].iter().copied()
        });
        let recent = a.clone().rev().zip(b.clone().rev()).take(latest);
        let chosen = recent.chain(a.zip(b).take(first.into())).dedup().collect_vec();
        let recorded = |run: usize, id| self.runs[run].provenance.recorded(id);
        chosen.into_iter().map(|(a, b)| Ok([recorded(0, a)?, recorded(1, b)?])).collect()
    }
}

/// Libraries generate many kernels under one name, and some programs build one kernel again and again.
fn does_like_work(trace: &Trace, [earlier, now]: [&Dispatch; 2]) -> Result<bool> {
    let (Some(a), Some(b)) = (earlier.target, now.target) else { return Ok(false) };
    let code = |function| Code::of(trace, &*trace.get(function)?);
    Ok(earlier.range.global == now.range.global
        && (a.function == b.function || code(a.function)?.differences(&code(b.function)?).is_empty()))
}
