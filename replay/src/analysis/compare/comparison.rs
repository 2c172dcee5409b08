//! Compares the memory of a dispatch, argument by argument.

use std::borrow::Cow;
use std::ops::Range;

use itertools::Itertools;
use trace_format::Result;
use trace_format::model::Span;

use super::comparer::{Comparer, take_padding};
use super::criteria::Tolerance;
use super::difference::Difference;
use super::reading::Reading;
use super::side::{CHUNK, Cursor, Side};
use super::spread::Shape;
use crate::analysis::argument::{Argument, Window};
use crate::analysis::element::ElementType;
use crate::analysis::launch::Launch;
use crate::analysis::ranges::overlaps;

/// Wherever a method takes `ignored`, those are sorted ranges of the expected region that do not count.
#[derive(Clone, Copy)]
pub struct Comparison<'a> {
    /// The dispatch on the expected side.
    pub launch: &'a Launch,
    /// One for each argument.
    pub types: &'a [ElementType],
    pub tolerance: Tolerance,
}

impl Comparison<'_> {
    /// The differences in one region of the arena: one for each argument that shows any, and one for the
    /// bytes that are in no argument.
    pub fn region(
        &self,
        region: usize,
        expected: Side,
        actual: Side,
        ignored: &[Range<u64>],
    ) -> Result<Vec<Difference>> {
        let (mut differences, mut covered) = (Vec::new(), ignored.to_vec());
        for (argument, window) in self.launch.arguments_in(region) {
            differences.extend(self.argument(argument.index, expected, actual, window, ignored)?);
            covered.extend(window.span.rows());
        }
        let covered = covered.into_iter().sorted_by_key(|range| range.start);
        let covered = covered
            .coalesce(|a, b| if b.start <= a.end { Ok(a.start..a.end.max(b.end)) } else { Err((a, b)) })
            .collect_vec();
        let (whole, bytes) = (Span::linear(0, expected.size()), Reading::plain(ElementType::BYTE));
        let rest = self.walk(bytes, Shape::List, [(expected, whole), (actual, whole)], &covered)?;
        differences.extend(rest.map(|rest| Difference { memory: self.memory(region), ..rest }));
        Ok(differences)
    }

    /// The difference in one argument, as far as both sides have it. On the actual side it lies in
    /// `actual_window`, which need not be where it lay on the other.
    pub fn argument(
        &self,
        index: usize,
        expected: Side,
        actual: Side,
        actual_window: Window,
        ignored: &[Range<u64>],
    ) -> Result<Option<Difference>> {
        let argument = &self.launch.arguments[index];
        let Some(window) = argument.window else { return Ok(None) };
        let reading = self.reading(argument);
        let size = reading.stored.size() as u64;
        let shape = match argument.image() {
            Some(image) if image.pixel_size == size => Shape::Image(*image),
            None if self.launch.work_items() > 1
                && self.launch.work_items().checked_mul(size) == Some(window.size()) =>
            {
                Shape::Range(self.launch.dispatch().range.clone())
            }
            _ => Shape::List,
        };
        let found = self.walk(reading, shape, [(expected, window.span), (actual, actual_window.span)], ignored)?;
        let name = || argument.name().map(str::to_owned);
        Ok(found.map(|found| Difference {
            arg: Some(index),
            name: name(),
            memory: self.memory(window.region),
            ..found
        }))
    }

    /// Gives `actual`, a whole region, the expected bits wherever no argument has a value, as in the fourth
    /// lane of three. Two runs then have equal hashes if they have equal values. Returns whether there is padding.
    pub fn settle_padding(&self, region: usize, expected: Side, actual: &mut Cow<[u8]>) -> Result<bool> {
        let readings = self.launch.arguments_in(region).map(|(argument, window)| (window, self.reading(argument)));
        let masks = readings.map(|(window, reading)| (window, reading.mask(), reading.masked_len())).collect_vec();
        if masks.iter().all(|(_, mask, _)| mask.is_none()) {
            return Ok(false);
        }
        let mut kept = vec![u8::MAX; actual.len()];
        let rows = |window: &Window| window.span.rows().map(|row| row.start as usize..row.end as usize);
        masks.iter().flat_map(|(window, ..)| rows(window)).for_each(|row| kept[row].fill(0));
        for (window, mask, len) in &masks {
            let bits = mask.as_deref().unwrap_or(&[u8::MAX]).iter().cycle().take(*len as usize);
            let mut bits = bits.chain(std::iter::repeat(&u8::MAX));
            rows(window).for_each(|row| kept[row].iter_mut().zip(&mut bits).for_each(|(kept, bits)| *kept |= bits));
        }
        let mut expected = Cursor::new(expected)?;
        let chunks = actual.to_mut().chunks_mut(CHUNK as usize).zip(kept.chunks(CHUNK as usize));
        for (start, (actual, kept)) in (0..).step_by(CHUNK as usize).zip(chunks) {
            take_padding(actual, expected.read(start..start + actual.len() as u64)?, kept);
        }
        Ok(true)
    }

    fn memory(&self, region: usize) -> u64 {
        self.launch.dispatch().arena[region].allocation.raw()
    }

    fn reading(&self, argument: &Argument) -> Reading {
        Reading::of(argument, self.types[argument.index])
    }

    /// Feeds a comparer the pieces that hashes do not prove equal. A piece ends with a row or a chunk.
    fn walk(
        &self,
        reading: Reading,
        shape: Shape,
        sides: [(Side, Span); 2],
        ignored: &[Range<u64>],
    ) -> Result<Option<Difference>> {
        let [(expected, expected_span), (actual, actual_span)] = sides;
        let (mut expected, mut actual) = (Packed::new(expected, expected_span)?, Packed::new(actual, actual_span)?);
        let (len, size) = (expected.len.min(actual.len), reading.stored.size() as u64);
        let (mut comparer, mut end) = (None, 0);
        while end < len {
            let (start, here, there) = (end, expected.run(end), actual.run(end));
            let run = (here.end - here.start).min(there.end - there.start).min(len - start);
            // An element that lies across the end of a chunk or a row is a piece of its own.
            let is_across = run < size && start + run < len;
            end =
                if is_across { len.min(start + size) } else { start + if run < size { run } else { run - run % size } };
            let hash = expected.cursor.hash(here.start).filter(|_| here.start % CHUNK == there.start % CHUNK);
            let is_ignored = overlaps(ignored, here.clone()).next().is_some_and(|part| part == here);
            if !is_across && (is_ignored || hash.is_some() && hash == actual.cursor.hash(there.start)) {
                continue;
            }
            let mut holes = Vec::new();
            for (offset, run) in expected.runs(start..end) {
                let in_piece = |byte: u64| (offset - start + byte - run.start) as usize;
                holes.extend(overlaps(ignored, run.clone()).map(|hole| in_piece(hole.start)..in_piece(hole.end)));
            }
            let (expected, mut actual) = (expected.read(start..end)?, actual.read(start..end)?);
            for hole in holes {
                actual.to_mut()[hole.clone()].copy_from_slice(&expected[hole]);
            }
            if expected != actual {
                let new = || Comparer::new(reading, shape.clone(), self.tolerance);
                comparer.get_or_insert_with(new).feed(start, &expected, &actual);
            }
        }
        Ok(comparer.as_ref().and_then(|comparer| comparer.finish(len)))
    }
}

