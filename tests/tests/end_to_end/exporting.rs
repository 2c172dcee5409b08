use std::fs;
use std::os::unix::process::ExitStatusExt;

use clintercept_tests::Driver::{self, Intel, Pocl, Rusticl};
use clintercept_tests::{Ran, Recording, Run, Sandbox, compile, source};
use rstest::rstest;
use rustix::process::Signal;

const LANGUAGES: [&str; 2] = ["c", "python"];

/// An exported program, in a folder that has been moved since.
struct Program<'a> {
    sandbox: &'a Sandbox,
    folder: String,
    is_c: bool,
}

impl<'a> Program<'a> {
    #[track_caller]
    fn new(recording: &'a Recording, language: &str, options: &str) -> Self {
        recording.clreplay("export", &format!("--to {language} -o new {options}")).run().exits(0);
        let (sandbox, folder, is_c) = (&recording.sandbox, format!("in {language}"), language == "c");
        fs::rename(sandbox.path("new"), sandbox.path(&folder)).unwrap();
        if is_c {
            let build = "cd 'in c' && cc -Wall -Wextra -Werror *.c -lOpenCL";
            sandbox.command("sh").args(["-c", build]).run().exits(0);
        }
        Self { sandbox, folder, is_c }
    }

    /// From outside its folder.
    fn command(&self) -> Run {
        let folder = self.sandbox.path(&self.folder);
        if self.is_c {
            return self.sandbox.command(folder.join("a.out"));
        }
        // Intel's runtime needs a newer C++ library than the one that Python's modules would load.
        let library = fs::read_to_string(Intel.icd()).unwrap();
        let mut beside = std::path::Path::new(library.trim()).ancestors().map(|folder| folder.join("libstdc++.so.6"));
        let python = self.sandbox.command("/usr/bin/python3").args([folder.join("reproduce.py")]);
        python.env("LD_PRELOAD", beside.find(|path| path.exists()).unwrap_or_default())
    }

    fn run(&self) -> Ran {
        self.command().run()
    }

    fn write(&self, file: &str, contents: impl AsRef<[u8]>) {
        self.sandbox.write(&format!("{}/{file}", self.folder), contents);
    }

    #[track_caller]
    fn edit(&self, file: &str, old: &str, new: &str) {
        let text = String::from_utf8(self.sandbox.read(&format!("{}/{file}", self.folder))).unwrap();
        assert!(text.contains(old), "{text}");
        self.write(file, text.replace(old, new));
    }
}

#[track_caller]
fn reproduces(recording: &Recording, languages: &[&str]) {
    for language in languages {
        let program = Program::new(recording, language, "");
        let ran = program.run().exits(0);
        assert_eq!(ran.stdout.matches("  identical").count(), recording.for_each_launch("").len(), "{ran}");
    }
}

/// `k` of this source, run by `elements.c`.
fn record_kernel(case: &str, kernel: &str) -> Recording {
    let origin = Sandbox::new(Pocl);
    origin.write("kernel.cl", kernel);
    Recording::take(&origin, "trace.bin", origin.app(&format!("elements {case}")).under_layer().run().exits(0))
}

#[rstest]
#[case::values(Pocl, "arguments scalars_and_vectors")]
#[case::structs(Pocl, "arguments structs")]
#[case::local_and_null(Pocl, "arguments address_spaces")]
#[case::ranges(Pocl, "arguments ranges")]
#[case::aliased(Pocl, "buffers aliased")]
#[case::sub_buffers(Pocl, "buffers sub_buffers")]
#[case::images(Pocl, "images every_type")]
#[case::line_from_buffer(Pocl, "images line_from_buffer")]
#[case::plane_from_buffer(Intel, "images padded_plane_and_its_buffer")]
#[case::depth(Intel, "images depth")]
#[case::samplers(Pocl, "images samplers")]
#[case::interior(Pocl, "pointers interior")]
#[case::stored_pointers(Pocl, "pointers stored_pointers")]
#[case::pointers_by_value(Pocl, "pointers pointers_by_value")]
#[case::buffer_over_svm(Pocl, "pointers buffer_over_svm")]
#[case::nested_includes(Pocl, "recipes nested_includes")]
#[case::absolute_include(Intel, "recipes absolute_include")]
#[case::header_changes(Pocl, "recipes header_changes")]
#[case::library(Intel, "recipes linked_with_library")]
#[case::binary_from_source(Pocl, "recipes binary_from_source")]
#[case::binary_from_object(Intel, "recipes binary_from_object")]
#[case::device_enqueue(Intel, "launches device_enqueue")]
fn programs_reproduce_the_recording(#[case] driver: Driver, #[case] case: &str) {
    reproduces(&Recording::with(driver, case, &[("MEMORY", "svm-coarse")]), &LANGUAGES);
}

