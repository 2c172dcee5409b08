//! `clreplay devices`.

use std::fs;

use clintercept_tests::Driver::{self, Intel, Oclgrind, Pocl, Rusticl};
use clintercept_tests::{Recording, Sandbox};
use rstest::rstest;
use serde_json::{Value, json};

/// PoCL works these out from the memory that is free at the moment.
const FIXED_MEMORY: (&str, &str) = ("POCL_MEMORY_LIMIT", "1");
const EXTENSION_SUFFIXES: [&str; 7] = ["_KHR", "_EXT", "_INTEL", "_AMD", "_NV", "_SPIR_VERSIONS", "_POCL"];

fn number(text: &str) -> Option<u64> {
    text.strip_prefix("0x").map_or_else(|| text.parse().ok(), |digits| u64::from_str_radix(digits, 16).ok())
}

/// The words of a value that `clinfo --raw` prints, spelt as in our JSON.
fn their_words(name: &str, text: &str) -> Vec<String> {
    let version = |packed| number(packed).map(|bits| format!("{}.{}.{}", bits >> 22, bits >> 12 & 0x3ff, bits & 0xfff));
    let respell = |word| match (word, str::split_once(word, ':')) {
        ("CL_TRUE", _) => vec!["true".into()],
        ("CL_FALSE", _) => vec!["false".into()],
        ("CL_NONE", _) if name.contains("PARTITION") => vec![],
        (_, Some((item, packed))) if packed.starts_with("0x") || packed == "0" => {
            vec![item.into(), version(packed).unwrap()]
        }
        _ if name.ends_with("NUMERIC_VERSION") => vec![version(word).unwrap()],
        _ if name == "CL_DEVICE_VENDOR_ID" => vec![number(word).unwrap().to_string()],
        _ => vec![word.to_owned()],
    };
    text.split([' ', ';']).filter(|word| !["", "|"].contains(word)).flat_map(respell).collect()
}

fn our_words(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().flat_map(our_words).collect(),
        Value::String(text) => text.split_whitespace().map(str::to_owned).collect(),
        other => vec![other.to_string()],
    }
}

#[rstest]
fn every_core_property_agrees_with_clinfo(#[values(Pocl, Intel, Rusticl, Oclgrind)] driver: Driver) {
    let (sandbox, (variable, limit)) = (Sandbox::new(driver), FIXED_MEMORY);
    let ours = &sandbox.clreplay("devices --json").env(variable, limit).run().exits(0).rows()[0];
    let theirs = sandbox.command("clinfo").args(["--raw", "--all-props"]).env(variable, limit).run().exits(0).stdout;
    let mut compared = 0;
    for line in theirs.lines() {
        let line = line.strip_prefix('[').and_then(|line| line.split_once(']')).map_or(line, |(_, rest)| rest).trim();
        let (name, text) = line.split_once(' ').unwrap_or((line, ""));
        let group = match name {
            _ if EXTENSION_SUFFIXES.iter().any(|suffix| name.ends_with(suffix)) => continue,
            _ if name.starts_with("CL_PLATFORM_") => "platform",
            _ if name.starts_with("CL_DEVICE_") || name.starts_with("CL_DRIVER_") => "properties",
            _ => continue,
        };
        // One query has two names.
        let value = &ours[group][name.replace("QUEUE_PROPERTIES", "QUEUE_ON_HOST_PROPERTIES")];
        assert!(!value.is_null(), "{name} is missing");
        if text.contains(": error ") {
            assert!(value["error"].is_string(), "{name} is {value}, and for clinfo {text}");
        } else {
            let [mut ours, mut theirs] = [our_words(value), their_words(name, text)];
            match name {
                "CL_DEVICE_TYPE" => theirs.reverse(),
                // clinfo looks at this bit only for single precision.
                "CL_DEVICE_DOUBLE_FP_CONFIG" | "CL_DEVICE_HALF_FP_CONFIG" => {
                    ours.retain(|flag| flag != "CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT")
                }
                _ => {}
            }
            assert_eq!(ours, theirs, "{name}");
        }
        compared += 1;
    }
    assert!(compared > 80, "{theirs}");
}

#[test]
fn a_failed_query_shows_its_error_and_the_listing_goes_on() {
    let listing = Sandbox::new(Oclgrind).clreplay("devices").run().exits(0);
    let listing = listing.prints("failed with CL_INVALID_VALUE (-30)").prints("128.0 MiB (134217728 bytes)");
    assert!(listing.stdout.starts_with("0: Oclgrind Simulator"), "{listing}");
    assert!(listing.stdout.find("failed with") < listing.stdout.find("CL_DEVICE_EXTENSIONS_WITH_VERSION"), "{listing}");
}

#[test]
fn a_trace_has_the_properties_of_its_device_and_needs_no_driver() {
    let (variable, limit) = FIXED_MEMORY;
    let recording = Recording::with(Pocl, "images every_type", &[FIXED_MEMORY]);
    let live = recording.sandbox.clreplay("devices --json").env(variable, limit).run().exits(0);
    let recorded = recording.clreplay("devices", "--json").env("OCL_ICD_VENDORS", recording.sandbox.path(""));
    assert_eq!(recorded.run().exits(0).rows(), live.rows());
    assert_eq!(live.rows()[0]["properties"]["CL_DEVICE_TYPE"], json!(["CL_DEVICE_TYPE_CPU"]));
}

#[test]
fn a_filter_keeps_the_indices_that_replay_takes() {
    let recording = Recording::of(Pocl, "images every_type");
    let sandbox = &recording.sandbox;
    for (name, driver) in [("a.icd", Pocl), ("b.icd", Oclgrind)] {
        sandbox.write(name, fs::read_to_string(driver.icd()).unwrap().trim().to_owned() + " \t\r\n");
    }
    let run = |arguments| sandbox.clreplay(arguments).env("OCL_ICD_VENDORS", sandbox.path("")).run().exits(0);
    sandbox.write("0.icd", "libabsent.so");
    run("devices --json --type default").has("index", &["0", "1"]).says("libabsent.so");
    // Oclgrind claims to be of every type.
    let gpu = run("devices --json --type GPU").has("index", &["1"]);
    assert_eq!(run("trace.bin --kernel 0 --device 1 --json").column("device"), gpu.column("device"));
    run("devices trace.bin --type gpu,accelerator --json").has("index", &[]).says("no device is of that type");
}
