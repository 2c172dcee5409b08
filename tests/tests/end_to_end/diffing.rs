//! `clreplay diff`, on pairs of runs of `runs.c`.

use clintercept_tests::Driver::{self, Intel, Oclgrind, Pocl, Rusticl};
use clintercept_tests::{Ran, Sandbox};
use rstest::rstest;
use serde_json::json;

type Variables<'a> = &'a [(&'a str, &'a str)];

const SAME: &str = "identical";
const UNSURE: &str = "no-reference";
const SKEW: (&str, &str) = ("SKEW", "1");
const HASHES: (&str, &str) = ("CLINTERCEPT_CONTENTS", "hashes");
/// `--fill` is no write, so two patterns are garbage that is sure to differ.
const GARBAGE: [(&str, &str); 2] = [("CLINTERCEPT_FILL", "aa"), ("CLINTERCEPT_FILL", "55")];

struct Runs(Sandbox);

impl Runs {
    fn on(drivers: [Driver; 2], case: &str, a: Variables, b: Variables) -> Self {
        let sandbox = Sandbox::new(drivers[0]);
        let b = [b, &[("B", "1")]].concat();
        for (driver, trace, variables) in [(drivers[0], "a.bin", a), (drivers[1], "b.bin", &b)] {
            let app = sandbox.app(&format!("runs {case}")).env("OCL_ICD_VENDORS", driver.icd());
            let app = variables.iter().fold(app, |app, (name, value)| app.env(name, value));
            app.env("CLINTERCEPT_OUTPUT", trace).under_layer().run().exits(0);
        }
        Self(sandbox)
    }

    fn of(case: &str, a: Variables, b: Variables) -> Self {
        Self::on([Pocl; 2], case, a, b)
    }

    /// On a machine with no driver.
    fn diff(&self, options: &str) -> Ran {
        self.0.clreplay(&format!("diff a.bin b.bin {options}")).env("OCL_ICD_VENDORS", self.0.path("none")).run()
    }

    /// Asserts too that the summary, which skips work, counts the same verdicts.
    #[track_caller]
    fn give(&self, verdicts: &[&str], status: i32) -> Ran {
        let count = |wanted| verdicts.iter().filter(|&verdict| verdict == wanted).count();
        verdicts
            .iter()
            .fold(self.diff("").exits(status), |ran, verdict| ran.prints(&format!("{} {verdict}", count(verdict))));
        self.diff("--json").has("verdict", verdicts).exits(status)
    }
}

#[rstest]
fn exact_kernels_agree_across_drivers(#[values(Pocl, Intel, Rusticl, Oclgrind)] other: Driver) {
    let runs = Runs::on([Pocl, other], "drift", &[], &[]);
    runs.give(&[SAME; 3], 0);
    assert_eq!(runs.diff("").stdout.contains("The devices differ in"), other != Pocl);
}

#[test]
fn a_difference_is_followed_through_copies_to_the_kernel_that_made_it() {
    let runs = Runs::of("drift", &[], &[SKEW]);
    let rows = runs.give(&[SAME, "differs", "inputs-differ"], 1).rows();
    assert_eq!(rows[1]["differences"][0]["first_index"], 5);
    assert_eq!(rows[1]["host_setup"], json!(["build options: `-DSKEW=0` only in A, `-DSKEW=1` only in B"]));
    let input = &rows[2]["inputs"][0];
    assert_eq!(
        (&input["byte"], &input["other_from"]),
        (&json!(44), &json!({"writer": "dispatch", "dispatch": 1, "copies": 2}))
    );
    assert_eq!(input["from"], json!({"writer": "initial", "copies": 2}));
    let text = runs
        .diff("")
        .prints("First large difference: dispatch 2 (widen)")
        .prints("dispatch 1 (nudge) through 2 copies in B");
    assert!(text.stdout.starts_with("First difference: dispatch 1 (nudge): differs\n"), "{text}");
    runs.diff("--ulp 1 --json").has("verdict", &[SAME, "within-tolerance", "inputs-differ"]).exits(1);
    runs.diff("--ulp 1 --kernel nudge,0").exits(0);
    runs.diff("--kernel 1 --as a=int").prints("int values");
}

#[test]
fn results_agree_though_a_constant_input_differs() {
    Runs::of("ignored_input", &[], &[SKEW]).give(&["differs", SAME], 1);
}

