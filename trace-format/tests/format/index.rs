//! Lookups must give what a scan of the records gives, wherever the checkpoints lie.

use proptest::collection::btree_set;
use proptest::prelude::*;
use trace_format::model::{Context, Dispatch, DispatchId, Fact, Id, ObjectId, Outcome, Phase, Plan, Queue, Record};
use trace_format::{State, Trace};

use crate::recording::{Recording, dispatch, recorded};
use crate::seeded;

fn context(number: u64) -> Context {
    Context { devices: Vec::new(), device_type: Some(number) }
}

fn scanned_dispatches(trace: &Trace) -> Vec<Dispatch> {
    let dispatch = |record| if let Record::Dispatch(dispatch) = record { Some(dispatch) } else { None };
    let mut found: Vec<_> = trace.records().map(Result::unwrap).filter_map(dispatch).collect();
    found.sort_by_key(|dispatch| dispatch.id);
    found
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn lookups_agree_with_a_scan(
        // With gaps and out of order, as threads write them.
        numbers in btree_set(0..100u64, 0..40).prop_map(Vec::from_iter).prop_shuffle(),
        checkpoints in btree_set(0..40usize, 0..6),
        (first, last) in (0..100u64, 0..100u64),
    ) {
        let recording = Recording::new();
        for (position, &number) in numbers.iter().enumerate() {
            recording.add(Record::Dispatch(dispatch(number, &[], Plan::default())));
            recording.add(Record::Fact(Fact::Gap(number.to_string())));
            recording.add(Record::Created(ObjectId(number), context(number).into()));
            recording.snapshot(number, Phase::Pre, &[]);
            if checkpoints.contains(&position) {
                recording.finish().unwrap();
            }
            recording.add(Record::Outcome(DispatchId(number), Outcome::Failed(number as i32)));
        }
        let trace = recording.open();
        let scanned = scanned_dispatches(&trace);
        prop_assert_eq!((scanned.len(), trace.dispatch_count() as usize), (numbers.len(), numbers.len()));
        prop_assert_eq!(trace.dispatch_span(), scanned.first().zip(scanned.last()).map(|(low, high)| low.id..=high.id));
        for range in [DispatchId::ALL, DispatchId(first)..=DispatchId(last)] {
            let found: Vec<_> = trace.dispatches(range.clone()).unwrap().map(Result::unwrap).collect();
            prop_assert!(found.iter().eq(scanned.iter().filter(|dispatch| range.contains(&dispatch.id))));
        }
        prop_assert_eq!(trace.facts(), numbers.iter().map(|number| Fact::Gap(number.to_string())).collect::<Vec<_>>());
        let objects = scanned.iter().map(|dispatch| (Id::new(dispatch.id.0), context(dispatch.id.0)));
        prop_assert_eq!(trace.all::<Context>().unwrap(), objects.collect::<Vec<_>>());
        for &number in &numbers {
            let found = recorded(&trace, number);
            prop_assert_eq!((found.state, found.failure), (State::Unfinished, Some(number as i32)));
            prop_assert_eq!(&*trace.get(Id::<Context>::new(number)).unwrap(), &context(number));
        }
    }
}

#[test]
fn a_long_run_that_is_never_finished_is_indexed_as_it_goes() {
    const COUNT: u64 = 70_000;
    let recording = Recording::new();
    (0..COUNT).for_each(|number| recording.add(Record::Dispatch(dispatch(number, &[], Plan::default()))));
    // A scan would stop at this damage to the first record; an index goes past it.
    std::os::unix::fs::FileExt::write_all_at(recording.file.as_file(), &[0xff], 40).unwrap();
    let trace = recording.open();
    assert_eq!(trace.dispatch_count(), COUNT);
    assert!(trace.dispatch(DispatchId(0)).is_err());
    for number in [1, 32_767, 32_768, 65_535, 65_536, COUNT - 1] {
        assert_eq!(trace.dispatch(DispatchId(number)).unwrap().unwrap().ordinal, number);
    }
    assert_eq!(trace.dispatch(DispatchId(COUNT)).unwrap(), None);
}

#[test]
fn a_damaged_table_gives_way_to_a_scan_and_is_still_reported() {
    let recording = Recording::new();
    for number in 0..4 {
        recording.add(Record::Dispatch(dispatch(number, &[], Plan::default())));
        if number < 3 {
            recording.finish().unwrap();
        }
    }
    // The last table ends the file.
    std::os::unix::fs::FileExt::write_all_at(recording.file.as_file(), &[0xff], recording.size() - 1).unwrap();
    let (trace, mut faults) = (recording.open(), Vec::new());
    let found = trace.dispatches(DispatchId::ALL).unwrap().map(|dispatch| dispatch.unwrap().id.0);
    assert_eq!(found.collect::<Vec<_>>(), [0, 1, 2, 3]);
    trace.verify(|_, fault| faults.push(fault.to_string()));
    assert!(matches!(&faults[..], [fault] if fault.contains("the index at byte")), "{faults:?}");
}

#[test]
fn an_object_that_is_absent_or_of_another_kind_is_an_error() {
    let recording = Recording::new();
    recording.add(Record::Created(ObjectId(1), context(1).into()));
    let trace = recording.open();
    let problem = |id| trace.get(Id::<Queue>::new(id)).unwrap_err().to_string();
    assert_eq!(problem(2), "the trace is damaged: it lacks queue 2");
    assert_eq!(problem(1), "the trace is damaged: it lacks queue 1");
    trace.get(Id::<Context>::new(1)).unwrap();
    assert_eq!(problem(1), "the trace is damaged: it lacks queue 1", "also once it is cached");
}
