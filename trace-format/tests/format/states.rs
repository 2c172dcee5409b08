//! What a dispatch's records add up to.

use trace_format::model::*;
use trace_format::{Doubt, Error, Keep, State};

use crate::recording::{Recording, dispatch, read_all, recorded, snapshot};

fn standing_in(earlier: u64, regions: &[Option<u32>]) -> Plan {
    Plan { stand_in: Some(StandIn { dispatch: DispatchId(earlier), regions: regions.into() }), ..Plan::default() }
}

#[test]
fn the_state_follows_from_the_plan_the_snapshots_and_the_outcome() {
    let planned = || Capture::Snapshots(Plan::default());
    let (full, hashes) = (Some(Keep::Bytes), Some(Keep::Hashes));
    let not_captured = |reason: &str| State::NotCaptured(reason.into());
    let cases = [
        (planned(), full, full, None, State::Complete),
        (planned(), full, None, None, State::Unfinished),
        (planned(), full, None, Some(Outcome::Failed(-5)), State::Unfinished),
        (planned(), None, None, None, State::NotStarted),
        (planned(), hashes, hashes, None, State::HashesOnly),
        (planned(), full, hashes, None, State::HashesOnly),
        (planned(), hashes, full, None, State::HashesOnly),
        (planned(), None, full, None, not_captured("the snapshot of its inputs was lost")),
        (planned(), full, full, Some(Outcome::Lost("disk full".into())), not_captured("disk full")),
        (planned(), full, None, Some(Outcome::Rejected(-54)), State::Rejected(-54)),
        (Capture::NotSelected, None, None, None, State::NotSelected),
        (Capture::NotSelected, None, None, Some(Outcome::Rejected(-54)), State::Rejected(-54)),
        (Capture::Impossible("system SVM".into()), None, None, None, not_captured("system SVM")),
    ];
    for (capture, pre, post, outcome, expected) in cases {
        let recording = Recording::new();
        recording.add(Record::Dispatch(Dispatch { capture, ..dispatch(0, &[1], Plan::default()) }));
        for (phase, keep) in [(Phase::Pre, pre), (Phase::Post, post)] {
            if let Some(keep) = keep {
                recording.add(Record::Snapshot(snapshot(
                    0,
                    phase,
                    vec![recording.store(&[phase as u8], keep).unwrap()],
                )));
            }
        }
        outcome.into_iter().for_each(|outcome| recording.add(Record::Outcome(DispatchId(0), outcome)));
        assert_eq!(recorded(&recording.open(), 0).state, expected);
    }
}

#[test]
fn an_earlier_post_stands_in_for_the_regions_that_were_not_measured() {
    let recording = Recording::new();
    recording.add(Record::Dispatch(dispatch(0, &[1, 2], Plan::default())));
    recording.add(Record::Dispatch(dispatch(1, &[2, 3, 1], standing_in(0, &[Some(1), None, Some(0)]))));
    recording.add(Record::Dispatch(dispatch(2, &[3], standing_in(1, &[Some(1)]))));
    recording.snapshot(1, Phase::Pre, &[b"ccc"]);
    assert_eq!(recorded(&recording.open(), 1).state, State::NotStarted, "the post that it needs is not there yet");
    recording.snapshot(0, Phase::Post, &[b"a", b"bb"]);
    recording.snapshot(1, Phase::Post, &[b"BB", b"CCC", b"A"]);
    let trace = recording.open();
    assert_eq!(read_all(&trace, &recorded(&trace, 1).pre), [&b"bb"[..], b"ccc", b"a"]);
    assert_eq!(read_all(&trace, &recorded(&trace, 2).pre), [b"CCC"]);
}

#[test]
fn a_stand_in_that_points_nowhere_gives_no_inputs() {
    for plan in [standing_in(7, &[Some(0)]), standing_in(0, &[Some(9)]), standing_in(0, &[None])] {
        let recording = Recording::new();
        recording.add(Record::Dispatch(dispatch(0, &[1], Plan::default())));
        recording.snapshot(0, Phase::Post, &[b"a"]);
        recording.add(Record::Dispatch(dispatch(1, &[1], plan)));
        assert_eq!(recorded(&recording.open(), 1).pre, None);
    }
}

#[test]
fn a_snapshot_that_does_not_fit_its_arena_is_damage() {
    for regions in [&[&b"ab"[..]][..], &[], &[b"a", b"b"]] {
        let (recording, dispatch) = (Recording::new(), dispatch(0, &[1], Plan::default()));
        recording.snapshot(0, Phase::Post, regions);
        assert!(matches!(recording.open().recorded(dispatch), Err(Error::Damaged(_))));
    }
}

#[test]
fn a_post_is_doubted_only_where_something_else_could_have_made_it() {
    let pipe = Hidden { state: HiddenState::Pipe(Id::new(9)), previous: None };
    // Allocation 0 stays as it is, and allocation 1 changes.
    let cases = [
        (None, false, None),
        (Some(0), false, None),
        (Some(1), false, Some(Doubt::UnorderedCommands(1))),
        (Some(9), false, Some(Doubt::UnorderedHiddenState)),
        (None, true, Some(Doubt::HostWrites(0))),
    ];
    for (unordered, host_can_write, expected) in cases {
        let recording = Recording::new();
        let mut dispatch = Dispatch { hidden: vec![pipe], ..dispatch(0, &[1, 1], Plan::default()) };
        dispatch.arena[0].host_can_write = host_can_write;
        recording.add(Record::Dispatch(dispatch));
        recording.snapshot(0, Phase::Pre, &[b"a", b"b"]);
        let post = snapshot(0, Phase::Post, vec![recording.keep(b"a"), recording.keep(b"c")]);
        recording.add(Record::Snapshot(Snapshot { unordered: Vec::from_iter(unordered.map(ObjectId)), ..post }));
        assert_eq!(recorded(&recording.open(), 0).doubt, expected);
    }
}
