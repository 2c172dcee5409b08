//! The comparison of a region, read from a trace.

use std::borrow::Cow;

use proptest::collection::vec;
use proptest::prelude::*;
use trace_format::model::*;
use trace_format::{CHUNK_SIZE, Contents, Error, Keep, Trace, Writer};

use super::naive::{self, Summary};
use super::values::{elements, tolerances};
use crate::analysis::argument::Window;
use crate::analysis::compare::{Comparison, Side, Tolerance};
use crate::analysis::element::ElementType;
use crate::analysis::launch::Launch;

const LEN: usize = 2 * CHUNK_SIZE + 5000;

/// A trace with these contents, and a dispatch whose one argument lies in `span` of its one region.
fn record(span: Span, contents: [&[u8]; 2], keep: Keep) -> (Trace, Launch, [Contents; 2]) {
    let file = tempfile::NamedTempFile::new().unwrap();
    let writer = Writer::new(file.reopen().unwrap()).unwrap();
    let (allocation, len) = (Id::new(0), LEN as u64);
    let memory = Memory { context: Id::new(1), kind: MemoryKind::Buffer, flags: 0, size: len, within: None };
    writer.append(&Record::Created(allocation.erased(), memory.into())).unwrap();
    let contents = contents.map(|bytes| writer.store(bytes, keep).unwrap());
    let trace = Trace::open(file.path()).unwrap();
    let dispatch = Dispatch {
        id: DispatchId(0),
        target: None,
        ordinal: 0,
        thread: 0,
        range: NdRange { dimensions: 1, offset: None, global: None, local: None },
        args: vec![Arg::Buffer(allocation)],
        exec_info: ExecInfo::default(),
        arena: vec![Region { allocation, offset: 0, len, host_can_write: false, shares_host_pointer: false }],
        hidden: Vec::new(),
        capture: Capture::NotSelected,
    };
    let mut launch = Launch::new(&trace, dispatch).unwrap();
    launch.arguments[0].window = Some(Window { region: 0, span });
    (trace, launch, contents)
}

/// Offsets, many of them near the end of a chunk.
fn offsets() -> impl Strategy<Value = usize> {
    prop_oneof![0..LEN, CHUNK_SIZE - 20..CHUNK_SIZE + 20, 2 * CHUNK_SIZE - 20..2 * CHUNK_SIZE + 20]
}

fn spans() -> impl Strategy<Value = Span> {
    let rows = |(offset, width, gap): (u64, u64, u64)| {
        Span::rectangle([offset, 0, 0], [width, (LEN as u64 - offset) / (width + gap), 1], [width + gap, 0])
    };
    prop_oneof![
        (0..300u64, 0..300u64).prop_map(|(before, after)| Span::linear(before, LEN as u64 - before - after)),
        (0..300u64, 90..9000u64, 1..900u64).prop_map(rows)
    ]
}

proptest! {
    #![proptest_config(super::cases(100))]

    #[test]
    fn every_byte_counts_once_unless_it_is_ignored_or_padding(
        (element, tolerance, span) in (elements(), tolerances(), spans()),
        changes in vec((offsets(), 1..=255u8), 0..12),
        mut cuts in vec(offsets(), 0..5),
        is_stored: bool,
    ) {
        let expected: Vec<_> = (0..LEN).map(|offset| (offset % 251) as u8).collect();
        let mut actual = expected.clone();
        changes.iter().for_each(|&(offset, bits)| actual[offset] ^= bits);
        cuts.sort();
        let ignored: Vec<_> = cuts.chunks_exact(2).map(|ends| ends[0] as u64..ends[1] as u64).collect();
        let (trace, launch, stored) = record(span, [&expected, &actual], Keep::Bytes);
        let comparison = Comparison { launch: &launch, types: &[element], tolerance };
        let recorded = Side::Stored(&trace, &stored[0]);
        let other = if is_stored { Side::Stored(&trace, &stored[1]) } else { Side::Bytes(&actual) };
        let found = comparison.region(0, recorded, other, &ignored).unwrap();

        let mut settled = Cow::from(&actual);
        comparison.settle_padding(0, recorded, &mut settled).unwrap();
        prop_assert_eq!(comparison.region(0, recorded, other, &[]).unwrap().is_empty(), *settled == expected);

        let restore = |actual: &mut [u8], range: std::ops::Range<u64>| {
            let range = range.start as usize..range.end as usize;
            actual[range.clone()].copy_from_slice(&expected[range]);
        };
        ignored.into_iter().for_each(|range| restore(&mut actual, range));
        let window = Window { region: 0, span };
        let inside = naive::compare(element, tolerance, &window.extract(&expected), &window.extract(&actual));
        span.rows().for_each(|row| restore(&mut actual, row));
        let outside = naive::compare(ElementType::BYTE, tolerance, &expected, &actual);
        let wanted: Vec<_> = [(Some(0), inside), (None, outside)].into_iter().filter_map(|(arg, summary)| Some((arg, summary?))).collect();
        prop_assert_eq!(found.into_iter().map(|found| (found.arg, Summary::from(found))).collect::<Vec<_>>(), wanted);
    }
}

#[test]
fn chunks_that_are_equal_or_ignored_are_never_read() {
    let (expected, mut actual) = (vec![1; LEN], vec![1; LEN]);
    actual[CHUNK_SIZE + 7] = 2;
    let (trace, launch, stored) = record(Span::linear(0, LEN as u64), [&expected, &actual], Keep::Hashes);
    let comparison = Comparison { launch: &launch, types: &[ElementType::BYTE], tolerance: Tolerance::default() };
    let [expected, actual] = stored.each_ref().map(|contents| Side::Stored(&trace, contents));
    let second_chunk = CHUNK_SIZE as u64..2 * CHUNK_SIZE as u64;
    assert_eq!(comparison.region(0, expected, actual, &[second_chunk]).unwrap(), []);
    assert!(matches!(comparison.region(0, expected, actual, &[]), Err(Error::OnlyHashed)));
}
