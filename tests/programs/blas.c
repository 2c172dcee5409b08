/* CLBlast: a library that is linked to the loader, and builds its kernels from typedefs and defines. */
#include "host.h"
#include <clblast_c.h>

enum { COUNT = 1000 };

static cl_mem ramp(float step) {
    float values[COUNT];
    for (int i = 0; i < COUNT; i++) values[i] = i * step;
    return MAKE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, sizeof values, values);
}

static void axpy_and_dot(void) {
    cl_mem x = ramp(0.25f), y = ramp(0.125f), dot = ramp(0);
    float answer;
    MUST(CLBlastSaxpy(COUNT, 1.5f, x, 0, 1, y, 0, 1, &queue, NULL));
    MUST(CLBlastSdot(COUNT, dot, 0, x, 0, 1, y, 0, 1, &queue, NULL));
    MUST(clEnqueueReadBuffer(queue, dot, CL_TRUE, 0, sizeof answer, &answer, 0, NULL, NULL));
    printf("%a\n", answer);
}

MAIN(CASE(axpy_and_dot))