#[test]
fn spirv_and_binaries_are_kept() {
    let origin = Sandbox::new(Intel);
    let assemble = origin.command("spirv-as").args(["--target-env", "spv1.0", "-o", "stir.spv"]);
    assemble.args([source("stir.spvasm")]).run().exits(0);
    origin.app("recipes save_binary").run().exits(0);
    for case in ["recipes spirv", "recipes load_binary"] {
        reproduces(&Recording::take(&origin, "trace.bin", origin.app(case).under_layer().run().exits(0)), &LANGUAGES);
    }
}

#[rstest]
fn usm_is_kept_in_c_and_refused_in_python(#[values("usm-device", "usm-host")] memory: &str) {
    let recording = Recording::with(Intel, "pointers stored_pointers", &[("MEMORY", memory)]);
    recording.clreplay("export", "--to python -o new").run().exits(2).says("USM");
    assert_eq!(recording.sandbox.files(""), ["trace.bin"]);
    reproduces(&recording, &["c"]);
}

#[rstest]
#[case::pipes("hidden pipes_in_series", "consume", 3)]
#[case::variables("hidden variables", "4", 3)]
fn hidden_state_is_rebuilt(#[case] case: &str, #[case] selection: &str, #[case] runs: usize) {
    let (recording, options) = (Recording::of(Intel, case), format!("--kernel {selection}"));
    for language in LANGUAGES {
        let ran = Program::new(&recording, language, &options).run().exits(0);
        assert_eq!(ran.stdout.matches("running").count(), runs, "{ran}");
        assert!(ran.stdout.contains("identical") || ran.stdout.contains("its memory agrees"), "{ran}");
    }
    recording.clreplay("export", &format!("{options} --to trace -o small.bin")).run().exits(0).prints("2 more");
    recording.sandbox.clreplay(&format!("small.bin {options} --json")).run().has("verdict", &["identical"]).exits(0);
}

#[rstest]
fn a_broken_kernel_fails_by_type_and_padding_is_no_value(#[values("c", "python")] language: &str) {
    let kernel = "typedef float3 point;
        kernel void k(global point *out) { global float *f = (global float *)out; f[5] = 1.5f; f[7] = 3; }";
    let recording = record_kernel("buffers", kernel);
    let program = Program::new(&recording, language, "");
    program.edit("program_1.cl", "f[7] = 3", "f[7] = 4");
    program.run().exits(0).prints("identical");
    program.edit("program_1.cl", "1.5f", "1.50000024f");
    program.run().exits(1).prints("out[1].s1: recorded 1.5 (0x3fc00000), got 1.5000002").prints("out: 1 of");
    program.command().args(["--ulp", "1"]).run().exits(1);
    program.command().args(["--ulp=2"]).run().exits(0).prints("within tolerance");
    program.edit("program_1.cl", "f[5]", "missing[5]");
    program.run().exits(3).says("missing").says("CL_BUILD_PROGRAM_FAILURE");
}

