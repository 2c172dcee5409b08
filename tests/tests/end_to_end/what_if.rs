//! Replays with other arguments, ranges and options.

use clintercept_tests::Driver::{Intel, Pocl};
use clintercept_tests::Recording;
use rstest::rstest;

use crate::verdicts::record;

/// The words of an argument after a changed replay of one dispatch.
#[track_caller]
pub fn words_after(recording: &Recording, dispatch: usize, arg: &str, options: &str) -> Vec<u32> {
    let replayed = recording.replay(&format!("--kernel {dispatch} {options} --save saved.bin")).says("wrote saved.bin");
    recording.sandbox.clreplay(&format!("saved.bin --kernel {dispatch}")).run().exits(0).prints("identical");
    let dump = format!("dump saved.bin --kernel {dispatch} --arg {arg} --post -o words.bin");
    assert!(recording.sandbox.clreplay(&dump).run().status.success(), "{replayed}");
    std::fs::remove_file(recording.sandbox.path("saved.bin")).unwrap();
    words(&recording.sandbox.read("words.bin"))
}

pub fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect()
}

fn stirred(word: u32, key: u32) -> u32 {
    (word ^ key).wrapping_mul(40503).wrapping_add(1)
}

#[test]
fn scalars_and_vectors_are_set_by_name_or_index() {
    let recording = Recording::of(Pocl, "arguments scalars_and_vectors");
    let settings = "--set c=-1 --set 2=0xffff --set l=8589934592 --set f=-2 --set pair=(7,8) --set triple=1,2,-3 \
                    --set wide=(ulong16)(5)";
    assert_eq!(words_after(&recording, 0, "out", settings)[..7], [!0, 0xffff, 2, 0xc000_0000, 8, !2, 5]);
    recording.replay("--set f=1.0f").has("verdict", &["identical"]).exits(0);
}

#[test]
fn a_value_that_does_not_fit_is_refused_with_both_types() {
    let recording = Recording::of(Pocl, "arguments scalars_and_vectors");
    for (setting, error) in [
        ("s=1.5", "argument 2 (s) is declared `ushort`, and `1.5` is of type float"),
        ("triple=1,2", "declared `int3`, and `1,2` is of type int2"),
        ("c=128", "outside the range of char, -128 to 127"),
        ("out=3", "declared `global uint*`, and `3` is of type int"),
        ("out=@/dev/zero", "has 32 bytes, and /dev/zero has more"),
        ("out=@trace.bin", "has 32 bytes, and trace.bin has"),
        ("out=@values.CSV", "values.CSV is named as text"),
        ("out=@absent", "cannot read absent"),
        ("gain=1", "no argument `gain`"),
        ("c=1 --set 1=2", "set twice"),
    ] {
        assert_eq!(recording.replay(&format!("--set {setting}")).exits(2).says(error).stdout, "");
    }
}

#[test]
fn typedefs_and_halves_are_set_as_what_they_are() {
    let recording = Recording::of(Intel, "typed typedef_and_half");
    assert_eq!(
        words_after(&recording, 0, "out", "--set pair=3,4.5 --set small=-0.25"),
        [3., 4.5, -0.25].map(f32::to_bits)
    );
    recording.replay("--set pair=3").exits(2).says("declared `real2` (float2), and `3` is of type int");
}

#[test]
fn a_struct_is_set_from_a_file() {
    let recording = Recording::of(Pocl, "arguments structs");
    recording.sandbox.write("settings", [0; 272]);
    assert_eq!(words_after(&recording, 0, "out", "--set settings=@settings"), [0; 64]);
    recording.replay("--set settings=1").exits(2).says("@FILE");
}

#[test]
fn local_sizes_and_null_are_set() {
    let recording = Recording::of(Pocl, "arguments address_spaces");
    recording.replay("--set tile=1KiB --set absent=NULL").has("verdict", &["identical"]);
    recording.replay("--set tile=4kB --save sized.bin").says("wrote");
    recording.sandbox.clreplay("show sized.bin --kernel 0").run().prints("4096 bytes");
    recording.replay("--set tile=1TiB").has("verdict", &["unsupported"]).prints("local memory");
    recording.replay("--set table=null").has("verdict", &["crashed"]);
}

