//! Cases in which a verdict, or an answer to bad input, could mislead.

use clintercept_tests::Driver::{self, Intel, Oclgrind, Pocl, Rusticl};
use clintercept_tests::{Recording, Sandbox};
use rstest::rstest;

const ADD_N: &str = "\nkernel void k(global int *out) { out[0] += N; }\n";

/// Records a case that builds `source`, with these headers, in a folder that is gone afterwards.
pub fn record(driver: Driver, case: &str, source: &str, options: &str, headers: &[(&str, &str)]) -> Recording {
    let origin = Sandbox::new(driver);
    origin.write("kernel.cl", source.replace("HERE/", &origin.path("").to_string_lossy()));
    headers.iter().for_each(|(name, text)| origin.write(name, text));
    let app = origin.app(&format!("verdicts {case}")).env("OPTIONS", options).under_layer().run().exits(0);
    Recording::take(&origin, "trace.bin", app)
}

#[test]
fn a_pointer_in_a_variable_stays_valid_while_a_mismatch_is_confirmed() {
    let source = "global int *global table; kernel void keep(global int *given) { table = given; }
                  kernel void use(global int *out) { out[get_global_id(0)] = table[get_global_id(0)] + 1; }";
    let recording = record(Intel, "pointer_in_variable", source, "-cl-std=CL2.0", &[]);
    recording.sandbox.write("edit.cl", source.replace("+ 1", "+ 2"));
    let replayed = recording.replay("--kernel use --source edit.cl").has("verdict", &["differs"; 2]);
    assert!(replayed.rows().iter().all(|row| row["differences"][0]["first"][0]["actual"] == "43"), "{replayed}");
}

