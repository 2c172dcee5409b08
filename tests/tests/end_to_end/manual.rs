//! Runs the commands that the manual shows. All must parse. A block whose fence says `exits=0,1` also runs
//! on the demo's trace, and its commands must end with those statuses and print the lines shown.

use std::{env, fs};

use clintercept_tests::Driver::{Pocl, Rusticl};
use clintercept_tests::{Run, Sandbox, product, repository};

fn pages() -> impl Iterator<Item = String> {
    let docs = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    docs.chain([repository().join("README.md")]).map(|path| fs::read_to_string(path).unwrap())
}

/// Each fenced block, from the label of its fence on.
fn blocks(page: &str) -> impl Iterator<Item = &str> {
    page.split("```").skip(1).step_by(2)
}

fn inline_code(page: &str) -> impl Iterator<Item = &str> {
    page.split("```").step_by(2).flat_map(|prose| prose.split('`').skip(1).step_by(2))
}

/// The commands of a block, each with the output shown for it.
fn commands(block: &str) -> Vec<(&str, Vec<&str>)> {
    let mut commands: Vec<(_, Vec<_>)> = Vec::new();
    let prompt = if block.starts_with("console") { "$ " } else { "" };
    for line in block.lines().skip(1).map(str::trim).filter(|line| !line.is_empty()) {
        match (line.strip_prefix(prompt), commands.last_mut()) {
            (Some(command), _) => commands.push((command, Vec::new())),
            (None, Some((_, output))) => output.push(line),
            (None, None) => {}
        }
    }
    commands
}

/// A line without what depends on the machine: numbers, units, and all from a device's name or an ellipsis on.
fn outline(line: &str) -> Vec<&str> {
    let end = ["pthread-", "llvmpipe", "..."].iter().filter_map(|mark| line.find(mark)).min().unwrap_or(line.len());
    let is_quantity = |word: &str| word.contains(|letter: char| letter.is_ascii_digit()) || word.contains("iB");
    line[..end].split_whitespace().map(|word| if is_quantity(word) { "#" } else { word }).collect()
}

fn shell(sandbox: &Sandbox, line: &str) -> Run {
    let others = env::var_os("PATH").unwrap();
    let path = env::join_paths([product().example("")].into_iter().chain(env::split_paths(&others))).unwrap();
    sandbox.command("bash").args(["-c", line]).env("PATH", path)
}

#[test]
fn every_command_line_parses() {
    // With no trace and no program at hand, a line that parses goes no further.
    let sandbox = Sandbox::new(Pocl);
    let mut count = 0;
    for page in pages() {
        let shown = blocks(&page).filter(|block| !block.starts_with("text")).flat_map(commands);
        let lines = shown.map(|(line, _)| (line, true)).chain(inline_code(&page).map(|code| (code, false)));
        for (line, is_whole) in lines {
            let Some(start) = line.find("clreplay ").filter(|_| !line.contains("cargo ")) else { continue };
            let call = line[start..].split(['|', '>', ')']).next().unwrap().replace('\n', " ");
            let ran = shell(&sandbox, &call).env("DRIVER", "pocl").env("SHARD", "1").env("SLURM_ARRAY_TASK_ID", "1");
            let ran = ran.run();
            let is_mention = !is_whole && ran.stderr.starts_with("error: the following required arguments");
            assert!(ran.status.success() || ran.stderr.starts_with("clreplay: ") || is_mention, "{ran}");
            count += 1;
        }
    }
    assert!(count > 100, "only {count} commands were found");
}

#[test]
fn examples_on_the_demos_trace_end_and_print_as_shown() {
    let mut count = 0;
    for page in pages().filter(|page| page.contains(" exits=")) {
        let sandbox = Sandbox::new(Pocl);
        sandbox.clreplay("record --calls").args([product().example("heat")]).run().exits(0);
        for driver in [Pocl, Rusticl] {
            sandbox.write(&format!("vendors/{}.icd", driver.name()), fs::read(driver.icd()).unwrap());
        }
        for block in blocks(&page) {
            let Some((_, statuses)) = block.lines().next().unwrap().split_once(" exits=") else { continue };
            assert_eq!(commands(block).len(), statuses.split(',').count(), "{block}");
            for ((line, shown), status) in commands(block).into_iter().zip(statuses.split(',')) {
                let vendors = if line.contains(" record ") { "vendors/pocl.icd" } else { "vendors" };
                let run = shell(&sandbox, &line.replace("target/release/", ""));
                let ran = run.env("OCL_ICD_VENDORS", sandbox.path(vendors)).run().exits(status.parse().unwrap());
                let printed: Vec<_> = ran.stdout.lines().chain(ran.stderr.lines()).map(outline).collect();
                for expected in shown {
                    let is_printed = printed.iter().any(|line| line.starts_with(&outline(expected)));
                    assert!(is_printed, "the manual shows {expected:?} for {ran}");
                }
                count += 1;
            }
        }
    }
    assert!(count > 25, "only {count} commands were run");
}
