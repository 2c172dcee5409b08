/* One kernel writes a buffer that the host never does, and the next reads it. */
#include "host.h"

static void seeded(void) {
    cl_mem middle = MAKE(clCreateBuffer, context, 0, 64, NULL), out = MAKE(clCreateBuffer, context, 0, 64, NULL);
    cl_kernel make = kernel_of("kernel void make(global int *to, int seed) { to[get_global_id(0)] = seed; }", "", "make");
    cl_kernel use = kernel_of(
        "kernel void use(global int *to, global int *from) { to[get_global_id(0)] = from[get_global_id(0)] + 1; }", "", "use");
    SET(make, 0, middle);
    SET(make, 1, (cl_int)atoi(getenv("SEED")));
    launch(make, 16);
    SET(use, 0, out);
    SET(use, 1, middle);
    launch(use, 16);
    MUST(clFinish(queue));
}

MAIN(CASE(seeded))
