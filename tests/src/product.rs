//! Builds the product. `cargo test` builds neither a `cdylib` nor another package's program.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

pub struct Product {
    pub layer: PathBuf,
    pub clreplay: PathBuf,
}

impl Product {
    /// One of the programs of `examples`.
    pub fn example(&self, name: &str) -> PathBuf {
        self.clreplay.with_file_name(name)
    }
}

/// The product, built once in the profile of the running test or benchmark.
pub fn product() -> &'static Product {
    static BUILT: LazyLock<Result<Product, String>> = LazyLock::new(|| {
        build(&[]).map(|folder| Product { layer: folder.join("libclintercept.so"), clreplay: folder.join("clreplay") })
    });
    BUILT.as_ref().unwrap_or_else(|log| panic!("the product does not build:\n{log}"))
}

/// The program of `tests/batch`, which is linked only for the tests that use it.
pub(crate) fn batch_program() -> PathBuf {
    const NAME: &str = "clreplay-batch";
    static BUILT: LazyLock<Result<PathBuf, String>> = LazyLock::new(|| build(&["--package", NAME]));
    BUILT.as_ref().unwrap_or_else(|log| panic!("{NAME} does not build:\n{log}")).join(NAME)
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the tests are in the repository")
}

/// Gives the folder of what it built. The product is always among the packages, which fixes its crates' features.
fn build(more: &[&str]) -> Result<PathBuf, String> {
    let folder = profile_folder();
    let name = folder.file_name().expect("a profile's folder has a name");
    let built = Command::new(env!("CARGO"))
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .args(["build", "--quiet", "--package", "clintercept", "--package", "clreplay"])
        .args(more)
        .args(["--package", "clintercept-examples", "--profile"])
        .arg(if name == "debug" { "dev".as_ref() } else { name })
        .arg("--target-dir")
        .arg(folder.parent().expect("a profile's folder is in the target folder"))
        .output()
        .map_err(|error| error.to_string())?;
    if !built.status.success() {
        return Err(String::from_utf8_lossy(&built.stderr).into_owned());
    }
    Ok(folder)
}

/// `target/PROFILE`: tests and benchmarks run from its `deps`.
fn profile_folder() -> PathBuf {
    let running = env::current_exe().expect("the running program has a path");
    running.ancestors().nth(2).map(Path::to_path_buf).expect("the running program is in target/PROFILE/deps")
}

/// A folder that lasts from run to run, until `cargo clean`.
pub(crate) fn cache(name: &str) -> PathBuf {
    let folder = profile_folder().with_file_name("tmp").join(name);
    fs::create_dir_all(&folder).expect("the target folder is writable");
    folder
}
