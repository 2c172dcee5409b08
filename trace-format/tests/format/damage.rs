//! A cut-off or damaged file gives its sound part or an error: never a panic, and never wrong bytes.

use std::os::unix::fs::FileExt;

use proptest::collection::vec;
use proptest::prelude::*;
use tempfile::NamedTempFile;
use trace_format::model::{DispatchId, Fact, ObjectId, Phase, Plan, Record, StandIn};
use trace_format::{CHUNK_SIZE, Ending, Error, Result, State, Trace};

use crate::recording::{Recording, dispatch, noise, sparse};
use crate::seeded;

const HEADER: usize = 24;

/// A chain of dispatches, each of which turns one version of some memory into the next.
struct Sample {
    recording: Recording,
    versions: Vec<Vec<u8>>,
    records: Vec<Record>,
}

/// How much of a sample could be read.
#[derive(Debug, PartialEq)]
struct Found {
    ending: Ending,
    records: usize,
    complete: usize,
    errors: usize,
    /// What `Trace::verify` reports.
    faults: usize,
}

impl Sample {
    fn new(versions: Vec<Vec<u8>>, indexed: bool) -> Self {
        let recording = Recording::new();
        for (pair, number) in versions.windows(2).zip(0..) {
            let stand_in =
                (number % 2 == 1).then(|| StandIn { dispatch: DispatchId(number - 1), regions: [Some(0)][..].into() });
            let measured = stand_in.is_none();
            recording.add(Record::Dispatch(dispatch(number, &[pair[0].len()], Plan { stand_in, ..Plan::default() })));
            if measured {
                recording.snapshot(number, Phase::Pre, &[&pair[0]]);
            }
            recording.snapshot(number, Phase::Post, &[&pair[1]]);
            recording.add(Record::Retained(ObjectId(number)));
            if number == 1 {
                // Moves the journal to a second segment.
                recording.add(Record::Fact(Fact::Gap("x".repeat(16 << 10))));
                if indexed {
                    recording.finish().unwrap();
                }
            }
        }
        recording.add(Record::Fact(Fact::Exited { size: recording.size() }));
        if indexed {
            recording.finish().unwrap();
        }
        let records = recording.open().records().map(Result::unwrap).collect();
        Self { recording, versions, records }
    }

    /// Half of its chunks are compressed.
    fn small(indexed: bool) -> Self {
        Self::new(
            (0..5).map(|seed| if seed % 2 == 0 { noise(600, seed) } else { sparse(600, seed) }).collect(),
            indexed,
        )
    }

    fn intact(&self) -> Found {
        Found {
            ending: Ending::Whole,
            records: self.records.len(),
            complete: self.versions.len() - 1,
            errors: 0,
            faults: 0,
        }
    }

    /// Reads all that can be read, and panics if any of it differs from what was written.
    fn read(&self) -> Result<Found> {
        let trace = Trace::open(self.recording.file.path())?;
        let records: Vec<_> = trace.records().map_while(Result::ok).collect();
        assert!(self.records.starts_with(&records));
        let errors = trace.records().filter(Result::is_err).count();
        let mut found = Found { ending: trace.ending(), records: records.len(), complete: 0, errors, faults: 0 };
        trace.verify(|_, _| found.faults += 1);
        for number in 0..self.versions.len() - 1 {
            match self.is_complete(&trace, number) {
                Ok(complete) => found.complete += usize::from(complete),
                Err(_) => found.errors += 1,
            }
        }
        Ok(found)
    }

    fn is_complete(&self, trace: &Trace, number: usize) -> Result<bool> {
        let Some(dispatch) = trace.dispatch(DispatchId(number as u64))? else { return Ok(false) };
        assert!(self.records.contains(&Record::Dispatch(dispatch.clone())));
        let recorded = trace.recorded(dispatch)?;
        for (snapshot, expected) in [&recorded.pre, &recorded.post].into_iter().zip(&self.versions[number..]) {
            for contents in snapshot.iter().flatten() {
                assert!(trace.read(contents)? == *expected, "wrong bytes in dispatch {number}");
            }
        }
        Ok(recorded.state == State::Complete)
    }

    /// Damage may do no harm, as in padding. Whatever it does take away must be reported.
    fn check_damage(&self, offset: usize, damage: &[u8]) {
        let (file, mut original) = (self.recording.file.as_file(), damage.to_vec());
        file.read_exact_at(&mut original, offset as u64).unwrap();
        file.write_all_at(damage, offset as u64).unwrap();
        if let Ok(found) = self.read() {
            let reported = found.errors > 0 || found.ending != Ending::Whole;
            assert!(found.errors == 0 || found.faults > 0, "verifying misses {damage:?} at byte {offset}");
            assert!(
                reported || Found { faults: 0, ..found } == self.intact(),
                "{damage:?} at byte {offset} silently leaves {found:?}"
            );
        }
        file.write_all_at(&original, offset as u64).unwrap();
    }

    fn bytes(&self) -> Vec<u8> {
        std::fs::read(self.recording.file.path()).unwrap()
    }

