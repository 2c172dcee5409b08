/* Processes that fork, exec, linger, and run side by side. */
#include "model.h"
#include <sys/wait.h>

static void stir_times(int count) {
    cl_program program = build(from_source(STIR), "");
    for (int i = 0; i < count; i++) stir_once(program);
}

static void once(void) { stir_times(1); }

static void twice(void) { stir_times(2); }

static void become_once(void) {
    execl("/proc/self/exe", "processes", "once", NULL);
    REQUIRE(!"exec");
}

static void in_child(void (*body)(void)) {
    int status;
    pid_t child = fork();
    if (!child) body();
    REQUIRE(waitpid(child, &status, 0) == child && !status);
}

static void leave_through_exit_handlers(void) { exit(0); }

/* The child inherits the trace's file, mapping and exit handler, and must touch none. */
static void child_exits(void) {
    stir_times(1);
    in_child(leave_through_exit_handlers);
    stir_times(1);
}

static void child_records(void) {
    stir_times(1);
    in_child(become_once);
    stir_times(1);
}

static void replaces_itself(void) {
    stir_times(2);
    become_once();
}

/* Makes the file `lingering`, and waits for the file `go`. */
static void lingers(void) {
    stir_times(1);
    write_file("lingering", "", 0);
    while (access("go", F_OK)) usleep(1000);
    stir_times(1);
}

static void by_rank(void) { stir_times(atoi(getenv("OMPI_COMM_WORLD_RANK")) + 1); }

static void exits_with_7(void) {
    stir_times(1);
    exit(7);
}

MAIN(CASE(once), CASE(twice), CASE(child_exits), CASE(child_records), CASE(replaces_itself), CASE(lingers), CASE(by_rank),
     CASE(exits_with_7))
