//! `--html` in a real browser, and `--junit` in a strict XML parser.

use std::fs;

use clintercept_tests::Driver::Intel;
use clintercept_tests::{Recording, Sandbox, source};
use serde_json::{Value, json};

use crate::inspecting::shapes;

const HOSTILE: &str = r#"</pre></span><script>document.title = "ran"</script>"#;

/// With `edit.cl`, whose ramp is one too high at 3,2.
fn with_one_wrong_pixel() -> Recording {
    let recording = shapes();
    let source = recording.clreplay("show", "--source").run().exits(0).stdout;
    recording.sandbox.write("edit.cl", source.replace("x + 11 * y", "x + 11 * y + (x == 3 && y == 2)"));
    recording
}

/// The command line of a Chromium with no window and no network.
pub fn browser() -> Vec<&'static str> {
    let offline =
        ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"];
    let mut words = vec!["chromium", "--headless", "--disable-gpu", "--no-first-run", "--user-data-dir=profile"];
    // It does not start as root otherwise.
    words.extend(offline.into_iter().chain(rustix::process::geteuid().is_root().then_some("--no-sandbox")));
    words
}

/// What Chromium makes of `report.html`.
fn examine(sandbox: &Sandbox) -> Value {
    sandbox.write("examine.html", fs::read(source("examine.html")).unwrap());
    let words = browser();
    let browser = sandbox.command(words[0]).args(&words[1..]);
    let browser = browser.args(["--allow-file-access-from-files", "--dump-dom", "examine.html"]);
    let dom = browser.run().exits(0);
    let found = dom.stdout.split_once("<html>").and_then(|(_, rest)| rest.split_once("</html>"));
    let page: Value = found.and_then(|(text, _)| serde_json::from_str(text).ok()).unwrap_or_else(|| panic!("{dom}"));
    assert_eq!((&page["active"], &page["outside"]), (&json!(0), &json!([])));
    page
}

/// For each suite, its `[tests, failures, errors]` and each case's `[name, [[tag, type, text]]]`.
fn parse_junit(sandbox: &Sandbox) -> Vec<Value> {
    let script = "
import json, xml.etree.ElementTree as xml
for suite in xml.parse('results.xml').getroot():
    cases = [[case.get('name'), [[part.tag, part.get('type'), part.text] for part in case]] for case in suite]
    print(json.dumps({'counts': [int(suite.get(key)) for key in ('tests', 'failures', 'errors')], 'cases': cases}))";
    sandbox.command("/usr/bin/python3").args(["-c", script]).run().exits(0).rows()
}

#[test]
fn the_page_shows_the_wrong_pixel_and_keeps_source_as_text() {
    let recording = with_one_wrong_pixel();
    recording.replay("--source edit.cl --html report.html").exits(1);
    let page = examine(&recording.sandbox);
    assert_eq!(page["headline"], json!(["1 of 2 results differs"]));
    assert_eq!(page["verdicts"], json!(["identical", "differs"]));
    assert_eq!(page["bars"], json!(["549", "0", "0", "0", "0", "0", "0", "0", "1", "0", "0"]));
    let sources = page["sources"].to_string();
    assert!(sources.contains("x == 3 && y == 2") && sources.contains(&HOSTILE.replace('"', "\\\"")), "{sources}");

    let [expected, actual, difference] = [0, 1, 2].map(|which| page["pictures"][which]["pixels"].as_array().unwrap());
    assert_eq!((&page["pictures"][2]["width"], difference.len()), (&json!(25), 25 * 22));
    let places = |differs: &dyn Fn(usize) -> bool| (0..25 * 22).filter(|&place| differs(place)).collect::<Vec<_>>();
    assert_eq!(places(&|place| expected[place] != actual[place]), [2 * 25 + 3]);
    assert_eq!(places(&|place| difference[place] != difference[0]), [2 * 25 + 3]);
}

#[test]
fn junit_has_a_case_for_each_dispatch_and_device() {
    let recording = with_one_wrong_pixel();
    let own = recording.sandbox.driver().icd();
    recording.replay_on(Intel, &format!("--device {own} --source edit.cl --junit results.xml")).exits(1);
    let suites = parse_junit(&recording.sandbox);
    assert_eq!(suites.len(), 2);
    for suite in suites {
        assert_eq!(suite["counts"], json!([2, 1, 0]));
        assert_eq!(suite["cases"][0], json!(["dispatch 0 (keep)", []]));
        let failure = &suite["cases"][1][1][0];
        assert_eq!([&failure[0], &failure[1]], ["failure", "differs"]);
        assert!(failure[2].as_str().unwrap().contains("1 of 550 float values"), "{failure}");
    }
}

#[test]
fn hostile_logs_and_file_names_stay_text() {
    let recording = shapes();
    let (sandbox, name) = (&recording.sandbox, "<script>\"&\x1b\u{ffff}.bin");
    fs::rename(sandbox.path("trace.bin"), sandbox.path(name)).unwrap();
    sandbox.write("edit.cl", format!("#error {HOSTILE} ]]> \x01\n"));
    let options = "--kernel 1 --source edit.cl --html report.html --junit results.xml";
    sandbox.clreplay(options).args([name]).run().exits(3);
    let suite = &parse_junit(sandbox)[0];
    assert_eq!(suite["counts"], json!([1, 0, 1]));
    assert!(suite["cases"][0][1][0][2].as_str().unwrap().contains(HOSTILE), "{suite}");
    assert_eq!(examine(sandbox)["verdicts"], json!(["build-failed"]));
}

#[test]
fn a_file_that_cannot_be_written_is_refused_before_the_replay() {
    let recording = Recording::of(Intel, "images every_type");
    for (options, problem) in [
        ("--html trace.bin", "it is a trace"),
        ("--junit missing/results.xml", "cannot write missing/results.xml"),
        ("--html .", "is a directory"),
        ("--html one --junit ./one", "the same file"),
    ] {
        assert_eq!(recording.replay(options).exits(2).says(problem).stdout, "");
    }
    recording.list();
}

#[test]
fn the_page_of_a_diff_has_pictures_and_the_properties_that_differ() {
    let recording = with_one_wrong_pixel();
    recording.replay_on(Intel, "--source edit.cl --save other.bin").exits(1);
    recording.clreplay("diff", "other.bin --html report.html --junit results.xml").run().exits(1);
    let page = examine(&recording.sandbox);
    assert_eq!(page["verdicts"], json!(["identical", "differs"]));
    assert_eq!(page["pictures"][2]["name"], "difference");
    assert!(page["properties"].as_array().unwrap().contains(&json!("CL_DRIVER_VERSION")), "{}", page["properties"]);
    assert_eq!(parse_junit(&recording.sandbox)[0]["counts"], json!([2, 1, 0]));
}
