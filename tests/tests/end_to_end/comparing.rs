//! Comparison by type. Each test records a kernel, and replays it with an edit that plants a difference.

use clintercept_tests::Driver::{self, Intel, Oclgrind, Pocl, Rusticl};
use clintercept_tests::{Ran, Recording, Sandbox, compile, source};
use rstest::rstest;
use serde_json::{Value, json};

use crate::what_if::words_after;

const INDEX: &str = "#define I (get_global_id(0) + 16 * get_global_id(1))\n";

/// `EDITED` is 0 in the recorded kernel, and 1 in edit.cl.
fn record(driver: Driver, case: &str, kernel: &str) -> Recording {
    let origin = Sandbox::new(driver);
    origin.write("kernel.cl", format!("{INDEX}#define EDITED 0\n{kernel}"));
    origin.write("precision.h", "#if PRECISION == 32\ntypedef float real;\n#else\ntypedef double real;\n#endif\n");
    let app = origin.app(&format!("elements {case}")).under_layer().run().exits(0);
    let recording = Recording::take(&origin, "trace.bin", app);
    recording.sandbox.write("edit.cl", format!("{INDEX}#define EDITED 1\n{kernel}"));
    recording
}

fn edited(recording: &Recording, options: &str) -> Ran {
    recording.replay(&format!("--source edit.cl {options}"))
}

/// One field of each difference of the first dispatch.
fn fields(replayed: &Ran, field: &str) -> Value {
    replayed.rows()[0]["differences"].as_array().into_iter().flatten().map(|found| found[field].clone()).collect()
}

#[rstest]
fn typedefs_are_seen_through(#[values(Pocl, Intel, Rusticl, Oclgrind)] driver: Driver) {
    let types = [
        ("global real *", "float"),
        ("global const wide *", "float4"),
        ("global storage *", "half"),
        ("reals ", "float"),
        ("global complex *", "float2"),
        ("global struct point *", "float[3]"),
        ("global named *", "float2"),
        ("global mixed *", "byte"),
        ("global either *", "byte"),
    ];
    let parameters: Vec<_> = types.iter().zip('a'..).map(|((declared, _), name)| format!("{declared}{name}")).collect();
    let writes: String = ('a'..).take(types.len()).map(|name| format!("*(global int *){name} = EDITED;")).collect();
    let kernel = format!(
        "#include \"precision.h\"
        typedef float4 real4; typedef real4 wide; typedef half storage; typedef global real *reals;
        typedef struct {{ real x, y; }} complex; struct point {{ complex across; real up[1]; }};
        typedef union {{ complex pair; struct {{ real re, im; }} parts; }} named;
        typedef struct {{ float x; int n; }} mixed; typedef struct {{ union {{ float x; int n; }} u; }} either;
        kernel void k({}) {{ {writes} }}",
        parameters.join(", ")
    );
    let replayed = edited(&record(driver, "buffers", &kernel), "").has("verdict", &["differs"]);
    assert_eq!(fields(&replayed, "element_type"), json!(types.map(|(_, resolved)| resolved)), "{replayed}");
}

