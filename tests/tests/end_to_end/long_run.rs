use std::time::Duration;

use clintercept_tests::Driver::Pocl;
use clintercept_tests::Sandbox;
use trace_format::Trace;
use trace_format::model::{Phase, Record};

const THREADS: usize = 8;
const DISPATCHES: usize = 1_000_000;
/// A leak of one small allocation for each dispatch comes to more.
const MOST_GROWTH: u64 = 12 << 20;

#[test]
fn a_million_dispatches_from_eight_threads_take_flat_memory_and_keep_their_numbers() {
    let sandbox = Sandbox::new(Pocl);
    let app = sandbox.app(&format!("steady churn 0 {} {THREADS}", DISPATCHES / THREADS));
    let app = app.under_layer().limit(Duration::from_secs(1200)).run().exits(0);
    let app = app.says(&format!("{DISPATCHES} dispatches"));
    assert_eq!(app.stderr.lines().count(), 1, "{app}");

    let resident = |line: &str| line.strip_prefix("resident ")?.parse().ok();
    let tenths: Vec<u64> = app.stdout.lines().filter_map(resident).collect();
    assert!(tenths[8] < tenths[1].max(tenths[2]) + MOST_GROWTH, "{app}");

    let (mut dispatches, mut posts) = (vec![0; DISPATCHES], vec![0; DISPATCHES]);
    for record in Trace::open(&sandbox.path("trace.bin")).unwrap().records() {
        match record.unwrap() {
            Record::Dispatch(dispatch) if dispatch.ordinal == dispatch.id.0 => dispatches[dispatch.id.0 as usize] += 1,
            Record::Snapshot(post) if post.phase == Phase::Post => posts[post.dispatch.0 as usize] += 1,
            _ => {}
        }
    }
    assert_eq!((0..DISPATCHES).find(|&number| (dispatches[number], posts[number]) != (1, 1)), None);
    let last = format!("trace.bin --json --kernel {}-", DISPATCHES - 500);
    sandbox.clreplay(&last).run().has("verdict", &["identical"; 500]).exits(0);
}
