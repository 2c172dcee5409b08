//! A real trace that is cut at any byte gives each command its sound part.
//!
//! Commands see a trace only through the reader, so of the cuts that it presents alike they are given one.

use std::fs::{self, File};

use clintercept_tests::Allowance::{Reading, Replaying};
use clintercept_tests::Driver::Pocl;
use clintercept_tests::{Ran, Sandbox};
use rstest::rstest;
use serde_json::Value;
use trace_format::model::{DispatchId, Recipe};
use trace_format::{Contents, Ending, State, Trace};

use crate::damaged::{BATCH, BENCH, READERS, REPLAY, Rivals, effort, half_of_golden};
use crate::golden::{self, GOLDEN};

/// All that a cut can change of what the reader gives. The bytes before it stay, so counts stand for records.
#[derive(Debug, PartialEq)]
struct Presented {
    ending: Ending,
    records: usize,
    dispatches: Vec<(State, [Option<Vec<Contents>>; 2])>,
    has_texts: Vec<bool>,
}

/// A copy of a trace, to be cut anywhere.
struct Cutter {
    sandbox: Sandbox,
    whole: Vec<u8>,
}

impl Cutter {
    fn new(whole: Vec<u8>) -> Self {
        Self { sandbox: Sandbox::new(Pocl), whole }
    }

    /// What the reader gives of the first `len` bytes, or why it gives nothing. It must find no fault but the cut.
    fn present(&self, len: usize) -> Result<Presented, String> {
        let path = self.sandbox.path("cut.bin");
        match File::options().write(true).open(&path) {
            Ok(file) if file.metadata().unwrap().len() >= len as u64 => file.set_len(len as u64).unwrap(),
            _ => fs::write(&path, &self.whole[..len]).unwrap(),
        }
        let trace = Trace::open(&path).map_err(|error| error.to_string())?;
        assert!(!matches!(trace.ending(), Ending::Damaged { .. }), "cut at {len}");
        trace.verify(|_, fault| panic!("cut at {len}: {fault}"));
        let dispatches = trace.dispatches(DispatchId::ALL).unwrap().map(|dispatch| {
            let recorded = trace.recorded(dispatch.unwrap()).unwrap();
            let snapshots = [recorded.pre, recorded.post];
            assert!(snapshots.iter().flatten().flatten().all(|region| trace.read(region).is_ok()), "cut at {len}");
            (recorded.state, snapshots)
        });
        let recipes = trace.all::<Recipe>().unwrap();
        let texts = recipes.iter().flat_map(|(_, recipe)| recipe.texts());
        Ok(Presented {
            ending: trace.ending(),
            records: trace.records().map(Result::unwrap).count(),
            dispatches: dispatches.collect(),
            has_texts: texts.map(|text| trace.read(&text).is_ok()).collect(),
        })
    }

    /// The longest cut of each kind that the reader tells apart, longest first, found by halving.
    fn distinct(&self) -> Vec<usize> {
        let mut cuts = vec![self.whole.len() - 1];
        loop {
            let longest = cuts[cuts.len() - 1];
            let presented = self.present(longest);
            // Most kinds are a record long, so the search starts near.
            let mut steps = (6..).map(|power| longest.saturating_sub(1 << power));
            let shorter = steps.find(|&len| len == 0 || self.present(len) != presented).unwrap();
            let between = Vec::from_iter(shorter..longest);
            match between.partition_point(|&len| self.present(len) != presented) {
                0 => return cuts,
                unlike => cuts.push(between[unlike - 1]),
            }
        }
    }

    /// The same, by a look at every cut.
    fn distinct_of_all(&self) -> Vec<usize> {
        let mut last = None;
        let is_new = |&len: &usize| {
            let presented = Some(self.present(len));
            std::mem::replace(&mut last, presented) != last
        };
        (0..self.whole.len()).rev().filter(is_new).collect()
    }

    fn traces(&self, name: &str, cuts: &[usize]) -> Vec<(String, Vec<u8>)> {
        cuts.iter().map(|&len| (format!("{name}, cut at {len}"), self.whole[..len].to_vec())).collect()
    }
}

/// The rows of `list --json` are the first of the whole trace's, though they may have lost their contents.
fn assert_lists_a_prefix(cut: &Ran, whole: &Ran) {
    let (rows, mut expected) = (cut.rows(), whole.rows());
    expected.truncate(rows.len());
    for (row, expected) in rows.iter().zip(&mut expected) {
        if ["not-captured", "not-started", "unfinished"].map(Value::from).contains(&row["state"]) {
            expected.as_object_mut().unwrap().remove("reason");
            for field in ["state", "reason"].into_iter().filter(|field| row.get(field).is_some()) {
                expected[field] = row[field].clone();
            }
        }
    }
    assert!(rows == expected, "{cut}\n{whole}");
}

