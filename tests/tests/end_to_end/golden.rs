//! Traces of format version 1, which every later release must go on reading. They are never recorded again.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use clintercept_tests::Driver::{self, Intel, Pocl};
use clintercept_tests::{Sandbox, repository};
use serde_json::{Value, from_value, json, to_value};
use trace_format::model::{Arg, Capture, Fact, HandleKind, Meaning, MemoryKind, Object, Outcome, Recipe, Record};

use crate::forgery::Forgery;

const SAME: &str = "identical";
const DOUBT: &str = "no-reference";

/// Each is named after the test program that it is a recording of, and comes with its replay's verdicts.
pub const GOLDEN: [(&str, Driver, &[&str]); 10] = [
    ("findings-released_buffer", Pocl, &[]),
    ("hidden-pipes_in_series", Intel, &[DOUBT, DOUBT, SAME]),
    ("images-samplers", Pocl, &[SAME; 3]),
    ("objects-retained", Pocl, &[SAME]),
    ("ordering-unordered", Pocl, &[SAME, DOUBT, SAME, SAME, SAME, SAME, SAME, SAME, SAME, SAME, SAME, SAME]),
    // It has no index, and its first inputs are in a staging slot.
    ("pointers-aborted", Pocl, &[DOUBT, "no-inputs"]),
    ("pointers-stored_pointers", Pocl, &[SAME; 3]),
    ("profiled-story", Pocl, &[SAME; 2]),
    ("recipes-linked", Pocl, &[SAME]),
    ("transparency-error_callback", Pocl, &[]),
];

/// Its buffer takes two levels of nodes, with compressed chunks and later only their hashes. Spoiling it thousands of
/// times like the others would take too long.
const LARGE: (&str, Driver, &[&str]) = ("steady-unwritten", Pocl, &[SAME, SAME, DOUBT]);

pub fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("golden").join(name).with_extension("bin")
}

#[test]
fn each_is_sound_and_replays() {
    assert_eq!(fs::read_dir(path("any").with_file_name("")).unwrap().count(), GOLDEN.len() + 1);
    for (name, driver, verdicts) in GOLDEN.into_iter().chain([LARGE]) {
        let sandbox = Sandbox::new(driver);
        sandbox.write("trace.bin", fs::read(path(name)).unwrap());
        trace_format::Trace::open(&path(name)).unwrap().verify(|_, fault| panic!("{name}: {fault}"));
        sandbox.clreplay("trace.bin --json").run().has("verdict", verdicts);
    }
}

/// In order. Asked for a variant that there is not, serde names those that there are.
fn variants(refusal: serde_json::Error) -> Vec<String> {
    refusal.to_string().split('`').skip(3).step_by(2).map(str::to_owned).collect()
}

#[test]
fn they_have_every_kind_of_record_and_object() {
    let kind = |value: Value| value.as_object().unwrap().keys().next().unwrap().clone();
    let (mut records, mut objects) = (BTreeSet::new(), BTreeSet::new());
    for record in GOLDEN.iter().flat_map(|(name, ..)| Forgery::of(&path(name)).records) {
        records.insert(kind(to_value(&record).unwrap()));
        if let Record::Created(_, object) = record {
            objects.insert(kind(to_value(object).unwrap()));
        }
    }
    assert_eq!(records, BTreeSet::from_iter(variants(from_value::<Record>(json!("?")).unwrap_err())));
    assert_eq!(objects, BTreeSet::from_iter(variants(from_value::<Object>(json!("?")).unwrap_err())));
}

/// A variant is encoded as its position, and the traces do not have them all.
#[test]
fn variants_are_in_the_order_that_the_manual_gives() {
    let page = fs::read_to_string(repository().join("docs/format.md")).unwrap().replace("\n ", " ");
    let documented = |name: &str| -> Vec<String> {
        let mut rules = page.lines().filter_map(|line| line.split_once('='));
        let (_, rule) = rules.find(|(left, _)| left.trim() == name).unwrap();
        let mut depth = 0;
        let is_outside = |&letter: &char| {
            depth += i32::from(letter == '(') - i32::from(letter == ')');
            depth == 0 && !" )".contains(letter)
        };
        rule.chars().filter(is_outside).collect::<String>().split('|').map(str::to_owned).collect()
    };
    macro_rules! check {
        ($($name:ident)*) => { $(assert_eq!(variants(from_value::<$name>(json!("?")).unwrap_err()), documented(stringify!($name)));)* };
    }
    check!(Record Fact Object MemoryKind Recipe Arg Capture Outcome Meaning HandleKind);
}