#[rstest]
fn a_buffer_is_filled_from_a_file(#[values(16 << 10, 4 << 20)] size: usize) {
    let recording = Recording::of(Pocl, &format!("buffers pipeline {size}"));
    recording.sandbox.write("sevens", 7u32.to_le_bytes().repeat(size / 4));
    assert!(words_after(&recording, 0, "data", "--set data=@sevens --set key=9") == vec![stirred(7, 9); size / 4]);
}

#[test]
fn a_range_is_changed() {
    let recording = Recording::of(Pocl, "buffers pipeline");
    let (mut expected, post) = (words(&recording.dump("0", "0", "pre")), words(&recording.dump("0", "0", "post")));
    expected[8..24].copy_from_slice(&post[8..24]);
    assert!(words_after(&recording, 0, "data", "--global 16 --offset 8 --local 4") == expected);
    recording.replay("--local 64").has("verdict", &["identical"; 5]);
    recording.replay("--kernel 0 --local 7").has("verdict", &["unsupported"]).prints("no multiple of local 7");
    recording.replay("--local 8x8").exits(2).says("number of dimensions");
}

#[rstest]
fn options_are_added_replaced_and_dropped(#[values(Pocl, Intel)] driver: clintercept_tests::Driver) {
    let source = "#ifndef M\n#define M 0\n#endif\nkernel void k(global int *out) { out[0] = N; out[1] = M; }";
    let recording = record(driver, "from_file", source, "-D N=1 -DM=5", &[]);
    assert_eq!(words_after(&recording, 0, "out", "--options -DN=2")[..2], [2, 5]);
    assert_eq!(words_after(&recording, 0, "out", "--drop-option -DM")[..2], [1, 0]);
    recording.replay("--drop-option -DQ").exits(2).says("matches none of the recorded options: `-D N=1 -DM=5`");
}

#[test]
fn options_reach_the_source_of_a_cached_binary() {
    let recording = Recording::of(Pocl, "recipes binary_from_source");
    let replayed = recording.replay("--kernel last --options -Dget_global_id=no_such_name");
    replayed.has("verdict", &["build-failed"]).prints("no_such_name");
}

#[test]
fn repeating_finds_a_kernel_that_varies() {
    // Variables are inputs too, so each run starts with them as new.
    let source = "global int runs; kernel void k(global int *out) { out[0] = ++runs; }";
    let recording = record(Intel, "from_file", source, "-cl-std=CL2.0", &[]);
    recording.clreplay("", "--repeat 4").run().exits(0).prints("each of 4 runs");

    // A clock varies for sure, as a race would not.
    let source = "kernel void k(global ulong *out) { out[0] = __builtin_readcyclecounter(); }";
    let replayed = record(Pocl, "from_file", source, "", &[]).replay("--repeat 5");
    replayed.has("verdict", &["varies"]).prints("5 runs from the same inputs gave 5 different results").exits(1);
}

#[test]
fn an_empty_device_name_matches_none() {
    Recording::of(Pocl, "buffers pipeline").replay("--device=").exits(2).says("--device is empty");
}

#[test]
fn shards_share_the_dispatches_out() {
    let recording = Recording::of(Pocl, "buffers pipeline");
    recording.replay("--shard 1/2").has("dispatch", &["0", "2", "4"]).exits(0);
    recording.replay("--shard 2/2").has("dispatch", &["1", "3"]).exits(0);
    recording.replay("--kernel add --shard 2/3").has("dispatch", &["4"]).exits(0);
    recording.replay("--kernel add --shard 3/3").exits(0).says("nothing to replay");
    recording.replay("--shard 0/2").exits(2).says("from 1 to N");
}
