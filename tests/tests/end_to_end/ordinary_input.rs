//! Paths, sources and terminals as people have them.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;

use clintercept_tests::Driver::Pocl;
use clintercept_tests::{Recording, Sandbox, product, program};
use rstest::rstest;
use rustix::process::Signal;

use crate::damaged::READERS;
use crate::golden;

const KERNEL: &[u8] = b"typedef float real;\nkernel void k(global real *data) { data[0] = 1.5f; }";

fn with_golden(name: &str) -> Sandbox {
    let sandbox = Sandbox::new(Pocl);
    for copy in ["trace.bin", "sound.bin"] {
        sandbox.write(copy, fs::read(golden::path(name)).unwrap());
    }
    fs::create_dir(sandbox.path("out")).unwrap();
    sandbox
}

#[test]
fn a_path_may_have_spaces_and_any_bytes() {
    let sandbox = with_golden("images-samplers");
    let folder = sandbox.path(OsStr::from_bytes(b"caf\xe9 au lait"));
    fs::create_dir_all(folder.join("out")).unwrap();
    let run = |command: &str| {
        let place = |word: &str| if word.contains(['.', '/']) { folder.join(word) } else { word.into() };
        sandbox.command(&product().clreplay).args(command.split(' ').map(place)).env("TMPDIR", &folder).run()
    };
    for name in ["trace.bin", "sound.bin"] {
        fs::copy(sandbox.path(name), folder.join(name)).unwrap();
    }
    for command in READERS {
        run(command).exits(0);
    }
    sandbox.write("kernel.cl", KERNEL);
    fs::write(folder.join("edit.cl"), KERNEL).unwrap();
    fs::write(folder.join("pocl.icd"), fs::read_to_string(Pocl.icd()).unwrap().trim().to_owned() + " \t\r\n\r\n")
        .unwrap();
    let record = sandbox.clreplay("record -o").args([folder.join("new.bin"), program("verdicts"), "from_file".into()]);
    record.run().exits(0);
    run("new.bin --source edit.cl --device pocl.icd --save out/saved.bin --junit out/b.xml --html out/b.html").exits(0);
    run("out/saved.bin --json").has("verdict", &["identical"]);
}

#[rstest]
#[case::crlf(b"#define ONE \\\r\n 1\r\n")]
#[case::byte_order_mark(b"\xef\xbb\xbf")]
#[case::latin_1(b"// caf\xe9\n")]
fn a_source_is_recorded_and_edited_as_it_was_saved(#[case] start: &[u8]) {
    let (origin, source) = (Sandbox::new(Pocl), [start, KERNEL].concat());
    origin.write("kernel.cl", &source);
    let recording =
        Recording::take(&origin, "trace.bin", origin.app("verdicts from_file").under_layer().run().exits(0));
    recording.sandbox.write("edit.cl", &source);
    for options in ["", "--source edit.cl"] {
        recording.replay(options).has("verdict", &["identical"]).exits(0);
    }
    recording.clreplay("dump", "--kernel 0 --arg 0 --post").run().exits(0).prints("1.5");
    recording.clreplay("show", "--kernel 0 --source").run().exits(0).prints("kernel void k");
}

fn into_closed_pipe(sandbox: &Sandbox, command: &str) -> std::process::Output {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut closed = std::process::Command::new(&product().clreplay);
    closed.args(command.split(' ')).current_dir(sandbox.path("")).env("OCL_ICD_VENDORS", Pocl.icd());
    closed.stdout(writer).output().unwrap()
}

#[test]
fn no_command_minds_a_closed_pipe_or_draws_for_a_file() {
    let sandbox = with_golden("images-samplers");
    let replayers = ["trace.bin", "bench trace.bin --kernel 0", "explain trace.bin --kernel 0", "devices", "--help"];
    for command in READERS.into_iter().chain(replayers) {
        let closed = into_closed_pipe(&sandbox, command);
        let said = String::from_utf8_lossy(&closed.stderr);
        assert!(matches!(closed.status.code(), Some(0 | 3)) && !said.contains("pipe"), "{command}: {closed:?}");

        fs::remove_dir_all(sandbox.path("out")).and_then(|()| fs::create_dir(sandbox.path("out"))).unwrap();
        let plain = sandbox.clreplay(command).env("TERM", "xterm").run().exits(0);
        assert!(!(plain.stdout.clone() + &plain.stderr).contains(['\x1b', '\r']), "{plain}");
        fs::remove_dir_all(sandbox.path("out")).and_then(|()| fs::create_dir(sandbox.path("out"))).unwrap();
    }
}

#[test]
fn a_closed_pipe_does_not_turn_a_failure_into_success() {
    let sandbox = with_golden("recipes-linked");
    let bugs = sandbox.command(product().example("bugs")).args(["out-of-bounds"]);
    bugs.env("CLINTERCEPT_OUTPUT", "bug.bin").under_layer().run();
    for command in ["explain bug.bin --kernel 0", "diff bug.bin sound.bin"] {
        assert_eq!(into_closed_pipe(&sandbox, command).status.code(), Some(1), "{command}");
    }
}

#[test]
fn an_interrupt_leaves_no_worker_and_no_file() {
    let sandbox = with_golden("recipes-linked");
    // A shell's background jobs, which the tests may be, ignore the signal.
    let clreplay = sandbox.command("env").args(["--default-signal=INT"]).args([&product().clreplay]);
    let replay =
        clreplay.args("trace.bin --repeat 1000000 --save out/a.bin --html out/a.html --junit out/a.xml".split(' '));
    let mut running = replay.env("TMPDIR", sandbox.path("out")).start();
    let children = format!("/proc/{0}/task/{0}/children", running.id());
    let mut workers = String::new();
    running.wait_until(|| {
        workers = fs::read_to_string(&children).unwrap();
        !workers.is_empty()
    });
    running.signal(Signal::INT);
    let ended = running.finish();
    assert_eq!(ended.status.signal(), Some(Signal::INT.as_raw()), "{ended}");
    for worker in workers.split_whitespace() {
        // One that has ended has no command line, even before it is reaped.
        let wait = format!("while grep -qs . /proc/{worker}/cmdline; do sleep 0.01; done");
        sandbox.command("sh").args(["-c", &wait]).run().exits(0);
    }
    assert_eq!(fs::read_dir(sandbox.path("out")).unwrap().collect::<Vec<_>>().len(), 0);
}
