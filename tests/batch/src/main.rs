//! `clreplay-batch FILE` runs each line of the file as a `clreplay` command. On a small trace, starting a process
//! costs more than the command does. What a command prints is followed, on both streams, by its status between NULs.

use std::process::ExitCode;
use std::{env, fs, panic};

/// Only a hang should reach it, however busy the machine is.
const SECONDS_FOR_EACH: u32 = 60;
const PANICKED: u8 = 101;

fn main() -> ExitCode {
    // Commands start this program as their worker, with more arguments.
    let [_, file] = &env::args_os().collect::<Vec<_>>()[..] else { return clreplay::main() };
    for command in fs::read_to_string(file).expect("the commands can be read").lines() {
        // SAFETY: the call takes no pointers.
        unsafe { libc::alarm(SECONDS_FOR_EACH) };
        let arguments = ["clreplay"].into_iter().chain(command.split(' ')).map(Into::into);
        let ended = panic::catch_unwind(|| clreplay::main_with(arguments)).unwrap_or(PANICKED.into());
        let status = (0..=u8::MAX).find(|&status| ended == status.into()).expect("a status is a byte");
        println!("\0{status}\0");
        eprintln!("\0{status}\0");
    }
    ExitCode::SUCCESS
}