#[rstest]
fn the_padding_of_a_struct_is_no_value(#[values("c", "python")] language: &str) {
    let kernel = "typedef struct { struct { char tag; short n; } pairs[2]; char3 last; } item;
        kernel void k(global item *out) { global char *b = (global char *)out; b[1] = b[17] = b[23] = 1; b[18] = 2; b[25] = 3; }";
    let recording = record_kernel("buffers 28", kernel);
    let program = Program::new(&recording, language, "");
    program.edit("program_1.cl", "= 1;", "= 4;");
    program.run().exits(0).prints("identical");
    program.edit("program_1.cl", "= 2; b[25] = 3;", "= 5; b[25] = 6;");
    program.run().exits(1).prints("out[18]: recorded").prints("out[25]: recorded").prints("out: 2 of");
}

#[rstest]
#[case::image(
    "image",
    "kernel void k(write_only image2d_t out) { write_imagef(out, (int2)(2, 1), (float4)(0, 0, 1, 0)); }",
    "out[18].s2: recorded 255, got 0"
)]
#[case::before_a_pointer("interior_pointer", "kernel void k(global int *out) { out[-2] = 1; }", "recorded")]
fn every_byte_that_a_kernel_reaches_is_checked(#[case] case: &str, #[case] kernel: &str, #[case] difference: &str) {
    let recording = record_kernel(case, kernel);
    for language in LANGUAGES {
        let program = Program::new(&recording, language, "");
        program.write("program_1.cl", format!("{} {{}}", kernel.split_once('{').unwrap().0));
        program.run().exits(1).prints(difference).prints("differs");
    }
}

#[test]
fn an_unfinished_dispatch_crashes_again() {
    let origin = Sandbox::new(Pocl);
    let recording = Recording::take(&origin, "trace.bin", origin.app("dying kernel_crashes").under_layer().run());
    for language in LANGUAGES {
        let program = Program::new(&recording, language, "--kernel last");
        let ran = program.run().prints("running dispatch 1 (fatal)");
        assert_eq!(ran.status.signal(), Some(Signal::SEGV.as_raw()), "{ran}");
        program.write("program_1.cl", "kernel void fatal(global uint *data) {}");
        program.run().exits(0).prints("nothing was compared");
    }
    recording.clreplay("export", "--kernel last --to trace -o small.bin").run().exits(0);
    recording.sandbox.clreplay("small.bin --json").run().has("verdict", &["crashed"]);
}

#[rstest]
fn the_user_chooses_the_device(#[values("c", "python")] language: &str) {
    let recording = Recording::of(Pocl, "recipes absolute_include");
    let program = Program::new(&recording, language, "");
    let elsewhere = || program.command().env("OCL_ICD_VENDORS", Rusticl.icd());
    elsewhere().args(["--list"]).run().exits(0).prints("0: llvmpipe");
    elsewhere().args(["--device", "RustiCL"]).run().exits(0).prints("device: llvmpipe").prints("identical");
    elsewhere().args(["--device", "1"]).run().exits(2).says("0: llvmpipe");
    for file in ["README.txt", "recorded-device.txt"] {
        let text = recording.sandbox.read(&format!("{}/{file}", program.folder));
        assert!(String::from_utf8_lossy(&text).contains("(Portable Computing Language "));
    }
}

#[test]
fn a_rejected_launch_is_a_program_only_by_itself() {
    let recording = Recording::of(Pocl, "launches rejected");
    recording.clreplay("export", "--to c -o all").run().exits(0).prints("2 dispatches").says("2 (stir) was rejected");
    for language in LANGUAGES {
        Program::new(&recording, language, "--kernel 2").run().exits(3).says("INVALID_WORK_GROUP_SIZE");
    }
}

#[test]
fn a_difference_proves_nothing_where_the_host_could_write() {
    let recording = Recording::with(Pocl, "pointers aligned", &[("MEMORY", "svm-fine")]);
    for language in LANGUAGES {
        let program = Program::new(&recording, language, "--kernel 0");
        program.edit("program_1.cl", "40503", "3");
        program.run().exits(3).prints("inconclusive").prints("the host could write");
    }
}

