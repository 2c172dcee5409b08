/* By-value arguments whose types take a compiler, or an extension, to know. */
#include "host.h"

static void typedef_and_half(void) {
    cl_float zeros[3] = {0};
    cl_kernel kernel = kernel_of(
        "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
        "typedef PRECISION real2;\n"
        "kernel void store(global float *out, real2 pair, half small) { out[0] = pair.x; out[1] = pair.y; out[2] = small; }\n",
        "-DPRECISION=float2", "store");
    SET(kernel, 0, MAKE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, sizeof zeros, zeros));
    SET(kernel, 1, ((cl_float2){{1, 2}}));
    SET(kernel, 2, (cl_half)0x3c00);
    launch(kernel, 1);
    MUST(clFinish(queue));
}

MAIN(CASE(typedef_and_half))
