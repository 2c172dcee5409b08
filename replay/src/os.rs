//! All that depends on the operating system.

use std::ffi::{CString, OsStr};
use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus, Stdio};

use libc::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, c_int};
use signal_hook::iterator::exfiltrator::WithRawSiginfo;
use signal_hook::iterator::{Signals, SignalsInfo};
use signal_hook::low_level::{emulate_default_handler, signal_name};
use tempfile::NamedTempFile;

pub use std::os::unix::fs::symlink;
pub use std::os::unix::net::UnixStream as Channel;

pub const LAYER_FILE: &str = "libclintercept.so";
pub const PRELOAD_VARIABLE: &str = "LD_PRELOAD";
pub const VENDORS_FOLDER: &str = "/etc/OpenCL/vendors";

/// Where Linux puts the heap, stacks and mappings of a process on x86-64, and on aarch64.
pub const HOST_ADDRESSES: [std::ops::Range<u64>; 2] =
    [0x5500_0000_0000..0x8000_0000_0000, 0xaaaa_0000_0000..0x1_0000_0000_0000];

pub fn path_from_bytes(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// The dynamic linker splits its list at spaces and colons, and has no way to quote them.
pub fn can_preload(path: &Path) -> bool {
    !path.as_os_str().as_bytes().iter().any(|byte| b" :$".contains(byte))
}

/// The dynamic linker ignores preloads for such a program.
pub fn changes_user(program: &Path) -> bool {
    program.metadata().is_ok_and(|metadata| metadata.mode() & (libc::S_ISUID | libc::S_ISGID) != 0)
}

/// The bytes that a process has in memory, less those of the files that it maps.
pub fn private_memory(process: u32) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("RssAnon:"))?.split_whitespace().next()?;
    Some(kibibytes.parse::<u64>().ok()? << 10)
}

/// Writes out what drivers have printed through the C library.
pub fn flush_c_streams() {
    // SAFETY: a null stream stands for all of them.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}

pub fn check_writable(folder: &Path) -> io::Result<()> {
    let inside = CString::new(folder.join(".").as_os_str().as_bytes())?;
    // SAFETY: the path is a C string that outlives the call.
    checked(unsafe { libc::access(inside.as_ptr(), libc::W_OK | libc::X_OK) })
}

/// A temporary file with the permissions that a new file would get.
pub fn draft_in(folder: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)
}

/// For a file that will hold a program's data.
pub fn make_private(file: &File) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(0o600))
}

/// A temporary folder that only this user can enter.
pub fn private_folder() -> io::Result<tempfile::TempDir> {
    let parent = Some(std::path::absolute(std::env::temp_dir())?).filter(|path| can_preload(path));
    let permissions = Permissions::from_mode(0o700);
    tempfile::Builder::new().prefix("clreplay").permissions(permissions).tempdir_in(parent.unwrap_or("/tmp".into()))
}

/// Makes a folder that only this user can write to, or checks that it is one.
pub fn claim_folder(folder: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let metadata = folder.metadata()?;
    // SAFETY: the call takes nothing and cannot fail.
    let is_own = metadata.uid() == unsafe { libc::geteuid() } && metadata.mode() & 0o022 == 0;
    if is_own { Ok(()) } else { Err(io::Error::other("another user can write to it")) }
}

/// Removes a file or folder if a signal ends this process.
pub fn remove_on_signal(path: PathBuf) -> io::Result<()> {
    static PATHS: std::sync::Mutex<Vec<PathBuf>> = std::sync::Mutex::new(Vec::new());
    let paths = || PATHS.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    let mut known = paths();
    known.push(path);
    // The thread that the first path started removes them all.
    if known.len() > 1 {
        return Ok(());
    }
    let mut signals = Signals::new(not_ignored(&[SIGHUP, SIGINT, SIGTERM]))?;
    std::thread::spawn(move || {
        if let Some(signal) = signals.forever().next() {
            for path in paths().iter() {
                let _ = fs::remove_dir_all(path).or_else(|_| fs::remove_file(path));
            }
            let _ = emulate_default_handler(signal);
        }
    });
    Ok(())
}

/// Makes `command` a worker: it talks through `channel`, dies with this process, and gets no signals
/// from the terminal, which would look like a crash.
pub fn tie_to_parent(command: &mut Command, channel: Channel) {
    let prepare = || {
        // SAFETY: the call takes no pointers.
        checked(unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) })?;
        forbid_core_dumps()
    };
    command.stdin(Stdio::from(OwnedFd::from(channel))).process_group(0);
    // SAFETY: `prepare` only makes system calls, which is safe between fork and exec.
    unsafe { command.pre_exec(prepare) };
}

/// In a worker: takes the channel off standard input, where a driver's own children would inherit it.
pub fn take_channel() -> io::Result<Channel> {
    let channel = io::stdin().as_fd().try_clone_to_owned()?;
    let null = File::open("/dev/null")?;
    // SAFETY: both descriptors are open.
    checked(unsafe { libc::dup2(null.as_raw_fd(), libc::STDIN_FILENO) })?;
    Ok(channel.into())
}

/// Runs a program to its end, and hands it the signals that are sent to this process.
pub fn run_forwarding_signals(command: &mut Command) -> io::Result<ExitStatus> {
    let forwarded = not_ignored(&[SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2]);
    let mut signals = SignalsInfo::<WithRawSiginfo>::new(forwarded.chain([SIGCHLD]))?;
    let mut child = command.spawn()?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        // What the terminal sends, the program has had already.
        let from_terminal = |info: &libc::siginfo_t| info.si_code == libc::SI_KERNEL && info.si_signo != SIGHUP;
        for info in signals.wait().filter(|info| info.si_signo != SIGCHLD && !from_terminal(info)) {
            // SAFETY: the child has not been reaped, so the id is still its own.
            unsafe { libc::kill(child.id() as libc::pid_t, info.si_signo) };
        }
    }
}

/// Ends this process the way that another one ended.
pub fn exit_like(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else { return ExitCode::from(status.code().unwrap_or(1) as u8) };
    // Ours would replace the program's.
    let _ = forbid_core_dumps();
    // SAFETY: restoring a default action and raising a signal touch no memory.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    ExitCode::from(128 + signal as u8)
}

pub fn describe_exit(status: ExitStatus) -> String {
    match (status.signal(), status.code()) {
        (Some(signal), _) => signal_name(signal).map_or_else(|| format!("signal {signal}"), str::to_owned),
        (None, code) => format!("exit status {}", code.unwrap_or_default()),
    }
}

/// A signal that was ignored, as by `nohup`, must stay so, here and in children.
fn not_ignored(signals: &[c_int]) -> impl Iterator<Item = c_int> {
    signals.iter().copied().filter(|&signal| {
        // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it in.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            action.sa_sigaction != libc::SIG_IGN
        }
    })
}

fn forbid_core_dumps() -> io::Result<()> {
    // SAFETY: the limit outlives the call.
    checked(unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) })
}

fn checked(result: c_int) -> io::Result<()> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
