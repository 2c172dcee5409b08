use proptest::collection::btree_set;
use proptest::prelude::*;
use trace_format::model::{Phase, Plan, Record};
use trace_format::{CHUNK_SIZE, Error, Hash, Keep, State};

use crate::recording::{Recording, dispatch, noise, read_all, recorded, sparse};
use crate::seeded;

/// The bytes under one full node.
const NODE: usize = 64 * CHUNK_SIZE;
/// More than any node takes in the file.
const NODE_COST: u64 = 2500;

#[test]
fn sizes_around_every_boundary_round_trip_under_the_hash_of_their_bytes() {
    let recording = Recording::new();
    let boundaries = [1, 256, CHUNK_SIZE, 2 * CHUNK_SIZE, NODE, NODE + CHUNK_SIZE];
    for source in [noise(2 * NODE, 1), sparse(2 * NODE, 2), vec![0; 2 * NODE]] {
        for len in boundaries.into_iter().flat_map(|boundary| boundary - 1..=boundary + 1) {
            let contents = recording.keep(&source[..len]);
            assert_eq!((contents.len, contents.hash), (len as u64, Hash::of(&source[..len])));
            assert!(contents.is_stored() && recording.open().read(&contents).unwrap() == source[..len], "{len} bytes");
        }
    }
}

#[test]
fn three_levels_of_nodes_keep_each_chunk_in_its_place() {
    let recording = Recording::new();
    let kinds = [1, 2, 3].map(|seed| recording.keep(&noise(CHUNK_SIZE, seed)));
    for count in [4095, 4096, 4097, 4096 + 64, 4096 + 65] {
        let chunks: Vec<_> = noise(count, 4).iter().map(|&pick| kinds[usize::from(pick) % 3]).collect();
        let joined = recording.join(&chunks).unwrap();
        let found = recording.open().chunks(&joined, None).unwrap();
        assert!(found.into_iter().eq((0..).step_by(CHUNK_SIZE).zip(chunks)), "{count} chunks");
    }
}

#[test]
fn hashes_are_xxh3_128() {
    assert_eq!(Hash::of(b"").to_string(), "99aa06d3014798d86001c324468d497f");
}

#[test]
fn equal_chunks_are_stored_once() {
    let recording = Recording::new();
    let empty = recording.size();
    let bytes = noise(2 * CHUNK_SIZE, 1).repeat(40);
    let first = recording.keep(&bytes);
    let size = recording.size();
    assert!(size - empty < 2 * CHUNK_SIZE as u64 + 3 * NODE_COST, "{size}");
    assert_eq!((recording.keep(&bytes), recording.size()), (first, size));
    assert!(recording.open().read(&first).unwrap() == bytes);
}

/// Two threads write, and eight fill a mapping.
#[test]
fn threads_store_what_one_would() {
    let bytes =
        [noise(NODE + NODE / 2, 1), sparse(NODE, 2), noise(CHUNK_SIZE, 3).repeat(100), noise(NODE + 77, 4)].concat();
    let alone = Recording::new();
    alone.keep(&bytes);
    for threads in [2, 8] {
        let (recording, chunks) = (Recording::new(), bytes.chunks(CHUNK_SIZE).collect::<Vec<_>>());
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let stored = pool.install(|| recording.store_chunks_in_parallel(&chunks, Keep::Bytes)).unwrap();
        let contents = recording.join(&stored).unwrap();
        assert_eq!(contents.hash, Hash::of(&bytes));
        assert!(recording.open().read(&contents).unwrap() == bytes, "{threads} threads");
        assert!(recording.size() < alone.size() + 4 * CHUNK_SIZE as u64, "{threads} threads");
    }
}

#[test]
fn mostly_zero_bytes_are_compressed() {
    let recording = Recording::new();
    recording.keep(&sparse(NODE, 1));
    assert!(recording.size() < NODE as u64 / 50, "{}", recording.size());
}

#[test]
fn hashes_only_keeps_the_hash_and_none_of_the_bytes() {
    let recording = Recording::new();
    let (empty, bytes) = (recording.size(), noise(NODE + 5, 1));
    let hashed = [100, CHUNK_SIZE + 1, bytes.len()].map(|len| (len, recording.store(&bytes[..len], Keep::Hashes)));
    assert!(recording.size() - empty < 2 * NODE_COST);
    for (len, contents) in hashed {
        let contents = contents.unwrap();
        assert_eq!((contents.hash, contents.is_stored()), (Hash::of(&bytes[..len]), false));
        assert!(matches!(recording.open().read(&contents), Err(Error::OnlyHashed)));
    }
    let kept = recording.keep(&bytes);
    assert!(recording.open().read(&kept).unwrap() == bytes, "bytes that were once only hashed can still be kept");
}