#[test]
fn clblast_compares_as_floats() {
    let origin = Sandbox::new(Pocl);
    let program = compile(&source("blas.c"), &["-lclblast", "-lOpenCL"]);
    let app = origin.command(program).args(["axpy_and_dot"]).under_layer().run().exits(0);
    let recording = Recording::take(&origin, "trace.bin", app);
    let shown = recording.clreplay("show", "--kernel 0 --source").run().exits(0).stdout;
    recording.sandbox.write("edit.cl", shown.replace("c += a * b", "c += a * b * 1.000001f"));
    // The width of its vectors depends on the device.
    edited(&recording, "--kernel 0 --rtol 1e-5")
        .has("verdict", &["within-tolerance"])
        .prints(r#"_type":"float"#)
        .exits(0);
}

#[test]
fn a_tolerance_passes_what_it_covers_and_no_more() {
    let kernel = "kernel void k(global float *out) { out[I] = as_float(as_int(2.0f) + EDITED * (I % 4 == 1) * 3); }";
    let recording = record(Pocl, "buffers 1024", kernel);
    for options in ["", "--ulp 2", "--rtol 3e-7", "--atol 7e-7", "--ulp 3 --as out=int", "--atol 9 --as 0=byte"] {
        edited(&recording, options).has("verdict", &["differs"]).exits(1);
    }
    for options in ["--ulp 3", "--rtol 4e-7", "--atol 4e-7 --rtol 2e-7", "--ulp 1 --atol 1e-6", "--atol 3 --as out=int"]
    {
        edited(&recording, options).has("verdict", &["within-tolerance"]).prints(r#""differing":64"#).exits(0);
    }
    recording.replay("--ulp 3").has("verdict", &["identical"]).exits(0);
}

#[test]
fn the_text_says_how_much_what_kind_and_where() {
    let kernel = "kernel void k(global float4 *out) {
        out[I] = 1;
        if (EDITED && get_group_id(0) == 2 && get_group_id(1) == 1 && I % 2) out[I].z = I == 123 ? NAN : 1.0000001f;
    }";
    record(Pocl, "buffers 4096", kernel)
        .clreplay("", "--source edit.cl --ulp 1")
        .run()
        .prints("argument 0 (out): 8 of 1024 float4 values differ, 1 as NaN or infinity and the others by at most 1 ULP; 1 beyond tolerance")
        .prints("where: elements 73 to 123, at a stride of 2, only lane 2, work-items 9,4 to 11,7, work-group 2,1")
        .prints("kinds: 1 NaN or infinity, 7 rounding-sized")
        .prints("[123].s2: recorded 1.0, got NaN (first beyond tolerance; first NaN or infinity)")
        .exits(1);
}

#[rstest]
fn an_image_differs_by_pixel_and_channel(#[values(Pocl, Rusticl)] driver: Driver) {
    let kernel = "kernel void k(write_only image2d_t out) {
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        write_imagef(out, at, (float4)(0, (100 + (EDITED && at.x > 12 && at.y == 5)) / 255.0f, 0, 1));
    }";
    let recording = record(driver, "image", kernel);
    let text = recording.clreplay("", "--source edit.cl").run().exits(1);
    text.prints("where: pixels 13,5 to 15,5, only channel 1").prints("pixel 13,5 channel 1: recorded 100, got 101");
    edited(&recording, "--ulp 1").has("verdict", &["within-tolerance"]);
}

/// Leaves a different fourth lane in each run, as an uninitialised one does: the address of the buffer.
const LOOSE_LANE: &str = "out[I] = 7; ((global uint *)out)[4 * I + 3] = EDITED + (uint)((ulong)out >> 4);";

#[rstest]
fn the_fourth_lane_of_three_is_no_difference(#[values("int3", "triple")] name: &str) {
    let recording =
        record(Pocl, "buffers", &format!("typedef int3 triple; kernel void k(global {name} *out) {{ {LOOSE_LANE} }}"));
    recording.replay("").has("verdict", &["identical"]).exits(0);
    edited(&recording, "").has("verdict", &["identical"]).exits(0);
    assert_eq!(fields(&edited(&recording, "--as out=int4").exits(1), "lanes"), json!([[3]]));
}

/// Types, each with a picture of its first bytes: `v` holds a value, and `.` is padding.
const LAYOUTS: [(&str, &str); 12] = [
    ("struct { char a; inner in; short e[2]; char f; }", "v...v...vvvvvvvvv...v..."),
    ("struct { inner in[2][1]; char last; }", "v...vvvvv...vvvvv...v..."),
    ("struct { struct { short3 a[2]; } first; char3 b; char4 c; }", "vvvvvv..vvvvvv..vvv.vvvvvv"),
    ("union { inner in; short s; }", "vv..vvvvvv.."),
    ("struct { union { char c[3]; short s; }; struct { char d; short step; }; }", "vvv.v.vvvvv."),
    ("struct { PAIR(a) PAIR(b) PAIR(c) PAIR(d) PAIR(e) PAIR(f) PAIR(g) PAIR(h) PAIR(i) }", MANY_GAPS),
    ("struct { char a; int b __attribute__((aligned(8))); }", "v.......vvvv....v."),
    ("struct { struct __attribute__((packed)) { char a; short b; } p; short c; }", "vvv.vvvvv."),
    ("struct { char a; int big[20000]; }", "v...vvvvvvvv"),
    ("struct { char a; global int *to; }", "v.......vvvvvvvvv."),
    // What follows a header is no more of them.
    ("struct { char a; int n; char b; char rest[1]; }", "v...vvvvvvvvvvvvvvvv"),
    // Nothing is taken for padding beside a member whose name cannot be found.
    ("struct { char a; char GLUE(GLUE(un, kn), own); int n; }", "vvvvvvvv"),
];
const MANY_GAPS: &str = "v.vvv.vvv.vvv.vvv.vvv.vvv.vvv.vvv.vvv.";

