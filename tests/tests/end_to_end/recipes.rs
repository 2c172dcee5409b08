use clintercept_tests::Driver::{self, Intel, Oclgrind, Pocl, Rusticl};
use clintercept_tests::{Recording, Sandbox, compile, source};
use rstest::rstest;

/// The folder that had the headers is gone by the time of the replay.
#[rstest]
fn a_program_is_rebuilt_from_the_trace_alone(
    #[values(
        "several_strings",
        "nested_includes",
        "absolute_include",
        "macro_named_include",
        "header_changes",
        "rebuilt",
        "linked",
        "linked_with_library",
        "binary_from_source"
    )]
    case: &str,
    #[values((Pocl, Intel), (Intel, Pocl))] (origin, other): (Driver, Driver),
) {
    Recording::of(origin, &format!("recipes {case}")).is_faithful().is_identical_on(other);
}

#[rstest]
fn recipes_replay_on_the_smaller_drivers(
    #[values("nested_includes", "linked", "binary_from_source")] case: &str,
    #[values(Rusticl, Oclgrind)] driver: Driver,
) {
    Recording::of(Pocl, &format!("recipes {case}")).is_identical_on(driver);
}

#[test]
fn an_object_that_was_built_from_its_binary_is_linked_elsewhere() {
    Recording::of(Intel, "recipes binary_from_object").is_faithful().is_identical_on(Pocl);
}

#[test]
fn a_header_on_the_replaying_machine_does_not_replace_the_recorded_one() {
    let recording = Recording::of(Pocl, "recipes header_changes");
    recording.sandbox.write("factor.h", "#define FACTOR 9\n");
    recording.is_faithful();
}

#[rstest]
fn a_cached_binary_replays_only_on_its_own_driver(
    #[values((Pocl, Intel), (Intel, Pocl))] (driver, other): (Driver, Driver),
) {
    let origin = Sandbox::new(driver);
    origin.app("recipes save_binary").run().exits(0);
    let app = origin.app("recipes load_binary").under_layer().run().exits(0);
    let recording = Recording::take(&origin, "trace.bin", app);
    assert_eq!(recording.args(0, "kind"), ["buffer", "value"]);
    recording.is_faithful().replay_on(other, "").has("verdict", &["unsupported"]).prints("cache").exits(3);
}

#[test]
fn spirv_keeps_its_specialisation_constants() {
    let origin = Sandbox::new(Intel);
    let assemble = origin.command("spirv-as").args(["--target-env", "spv1.0", "-o", "stir.spv"]);
    assemble.args([source("stir.spvasm")]).run().exits(0);
    let app = origin.app("recipes spirv").under_layer().run().exits(0);
    let recording = Recording::take(&origin, "trace.bin", app);
    recording.is_faithful().replay_on(Oclgrind, "").has("verdict", &["unsupported"; 2]).exits(3);
}

#[test]
fn a_built_in_kernel_replays_where_it_is_built_in() {
    let supplier = compile(&source("built_in_layer.c"), &["-shared", "-fPIC"]);
    let recording = Recording::with(Pocl, "recipes built_in", &[("OPENCL_LAYERS", supplier.to_str().unwrap())]);
    recording.matches_model().list().has("kernel", &["pocl.add.i8"]);
    recording.clreplay("", "--json").env("OPENCL_LAYERS", &supplier).run().has("verdict", &["identical"]).exits(0);
    recording.replay_on(Intel, "").has("verdict", &["unsupported"]).exits(3);
}
