//! Runs the dispatch in Oclgrind, without optimisation: its false alarms come from optimised code.

mod log;
mod sample;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::Result;
use bytesize::ByteSize;
use itertools::Itertools;

pub use self::log::Kind;
use self::log::Warning;
use self::sample::Sample;
use super::lab::{Lab, Outcome, Setup};
use crate::analysis::verdict::Verdict;

const ACCESSES: &str = "Oclgrind's checks of accesses, races and barriers";
const RACES: &str = "Oclgrind's check of races";
const VALUES: &str = "Oclgrind's check of uninitialised values";
const DRIVER: &str = "liboclgrind-rt-icd.so";

const FIRST_ITEMS: usize = 512;
const FIRST_GROUPS: usize = 4;
/// The sample grows until a run takes about this long.
const AIM: Duration = Duration::from_secs(3);
const LIMIT: Duration = Duration::from_secs(8);
/// Its race detector keeps about 50 bytes for each byte of global memory.
const MOST_BYTES_FOR_RACES: u64 = 48 << 20;
const WARNINGS_SHOWN: usize = 3;

#[derive(Default)]
pub struct Simulation {
    warnings: Vec<(Kind, String)>,
    /// Whether the kernel called atomic functions, if that is known.
    pub used_atomics: Option<bool>,
    pub checked_races: bool,
    /// Work-items update one place unguarded. No order shows that, as long as they run one after another.
    pub loses_updates: bool,
    /// Whether every work-group ran.
    pub is_whole: bool,
    /// Evidence that the result depends on what private variables start with.
    pub private_garbage: Option<String>,
}

impl Simulation {
    pub fn warnings(&self, kind: Kind) -> Vec<String> {
        let of_kind = self.warnings.iter().filter(|(other, _)| *other == kind);
        of_kind.map(|(_, text)| text.clone()).take(WARNINGS_SHOWN).collect()
    }
}

struct Simulator {
    library: PathBuf,
    sample: Sample,
    optimization: &'static str,
}

/// One run.
struct Pass {
    outcome: Outcome,
    warnings: Vec<Warning>,
    groups: usize,
    took: Duration,
}

impl Pass {
    fn excuse(&self) -> Option<String> {
        match self.outcome.judgement.verdict {
            Verdict::Timeout => Some(format!("it was stopped after {} s", LIMIT.as_secs())),
            _ if self.outcome.outputs.is_none() => Some(self.outcome.excuse()),
            _ => self
                .warnings
                .iter()
                .any(|warning| warning.kind == Kind::Fatal)
                .then(|| "it cannot simulate this kernel".into()),
        }
    }
}

/// The driver lies beside the library that the `oclgrind` program preloads.
fn find_library() -> Result<PathBuf, String> {
    let launcher = which::which("oclgrind")
        .map_err(|_| "there is no `oclgrind` on PATH (on Debian or Ubuntu, install the package oclgrind)")?;
    let asked =
        Command::new(&launcher).args(["/bin/sh", "-c", "printf %s \"$LD_PRELOAD\""]).env_remove("LD_PRELOAD").output();
    let preloaded = asked.map_err(|error| format!("{} does not start: {error}", launcher.display()))?.stdout;
    let libraries = env::split_paths(crate::os::path_from_bytes(&preloaded)).map(|path| path.with_file_name(DRIVER));
    libraries
        .into_iter()
        .find(|path| path.is_file())
        .ok_or_else(|| format!("{} comes without {DRIVER}", launcher.display()))
}

pub fn run(lab: &mut Lab) -> Result<Simulation> {
    lab.begin("Oclgrind");
    let mut found = Simulation::default();
    let library = if lab.launch.dispatch().has_hidden_inputs() {
        Err("earlier dispatches make its pipes or variables".into())
    } else {
        find_library()
    };
    let mut simulator = match library {
        Ok(library) => Simulator { library, sample: Sample::of(lab), optimization: "-cl-opt-disable" },
        Err(reason) => {
            lab.diagnosis.skip("Oclgrind's checks of accesses, races, barriers and uninitialised values", reason);
            return Ok(found);
        }
    };
    let mut checks = vec!["OCLGRIND_INST_COUNTS"];
    let bytes: u64 = lab.launch.allocations.iter().map(|memory| memory.size).sum();
    if bytes <= MOST_BYTES_FOR_RACES {
        checks.push("OCLGRIND_DATA_RACES");
    } else {
        lab.diagnosis
            .skip(RACES, format!("it would need too much memory for more than {}", ByteSize(MOST_BYTES_FOR_RACES)));
    }
    let mut pass = simulator.widest_pass(lab, &checks)?;
    // Unoptimised code is slower, and may keep a call or an instruction that it cannot run.
    if pass.excuse().is_some() && pass.warnings.iter().all(|warning| warning.kind == Kind::Fatal) {
        simulator.optimization = "";
        pass = simulator.widest_pass(lab, &checks)?;
    }
    simulator.report(
        lab,
        if checks.len() > 1 { ACCESSES } else { "Oclgrind's checks of accesses and barriers" },
        &pass,
        &mut found,
    );
    found.loses_updates = !simulator.optimization.is_empty() && log::loses_updates(&pass.warnings);
    if let Some(excuse) = pass.excuse() {
        lab.diagnosis.skip(VALUES, excuse);
        return Ok(found);
    }
    found.checked_races = checks.len() > 1;
    let calls_atomics =
        pass.outcome.judgement.printed.lines().any(|line| line.contains("call ") && line.contains("atom"));
    found.is_whole = pass.groups == simulator.sample.total();
    found.used_atomics = (calls_atomics || found.is_whole).then_some(calls_atomics);

    if !found.warnings(Kind::BadAccess).is_empty() {
        lab.diagnosis.skip(VALUES, "it takes whatever a bad access gives for uninitialised");
        return Ok(found);
    }

    let groups = simulator.sample.fit(pass.groups.min(simulator.first_groups() * 4));
    let mut values = simulator.pass(lab, groups, &["OCLGRIND_UNINITIALIZED"], "")?;
    // Garbage that only moves through local or private memory is harmless, as when one lane of a vector is set.
    values.warnings.retain(|warning| match warning.kind {
        Kind::Uninitialized => !warning.headline.contains("written to") || warning.headline.contains("global"),
        kind => kind == Kind::Fatal,
    });
    simulator.report(lab, VALUES, &values, &mut found);
    if !found.warnings(Kind::Uninitialized).is_empty() {
        // Oclgrind's own memory starts as zeros.
        let [zeroed, filled] =
            ["", "-ftrivial-auto-var-init=pattern"].map(|option| simulator.pass(lab, groups, &[], option));
        found.private_garbage = (zeroed?.outcome.parts_from(&filled?.outcome))
            .then(|| "in Oclgrind the result changes when private variables start with another pattern".into());
    }
    Ok(found)
}