/// Without their arguments: a handle is shown as a number if the record that names it is cut off.
fn calls(ran: &Ran) -> Vec<[Value; 3]> {
    let rows = ran.rows().into_iter().filter(|row| row["entry"] == "call");
    rows.map(|row| ["function", "start_ns", "status"].map(|field| row[field].clone())).collect()
}

fn assert_gives_the_sound_part(command: &str, cut: &Ran, whole: &Ran) {
    let is_refused = cut.status.code() == Some(2);
    let is_sound = match command.split(" trace.bin").collect::<Vec<_>>()[..] {
        ["list", " --json"] => return assert_lists_a_prefix(cut, whole),
        ["calls", " --json"] => calls(whole).starts_with(&calls(cut)),
        ["dump", _] if !command.contains("-o") => is_refused || cut.stdout == whole.stdout,
        ["diff sound.bin", " --json"] => !cut.column("verdict").iter().any(|verdict| verdict.contains("differ")),
        ["check", ""] if cut.stdout.contains("ends inside its header") => true,
        ["check", ""] => cut.status.code() != Some(1) || whole.status.code() == Some(1),
        _ => true,
    };
    assert!(is_sound, "{cut}\n{whole}");
}

/// Checks every command that reads on every distinct cut of the sandbox's `sound.bin`.
fn read_each(sandbox: &Sandbox, name: &str, cutter: &Cutter, cuts: &[usize]) {
    let commands = [&READERS[..], &["list trace.bin --json"]].concat();
    let whole = sandbox.batch(&cutter.traces(name, &[cutter.whole.len()]), &commands, Reading).remove(0);
    for cuts in cuts.chunks(BATCH) {
        for results in sandbox.batch(&cutter.traces(name, cuts), &commands, Reading) {
            for ((command, cut), whole) in commands.iter().zip(&results).zip(&whole) {
                assert_gives_the_sound_part(command, cut, whole);
            }
        }
    }
}

/// Checks that no command that replays finds a difference in a cut trace, unless it does in the whole one.
fn replay_each(sandbox: &Sandbox, name: &str, cutter: &Cutter, cuts: &[usize]) {
    let commands = [REPLAY, BENCH, "explain trace.bin --timeout 2"];
    let whole = sandbox.batch(&cutter.traces(name, &[cutter.whole.len()]), &commands, Replaying).remove(0);
    for results in sandbox.batch(&cutter.traces(name, cuts), &commands, Replaying) {
        for (cut, whole) in results.iter().zip(&whole) {
            assert!(cut.status.code() != Some(1) || whole.status.code() == Some(1), "{cut}\n{whole}");
        }
    }
}

#[test]
fn every_cut_of_a_new_trace_gives_every_command_its_sound_part() {
    let Rivals { sandbox, sound } = Rivals::record();
    sandbox.write("sound.bin", &sound);
    let (name, cutter) = ("a new trace", Cutter::new(sound));
    let cuts = cutter.distinct_of_all();
    assert_eq!(cutter.distinct(), cuts, "halving misses cuts");
    assert!(cuts.iter().all(|&len| cutter.present(len).map_or(true, |cut| cut.ending == Ending::CutOff)));
    read_each(&sandbox, name, &cutter, &cuts);
    replay_each(&sandbox, name, &cutter, &cuts);
    let against_another = sandbox.batch(&cutter.traces(name, &cuts), &[Rivals::DIFF, Rivals::REPLAY], Replaying);
    against_another.iter().flatten().for_each(Rivals::assert_no_agreement);
    // The index is the last to be written, and the first to go.
    assert!(against_another[0].iter().all(|ran| ran.column("verdict") == ["differs"]));
}

#[rstest]
fn each_distinct_cut_of_the_golden_traces_gives_its_sound_part(#[values(0, 1)] half: usize) {
    for (name, driver, _) in half_of_golden(half).map(|golden| GOLDEN[golden]) {
        let (sandbox, cutter) = (Sandbox::new(driver), Cutter::new(fs::read(golden::path(name)).unwrap()));
        sandbox.write("sound.bin", &cutter.whole);
        let is_thorough = effort() > 1;
        let cuts = if is_thorough { cutter.distinct_of_all() } else { cutter.distinct() };
        read_each(&sandbox, name, &cutter, &cuts);
        // Contents lie after the first records, so the longest cuts are those that leave something to run.
        replay_each(&sandbox, name, &cutter, if is_thorough { &cuts } else { &cuts[..8] });
    }
}