/// The rows of a span, as if there were nothing between them.
struct Packed<'a> {
    cursor: Cursor<'a>,
    span: Span,
    len: u64,
}

impl<'a> Packed<'a> {
    fn new(side: Side<'a>, span: Span) -> Result<Self> {
        Ok(Self { cursor: Cursor::new(side)?, span, len: span.size() })
    }

    /// The bytes of the region from this offset in the contents to the end of their row or chunk.
    fn run(&self, offset: u64) -> Range<u64> {
        let Span { offset: origin, extent: [width, height, _], pitches } = self.span;
        let (column, row) = (offset % width, offset / width);
        let start = origin + row / height * pitches[1] + row % height * pitches[0] + column;
        start..start + (width - column).min(CHUNK - start % CHUNK)
    }

    /// The runs that make up a range of the contents, each with its offset in them.
    fn runs(&self, range: Range<u64>) -> Vec<(u64, Range<u64>)> {
        let (mut runs, mut offset) = (Vec::new(), range.start);
        while offset < range.end {
            let run = self.run(offset);
            let len = (run.end - run.start).min(range.end - offset);
            runs.push((offset, run.start..run.start + len));
            offset += len;
        }
        runs
    }

    fn read(&mut self, range: Range<u64>) -> Result<Cow<'_, [u8]>> {
        let mut joined = Vec::new();
        match &self.runs(range)[..] {
            [(_, only)] => return Ok(self.cursor.read(only.clone())?.into()),
            several => several
                .iter()
                .try_for_each(|(_, run)| self.cursor.read(run.clone()).map(|bytes| joined.extend(bytes)))?,
        }
        Ok(joined.into())
    }
}