#[rstest]
fn padding_is_no_difference_and_every_member_is(#[values(Pocl, Intel, Rusticl, Oclgrind)] driver: Driver) {
    let mut kernel = String::from(
        "#define PAIR(name) char name##_tag; short name##_value;\n#define GLUE(a, b) JOIN(a, b)\n#define JOIN(a, b) a##b
        typedef struct { char tag; int n; } inner;\n",
    );
    let (mut parameters, mut stores) = (Vec::new(), [String::new(), String::new()]);
    for (number, (definition, picture)) in LAYOUTS.iter().enumerate() {
        kernel += &format!("typedef {definition} type{number};\n");
        parameters.push(format!("global type{number} *out{number}"));
        for (at, byte) in picture.chars().enumerate() {
            stores[usize::from(byte == 'v')] += &format!("*(global char *)((size_t)out{number} + {at}) = EDITED;");
        }
    }
    // No struct's size divides that of the buffers.
    let record = |stores: &str| {
        record(driver, "buffers 90004", &format!("{kernel} kernel void k({}) {{ {stores} }}", parameters.join(", ")))
    };
    let replayed = edited(&record(&stores.concat()), "").has("verdict", &["differs"]);
    let values = LAYOUTS.map(|(_, picture)| picture.matches('v').count());
    assert_eq!(fields(&replayed, "differing"), json!(values), "{replayed}");
    let gaps = record(&stores[0]);
    edited(&gaps, "").has("verdict", &["identical"]);
    edited(&gaps, "--as out0=byte").has("verdict", &["differs"]);
}

#[rstest]
#[case::silenced(Pocl, "-w")]
#[case::fatal(Intel, "-Werror")]
#[case::few_errors(Rusticl, "-ferror-limit 19")]
fn padding_is_found_however_the_compiler_reports(#[case] driver: Driver, #[case] options: &str) {
    let kernel = "typedef struct { union { struct { char tag; int n; } in; char a, b, c, d; } u; char3 v; } item;
        kernel void k(global item *out) { for (int i = 0; i < 12; i++) *(global char *)((size_t)out + i) = VALUE; }";
    let sandbox = Sandbox::new(driver);
    sandbox.write("kernel.cl", kernel.replace("VALUE", "99"));
    let app = sandbox.app("verdicts from_file").env("OPTIONS", options).under_layer().run().exits(0);
    let recording = Recording::take(&sandbox, "trace.bin", app);
    recording.sandbox.write("edit.cl", kernel.replace("VALUE", "77"));
    assert_eq!(fields(&edited(&recording, ""), "differing"), json!([8]));
}

#[rstest]
fn what_follows_a_header_counts(#[values("0", "")] length: &str) {
    let kernel = format!(
        "struct head {{ char a; short n; char b; char rest[{length}]; }};
        kernel void k(global struct head *out) {{ for (int i = 0; i < 12; i++) ((global char *)out)[i] = EDITED; }}"
    );
    assert_eq!(fields(&edited(&record(Pocl, "buffers 12", &kernel), ""), "differing"), json!([11]));
}

#[rstest]
fn a_typedef_of_an_array_has_the_padding_of_its_elements(#[values(Pocl, Intel, Rusticl, Oclgrind)] driver: Driver) {
    let kernel = "typedef float3 triangle[3]; typedef struct { char tag; int n; } pair[2]; typedef size_t plain[20];
        void store(size_t to) { for (int i = 0; i < 64; i++) *(global char *)(to + i) = EDITED; }
        kernel void k(global triangle *a, global pair *b, global plain *c) { store((size_t)a); store((size_t)b); store((size_t)c); }";
    assert_eq!(fields(&edited(&record(driver, "buffers 480", kernel), ""), "differing"), json!([48, 40, 64]));
}

#[test]
fn an_array_file_leaves_out_what_follows_the_last_whole_element() {
    let recording = record(Pocl, "buffers 20", "kernel void k(global float2 *out) { out[1].y = 1.5f; }");
    let dumped = recording.clreplay("dump", "--kernel 0 --arg out --post -o out.npy").run();
    dumped.exits(0).says("4 bytes after the last whole float2");
    let file = recording.sandbox.read("out.npy");
    assert!(String::from_utf8_lossy(&file).contains("(2, 2") && file.ends_with(&1.5f32.to_le_bytes()), "{file:?}");
}

