use std::fs;
use std::path::Path;

use clintercept_tests::Driver::Pocl;
use clintercept_tests::{Sandbox, product, repository, source};

fn exists(path: impl AsRef<Path>) -> bool {
    path.as_ref().metadata().is_ok_and(|file| file.len() > 0)
}

#[test]
fn both_packages_work_where_they_are_unpacked() {
    let sandbox = Sandbox::new(Pocl);
    let package = sandbox.command(repository().join("scripts/package")).args(["--into", "out", "--from"]);
    let made = package.args(product().clreplay.parent()).run().exits(0).stdout;
    let (tarball, deb) = made.trim_end().split_once('\n').unwrap();
    let heat = product().example("heat");

    fs::create_dir(sandbox.path("any where")).unwrap();
    sandbox.command("tar").args(["-xf", tarball, "-C", "any where", "--strip-components=1"]).run().exits(0);
    let moved = || sandbox.command(sandbox.path("any where/bin/clreplay"));
    moved().args(["record", "-o", "moved.bin"]).args([&heat]).run().exits(0).says("100 dispatches");
    moved().args(["moved.bin", "--kernel", "42"]).run().exits(0).prints("identical");
    moved().args(["library"]).run().exits(0).prints("any where/lib/libclintercept.so\n").says("cannot hold a space");

    sandbox.command("dpkg-deb").args(["--field", deb, "Depends"]).run().exits(0).prints("libc6 (>= ");
    sandbox.command("dpkg-deb").args(["--extract", deb, "root"]).run().exits(0);
    // The variable stands in for the dynamic linker's own search of /usr/lib.
    let app = sandbox.command(&heat).env("LD_LIBRARY_PATH", sandbox.path("root/usr/lib"));
    app.env("LD_PRELOAD", "libclintercept.so").run().exits(0).says("100 dispatches");
    let installed = sandbox.command(sandbox.path("root/usr/bin/clreplay"));
    installed.args(["trace.bin", "--kernel", "42"]).run().exits(0).prints("identical");

    let share = sandbox.path("root/usr/share");
    sandbox.command("zcat").args([share.join("man/man1/clreplay-record.1.gz")]).run().exits(0).prints(r"max\-size");
    let complete = r#". "$0"; COMP_WORDS=(clreplay expl) COMP_CWORD=1; _clreplay clreplay expl; echo $COMPREPLY"#;
    let bash = sandbox.command("bash").args(["-c", complete]);
    bash.args([share.join("bash-completion/completions/clreplay")]).run().exits(0).prints("explain");
    let typed = ["clreplay expl", "clreplay record --max", "clreplay moved.b", "clreplay trace.bin --sha"];
    let fish = sandbox.command("fish").env("HOME", sandbox.path("")).env("XDG_DATA_DIRS", &share);
    // Fish loads the completions of a command that it can find.
    let fish = fish.args(["-c", "set PATH $PWD/root/usr/bin $PATH; for line in $argv; complete -C $line; end"]);
    let zsh = sandbox.command("zsh").args(["-f"]).args([source("complete.zsh"), share.join("zsh/vendor-completions")]);
    for shell in [fish, zsh] {
        shell.args(typed).run().exits(0).prints("explain").prints("--max-size").prints("moved.bin").prints("--shard");
    }
    assert!(!sandbox.clreplay("completions bash").run().exits(0).stdout.contains("man-pages"));
    assert!(exists(share.join("man/man1/clreplay.1.gz")));
    [share, sandbox.path("any where/share")].iter().for_each(|share| has_licences(&share.join("doc/clintercept")));
}

/// Each crate that the copyright file names has its texts. Those that only build or test the product are left out.
fn has_licences(folder: &Path) {
    let copyright = fs::read_to_string(folder.join("copyright")).unwrap();
    let crates = copyright.lines().filter_map(|line| line.split_once(": ")?.0.split_once(' '));
    let crates: Vec<_> = crates.filter(|(_, version)| version.starts_with(char::is_numeric)).collect();
    for (name, version) in &crates {
        let texts = fs::read_dir(folder.join(format!("licences/{name}-{version}"))).unwrap();
        assert!(texts.map(|text| text.unwrap().path()).any(exists), "{name} has no text");
    }
    let version = |wanted| crates.iter().find(|(name, _)| *name == wanted).map(|(_, version)| version);
    assert!(version("ctor").is_some() && version("rstest").or(version("clap_derive")).is_none(), "{copyright}");
    let text = folder.join(format!("licences/encoding_rs-{}/LICENSE-WHATWG", version("encoding_rs").unwrap()));
    assert!(fs::read_to_string(text).unwrap().contains("Redistribution and use"));
}

#[test]
fn a_program_without_its_library_says_how_to_get_it() {
    let sandbox = Sandbox::new(Pocl);
    sandbox.command("install").args(["-D", "-t", "bin"]).args([&product().clreplay]).run().exits(0);
    let alone = sandbox.command(sandbox.path("bin/clreplay"));
    alone.args(["library"]).run().exits(2).says("libclintercept.so is not beside");
}

#[test]
fn the_library_exports_only_opencl_and_needs_only_the_c_runtime() {
    let sandbox = Sandbox::new(Pocl);
    let library = sandbox.clreplay("library").run().exits(0).stdout;
    let read = |tool, options: &[&str]| sandbox.command(tool).args(options).args([library.trim_end()]).run().exits(0);

    let symbols = read("nm", &["--dynamic", "--defined-only", "--just-symbols"]).prints("clCreateBuffer").stdout;
    let is_opencl = |name: &&str| name.strip_prefix("cl").is_some_and(|rest| rest.starts_with(char::is_uppercase));
    assert_eq!(symbols.lines().filter(|name| !is_opencl(name)).collect::<Vec<_>>(), [""; 0]);

    let headers = read("objdump", &["--private-headers"]).prints("NEEDED").stdout;
    let allowed = ["libc.so", "libm.so", "libdl.so", "libpthread.so", "librt.so", "ld-linux", "libgcc_s.so"];
    for needed in headers.lines().filter_map(|line| line.trim().strip_prefix("NEEDED")).map(str::trim) {
        assert!(allowed.iter().any(|name| needed.starts_with(name)), "it needs {needed}");
    }
}