#[test]
fn a_built_in_kernel_is_named() {
    let supplier = compile(&source("built_in_layer.c"), &["-shared", "-fPIC"]);
    let recording = Recording::with(Pocl, "recipes built_in", &[("OPENCL_LAYERS", supplier.to_str().unwrap())]);
    for language in LANGUAGES {
        let program = Program::new(&recording, language, "");
        program.command().env("OPENCL_LAYERS", &supplier).run().exits(0).prints("identical");
    }
}

/// PoCL does not say whether a program has them.
#[test]
fn possible_variables_are_rebuilt_unless_the_user_rules_them_out() {
    let recording = Recording::of(Pocl, "runs variable");
    for format in ["trace", "c"] {
        let export = |options| recording.clreplay("export", &format!("--kernel 1 --to {format} {options}")).run();
        export(format!("-o whole-{format}")).exits(0).prints("1 dispatch and 1 more");
        export(format!("--alone -o alone-{format}")).exits(0).prints("1 dispatch, ");
    }
}

#[test]
fn a_pointer_that_cannot_be_relocated_is_not_blamed_on_the_driver() {
    let recording = Recording::of(Pocl, "verdicts packed_pointer");
    Program::new(&recording, "c", "")
        .run()
        .prints("inconclusive")
        .prints("(follow), which may fail for lack of inputs");
}

#[test]
fn a_header_name_stays_text() {
    let (origin, name) = (Sandbox::new(Pocl), "é */ '$(x)' %s.h");
    origin.write(name, "#define ONE 1\n");
    origin.write("kernel.cl", format!("#include \"{name}\"\nkernel void k(global int *größe$) {{ *größe$ = ONE; }}"));
    let app = origin.app("elements buffers").under_layer().run().exits(0);
    let recording = Recording::take(&origin, "trace.bin", app);
    for language in LANGUAGES {
        let program = Program::new(&recording, language, "");
        program.edit("program_1.cl", "= ONE", "= -ONE");
        program.run().exits(1).prints("größe$[0]: recorded 1, got -1");
    }
}

#[test]
fn a_trace_keeps_numbers_devices_and_results() {
    let recording = Recording::of(Pocl, "buffers mostly_unchanged 1048576");
    recording.clreplay("export", "--kernel 2,5 --to trace -o small.bin").run().exits(0).prints("2 dispatches");
    let sandbox = &recording.sandbox;
    sandbox.clreplay("small.bin --json").run().has("dispatch", &["2", "5"]).has("verdict", &["identical"; 2]);
    let [whole, small] = ["trace.bin", "small.bin"].map(|name| sandbox.clreplay(&format!("devices {name}")).run());
    assert_eq!(whole.exits(0).stdout, small.stdout);
    assert!(sandbox.read("small.bin").len() < sandbox.read("trace.bin").len());
}

#[test]
fn nothing_is_replaced_or_left_half_written() {
    let recording = Recording::with(Pocl, "buffers pipeline", &[("CLINTERCEPT_KERNEL", "0")]);
    let (sandbox, export) = (&recording.sandbox, |options: &str| recording.clreplay("export", options).run());
    sandbox.write("taken/notes.txt", "mine");
    for options in ["--to trace -o taken/notes.txt", "--to c -o taken", "--to python -o trace.bin"] {
        export(&format!("--kernel 0 {options}")).exits(2).says("it exists");
    }
    export("--kernel 0 --to c -o absent/new").exits(2).says("cannot write absent/new");
    export("--kernel 0-1 --to c -o new").exits(2).says("record again with `--kernel 1`");
    assert_eq!(sandbox.files(""), ["taken", "trace.bin"]);
    assert_eq!(sandbox.read("taken/notes.txt"), b"mine");

    fs::create_dir(sandbox.path("empty")).unwrap();
    for folder in ["empty", "new/"] {
        export(&format!("--kernel 0 --to C -o {folder}")).exits(0).prints("cc *.c -lOpenCL");
        assert!(sandbox.path(folder).join("main.c").exists());
    }
}
