//! Real traces, overwritten and forged, give each command its sound part or an error.
//! `CLINTERCEPT_FUZZ=N` tries N times as many.

use std::ops::Range;
use std::{env, fs};

use clintercept_tests::Allowance::{Reading, Replaying};
use clintercept_tests::Driver::Pocl;
use clintercept_tests::{Ran, Recording, Sandbox};
use fastrand::Rng;
use rstest::rstest;
use serde_json::{Value, from_value, json, to_value};
use trace_format::Trace;
use trace_format::model::{DispatchId, Record};

use crate::forgery::Forgery;
use crate::golden::{self, GOLDEN};

/// These get no driver, and so no worker.
pub const READERS: [&str; 17] = [
    "list trace.bin",
    "show trace.bin --kernel 0- --types",
    "show trace.bin --kernel 0 --source",
    "dump trace.bin --kernel 0 --arg 0 --pre",
    "dump trace.bin --kernel 0 --arg 0 --post -o out/a.npy",
    "dump trace.bin --kernel 0 --arg 0 --pre --width 1 -o out/a.png",
    "diff trace.bin sound.bin --html out/a.html --junit out/a.xml",
    "diff sound.bin trace.bin --json",
    "check trace.bin",
    "calls trace.bin",
    "calls trace.bin --json",
    "stats trace.bin",
    "devices trace.bin",
    "export trace.bin --to trace -o out/a.bin",
    "export trace.bin --to c -o out/c",
    "export trace.bin --to python -o out/python",
    "export trace.bin --to perfetto -o out/a.json",
];
pub const REPLAY: &str = "trace.bin --timeout 2 --json --save out/a.bin --html out/a.html";
pub const BENCH: &str = "bench trace.bin --kernel 0 --timeout 2 --runs 2";
/// The traces that one process is given.
pub const BATCH: usize = 100;

/// How many times the usual number of cases to try.
pub fn effort() -> u64 {
    env::var("CLINTERCEPT_FUZZ").map_or(1, |times| times.parse().expect("CLINTERCEPT_FUZZ is a number"))
}

fn seeds(count: u64) -> Range<u64> {
    0..count * effort()
}

/// A cut, a flipped bit or an overwritten stretch, at a byte that holds something.
fn damage(mut bytes: Vec<u8>, random: &mut Rng) -> Vec<u8> {
    let at = std::iter::repeat_with(|| random.usize(..bytes.len())).find(|&at| bytes[at] != 0).unwrap();
    let stretch = at..bytes.len().min(at + random.usize(1..64));
    match random.u8(..4) {
        0 => bytes.truncate(at),
        1 => bytes[at] ^= 1 << random.u8(..8),
        2 => bytes[stretch].fill(0),
        _ => random.fill(&mut bytes[stretch]),
    }
    bytes
}

/// Changes, drops, repeats or moves a few records.
fn forge(mut forgery: Forgery, random: &mut Rng) -> Vec<u8> {
    let records = &mut forgery.records;
    for _ in 0..random.usize(1..4) {
        // Most records are calls, and most of what commands do depends on the others.
        let mut picks = std::iter::repeat_with(|| random.usize(..records.len())).take(6);
        let is_central =
            |&at: &usize| matches!(records[at], Record::Dispatch(_) | Record::Created(..) | Record::Write(_));
        let at = picks.find(is_central).unwrap_or_else(|| random.usize(..records.len()));
        match random.u8(..16) {
            0 => drop(records.remove(at)),
            1 => records.insert(random.usize(..records.len()), records[at].clone()),
            2 => {
                let other = random.usize(..records.len());
                records.swap(at, other);
            }
            _ => {
                let changed = |_| {
                    let mut value = to_value(&records[at]).unwrap();
                    change(&mut value, random);
                    from_value(value).ok().filter(|changed| *changed != records[at])
                };
                records[at] = (0..20).find_map(changed).unwrap_or_else(|| records[at].clone());
            }
        }
    }
    forgery.bytes()
}

fn change(value: &mut Value, random: &mut Rng) {
    match value {
        Value::Object(_) if random.u8(..24) == 0 => *value = Value::Null,
        Value::Object(fields) => {
            let field = random.usize(..fields.len());
            change(fields.values_mut().nth(field).unwrap(), random);
        }
        Value::Array(items) if items.is_empty() => items.push(json!(random.u8(..16))),
        Value::Array(items) => match (random.u8(..8), random.usize(..items.len())) {
            (0, at) => items.truncate(at),
            (1, at) => items.push(items[at].clone()),
            (_, at) => change(&mut items[at], random),
        },
        Value::Number(number) => {
            let (old, power) = (number.as_u64().unwrap_or_default(), 1u64 << random.u8(..64));
            let near = [old.wrapping_add(1), old.wrapping_sub(1), old / 2, old.wrapping_mul(2), random.u64(..16)];
            let far = [0, power, power - 1, u32::MAX.into(), u64::MAX];
            *value = json!(random.choice([near, far].concat()));
        }
        Value::Bool(truth) => *truth ^= true,
        Value::String(text) => {
            *text = random.choice(["", "é", "float3*", "Post", "Pre", "Null", "Unset"]).unwrap().into()
        }
        Value::Null => *value = json!(random.choice([json!(1), json!(9), json!([0]), json!([1, 2, 3, 4])])),
    }
}

