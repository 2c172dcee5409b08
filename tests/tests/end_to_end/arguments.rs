use clintercept_tests::Driver::{self, Intel, Oclgrind, Pocl, Rusticl};
use clintercept_tests::Recording;
use rstest::rstest;

#[rstest]
#[case::scalars_and_vectors("scalars_and_vectors", "buffer value value value value value value value")]
#[case::address_spaces("address_spaces", "buffer buffer local null null")]
#[case::numbers_that_look_like_handles("numbers_that_look_like_handles", "buffer value value value")]
#[case::last_accepted_value_wins("last_accepted_value_wins", "buffer value")]
#[case::no_arguments("no_arguments", "")]
fn each_kind_is_recorded_and_replayed(
    #[case] case: &str,
    #[case] kinds: &str,
    #[values(Pocl, Intel, Rusticl, Oclgrind)] driver: Driver,
) {
    let recording = Recording::of(driver, &format!("arguments {case}"));
    assert_eq!(recording.args(0, "kind").join(" "), kinds);
    recording.is_faithful();
}

/// Rusticl crashes on a struct of this size.
#[rstest]
fn a_struct_is_kept_whole(#[values(Pocl, Intel, Oclgrind)] driver: Driver) {
    Recording::of(driver, "arguments structs").is_faithful();
}

#[rstest]
fn ranges_keep_their_dimensions_offset_and_local_size(#[values(Pocl, Intel, Oclgrind)] driver: Driver) {
    Recording::of(driver, "arguments ranges").is_faithful();
}

#[test]
fn arguments_have_names_and_types_though_the_program_never_asked_for_them() {
    let recording = Recording::of(Pocl, "arguments address_spaces");
    assert_eq!(recording.args(0, "name"), ["out", "table", "tile", "absent", "missing"]);
    assert!(recording.args(0, "type").iter().all(|name| name.contains("uint*")));
    assert_eq!(recording.dump("0", "table", "pre"), recording.dump("0", "1", "pre"));
}
