//! A recorded test program, and the checks that most tests make of it.

use std::fs;

use crate::{Driver, Ran, Run, Sandbox};

const TRACE: &str = "trace.bin";

pub struct Recording {
    /// Has the trace and nothing else that the program wrote, like the machine of someone who was sent it.
    pub sandbox: Sandbox,
    pub app: Ran,
    /// The files `expect.DISPATCH.ARG.PHASE`, in which the program's host code says what an argument holds.
    expectations: Vec<(String, Vec<u8>)>,
}

impl Recording {
    /// Records `"PROGRAM CASE [BYTES]"`, which must succeed.
    #[track_caller]
    pub fn of(driver: Driver, case: &str) -> Self {
        Self::with(driver, case, &[])
    }

    /// The same, with these environment variables.
    #[track_caller]
    pub fn with(driver: Driver, case: &str, variables: &[(&str, &str)]) -> Self {
        let origin = Sandbox::new(driver);
        let app = variables.iter().fold(origin.app(case), |app, (name, value)| app.env(name, value));
        Self::take(&origin, TRACE, app.under_layer().run().exits(0))
    }

    /// Moves a trace away from where it was recorded.
    #[track_caller]
    pub fn take(origin: &Sandbox, trace: &str, app: Ran) -> Self {
        let sandbox = Sandbox::new(origin.driver());
        if let Err(error) = fs::rename(origin.path(trace), sandbox.path(TRACE)) {
            panic!("{trace} was not written ({error}): {app}");
        }
        let expectations = origin.files("expect.").into_iter().map(|name| (name.clone(), origin.read(&name))).collect();
        Self { sandbox, app, expectations }
    }

    /// `clreplay COMMAND trace.bin OPTIONS`; replay is the empty command.
    pub fn clreplay(&self, command: &str, options: &str) -> Run {
        self.sandbox.clreplay(&format!("{command} {TRACE} {options}"))
    }

    #[track_caller]
    pub fn list(&self) -> Ran {
        self.clreplay("list", "--json").run().exits(0)
    }

    pub fn replay(&self, options: &str) -> Ran {
        self.clreplay("", options).args(["--json"]).run()
    }

    pub fn replay_on(&self, driver: Driver, options: &str) -> Ran {
        self.clreplay("", options).args(["--json", "--device", &driver.icd()]).run()
    }

    /// One field of each argument of a dispatch, as `show` gives it.
    #[track_caller]
    pub fn args(&self, dispatch: usize, field: &str) -> Vec<String> {
        let shown = self.clreplay("show", &format!("--kernel {dispatch} --json")).run().exits(0);
        let rows = shown.rows();
        let args = rows[0]["args"].as_array().unwrap_or_else(|| panic!("no arguments: {shown}"));
        args.iter().map(|arg| arg[field].as_str().unwrap_or_else(|| panic!("no {field}: {shown}")).into()).collect()
    }

    #[track_caller]
    pub fn dump(&self, dispatch: &str, arg: &str, phase: &str) -> Vec<u8> {
        self.clreplay("dump", &format!("--kernel {dispatch} --arg {arg} --{phase} -o dump.bin")).run().exits(0);
        let bytes = self.sandbox.read("dump.bin");
        fs::remove_file(self.sandbox.path("dump.bin")).expect("the sandbox is writable");
        bytes
    }

    /// Asserts that `dump` gives the bytes that the program's host code worked out.
    #[track_caller]
    pub fn matches_model(&self) -> &Self {
        assert!(!self.expectations.is_empty(), "the program expects nothing: {}", self.app);
        for (name, expected) in &self.expectations {
            let [_, dispatch, arg, phase] = name.split('.').collect::<Vec<_>>()[..] else { panic!("bad name {name}") };
            let dumped = self.dump(dispatch, arg, phase);
            assert!(
                dumped == *expected,
                "the {phase} of dispatch {dispatch}, argument {arg}, has {} bytes for {}, first wrong at {:?}: {}",
                dumped.len(),
                expected.len(),
                dumped.iter().zip(expected).position(|(dumped, expected)| dumped != expected),
                self.app,
            );
        }
        self
    }

    /// Asserts that each launch that the program counted is complete, true to the model, and identical on replay.
    #[track_caller]
    pub fn is_faithful(&self) -> &Self {
        self.list().has("state", &self.for_each_launch("complete"));
        self.matches_model();
        self.replay("").has("verdict", &self.for_each_launch("identical")).exits(0);
        self
    }

    /// Asserts that every dispatch gives the recorded result on another driver.
    #[track_caller]
    pub fn is_identical_on(&self, driver: Driver) -> &Self {
        self.replay_on(driver, "").has("verdict", &self.for_each_launch("identical")).exits(0);
        self
    }

    /// The word, once for each launch that the program reported.
    pub fn for_each_launch<'a>(&self, word: &'a str) -> Vec<&'a str> {
        let count = self.app.stdout.lines().rev().find_map(|line| line.strip_prefix("launched ")?.parse().ok());
        vec![word; count.unwrap_or_else(|| panic!("the program did not count its launches: {}", self.app))]
    }
}
