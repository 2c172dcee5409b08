//! A trace from someone else: reading it runs nothing of theirs, touches no other file, and shows text as text.

use std::fs;
use std::os::unix::fs::MetadataExt;

use clintercept_tests::{Driver, Recording, Sandbox};
use rstest::rstest;
use serde_json::{Value, from_value, to_value};
use trace_format::model::{Compilation, Object, Recipe, Record};
use walkdir::WalkDir;

use crate::damaged::READERS;
use crate::forgery::Forgery;
use crate::golden;

/// A kernel whose argument's type is in `real.h`, which it names as `include` says.
fn typed(driver: Driver, include: impl Fn(&Sandbox) -> String) -> (Sandbox, Recording) {
    let origin = Sandbox::new(driver);
    origin.write("real.h", "typedef PRECISION real;\n");
    origin.write("kernel.cl", include(&origin) + "\nkernel void k(global real *data) { data[0] = 1; }");
    let app = origin.app("verdicts from_file").env("OPTIONS", "-I. -DPRECISION=float").under_layer().run().exits(0);
    let recording = Recording::take(&origin, "trace.bin", app);
    (origin, recording)
}

fn change_build(recording: &Recording, change: impl Fn(&mut Compilation)) {
    let mut forgery = Forgery::of(&recording.sandbox.path("trace.bin"));
    for record in &mut forgery.records {
        if let Record::Created(_, Object::Recipe(Recipe::Build(compilation))) = record {
            change(compilation);
        }
    }
    recording.sandbox.write("trace.bin", forgery.bytes());
}

fn sees_floats(recording: &Recording) -> bool {
    recording.clreplay("dump", "--kernel 0 --arg 0 --post -o a.npy").run().exits(0);
    String::from_utf8_lossy(&recording.sandbox.read("a.npy")).contains("<f4")
}

#[rstest]
fn recorded_options_do_not_reach_the_compiler(
    #[values(Driver::Pocl, Driver::Intel, Driver::Rusticl, Driver::Oclgrind)] driver: Driver,
) {
    let (origin, recording) = typed(driver, |_| "#include \"real.h\"".into());
    let written = origin.path("written").display().to_string();
    // A compiler that was given these would refuse them, or fail to load the plugin.
    let options = format!(" -load absent.so -dependency-file {written} -MT a -D \"A=1 -include absent.h\"");
    change_build(&recording, |build| build.options.extend(options.bytes()));
    assert!(sees_floats(&recording));
    assert_eq!(origin.files("written"), [""; 0]);
}

#[rstest]
#[case("#include \"FOLDER/real.h\"")]
#[case("#include <real.h>")]
#[case("#include \"../../../../../../../../../..FOLDER/real.h\"")]
#[case("#define NAME \"FOLDER/real.h\"\n%:/**/inc\\\nlude NAME")]
#[case("#define NAME <real.h>\n#include NAME // found by -I")]
fn a_file_that_is_not_in_the_trace_is_not_read(#[case] include: &str) {
    let folder = |origin: &Sandbox| origin.path("").display().to_string();
    let (origin, recording) = typed(Driver::Pocl, |origin| include.replace("FOLDER/", &folder(origin)));
    assert!(sees_floats(&recording));
    change_build(&recording, |build| {
        build.includes.files.clear();
        build.options.extend(format!(" -I {}", folder(&origin)).bytes());
    });
    assert!(!sees_floats(&recording));
}

#[rstest]
#[case::memory("constant char wide[1 << 28] = {[(1 << 28) - 1] = 1};", "needs more than 1.0 GiB of memory")]
#[case::time("constant char slow[] = {TEN(TEN(TEN(TEN(TEN(ALL)))))};", "takes over 20 s")]
fn a_source_cannot_keep_the_compiler_busy(#[case] hostile: &str, #[case] cause: &str) {
    let macros = "#define ALL [0 ... 999999] = 1,\n#define TEN(x) x x x x x x x x x x\n\
                  #pragma clang diagnostic ignored \"-Winitializer-overrides\"";
    let (_, recording) =
        typed(Driver::Pocl, |_| format!("#include \"real.h\"\n#ifdef BUSY\n{macros}\n{hostile}\n#endif"));
    change_build(&recording, |build| build.options.extend(b" -DBUSY"));
    recording.clreplay("dump", "--kernel 0 --arg 0 --post").run().exits(0).prints("00 00 80 3f").says(cause);
}

