//! `show`, and `dump` to arrays and pictures.

use std::io::Cursor;

use clintercept_tests::Driver::{self, Intel, Pocl};
use clintercept_tests::{Recording, Run, Sandbox, source};
use png::ColorType;
use rstest::rstest;
use serde_json::json;

fn script(sandbox: &Sandbox, step: &str) -> Run {
    sandbox.command("/usr/bin/python3").args([source("shapes.py")]).args([step])
}

/// Dispatch 0 has arguments of many types. Dispatch 1 fills 25x22 floats from a range of 32x24.
pub fn shapes() -> Recording {
    let origin = Sandbox::new(Pocl);
    Recording::take(&origin, "trace.bin", script(&origin, "run").under_layer().run().exits(0))
}

fn picture(recording: &Recording, options: &str) -> ((u32, u32, ColorType), Vec<u8>) {
    recording.clreplay("dump", options).args(["--post", "-o", "picture.PNG"]).run().exits(0);
    let mut reader = png::Decoder::new(Cursor::new(recording.sandbox.read("picture.PNG"))).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    let frame = reader.next_frame(&mut pixels).unwrap();
    ((frame.width, frame.height, frame.color_type), pixels)
}

#[test]
fn numpy_reads_each_argument_with_its_type_and_shape() {
    let recording = shapes();
    let dump = |options: &str| recording.clreplay("dump", &format!("--kernel keep --pre {options}")).run();
    for name in ["shorts", "halves", "quads", "triples", "reals", "colours", "volume"] {
        dump(&format!("--arg {name} -o {name}.npy")).exits(0);
    }
    dump("--arg quads --as uint2 --width 5 -o cast.npy").exits(0);
    dump("--arg quads --width 2 -o quads.npy").exits(2).says("5 elements do not fill rows of 2");
    dump("--arg shorts --as int2 -o shorts.npy").exits(2).says("12 bytes are no whole number of int2");
    dump("--arg shorts --as quads=int").exits(2).says("--as names `quads`");
    dump("--arg shorts --width 2").exits(2).says("--width is for");
    script(&recording.sandbox, "check").run().exits(0);
}

#[test]
fn images_and_planes_are_drawn() {
    let recording = shapes();
    let swapped = (0..60).step_by(4).flat_map(|blue| [blue + 2, blue + 1, blue, blue + 3]).collect();
    assert_eq!(picture(&recording, "--kernel keep --arg colours"), ((5, 3, ColorType::Rgba), swapped));
    assert_eq!(picture(&recording, "--kernel keep --arg volume").0, (4, 6, ColorType::Grayscale));
    let ramp = (0..22).flat_map(|y| (0..25).map(move |x| x + 11 * y)).collect();
    assert_eq!(picture(&recording, "--kernel ramp --arg heights"), ((25, 22, ColorType::Grayscale), ramp));

    recording.clreplay("dump", "--kernel keep --arg shorts --pre -o flat.png").run().exits(2).says("--width");
    let short_row = vec![0, 51, 102, 153, 204, 255, 0, 0];
    assert_eq!(picture(&recording, "--kernel keep --arg shorts --width 4"), ((4, 2, ColorType::Grayscale), short_row));
}

#[rstest]
fn every_format_that_the_driver_lists_is_drawn(#[values(Pocl, Intel)] driver: Driver) {
    let recording = Recording::of(driver, "images every_format");
    let mut drawn = 0;
    for row in recording.clreplay("show", "--json").run().exits(0).rows() {
        for arg in row["args"].as_array().unwrap().iter().filter(|arg| arg["kind"] == "image").take(1) {
            let ((width, height, _), _) = picture(&recording, &format!("-k {} -a {}", row["dispatch"], arg["index"]));
            assert!(arg["value"].as_str().unwrap().starts_with(&format!("{width}x{height} ")), "{arg}");
            drawn += 1;
        }
    }
    assert!(drawn > 10);
}

#[test]
fn show_has_work_group_and_argument_info() {
    let recording = shapes();
    let show = |options| recording.clreplay("show", options).run().exits(0);
    show("--kernel ramp").prints("required to be 8x4x1").prints("CL_MEM_COPY_HOST_PTR");
    let ramp = &show("--kernel ramp --json").rows()[0];
    assert_eq!(ramp["work_group"]["CL_KERNEL_COMPILE_WORK_GROUP_SIZE"], json!([8, 4, 1]));
    assert_eq!(ramp["args"][0]["type_qualifiers"], json!(["CL_KERNEL_ARG_TYPE_RESTRICT"]));
    assert_eq!(ramp["args"][1]["address_qualifier"], "CL_KERNEL_ARG_ADDRESS_PRIVATE");

    show("--kernel keep --types").prints("real* reals (double)");
    assert_eq!(show("--kernel keep --types --json").rows()[0]["args"][7]["value"], "2.5");
}
