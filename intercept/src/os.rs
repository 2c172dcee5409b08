//! Everything that depends on the operating system.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::ptr;

use libloading::os::unix::{Library, RTLD_LAZY};
use rustix::fs::fstatvfs;
use rustix::io::fcntl_dupfd_cloexec;
use rustix::process::{Resource, getrlimit};

/// Below the usual limit of 1024.
const HIGH_DESCRIPTOR: c_int = 900;

/// One line on standard error, in one write so that processes do not mix theirs.
pub fn tell(message: impl std::fmt::Display) {
    let line = format!("clintercept: {message}\n");
    // A write to a pipe with no reader, or past the file size limit, raises a signal that would kill the app.
    with_signals_blocked(|| match io::stderr().write_all(line.as_bytes()).map_err(|error| error.kind()) {
        Err(io::ErrorKind::BrokenPipe) => discard_pending(libc::SIGPIPE),
        Err(io::ErrorKind::FileTooLarge) => discard_pending(libc::SIGXFSZ),
        _ => {}
    });
}

fn discard_pending(signal: c_int) {
    let mut set = MaybeUninit::uninit();
    // SAFETY: the set is filled before it is read.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        libc::sigaddset(set.as_mut_ptr(), signal);
        libc::sigtimedwait(set.as_ptr(), ptr::null_mut(), &libc::timespec { tv_sec: 0, tv_nsec: 0 });
    }
}

#[cfg_attr(test, expect(dead_code, reason = "tests have no constructor"))]
pub fn set_variable_at_load(name: &str, value: &OsStr) {
    // SAFETY: a preloaded library's constructor runs before the app has threads.
    unsafe { std::env::set_var(name, value) };
}

pub fn path_from(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// The file of the library that holds `address`.
pub fn library_at(address: usize) -> Option<PathBuf> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` takes any address, and fills `info` when it succeeds.
    unsafe {
        (libc::dladdr(address as *const c_void, info.as_mut_ptr()) != 0)
            .then(|| path_from(CStr::from_ptr(info.assume_init().dli_fname).to_bytes()).into())
    }
}

pub fn own_library() -> Option<PathBuf> {
    library_at(own_library as *const () as usize)
}

/// Where to look for the real OpenCL, best first. A loader that Python opened is not in the global scope.
pub fn opencl_libraries() -> impl Iterator<Item = Library> {
    // SAFETY: `RTLD_NEXT` is a valid handle for `dlsym`, and the caller never closes what it is given.
    let next = unsafe { Library::from_raw(libc::RTLD_NEXT) };
    let is_loader = |path: &PathBuf| path.file_name().is_some_and(|name| name.as_bytes().starts_with(b"libOpenCL"));
    let paths = mapped_libraries().into_iter().filter(is_loader).chain(["libOpenCL.so.1".into()]);
    // SAFETY: these are OpenCL loaders, which the app has opened or is about to use.
    std::iter::once(next)
        .chain(paths.filter_map(|path| unsafe { Library::open(Some(path.as_os_str()), RTLD_LAZY) }.ok()))
}

pub fn symbol(library: &Library, name: &str) -> Option<usize> {
    // SAFETY: the address is only read as a number here.
    let found = unsafe { library.get::<*const c_void>(name) }.ok()?;
    Some(found.as_raw_ptr() as usize).filter(|&address| address != 0)
}

fn mapped_libraries() -> Vec<PathBuf> {
    unsafe extern "C" fn collect(info: *mut libc::dl_phdr_info, _: usize, paths: *mut c_void) -> c_int {
        // SAFETY: `paths` is the vector below, and the C library passes a named entry.
        unsafe { (*paths.cast::<Vec<PathBuf>>()).push(path_from(CStr::from_ptr((*info).dlpi_name).to_bytes()).into()) };
        0
    }
    let mut paths = Vec::new();
    // SAFETY: `collect` matches the data that it is given.
    unsafe { libc::dl_iterate_phdr(Some(collect), (&raw mut paths).cast()) };
    paths
}

pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: this library is never unloaded.
    unsafe { libc::atexit(handler) };
}

pub fn in_forked_child(handler: extern "C" fn()) {
    // SAFETY: this library is never unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(handler)) };
}

/// Threads that `work` starts inherit this, and so never take a signal meant for the app.
pub fn with_signals_blocked<T>(work: impl FnOnce() -> T) -> T {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is filled before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        let result = work();
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut());
        result
    }
}

/// Nanoseconds. Each logged call reads it twice, and `Instant`'s checked arithmetic would show.
#[inline]
pub fn clock() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a valid place for the answer.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// How far the file can grow, by its disk and by the process's limit.
pub fn room_for(file: &File) -> u64 {
    let free = fstatvfs(file).map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize));
    free.min(getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX))
}

/// A new file that only its owner can read, since a trace holds the app's data.
pub fn create_private(path: &Path) -> io::Result<File> {
    let file = OpenOptions::new().read(true).write(true).create_new(true).mode(0o600).open(path)?;
    // Away from the standard streams, and from the numbers that the app closes or expects to be given.
    fcntl_dupfd_cloexec(&file, HIGH_DESCRIPTOR).map(File::from).or_else(|_| file.try_clone())
}