#[test]
fn header_paths_lead_to_no_file_outside() {
    for climb in ["", "/../../../../../../../../../..", "../../../../../../../../../.."] {
        let (origin, recording) = typed(Driver::Pocl, |_| "#include \"real.h\"".into());
        change_build(&recording, |build| {
            let mut stray = build.includes.files[0].clone();
            stray.path = format!("{climb}{}", origin.path("stray.h").display()).into();
            build.options.extend(format!(" -I {climb}{}", origin.path("stray").display()).bytes());
            build.embedded.push(stray.clone());
            build.includes.files.push(stray);
        });
        assert!(sees_floats(&recording));
        for (command, options) in [("", ""), ("export", "--to c -o c"), ("export", "--to python -o python")] {
            let ran = recording.clreplay(command, options).run();
            assert!(matches!(ran.status.code(), Some(0 | 2)), "{ran}");
            assert_eq!(origin.files("stray"), [""; 0], "{ran}");
        }
    }
}

#[test]
fn a_trace_is_private_however_it_was_made() {
    let recording = Recording::of(Driver::Pocl, "objects retained");
    recording.clreplay("", "--save saved.bin").run().exits(0);
    recording.clreplay("export", "--to trace -o exported.bin").run().exits(0);
    for name in ["trace.bin", "saved.bin", "exported.bin"] {
        assert_eq!(recording.sandbox.path(name).metadata().unwrap().mode() & 0o777, 0o600, "{name}");
    }
}

/// Ends a string, a comment, a line and a tag, and then has a word that shows where it went.
const MARKUP: &str = "\x1b[2J\u{9b}\u{202e}\"\"\"'''*/]]><marked>\\\nmarked\rmarked";

fn mark(value: &mut Value, key: &str) {
    match value {
        Value::String(text) if !text.starts_with(char::is_uppercase) => text.push_str(MARKUP),
        Value::Array(bytes) if ["options", "Ok"].contains(&key) && bytes.len() > 8 => {
            bytes.splice(4..4, MARKUP.bytes().map(Value::from));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| mark(item, "")),
        Value::Object(fields) => fields.iter_mut().for_each(|(key, field)| mark(field, key)),
        _ => {}
    }
}

#[test]
fn every_text_of_a_trace_stays_text() {
    let (sandbox, mut forgery) = (Sandbox::new(Driver::Pocl), Forgery::of(&golden::path("profiled-story")));
    sandbox.write("sound.bin", forgery.bytes());
    for record in &mut forgery.records {
        let mut value = to_value(&record).unwrap();
        mark(&mut value, "");
        *record = from_value(value).unwrap();
    }
    sandbox.write("trace.bin", forgery.bytes());
    fs::create_dir(sandbox.path("out")).unwrap();
    let is_inert = |text: &str| !text.contains(['\x1b', '\u{9b}', '\u{202e}', '\r']);
    for command in READERS {
        let ran = sandbox.clreplay(command).run();
        assert!(is_inert(&ran.stdout) && is_inert(&ran.stderr) && !ran.stderr.contains("panicked"), "{ran}");
    }
    sandbox.clreplay("list trace.bin").run().prints("marked");

    for report in ["out/a.html", "out/a.xml"] {
        let text = String::from_utf8(sandbox.read(report)).unwrap();
        assert!(text.contains("marked") && !text.contains("<marked") && is_inert(&text), "{report}: {text}");
    }
    assert!(serde_json::from_slice::<Value>(&sandbox.read("out/a.json")).unwrap().to_string().contains("marked"));
    for file in WalkDir::new(sandbox.path("out")).into_iter().map(Result::unwrap) {
        assert!(is_inert(&file.file_name().to_string_lossy()), "{file:?}");
    }
    // Text that got out of its string or comment would not parse.
    sandbox
        .command("sh")
        .args(["-c", "cc -fsyntax-only out/c/*.c && python3 -m py_compile out/python/*.py"])
        .run()
        .exits(0);
}
