//! Compiles the C programs, each only when it or a header beside it has changed.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::product::cache;

/// A file of `tests/programs`.
pub fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("programs").join(name)
}

/// The program that `tests/programs/NAME.c` compiles to. It is linked to OpenCL only if it calls it by name.
pub fn program(name: &str) -> PathBuf {
    compile(&source(&format!("{name}.c")), &["-O1", "-Wall", "-Werror", "-Wl,--as-needed", "-lOpenCL", "-ldl"])
}

/// Compiles one C file with `cc`.
pub fn compile(source: &Path, options: &[&str]) -> PathBuf {
    let name = source.file_stem().expect("a source file has a name");
    let folder = cache(&format!("programs/{:016x}", fingerprint(source, options)));
    let lock = File::create(folder.join("lock")).expect("the cache is writable");
    lock.lock().expect("the cache can be locked");
    let program = folder.join(name);
    if !program.exists() {
        let unfinished = program.with_extension("part");
        let mut cc = Command::new("cc");
        cc.arg(source).args(["-pthread", "-o"]).arg(&unfinished).args(options);
        let compiled = cc.output().expect("cc is installed: run scripts/install");
        assert!(compiled.status.success(), "{cc:?} failed:\n{}", String::from_utf8_lossy(&compiled.stderr));
        fs::rename(unfinished, &program).expect("the cache is writable");
    }
    program
}

fn fingerprint(source: &Path, options: &[&str]) -> u64 {
    let beside = fs::read_dir(source.with_file_name("")).expect("the source's folder can be listed");
    let mut files: Vec<_> = beside
        .map(|entry| entry.expect("the source's folder can be listed").path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "h"))
        .chain([source.to_path_buf()])
        .collect();
    files.sort();
    let mut hasher = DefaultHasher::new();
    options.hash(&mut hasher);
    for file in files {
        fs::read(&file).unwrap_or_else(|error| panic!("{}: {error}", file.display())).hash(&mut hasher);
    }
    hasher.finish()
}