    /// The offsets within 8 bytes of a change in value: the inside of a run of equal bytes is all alike.
    fn telling_offsets(&self) -> Vec<usize> {
        let bytes = self.bytes();
        let uniform = |offset: usize| {
            bytes[offset.saturating_sub(8)..bytes.len().min(offset + 8)].iter().all(|&byte| byte == bytes[offset])
        };
        (0..bytes.len()).filter(|&offset| !uniform(offset)).collect()
    }
}

#[test]
fn every_truncation_keeps_what_is_whole() {
    for indexed in [false, true] {
        let sample = Sample::small(indexed);
        let mut longer = sample.read().unwrap();
        assert_eq!(longer, sample.intact());
        for len in sample.telling_offsets().into_iter().rev().take_while(|&len| len >= HEADER) {
            sample.recording.file.as_file().set_len(len as u64).unwrap();
            let found = sample.read().unwrap();
            assert_eq!((found.errors, found.faults), (0, 0), "cut at {len}");
            assert!(found.records <= longer.records && found.complete <= longer.complete, "cut at {len}");
            assert!(found.records + 1 >= longer.records && found.complete + 1 >= longer.complete, "cut at {len}");
            let lost = found.records < sample.records.len() || found.complete < sample.intact().complete;
            assert!(!lost || found.ending == Ending::CutOff, "cut at {len}: {found:?}");
            longer = found;
        }
        assert_eq!((longer.records, longer.complete), (0, 0));
    }
}

#[test]
fn a_flipped_bit_in_any_byte_is_harmless_or_reported() {
    for indexed in [false, true] {
        let sample = Sample::small(indexed);
        let bytes = sample.bytes();
        for (offset, pick) in sample.telling_offsets().into_iter().zip(noise(bytes.len(), 1)) {
            sample.check_damage(offset, &[bytes[offset] ^ 1 << (pick % 8)]);
        }
    }
}

#[test]
fn overwritten_or_zeroed_stretches_are_harmless_or_reported() {
    for indexed in [false, true] {
        let sample = Sample::small(indexed);
        let (mut offsets, size) = (sample.telling_offsets(), sample.bytes().len());
        // The header stays: without it there is no index.
        offsets.retain(|&offset| offset >= HEADER);
        // With no index, a block whose first word is zeroed looks just like the end of a killed run.
        let damage = prop_oneof![vec(1..=255u8, 1..64), vec(Just(if indexed { 0 } else { 0xff }), 1..64)];
        proptest!(seeded(1000), |(offset in proptest::sample::select(offsets), damage in damage)| {
            sample.check_damage(offset, &damage[..damage.len().min(size - offset)]);
        });
    }
}

#[test]
fn damage_to_a_node_never_gives_wrong_bytes() {
    let recording = Recording::new();
    let zeros = recording.keep(&[0; CHUNK_SIZE]);
    // Leaves room after the nodes, so that a child pointed elsewhere still lies within the file.
    let (start, root, end) = (recording.size(), recording.join(&[zeros; 66]).unwrap(), recording.size());
    recording.keep(&noise(3 * CHUNK_SIZE, 1));
    let (file, bytes) = (recording.file.as_file(), std::fs::read(recording.file.path()).unwrap());
    let (trace, mut errors) = (recording.open(), 0);
    // The last two nodes are the root and the parent of the chunks that are read.
    for offset in (start..end).rev().take(130) {
        for value in 0..4 {
            file.write_all_at(&[value], offset).unwrap();
            match trace.read_range(&root, 64 * CHUNK_SIZE as u64..64 * CHUNK_SIZE as u64 + 64) {
                Ok(read) => assert_eq!(read, [0; 64], "{value} at byte {offset}"),
                Err(_) => errors += 1,
            }
        }
        file.write_all_at(&bytes[offset as usize..][..1], offset).unwrap();
    }
    assert!(errors > 100, "{errors}");
}

#[test]
fn what_is_no_trace_is_refused_by_name() {
    let open = |bytes: &[u8]| {
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        Trace::open(file.path()).err().unwrap()
    };
    let mut trace = Sample::small(true).bytes();
    assert!(matches!(open(b""), Error::Empty));
    assert!(matches!(open(b"\x89PNG\r\n\x1a\n"), Error::Foreign));
    assert!((1..HEADER).all(|len| open(&trace[..len]).to_string().ends_with("it ends inside its header")));
    trace[8] = 200;
    assert!(matches!(open(&trace), Error::Version(200)));
    let folder = tempfile::tempdir().unwrap();
    assert!(matches!(Trace::open(folder.path()), Err(Error::NotAFile)));
    assert!(matches!(Trace::open(&folder.path().join("absent")), Err(Error::Io(_))));
}

#[test]
fn a_trace_that_grows_while_it_is_open_stays_as_it_was() {
    let recording = Recording::new();
    recording.add(Record::Retained(ObjectId(0)));
    let trace = recording.open();
    recording.add(Record::Dispatch(dispatch(0, &[600], Plan::default())));
    recording.snapshot(0, Phase::Pre, &[&noise(600, 1)]);
    recording.finish().unwrap();
    trace.verify(|_, error| panic!("{error}"));
    assert_eq!(trace.records().map(Result::unwrap).last(), Some(Record::Retained(ObjectId(0))));
}