#[test]
fn extra_dispatches_and_other_local_sizes_leave_the_rest_paired() {
    let runs = Runs::of("extras", &[], &[]);
    let ran = runs.give(&["unmatched", SAME, "unmatched", SAME, SAME], 1);
    ran.has("dispatch", &["null", "0", "null", "1", "2"]).has("other", &["0", "1", "2", "3", "4"]);
    runs.diff("").prints("Only in B: dispatches 0 (warm), 2 (add)").prints("local size is 16 in A, 8 in B");
    runs.diff("--kernel 0,warm --json").has("other", &["0", "1"]);
}

#[test]
fn threads_may_interleave_otherwise() {
    Runs::of("threads", &[], &[]).give(&[SAME; 6], 0).has("other", &["3", "0", "4", "1", "5", "2"]);
}

#[test]
fn the_host_is_blamed_for_other_scalars_sizes_and_data() {
    let rows = Runs::of("other_path", &[], &[]).give(&["inputs-differ"; 3], 1).rows();
    assert_eq!(rows[0]["host_inputs"], json!(["argument 1 (n) is 1 in A, 2 in B"]));
    assert_eq!(rows[1]["host_inputs"], json!(["global size is 256 in A, 128 in B"]));
    assert_eq!(rows[2]["inputs"][0]["from"], json!({"writer": "host-write", "before": 2, "copies": 0}));
}

#[rstest]
fn memory_is_ignored_only_if_neither_run_wrote_it(#[values(4096, 200_000)] bytes: usize) {
    let [a, b] = GARBAGE;
    Runs::of(&format!("garbage {bytes}"), &[a], &[b]).give(&[SAME; 2], 0);
    let skewed = Runs::of(&format!("garbage {bytes}"), &[a], &[b, SKEW]).give(&["inputs-differ"; 2], 1).rows();
    assert_eq!(
        (&skewed[0]["differences"][0]["differing"], &skewed[0]["inputs"][0]["unwritten"]),
        (&json!(1), &json!(true))
    );
    Runs::of(&format!("written_in_one {bytes}"), &[a], &[b]).give(&["inputs-differ"], 1);
}

#[test]
fn garbage_in_a_write_only_image_is_no_input() {
    let [a, b] = GARBAGE;
    Runs::of("painted", &[a], &[b]).give(&[SAME], 0);
    Runs::of("painted", &[a], &[b, SKEW]).give(&["differs"], 1);
}

#[test]
fn fill_makes_uninitialised_memory_the_same() {
    let heaps = [("MALLOC_PERTURB_", "17"), ("MALLOC_PERTURB_", "99")];
    Runs::of("reads_garbage", &heaps[..1], &heaps[1..]).diff("").exits(1).prints("only in memory that nothing wrote");
    Runs::of("reads_garbage", &[heaps[0], GARBAGE[0]], &[heaps[1], GARBAGE[0]]).give(&[SAME], 0);
}

#[test]
fn hashes_show_where_runs_part_and_what_to_record() {
    let runs = Runs::of("drift", &[HASHES], &[SKEW]);
    runs.give(&[SAME, "differs", "inputs-differ"], 1);
    runs.diff("").prints("--contents full --kernel 1");
    runs.diff("--ulp 1 --kernel 1 --json").has("verdict", &["no-reference"]).exits(3);
}

#[test]
fn hashes_of_partly_written_memory_need_fill() {
    let [a, b] = GARBAGE;
    Runs::of("garbage", &[HASHES, a], &[HASHES, b]).give(&["no-reference"; 2], 3).prints("--fill");
    let filled = Runs::of("garbage", &[HASHES, a], &[HASHES, a, SKEW]).diff("--json").exits(1);
    assert_eq!(filled.column("verdict")[0], "differs");
}

#[test]
fn dispatches_that_were_not_kept_are_not_judged() {
    let only = ("CLINTERCEPT_KERNEL", "1");
    Runs::of("drift", &[], &[only]).give(&["no-inputs", SAME, "no-inputs"], 3);
    Runs::of("drift", &[only], &[only, SKEW]).give(&["no-inputs", "differs", "no-inputs"], 1);
}

#[test]
fn the_fourth_lane_of_three_is_no_difference() {
    Runs::of("padding", &[], &[SKEW]).give(&[SAME], 0);
}

#[test]
fn the_padding_of_a_struct_is_no_difference() {
    let diff = |b| Runs::of("struct_padding", &[], b).0.clreplay("diff a.bin b.bin --json").run();
    diff(&[]).has("verdict", &[SAME]).exits(0);
    let row = &diff(&[SKEW]).has("verdict", &["differs"]).rows()[0];
    assert_eq!((&row["differences"][0]["differing"], &row["differences"][0]["first_index"]), (&json!(1), &json!(2404)));
}

