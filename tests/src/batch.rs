//! Gives many traces to many commands, with memory and time capped.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use crate::product::batch_program;
use crate::{Ran, Sandbox};

/// Each command has a limit of its own.
const TIME_LIMIT: Duration = Duration::from_secs(3600);

/// What the commands of a batch may use.
#[derive(Clone, Copy, PartialEq)]
pub enum Allowance {
    /// 512 MiB, and no driver.
    Reading,
    /// 4 GiB for each process, and the sandbox's driver.
    Replaying,
}

impl Sandbox {
    /// Runs each command on each named trace, and gives the results by trace. In a command, `trace.bin` stands
    /// for the trace, and outputs go under `out/`. It may say anything, but must end in good order.
    #[track_caller]
    pub fn batch(&self, traces: &[(String, Vec<u8>)], commands: &[&str], allowance: Allowance) -> Vec<Vec<Ran>> {
        let _ = fs::remove_dir_all(self.path("out"));
        let (mut lines, mut cases) = (String::new(), Vec::new());
        for (position, (name, bytes)) in traces.iter().enumerate() {
            let trace = format!("out/{position}.bin");
            self.write(&trace, bytes);
            for command in commands {
                lines += &(command.replace("out/", &format!("out/{position}-")).replace("trace.bin", &trace) + "\n");
                cases.push(format!("{name}: clreplay {command}"));
            }
        }
        self.write("out/commands", lines);
        let (kib, drivers) = match allowance {
            Allowance::Reading => (512 << 10, self.path("out")),
            Allowance::Replaying => (4 << 20, self.driver().icd().into()),
        };
        let capped = self.command("sh").args(["-c", &format!("ulimit -d {kib}; exec \"$0\" out/commands")]);
        let whole = capped.args([batch_program()]).env("OCL_ICD_VENDORS", drivers).limit(TIME_LIMIT).run();

        let [mut stdout, mut stderr] = [&whole.stdout, &whole.stderr].map(|text| text.as_str());
        let mut all = cases.into_iter().map(|command| match (next(&mut stdout), next(&mut stderr)) {
            (Some((stdout, status)), Some((stderr, _))) => Ran { command, status, stdout, stderr },
            _ => panic!("{command}\n{}\n{stderr}", whole.status),
        });
        let results: Vec<Vec<_>> = traces.iter().map(|_| all.by_ref().take(commands.len()).collect()).collect();
        let faults: Vec<_> = results.iter().flatten().filter(|ran| !is_orderly(ran)).map(Ran::to_string).collect();
        assert!(faults.is_empty(), "{}", faults.join("\n"));
        results
    }
}

/// Takes what one command printed, and its status.
fn next(rest: &mut &str) -> Option<(String, ExitStatus)> {
    let (own, later) = rest.split_once("\0\n")?;
    let (text, status) = own.rsplit_once('\0')?;
    *rest = later;
    Some((text.into(), ExitStatus::from_raw(status.parse::<i32>().ok()? << 8)))
}

fn is_orderly(ran: &Ran) -> bool {
    let has_status = match ran.status.code() {
        Some(0 | 1 | 3) => true,
        Some(2) => ran.stderr.contains("clreplay: "),
        _ => false,
    };
    // A worker's last words are quoted in its verdict.
    let said = |words| ran.stdout.contains(words) || ran.stderr.contains(words);
    has_status && !said("panicked") && !said("memory allocation of")
}
