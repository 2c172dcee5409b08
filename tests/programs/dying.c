/* Runs that end badly. Dispatch 0 is sound in each. */
#include "model.h"
#include <signal.h>

static void stir_then(const char *text) {
    Buffer data = new_buffer();
    stir(stir_kernel(), data, 1);
    cl_kernel fatal = kernel_of(text, "", "fatal");
    /* So that the inputs cannot be had from the dispatch before. */
    MUST(clEnqueueWriteBuffer(queue, data.handle, CL_TRUE, 0, 4, &(cl_uint){0}, 0, NULL, NULL));
    data.model[0] = 0;
    expect_buffer(1, 0, "pre", data);
    SET(fatal, 0, data.handle);
    launch(fatal, 1);
    MUST(clFinish(queue));
}

static void kernel_crashes(void) {
    stir_then("kernel void fatal(global uint *data) { *(volatile global uint *)(ulong)data[0] = 1; }");
}

static void kernel_hangs(void) {
    stir_then("kernel void fatal(volatile global uint *data) { while (!data[0]) data[1]++; }");
}

static void killed_after_work(void) {
    Buffer data = new_buffer();
    cl_kernel kernel = stir_kernel();
    for (cl_uint key = 0; key < 3; key++) stir(kernel, data, key);
    verify(data);
    report_launches();
    raise(SIGKILL);
}

MAIN(CASE(kernel_crashes), CASE(kernel_hangs), CASE(killed_after_work))