impl Simulator {
    fn first_groups(&self) -> usize {
        self.sample.fit((FIRST_ITEMS / self.sample.group_items()).max(FIRST_GROUPS))
    }

    /// Takes more work-groups while there is time and nothing is found.
    fn widest_pass(&self, lab: &Lab, checks: &[&'static str]) -> Result<Pass> {
        let start = Instant::now();
        let mut pass = self.pass(lab, self.first_groups(), checks, "")?;
        while pass.excuse().is_none() && pass.warnings.is_empty() && start.elapsed() < AIM {
            let growth = AIM.div_duration_f64(pass.took) as usize;
            let groups = self.sample.fit(pass.groups.saturating_mul(growth));
            if groups <= pass.groups {
                break;
            }
            match self.pass(lab, groups, checks, "")? {
                wider if wider.excuse().is_some() && wider.warnings.is_empty() => break,
                wider => pass = wider,
            }
        }
        Ok(pass)
    }

    fn pass(&self, lab: &Lab, groups: usize, checks: &[&'static str], option: &str) -> Result<Pass> {
        let mut setup: Setup = self.sample.setup(groups).with_option(self.optimization).with_option(option);
        setup.trial.simulated = true;
        let log = tempfile::NamedTempFile::new_in(lab.pool.scratch())?;
        let (id, start) = (lab.launch.dispatch().id, Instant::now());
        let variation = lab.variation(lab.launch, setup);
        let answer = lab.pool.run_apart(&self.library, environment(log.path(), checks), LIMIT, id, variation)?;
        let warnings = log::parse(&String::from_utf8_lossy(&fs::read(log.path())?));
        Ok(Pass { outcome: Outcome::of(answer)?, warnings, groups, took: start.elapsed() })
    }

    fn report(&self, lab: &mut Lab, check: &str, pass: &Pass, found: &mut Simulation) {
        for warning in &pass.warnings {
            let groups = warning.groups.iter().map(|&group| self.sample.name(pass.groups, group)).join(" and ");
            let groups = if groups.is_empty() { groups } else { format!(", in work-group {groups}") };
            let places =
                warning.places.iter().map(|(file, line)| format!("\n{}", lab.program.quote(file, *line))).join("");
            let code = if self.optimization.is_empty() { ", in optimised code" } else { "" };
            found.warnings.push((warning.kind, format!("Oclgrind{code}: {}{groups}{places}", warning.headline)));
        }
        match pass.excuse() {
            Some(excuse) => lab.diagnosis.skip(check, excuse),
            None if !pass.warnings.is_empty() => {}
            None => lab.diagnosis.rule_out(check, format!("nothing in {}", self.sample.describe(pass.groups))),
        }
    }
}

/// The simulated device is given room for whatever a real one ran.
fn environment(log: &Path, checks: &[&'static str]) -> Vec<(&'static str, OsString)> {
    let settings = [
        ("OCLGRIND_GLOBAL_MEM_SIZE", "2147483647"),
        ("OCLGRIND_CONSTANT_MEM_SIZE", "2147483647"),
        ("OCLGRIND_LOCAL_MEM_SIZE", "4194304"),
        ("OCLGRIND_MAX_WGSIZE", "8192"),
        ("OCLGRIND_MAX_ERRORS", "20000"),
        ("OCLGRIND_NUM_THREADS", "1"),
        ("OCLGRIND_QUICK", "0"),
        ("OCLGRIND_INTERACTIVE", "0"),
    ];
    let all = settings.into_iter().chain(checks.iter().map(|&check| (check, "1")));
    all.map(|(name, value)| (name, value.into())).chain([("OCLGRIND_LOG", log.into())]).collect()
}
