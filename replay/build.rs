//! `cargo install` installs programs only, so an installed `clreplay` has to carry the layer inside it.
//! Stable Cargo cannot depend on another package's shared library, hence the second run of Cargo.

use std::env;
use std::path::Path;
use std::process::Command;

/// `.cargo/config.toml` sets it to 0.
const SWITCH: &str = "CLREPLAY_EMBED_LAYER";

fn main() {
    println!("cargo::rerun-if-env-changed={SWITCH}");
    println!("cargo::rustc-check-cfg=cfg(embedded_layer)");
    if env::var_os(SWITCH).is_some_and(|value| value == "0") {
        return;
    }
    for source in ["intercept", "trace-format", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed=../{source}");
    }

    let given = |name| env::var(name).unwrap_or_else(|error| panic!("{name}: {error}"));
    let (target, profile) = (given("TARGET"), given("PROFILE"));
    // The Cargo that runs this script holds the lock on its own folders.
    let folder = Path::new(&given("OUT_DIR")).join("layer");
    let status = Command::new(given("CARGO"))
        .args(["build", "--locked", "--package", "clintercept", "--target", &target])
        .args((profile == "release").then_some("--release"))
        .envs([("CARGO_TARGET_DIR", &folder), ("CARGO_BUILD_BUILD_DIR", &folder)])
        .status()
        .expect("Cargo can be run");
    assert!(status.success(), "the layer does not build");

    let layer = folder.join(target).join(profile).join("libclintercept.so");
    println!("cargo::rustc-env=EMBEDDED_LAYER={}", layer.display());
    println!("cargo::rustc-cfg=embedded_layer");
}
