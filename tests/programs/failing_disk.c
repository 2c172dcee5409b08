/* A preloaded library that spoils the writes to trace.bin, from the one that DISK="FAULT N" numbers on.
   `full` has no space, `fatal` kills the process, and `absurd` claims to have written more than it was given,
   which makes Rust's standard library panic. */
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is_trace(int descriptor) {
    struct stat own, trace;
    return !fstat(descriptor, &own) && !stat("trace.bin", &trace) && own.st_dev == trace.st_dev && own.st_ino == trace.st_ino;
}

ssize_t pwrite64(int descriptor, const void *bytes, size_t size, off64_t offset) {
    static atomic_int writes;
    char fault[16];
    int first;
    if (sscanf(getenv("DISK"), "%15s %d", fault, &first) != 2) abort();
    if (!is_trace(descriptor) || writes++ < first) return syscall(SYS_pwrite64, descriptor, bytes, size, offset);
    if (!strcmp(fault, "fatal")) raise(SIGKILL);
    if (!strcmp(fault, "absurd")) return size + 1;
    errno = ENOSPC;
    return -1;
}
