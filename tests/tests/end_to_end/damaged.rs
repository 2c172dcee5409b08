//! Real traces, cut, overwritten and forged, give each command its sound part or an error.
//! `CLINTERCEPT_FUZZ=N` tries N times as many.

use std::ops::Range;
use std::time::Duration;
use std::{env, fs};

use clintercept_tests::Driver::Pocl;
use clintercept_tests::{Ran, Recording, Sandbox, product};
use fastrand::Rng;
use serde_json::{Value, from_value, json, to_value};
use trace_format::model::{DispatchId, Record};
use trace_format::{Ending, Trace};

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
const REPLAYERS: [&str; 3] = [
    "trace.bin --timeout 2 --save out/a.bin --html out/a.html",
    "bench trace.bin --kernel 0 --timeout 2",
    "explain trace.bin --kernel 0 --timeout 2",
];

fn seeds(count: u64) -> Range<u64> {
    0..count * env::var("CLINTERCEPT_FUZZ").map_or(1, |times| times.parse().expect("CLINTERCEPT_FUZZ is a number"))
}

/// Runs a command with its memory and time capped. It may say anything, but must end in good order.
fn capped(sandbox: &Sandbox, command: &str, case: &str) -> Ran {
    let _ = fs::remove_dir_all(sandbox.path("out"));
    fs::create_dir(sandbox.path("out")).unwrap();
    let replays = !READERS.contains(&command);
    let cap = format!("ulimit -d {}; exec \"$@\"", if replays { 4 << 20 } else { 512 << 10 });
    let run = sandbox.command("sh").args(["-c", &cap, case]).args([&product().clreplay]).args(command.split(' '));
    let ran =
        if replays { run } else { run.env("OCL_ICD_VENDORS", sandbox.path("out")).limit(Duration::from_secs(30)) };
    let ran = ran.run();
    let said = ran.stdout.clone() + &ran.stderr;
    let is_orderly = match ran.status.code() {
        Some(0 | 1 | 3) => true,
        Some(2) => ran.stderr.contains("clreplay: "),
        _ => false,
    };
    assert!(is_orderly && !said.contains("panicked") && !said.contains("memory allocation of"), "{ran}");
    ran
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

/// Hands `test` a sandbox for each seed, with a spoilt golden trace and its sound original.
fn for_each_spoilt(seeds: Range<u64>, test: impl Fn(&Sandbox, &str, u64)) {
    let originals = GOLDEN.map(|(name, driver, _)| {
        let (sandbox, sound) = (Sandbox::new(driver), fs::read(golden::path(name)).unwrap());
        sandbox.write("sound.bin", &sound);
        (name, sandbox, sound, Forgery::of(&golden::path(name)))
    });
    for seed in seeds {
        let random = &mut Rng::with_seed(seed);
        let (name, sandbox, sound, forgery) = &originals[random.usize(..originals.len())];
        let spoilt = if random.u8(..5) == 0 { damage(sound.clone(), random) } else { forge(forgery.clone(), random) };
        sandbox.write("trace.bin", spoilt);
        test(sandbox, &format!("{name}, seed {seed}"), seed);
    }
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

#[test]
fn every_truncation_of_a_real_trace_has_no_fault_but_the_cut() {
    let (sandbox, whole) = (Sandbox::new(Pocl), fs::read(golden::path("recipes-linked")).unwrap());
    sandbox.write("trace.bin", &whole);
    let file = fs::File::options().write(true).open(sandbox.path("trace.bin")).unwrap();
    // Within a run of zeros, one cut is like another.
    for len in
        (24..whole.len()).rev().filter(|&len| whole[len - 16..whole.len().min(len + 8)].iter().any(|&byte| byte != 0))
    {
        file.set_len(len as u64).unwrap();
        let trace = Trace::open(&sandbox.path("trace.bin")).unwrap();
        assert!(!matches!(trace.ending(), Ending::Damaged { .. }), "cut at {len}");
        assert_eq!(read_through(&trace), 0, "cut at {len}");
    }
}

#[test]
fn the_reader_survives() {
    let faulty = std::cell::Cell::new(0);
    for_each_spoilt(seeds(3000), |sandbox, _, _| {
        let is_faulty = Trace::open(&sandbox.path("trace.bin")).map_or(true, |trace| read_through(&trace) > 0);
        faulty.set(faulty.get() + u64::from(is_faulty));
    });
    assert!((100..seeds(2000).end).contains(&faulty.get()), "{faulty:?} traces have faults");
}

#[test]
fn commands_that_read_survive() {
    for_each_spoilt(seeds(200), |sandbox, case, _| {
        READERS.iter().for_each(|command| drop(capped(sandbox, command, case)))
    });
}

#[test]
fn commands_that_replay_survive() {
    for_each_spoilt(seeds(18), |sandbox, case, seed| drop(capped(sandbox, REPLAYERS[seed as usize % 3], case)));
}

#[test]
fn damage_never_makes_different_results_identical() {
    let record = |value: u8| {
        let origin = Sandbox::new(Pocl);
        origin.write("kernel.cl", format!("kernel void k(global int *data) {{ data[1] = {value}; }}"));
        Recording::take(&origin, "trace.bin", origin.app("verdicts from_file").under_layer().run().exits(0)).sandbox
    };
    let (sandbox, other) = (record(1), record(2));
    sandbox.write("sound.bin", other.read("trace.bin"));
    sandbox.write("other.cl", "kernel void k(global int *data) { data[1] = 2; }");
    let sound = sandbox.read("trace.bin");
    let verdicts = |command, seed| capped(&sandbox, command, &format!("seed {seed}")).column("verdict");
    let (diff, replay) = ("diff sound.bin trace.bin --json", "trace.bin --source other.cl --json");
    assert_eq!([verdicts(diff, 0), verdicts(replay, 0)], [["differs"]; 2]);
    for seed in seeds(300) {
        sandbox.write("trace.bin", damage(sound.clone(), &mut Rng::with_seed(seed)));
        for command in if seed % 20 == 0 { vec![diff, replay] } else { vec![diff] } {
            assert!(!verdicts(command, seed).contains(&"identical".into()), "{command}, seed {seed}");
        }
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
