use clintercept_tests::Driver::{self, Intel, Oclgrind, Pocl, Rusticl};
use clintercept_tests::{Ran, Recording, Run, Sandbox, product};
use rstest::rstest;

fn example(name: &str) -> Recording {
    let origin = Sandbox::new(Pocl);
    let app = origin.command(product().example("bugs")).args([name]).under_layer().run().exits(0);
    Recording::take(&origin, "trace.bin", app)
}

/// Records kernels, given by their names and bodies.
fn suspect(case: &str, variables: &[(&str, &str)], kernels: &[(&str, &str)]) -> Recording {
    let origin = Sandbox::new(Pocl);
    let kernel = |(name, body): &(&str, &str)| {
        format!(
            "kernel void {name}(global const float *in, global float *out, global float *scratch) {{\n\
             size_t i = get_global_id(1) * get_global_size(0) + get_global_id(0);\n{body}\n}}\n"
        )
    };
    origin.write("kernel.cl", kernels.iter().map(kernel).collect::<String>());
    let app = variables.iter().fold(origin.app(&format!("suspects {case}")), |app, (name, value)| app.env(name, value));
    Recording::take(&origin, "trace.bin", app.under_layer().run().exits(0))
}

fn small(body: &str) -> Recording {
    suspect("line 1024", &[], &[("k", body)])
}

fn explain(recording: &Recording, driver: Driver, options: &str) -> Run {
    recording.clreplay("explain", options).args(["--device", &driver.icd()])
}

/// Asserts the causes of each row, joined by commas.
#[track_caller]
fn names(run: Run, expected: &[&str]) -> Ran {
    let ran = run.args(["--json"]).run();
    let causes = |row: &serde_json::Value| {
        let causes = row["causes"].as_array().expect("a row has causes").iter();
        causes.map(|found| found["cause"].as_str().expect("a cause has a name")).collect::<Vec<_>>().join(",")
    };
    assert_eq!(ran.rows().iter().map(causes).collect::<Vec<_>>(), expected, "{ran}");
    ran.exits(expected.iter().any(|causes| !causes.is_empty()).into())
}

#[rstest]
fn garbage_in_nested_padding_has_no_cause(#[values(Pocl, Intel, Oclgrind)] driver: Driver) {
    let origin = Sandbox::new(Pocl);
    origin.write(
        "kernel.cl",
        "typedef struct { struct { char tag; int n; } pairs[2]; int3 at; } item;
        kernel void k(global item *out) {
            local item staged[16];
            size_t i = get_local_id(0) + 4 * get_local_id(1);
            for (int j = 0; j < 2; j++) staged[i].pairs[j].tag = staged[i].pairs[j].n = i + j;
            for (int j = 0; j < 3; j++) ((local int *)&staged[i].at)[j] = j;
            barrier(CLK_LOCAL_MEM_FENCE);
            out[get_global_id(0) + 16 * get_global_id(1)] = staged[15 - i];
        }",
    );
    let recording = Recording::take(&origin, "trace.bin", origin.app("elements buffers").under_layer().run().exits(0));
    names(explain(&recording, driver, "--kernel 0"), &[""]);
}

macro_rules! planted {
    ($($test:ident: $cause:literal on $driver:ident, $evidence:literal;)*) => {$(
        #[test]
        fn $test() {
            names(explain(&example($cause), $driver, "--kernel 0,1"), &[$cause, ""]).prints($evidence);
        }
    )*};
}

planted! {
    a_read_past_the_end_and_its_twin: "out-of-bounds" on Pocl, "line 7: slopes[here] = height[right]";
    a_lockstep_reduction_and_its_twin: "data-race" on Pocl, "work-items run in reverse";
    a_return_before_a_barrier_and_its_twin: "barrier-divergence" on Pocl, "in work-group 7";
    uncleared_bins_and_their_twin: "uninitialized" on Pocl, "line 11: counts[item] = bins[lane];";
    a_fused_determinant_and_its_twin: "fp-contraction" on Rusticl, "the two devices agree";
    a_relaxed_compensated_sum_and_its_twin: "fast-math" on Oclgrind, "with -cl-fast-relaxed-math left out";
    an_inexact_power_and_its_twin: "math-precision" on Intel, "within the specification's 16";
    a_flushed_product_and_its_twin: "denormals" on Oclgrind, "with -cl-denorms-are-zero left out";
    an_atomic_list_and_its_twin: "atomic-order" on Rusticl, "in Oclgrind it calls atomic functions";
    a_free_local_size_and_its_twin: "work-group-size" on Pocl, "leaves the local size to the driver";
    a_signed_overflow_and_its_twin: "optimizer" on Pocl, "with optimisation off";
    noise_from_an_address_and_its_twin: "nondeterministic" on Pocl, "clreplay export";
}

#[test]
fn the_first_dispatch_that_differs_is_chosen_and_a_tolerance_leaves_none() {
    let recording =
        suspect("line 1024", &[], &[("first", "out[i] = in[i];"), ("k", "out[i] = in[i] * in[i ^ 1] + 1;")]);
    let ran = explain(&recording, Rusticl, "").run().exits(1).prints("fix: add `#pragma OPENCL FP_CONTRACT OFF`");
    assert!(ran.stdout.starts_with("dispatch 1 (k): fp-contraction\n"), "{ran}");
    explain(&recording, Rusticl, "--ulp 2").run().exits(0).prints("nothing to explain");
}