/// Hands `test` batches of spoilt copies of a golden trace, and a sandbox with the sound original.
fn for_each_spoilt(golden: usize, seeds: Range<u64>, mut test: impl FnMut(&Sandbox, &[(String, Vec<u8>)])) {
    let (name, driver, _) = GOLDEN[golden];
    let (sandbox, sound) = (Sandbox::new(driver), fs::read(golden::path(name)).unwrap());
    sandbox.write("sound.bin", &sound);
    let forgery = Forgery::of(&golden::path(name));
    let spoil = |seed: &u64| {
        let random = &mut Rng::with_seed(seed * GOLDEN.len() as u64 + golden as u64);
        let spoilt = if random.u8(..5) == 0 { damage(sound.clone(), random) } else { forge(forgery.clone(), random) };
        (format!("{name}, seed {seed}"), spoilt)
    };
    for seeds in Vec::from_iter(seeds).chunks(BATCH) {
        test(&sandbox, &Vec::from_iter(seeds.iter().map(spoil)));
    }
}

/// Every other golden trace, so that two tests share the work.
pub fn half_of_golden(half: usize) -> impl Iterator<Item = usize> {
    (half..GOLDEN.len()).step_by(2)
}

/// Reads all that there is, and gives the number of faults.
fn read_through(trace: &Trace) -> usize {
    let mut faults = trace.steps().filter(Result::is_err).count();
    trace.verify(|_, _| faults += 1);
    for dispatch in trace.dispatches(DispatchId::ALL).into_iter().flatten() {
        let Ok(recorded) = dispatch.and_then(|dispatch| trace.recorded(dispatch)) else { continue };
        faults += recorded.pre.iter().chain(&recorded.post).flatten().filter(|part| trace.read(part).is_err()).count();
    }
    faults
}

#[rstest]
fn the_reader_and_the_commands_that_read_survive(#[values(0, 1)] half: usize) {
    for golden in half_of_golden(half) {
        let (seeds, mut faulty) = (seeds(240), 0);
        for_each_spoilt(golden, seeds.clone(), |sandbox, traces| {
            sandbox.batch(traces, &READERS, Reading);
            for (_, bytes) in traces {
                sandbox.write("trace.bin", bytes);
                faulty +=
                    u64::from(Trace::open(&sandbox.path("trace.bin")).map_or(true, |trace| read_through(&trace) > 0));
            }
        });
        // Most must get past the checksums, or the commands would have nothing to work on.
        assert!((1..seeds.end * 2 / 3).contains(&faulty), "{faulty} copies of {} have faults", GOLDEN[golden].0);
    }
}

#[rstest]
#[case::replay(REPLAY, 12)]
#[case::bench(BENCH, 5)]
#[case::explain("explain trace.bin --kernel 0 --timeout 2", 2)]
fn commands_that_replay_survive(#[case] command: &str, #[case] count: u64) {
    for golden in (0..GOLDEN.len()).filter(|&golden| !GOLDEN[golden].2.is_empty()) {
        for_each_spoilt(golden, seeds(count), |sandbox, traces| drop(sandbox.batch(traces, &[command], Replaying)));
    }
}

/// A trace, and commands that set it against a run of which each dispatch has another result.
pub struct Rivals {
    pub sandbox: Sandbox,
    pub sound: Vec<u8>,
}

impl Rivals {
    pub const DIFF: &str = "diff other.bin trace.bin --json";
    pub const REPLAY: &str = "trace.bin --source other.cl --json";

    pub fn record() -> Self {
        let source = |value: u8| format!("kernel void k(global int *data) {{ data[1] = {value}; }}");
        let record = |value| {
            let origin = Sandbox::new(Pocl);
            origin.write("kernel.cl", source(value));
            Recording::take(&origin, "trace.bin", origin.app("verdicts from_file").under_layer().run().exits(0)).sandbox
        };
        let sandbox = record(1);
        sandbox.write("other.bin", record(2).read("trace.bin"));
        sandbox.write("other.cl", source(2));
        for command in [Self::DIFF, Self::REPLAY] {
            sandbox.clreplay(command).run().exits(1).has("verdict", &["differs"]);
        }
        Self { sound: sandbox.read("trace.bin"), sandbox }
    }

    pub fn assert_no_agreement(ran: &Ran) {
        assert!(!ran.column("verdict").contains(&"identical".into()) && !ran.status.success(), "{ran}");
    }
}

#[test]
fn damage_never_makes_different_results_identical() {
    let Rivals { sandbox, sound } = Rivals::record();
    let spoil = |seed: &u64| (format!("seed {seed}"), damage(sound.clone(), &mut Rng::with_seed(*seed)));
    for seeds in Vec::from_iter(seeds(1000)).chunks(BATCH) {
        let traces = Vec::from_iter(seeds.iter().map(spoil));
        let diffs = sandbox.batch(&traces, &[Rivals::DIFF], Reading);
        let replays = sandbox.batch(&traces[..3], &[Rivals::REPLAY], Replaying);
        diffs.iter().chain(&replays).flatten().for_each(Rivals::assert_no_agreement);
    }
}

#[test]
fn a_newer_version_and_a_size_past_a_limit_are_named() {
    let (sandbox, mut forgery) = (Sandbox::new(Pocl), Forgery::of(&golden::path("recipes-linked")));
    let mut newer = forgery.bytes();
    newer[8] += 1;
    sandbox.write("newer.bin", newer);
    sandbox.clreplay("list newer.bin").run().exits(2).says("format version 2, which is newer");
    for record in &mut forgery.records {
        if let Record::Dispatch(dispatch) = record {
            dispatch.arena[0].len = 1 << 60;
        }
    }
    sandbox.write("large.bin", forgery.bytes());
    sandbox.clreplay("list large.bin").run().exits(2).says("damaged");
    sandbox.clreplay("check large.bin").run().exits(1).prints("past the limit");
}