#[test]
fn results_that_new_memory_already_held_do_not_pass_for_garbage() {
    let [a, b] = GARBAGE;
    Runs::of("rewrites", &[a], &[b, SKEW]).give(&["no-reference"], 3).prints("--fill zero");
}

#[rstest]
#[case::every_round("rounds", &["inputs-differ", UNSURE, UNSURE, UNSURE, UNSURE, UNSURE, UNSURE], 1)]
#[case::in_one_run("lapse", &[SAME, UNSURE], 3)]
#[case::of_another_kernel("relayed", &["differs", UNSURE], 1)]
#[case::in_part_of_a_value("rewrites_in_part", &[UNSURE], 3)]
#[case::but_garbage_does("shrinks", &[SAME, SAME], 0)]
#[case::also_after_a_namesake("namesakes", &[SAME, SAME], 0)]
#[case::also_beside_like_garbage("late_write", &[SAME, SAME], 0)]
fn leftovers_of_results_do_not_pass_for_garbage(#[case] case: &str, #[case] verdicts: &[&str], #[case] status: i32) {
    let [a, b] = GARBAGE;
    Runs::of(case, &[a], &[b, SKEW]).give(verdicts, status);
}

#[test]
fn leftovers_are_known_by_their_hashes_and_in_a_row_alone() {
    let [a, b] = GARBAGE;
    Runs::of("rounds 1024", &[HASHES, a], &[HASHES, b]).diff("--kernel 6").exits(3).prints("what dispatch 5");
    Runs::of("rounds", &[a], &[b]).diff("--kernel 6").exits(3).prints("what dispatch 5").prints("--fill zero");
}

#[rstest]
fn no_round_on_recycled_memory_hides_a_difference(#[values(Pocl, Intel, Rusticl)] driver: Driver) {
    let ran = Runs::on([driver; 2], "recycled", &[], &[SKEW]).diff("--json").exits(1);
    assert!(!ran.column("verdict").contains(&SAME.into()), "{ran}");
}

#[test]
fn packed_pointers_are_found_across_chunks() {
    Runs::of("packed_pointers", &[], &[]).give(&[SAME], 0);
    let row = &Runs::of("packed_pointers", &[], &[SKEW]).give(&["inputs-differ"], 1).rows()[0];
    assert_eq!((&row["differences"][0]["differing"], &row["inputs"][0]["byte"]), (&json!(1), &json!((2 << 16) + 5)));
}

#[test]
fn stored_pointers_count_by_where_they_lead() {
    Runs::on([Pocl, Intel], "stored_pointer", &[], &[]).give(&[SAME], 0);
    Runs::of("stored_pointer", &[HASHES], &[HASHES]).give(&["no-reference"], 3);
    Runs::of("stored_pointer", &[], &[SKEW]).give(&["differs"], 1);
    Runs::of("stored_pointer", &[], &[("SHIFT", "1")]).give(&["inputs-differ"], 1);
}

#[test]
fn a_kernel_is_not_blamed_for_what_the_trace_cannot_see() {
    Runs::of("fine_grained", &[], &[SKEW]).give(&["no-reference"], 3).prints("the host could write");
    Runs::on([Intel; 2], "variable", &[], &[]).give(&[SAME, "no-reference"], 3).prints("program-scope variables");
}

#[test]
fn reports_have_every_row() {
    let runs = Runs::on([Pocl, Intel], "drift", &[], &[SKEW]);
    runs.diff("--junit out.xml --html out.html").exits(1).prints("First difference");
    let [junit, html] = ["out.xml", "out.html"].map(|name| String::from_utf8(runs.0.read(name)).unwrap());
    assert_eq!((junit.matches("<testcase").count(), junit.matches("<failure").count()), (3, 2), "{junit}");
    assert!(html.contains("through 2 copies") && html.contains("CL_DEVICE_"));
}

#[test]
fn bad_input_names_the_trace_at_fault() {
    let runs = Runs::of("padding", &[], &[]);
    runs.diff("--kernel 7").exits(2).says("matches no dispatch");
    runs.0.write("b.bin", "something else entirely");
    let ran = runs.diff("").exits(2).says("cannot read b.bin: it is not a clintercept trace");
    assert!(!ran.stderr.contains("a.bin"), "{ran}");
}