#[test]
fn what_follows_the_last_whole_struct_counts() {
    let kernel = "struct item { char tag; int n; };
        kernel void k(global struct item *out) { global char *bytes = (global char *)out; bytes[9] = bytes[17] = EDITED; }";
    let replayed = edited(&record(Pocl, "buffers 20", kernel), "").has("verdict", &["differs"]);
    assert_eq!(fields(&replayed, "first_index"), json!([17]));
}

#[rstest]
fn a_header_may_be_named_through_a_macro(#[values(Pocl, Intel, Rusticl, Oclgrind)] driver: Driver) {
    let kernel = "#define QUOTE(name) #name\n#define HEADER(name) QUOTE(name.h)
        #include HEADER(precision) /* real */
        kernel void k(global real *out) { out[I] = 1.5f; }";
    let recording = record(driver, "buffers 1024", kernel);
    recording.clreplay("dump", "--kernel 0 --arg out --post").run().exits(0).prints("1.5");
}

#[test]
fn an_input_that_is_set_is_no_difference_unless_the_kernel_changes_it() {
    let kernel = "kernel void k(global int *in, global int *out) { out[I] = in[0] == 7; if (EDITED) in[1] = 3; }";
    let recording = record(Pocl, "buffers 1024", kernel);
    for (value, name) in [(7u32, "sevens"), (8, "eights")] {
        recording.sandbox.write(name, value.to_le_bytes().repeat(256));
    }
    recording.replay("--set in=@eights").has("verdict", &["identical"]).exits(0);
    assert_eq!(fields(&recording.replay("--set in=@sevens"), "name"), json!(["out"]));
    assert_eq!(fields(&edited(&recording, "--set in=@eights"), "name"), json!(["in"]));
}

#[test]
fn a_loose_fourth_lane_does_not_make_a_steady_difference_vary() {
    let kernel = format!("kernel void k(global int3 *out) {{ {LOOSE_LANE} ((global int *)out)[4 * I] += EDITED; }}");
    edited(&record(Pocl, "buffers", &kernel), "").has("verdict", &["differs"]).prints(r#""lanes":[0]"#);
}

#[test]
fn a_fourth_lane_counts_where_another_argument_holds_it() {
    let kernel = "kernel void k(global int3 *triples, global int *singles) { singles[3] = EDITED; }";
    let replayed = edited(&record(Pocl, "aliased", kernel), "").has("verdict", &["differs"]);
    assert_eq!(fields(&replayed, "name"), json!(["singles"]));
}

#[test]
fn memory_outside_the_arguments_counts_beside_a_tolerated_difference() {
    let kernel = "kernel void k(global float *out) { out[0] = out[-1] = as_float(0x3f800000 + EDITED); }";
    let replayed = edited(&record(Pocl, "interior_pointer", kernel), "--ulp 8").has("verdict", &["differs"]);
    assert_eq!((fields(&replayed, "arg"), fields(&replayed, "beyond_tolerance")), (json!([0, null]), json!([0, 1])));
}

#[test]
fn an_array_that_dump_wrote_can_be_set() {
    let kernel = "kernel void k(global int3 *in, global int3 *out, global float *other) {
        out[I] = in[I] + (int3)(1, 2, I);
    }";
    let recording = record(Pocl, "buffers 4096", kernel);
    recording.clreplay("dump", "--kernel 0 --arg out --post -o out.NPY").run().exits(0);
    assert_eq!(words_after(&recording, 0, "out", "--set in=@out.NPY")[20..23], [2, 4, 10]);
    recording.replay("--set other=@out.NPY").exits(2).says("its dtype is '<i4', and float is '<f4'");
    recording.replay("--set other=@out.NPY --as other=int").exits(2).says("shape [256, 3], do not make 4096 bytes");
    recording.sandbox.write("text.npy", "no array");
    recording.replay("--set other=@text.npy").exits(2).says("it is no NumPy array");
}

#[test]
fn bad_criteria_are_refused_with_the_cause() {
    let recording = record(Pocl, "buffers", "kernel void k(global float *in, global float *out) {}");
    for (options, cause) in [
        ("--as result=float", "no chosen dispatch has an argument `result` that holds values; they have 0 in, 1 out"),
        ("--as out=float,2=int", "argument `2`"),
        ("--as out=real", "`real` is not a type"),
        ("--as float", "as in out=float4"),
        ("--ulp 0.5", "a whole number"),
        ("--rtol -1e-6", "0 or more"),
        ("--atol nan", "a finite number"),
    ] {
        recording.replay(options).says(cause).exits(2);
    }
}