#[rstest]
#[case::in_a_given_folder("n.h", &[("inc/n.h", "#define N 1")])]
#[case::in_the_working_folder("n.h", &[("n.h", "#define N 1")])]
#[case::beside_a_recorded_header("outer.h", &[("inc/outer.h", "#include \"n.h\""), ("inc/n.h", "#define N 1")])]
fn a_header_beside_the_edit_wins(
    #[case] included: &str,
    #[case] headers: &[(&str, &str)],
    #[values(Pocl, Intel)] driver: Driver,
) {
    let source = format!("#include \"{included}\"{ADD_N}");
    let recording = record(driver, "from_file", &source, "-I inc", headers);
    recording.sandbox.write("edit/k.cl", &source);
    recording.replay("--source edit/k.cl").has("verdict", &["identical"]);
    recording.sandbox.write("edit/n.h", "#define N 2");
    recording.replay("--source edit/k.cl").has("verdict", &["differs"]).prints(r#""actual":"12""#);
}

#[test]
fn a_dispatch_without_memory_cannot_vouch_for_an_edit_or_a_device() {
    let recording = record(Pocl, "from_file", "kernel void k(void) {}", "", &[]);
    recording.replay("").has("verdict", &["identical"]).prints("nothing was compared").exits(0);
    recording.sandbox.write("edit.cl", "kernel void k(void) { }");
    recording.replay("--source edit.cl").has("verdict", &["no-reference"]).exits(3);
    recording.replay_on(Intel, "").has("verdict", &["no-reference"]).exits(3);
}

#[test]
fn variables_are_said_to_be_uncompared() {
    let source = "global int kept; kernel void k(global int *in) { kept += in[0]; }";
    let recording = record(Intel, "from_file", source, "-cl-std=CL2.0", &[]);
    recording.replay("").has("verdict", &["identical"]).prints("variables were not compared");
}

#[rstest]
fn what_a_kernel_prints_is_shown_once_and_said_to_be_uncompared(#[values(Pocl, Intel, Oclgrind)] driver: Driver) {
    let source = r#"kernel void k(global int *in) { printf("value %d\n", in[1]); }"#;
    let recording = record(driver, "from_file", source, "", &[]);
    recording.sandbox.write("edit.cl", source.replace("in[1]", "in[2]"));
    let replayed = recording.replay("--source edit.cl").has("verdict", &["identical"]).says("value 12");
    assert!(!replayed.prints("printed was not compared").stdout.contains("value"));
    recording.sandbox.write("edit.cl", source.replace("in[1]", "++in[2]"));
    let replayed = recording.replay("--source edit.cl").has("verdict", &["differs"]);
    assert_eq!(replayed.stderr.matches("value 13").count(), 1, "{replayed}");
}

/// At 64 KiB the pointer lies across two chunks of the trace.
#[rstest]
fn an_unaligned_pointer_is_not_blamed_on_the_kernel(#[values(8, 64 << 10)] size: usize) {
    let recording = Recording::of(Intel, &format!("verdicts packed_pointer {size}"));
    recording.replay("").has("verdict", &["no-inputs"; 2]).prints("packed").exits(3);
}

#[rstest]
#[case::through_a_folder("#include \"sub/../n.h\"")]
#[case::through_a_folder_by_macro("#define TEXT(x) #x\n#include TEXT(sub/../n.h)")]
#[case::after_a_comment("#include /* gain */ \"n.h\"")]
#[case::among_comments("/* # */ # /* two\nlines */ include \"n.h\"")]
#[case::absolute_after_a_comment("#include /* gain */ \"HERE/inc/n.h\"")]
#[case::by_digraph("%:include \"n.h\"")]
fn a_legal_include_is_replayed(#[case] directive: &str) {
    let headers = [("inc/n.h", "#define N 1"), ("inc/sub/unused.h", "")];
    let recording = record(Pocl, "from_file", &format!("{directive}{ADD_N}"), "-I inc", &headers);
    recording.is_identical_on(Pocl).is_identical_on(Rusticl);
}

#[test]
fn dump_replaces_any_file_but_a_trace() {
    let recording = Recording::of(Pocl, "buffers pipeline");
    let (trace, dump) = (recording.sandbox.read("trace.bin"), "--kernel 0 --arg 0 --pre -o other.bin");
    for other in [&trace[..], &trace[..100]] {
        recording.sandbox.write("other.bin", other);
        recording.clreplay("dump", dump).run().exits(2).says("other.bin: it is a trace");
        assert!(recording.sandbox.read("other.bin") == other);
    }
    recording.sandbox.write("other.bin", "an earlier dump");
    recording.clreplay("dump", dump).run().exits(0);
    assert!(recording.sandbox.read("other.bin") == recording.dump("0", "0", "pre"));
}

#[test]
fn record_refuses_a_device_before_it_runs_the_program() {
    let sandbox = Sandbox::new(Pocl);
    sandbox.clreplay("record -o /dev/null touch ran").run().exits(2).says("not a regular file");
    assert!(sandbox.files("ran").is_empty());
}

#[test]
fn a_term_that_matches_nothing_is_named() {
    let sandbox = Sandbox::new(Pocl);
    let record = sandbox.clreplay("record -k stir,typo").args([clintercept_tests::program("buffers")]);
    let recorded = record.args(["pipeline"]).run().exits(0).says("`typo` matches no dispatch");
    assert!(!recorded.stderr.contains("`stir`"), "{recorded}");
    sandbox.clreplay("trace.bin -k stir,typo").run().exits(2).says("`typo` matches no");
    sandbox.clreplay("list trace.bin -k 0,99").run().exits(2).says("`99` matches no");
    sandbox.clreplay("list trace.bin -k 0,stir,3-99,last").run().exits(0);
}

#[test]
fn a_misspelt_or_misplaced_command_is_named() {
    let sandbox = Sandbox::new(Pocl);
    sandbox.clreplay("lst trace.bin").run().exits(2).says("\"lst\" is neither a command nor a file").says("list");
    sandbox.clreplay("--json list trace.bin").run().exits(2).says("comes first: clreplay list");
}

#[test]
fn an_icd_file_may_have_a_byte_order_mark() {
    let recording = Recording::of(Pocl, "buffers pipeline");
    let library = std::fs::read_to_string(Pocl.icd()).unwrap();
    recording.sandbox.write("marked.icd", format!("\u{feff}{}\r\n", library.trim()));
    recording.replay("--kernel 0 --device marked.icd").has("verdict", &["identical"]);
}

#[rstest]
fn a_build_error_names_the_edited_file(#[values(Pocl, Intel)] driver: Driver) {
    let (recording, name) = (record(driver, "from_file", ADD_N, "-DN=1", &[]), r#"my "odd\ edit.cl"#);
    recording.sandbox.write(name, ADD_N.replace('N', "oops"));
    let replayed = recording.clreplay("", "--source").args([name]).run();
    replayed.exits(3).prints("my _odd_ edit.cl:2:");
}