#[test]
fn contents_with_one_hashed_chunk_are_not_stored_but_the_rest_can_be_read() {
    let recording = Recording::new();
    let mut bytes = noise(3 * CHUNK_SIZE, 1);
    recording.keep(&bytes);
    bytes[2 * CHUNK_SIZE] ^= 1;
    let partial = recording.store(&bytes, Keep::Hashes).unwrap();
    assert!(!partial.is_stored());
    assert_eq!(recording.open().read_range(&partial, 0..100).unwrap(), bytes[..100]);
}

#[test]
fn a_range_outside_the_contents_is_an_error() {
    let recording = Recording::new();
    let contents = recording.keep(b"abc");
    for (start, end) in [(0, 4), (2, 1), (u64::MAX, u64::MAX)] {
        assert!(matches!(recording.open().read_range(&contents, start..end), Err(Error::Damaged(_))));
    }
}

#[test]
fn threads_that_share_a_writer_each_find_their_own_bytes() {
    const THREADS: u64 = 4;
    const DISPATCHES: u64 = 200;
    let recording = Recording::new();
    // Threads race to store the same first chunk, and each has a tail of its own.
    let bytes = |number| [noise(CHUNK_SIZE, number / THREADS), sparse(9000, number)].concat();
    let record = |number| {
        let bytes = bytes(number);
        recording.add(Record::Dispatch(dispatch(number, &[bytes.len()], Plan::default())));
        recording.snapshot(number, Phase::Pre, &[&bytes]);
        recording.snapshot(number, Phase::Post, &[&bytes]);
        if number % 67 == 0 {
            recording.finish().unwrap();
        }
    };
    std::thread::scope(|scope| {
        for first in 0..THREADS {
            scope.spawn(move || (first..DISPATCHES).step_by(THREADS as usize).for_each(record));
        }
    });
    let trace = recording.open();
    assert_eq!(trace.dispatch_count(), DISPATCHES);
    for number in 0..DISPATCHES {
        let found = recorded(&trace, number);
        assert_eq!(found.state, State::Complete);
        assert!(read_all(&trace, &found.post) == [bytes(number)], "dispatch {number}");
    }
}

#[test]
fn any_range_reads_as_that_slice() {
    let recording = Recording::new();
    let bytes = [noise(NODE - CHUNK_SIZE, 1), sparse(3 * CHUNK_SIZE + 7, 2)].concat();
    let (contents, total) = (recording.keep(&bytes), bytes.len());
    let trace = recording.open();
    let position = || (0..5usize, prop_oneof![0..3usize, 0..CHUNK_SIZE]);
    proptest!(seeded(100), |(from in position(), to in position())| {
        let at = |(chunk, past): (usize, usize)| (NODE + chunk * CHUNK_SIZE - 2 * CHUNK_SIZE + past - 1).min(total);
        let (start, end) = (at(from).min(at(to)), at(from).max(at(to)));
        prop_assert!(trace.read_range(&contents, start as u64..end as u64).unwrap() == bytes[start..end]);
    });
}

#[test]
fn a_change_costs_its_chunks_and_is_found_from_the_base() {
    let recording = Recording::new();
    let bytes = noise(NODE + 3 * CHUNK_SIZE + 9, 1);
    let base = recording.keep(&bytes);
    proptest!(seeded(12), |(positions in btree_set(0..bytes.len(), 0..4))| {
        let mut changed = bytes.clone();
        positions.iter().for_each(|&position| changed[position] ^= 1);
        let mut starts: Vec<_> = positions.iter().map(|position| (position - position % CHUNK_SIZE) as u64).collect();
        starts.dedup();
        let size = recording.size();
        let contents = recording.keep(&changed);
        // A chunk may be padded to a page.
        prop_assert!(recording.size() - size <= starts.len() as u64 * (CHUNK_SIZE as u64 + 4096 + 2 * NODE_COST));
        let trace = recording.open();
        let differing = trace.chunks(&contents, Some(&base)).unwrap();
        prop_assert_eq!(differing.iter().map(|(start, _)| *start).collect::<Vec<_>>(), starts);
        for (start, chunk) in differing {
            prop_assert!(*trace.chunk_bytes(&chunk).unwrap() == changed[start as usize..][..chunk.len as usize]);
        }
    });
}

#[test]
fn a_base_of_another_length_hides_no_chunk() {
    let recording = Recording::new();
    let bytes = noise(3 * CHUNK_SIZE, 1);
    let (short, long) = (recording.keep(&bytes[..2 * CHUNK_SIZE]), recording.keep(&bytes));
    assert_eq!(recording.open().chunks(&long, Some(&short)).unwrap().len(), 3);
}