#[test]
fn two_causes_are_both_named() {
    let recording = small("out[i] = exp(in[i]) * in[i ^ 1] + in[i ^ 2];");
    names(explain(&recording, Rusticl, ""), &["fp-contraction,math-precision"]).prints("exp replaced");
}

#[test]
fn a_native_function_is_named_and_has_no_bound() {
    let recording = small("vstore4(native_sin(vload4(i / 4, in)), i / 4, out);");
    names(explain(&recording, Rusticl, ""), &["math-precision"]).prints("native_sin(").prints("sets no bound");
}

#[test]
fn a_destination_that_nothing_wrote_counts_only_if_it_is_read() {
    let zeros = [("CLINTERCEPT_FILL", "zero")];
    let scaled = ("k", "scratch[i] = in[i] + 0.0f * scratch[i];");
    let recording = suspect("line 1024", &zeros, &[scaled]);
    names(explain(&recording, Pocl, "-k 0"), &["uninitialized"]).prints("1024 bytes of argument 2 (scratch)");
    // The trace cannot show that the first kernel wrote its zeros.
    let cleared = suspect(
        "line 1024",
        &zeros,
        &[("first", "if (i < 200) scratch[i] = 0;"), ("k", "if (i < 200) scratch[i] += in[i];")],
    );
    names(explain(&cleared, Pocl, "-k 1"), &[""]);
}

#[test]
fn a_private_variable_that_is_not_always_set_is_uninitialized() {
    let recording =
        small("float best; for (int j = 0; j < 2; j++) if (in[i ^ j] > 0.5f) best = in[i ^ j]; out[i] = best;");
    names(explain(&recording, Pocl, "-k 0"), &["uninitialized"]).prints("private variables");
}

#[test]
fn a_discarded_read_is_found_in_a_sample_of_a_million_work_items() {
    let body = "float below = in[i + 1024];\nout[i] = get_global_id(1) + 1 < get_global_size(1) ? below : 0;";
    let recording = suspect("plane", &[], &[("k", body)]);
    names(explain(&recording, Pocl, "-k 0"), &["out-of-bounds"])
        .prints("work-group 63,63")
        .prints("line 3: float below");
}

#[test]
fn without_oclgrind_guards_and_order_still_work_and_the_rest_is_named() {
    // In the recorded program, that word is the heap's own and never zero. Overwriting it could end the program.
    let stray = "if (i == 0 && as_int(out[i - 2]) == 0) out[i - 2] = 1.1f;";
    let recordings = [stray, "out[i] = in[i] + out[i ^ 32];"].map(small);
    let [stray, race] = recordings.each_ref().map(|recording| {
        // PoCL needs a linker.
        std::os::unix::fs::symlink("/usr/bin/ld", recording.sandbox.path("ld")).expect("the sandbox is writable");
        explain(recording, Pocl, "-k 0").env("PATH", recording.sandbox.path(""))
    });
    names(stray, &["out-of-bounds"])
        .prints("8 bytes before the start of argument 1")
        .prints("install the package oclgrind");
    names(race, &["data-race"]).prints("run in reverse");
}

#[test]
fn a_difference_that_nothing_explains_comes_with_a_reproducer() {
    // rusticl 22.3 ends a loop after 65,535 rounds.
    let recording =
        small("uint n = 0; if (i == 0) for (uint j = 0; j < 70000 + in[0]; j++) n = n * 3 + j; out[i] = n >> 8;");
    let ran = explain(&recording, Rusticl, "").run().exits(1).prints("(k): unexplained").prints("optimisation off");
    let offer =
        ran.stdout.lines().find_map(|line| line.trim().strip_prefix("clreplay ")).expect("an export is offered");
    recording.sandbox.clreplay(offer).run().exits(0);
}

#[test]
fn a_dispatch_without_inputs_is_not_examined() {
    let recording = suspect("line 1024", &[("CLINTERCEPT_CONTENTS", "hashes")], &[("k", "out[i] = in[i];")]);
    explain(&recording, Pocl, "-k 0").run().exits(3).prints("not examined").prints("--contents full");
}

#[test]
fn a_sub_buffer_has_bounds_of_its_own_even_beside_another_argument() {
    for (body, cause, evidence) in [
        ("out[i] = 2 * in[i];", "", "guard zones"),
        ("out[i] = in[i + 1] - in[i];", "out-of-bounds", "Invalid read"),
        ("out[i + 1] = in[i];", "out-of-bounds", "4 bytes past the end of argument 1"),
    ] {
        let recording = suspect("parts 4096", &[], &[("k", body)]);
        names(explain(&recording, Pocl, "-k 0"), &[cause]).prints(evidence);
    }
}

#[test]
fn a_lost_update_is_a_race_though_no_order_changes_the_sum() {
    let one_thread = [("POCL_MAX_PTHREAD_COUNT", "1")];
    for (body, cause) in [("out[i % 4] += 1;", "data-race"), ("if (out[0] >= 0) out[0] = 1;", "")] {
        let recording = suspect("line 1024", &one_thread, &[("k", body)]);
        names(explain(&recording, Pocl, "-k 0").env(one_thread[0].0, one_thread[0].1), &[cause]);
    }
}

#[test]
fn linear_filtering_is_named_whichever_sampler_asks_for_it() {
    let recording = suspect("zoom", &[], &[]);
    names(explain(&recording, Intel, "-k 0,1"), &["math-precision"; 2]).prints("without linear filtering");
}
