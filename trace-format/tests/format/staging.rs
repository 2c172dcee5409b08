//! A slot that is still held stands for a process that was killed with it in use.

use proptest::collection::vec;
use proptest::prelude::*;
use trace_format::model::{DispatchId, Fact, ObjectId, Outcome, Phase, Plan, Record};
use trace_format::{CHUNK_SIZE, Doubt, Hash, Slot, State};

use crate::recording::{Recording, commit, dispatch, noise, read_all, recorded};
use crate::seeded;

/// Records a dispatch whose snapshots wait in slots, not yet committed.
fn staged(recording: &Recording, number: u64, pre: &[u8], post: &[u8]) -> [Slot; 2] {
    let slots = [recording.stage(number, Phase::Pre, &[pre]), recording.stage(number, Phase::Post, &[post])];
    let plan = Plan { stand_in: None, pre_slot: Some(slots[0].offset()), post_slot: Some(slots[1].offset()) };
    recording.add(Record::Dispatch(dispatch(number, &[pre.len()], plan)));
    slots
}

fn state(recording: &Recording, number: u64) -> State {
    recorded(&recording.open(), number).state
}

#[test]
fn each_commit_mark_moves_a_dispatch_on() {
    let recording = Recording::new();
    let [pre, post] = staged(&recording, 0, b"before", b"after!");
    assert!(pre.committed().is_none());
    assert_eq!(state(&recording, 0), State::NotStarted);
    commit(&pre);
    assert_eq!(state(&recording, 0), State::Unfinished);
    commit(&post);
    let trace = recording.open();
    let found = recorded(&trace, 0);
    assert_eq!((found.state, found.doubt), (State::Complete, None));
    assert_eq!([read_all(&trace, &found.pre), read_all(&trace, &found.post)], [[b"before"], [b"after!"]]);
}

#[test]
fn a_reused_slot_is_not_taken_for_its_earlier_owner() {
    let recording = Recording::new();
    let mut first_offset = None;
    let mut reuses = 0;
    for number in 0..200 {
        let slots = staged(&recording, number, &[number as u8; 1000], &[0; 1000]);
        reuses += u32::from(first_offset == Some(slots[0].offset()));
        first_offset.get_or_insert(slots[0].offset());
        assert_eq!(state(&recording, number), State::NotStarted, "an old mark must not count");
        slots.iter().for_each(commit);
        assert!(number == 0 || state(&recording, 0) == State::NotStarted);
    }
    assert!(reuses > 0 && recording.size() < 200 * 1000);
}

#[test]
fn a_slot_that_is_overwritten_under_a_reader_gives_an_error() {
    for len in [100, 3 * CHUNK_SIZE] {
        let recording = Recording::new();
        let [pre, _post] = staged(&recording, 0, &noise(len, 1), &noise(len, 2));
        commit(&pre);
        let trace = recording.open();
        let contents = recorded(&trace, 0).pre.unwrap()[0];
        // SAFETY: the region has more than one byte.
        unsafe { *pre.region(0) ^= 1 };
        assert!(trace.read(&contents).is_err(), "{len} bytes");
    }
}

#[test]
fn a_stored_snapshot_wins_over_its_slot() {
    let recording = Recording::new();
    let [pre, _post] = staged(&recording, 0, b"staged", b"staged");
    commit(&pre);
    recording.snapshot(0, Phase::Pre, &[b"stored"]);
    let trace = recording.open();
    assert_eq!(read_all(&trace, &recorded(&trace, 0).pre), [b"stored"]);
}

#[test]
fn marks_are_not_trusted_after_a_failure() {
    let failures = [
        (Record::Fact(Fact::UserEventFailed { status: -1 }), State::NotStarted),
        (Record::Outcome(DispatchId(0), Outcome::Failed(-5)), State::Unfinished),
    ];
    for (failure, expected) in failures {
        let recording = Recording::new();
        let slots = staged(&recording, 0, b"a", b"b");
        slots.iter().for_each(commit);
        recording.add(failure);
        assert_eq!(state(&recording, 0), expected);
    }
}

#[test]
fn a_recovered_post_is_doubted_if_its_memory_was_ever_used_out_of_order() {
    let recording = Recording::new();
    let slots = staged(&recording, 0, b"a", b"b");
    slots.iter().for_each(commit);
    recording.add(Record::Unordered(ObjectId(0)));
    assert_eq!(recorded(&recording.open(), 0).doubt, Some(Doubt::UnorderedCommands(0)));
}

#[test]
fn finishing_wipes_idle_slots_and_spares_those_in_use() {
    let recording = Recording::new();
    let held = recording.stage(0, Phase::Pre, &[b"still needed"]);
    drop(recording.stage(1, Phase::Pre, &[&b"the app's data".repeat(10_000)]));
    recording.finish().unwrap();
    let file = std::fs::read(recording.file.path()).unwrap();
    let holds = |text: &[u8]| file.windows(text.len()).any(|window| window == text);
    assert!(holds(b"still needed") && !holds(b"the app's data"));
    drop(held);
}

#[test]
fn past_the_budget_only_small_slots_are_given() {
    let recording = Recording::new();
    let slot = |len| recording.slot(DispatchId(0), Phase::Pre, std::iter::once(len), 0).unwrap();
    assert!(slot(8 << 20).is_none() && slot(4096).is_some());
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn slots_in_use_together_are_all_recovered(arenas in vec(vec(prop_oneof![0..300usize, 0..3 * CHUNK_SIZE], 0..4), 1..6)) {
        let recording = Recording::new();
        let bytes = |number: u64, lens: &[usize]| -> Vec<_> {
            lens.iter().zip(number * 4..).map(|(&len, seed)| noise(len, seed)).collect()
        };
        let mut slots = Vec::new();
        for (lens, number) in arenas.iter().zip(0..) {
            let regions = bytes(number, lens);
            let slot = recording.stage(number, Phase::Pre, &regions.iter().map(Vec::as_slice).collect::<Vec<_>>());
            let plan = Plan { pre_slot: Some(slot.offset()), ..Plan::default() };
            recording.add(Record::Dispatch(dispatch(number, lens, plan)));
            commit(&slot);
            slots.push(slot);
        }
        let trace = recording.open();
        for ((lens, slot), number) in arenas.iter().zip(&slots).zip(0..) {
            let (regions, pre) = (bytes(number, lens), recorded(&trace, number).pre);
            prop_assert!(read_all(&trace, &pre) == regions && slot.committed().unwrap().eq(&regions));
            prop_assert!(pre.unwrap().iter().map(|region| region.hash).eq(regions.iter().map(|bytes| Hash::of(bytes))));
        }
    }
}
