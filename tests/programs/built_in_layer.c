/* Debian's PoCL lists the built-in kernel pocl.add.i8, but ships no code for it. This loader layer supplies the code. */
#include "layer.h"

static const char PUBLIC_NAME[] = "pocl.add.i8", SOURCE_NAME[] = "pocl_add_i8";

static cl_program create_program(cl_context in, cl_uint count, const cl_device_id *devices, const char *names, cl_int *code) {
    const char *text = "kernel void pocl_add_i8(global const char *a, global const char *b, global char *sum) {\n"
                       "    sum[get_global_id(0)] = a[get_global_id(0)] + b[get_global_id(0)];\n"
                       "}\n";
    cl_program listed = next->clCreateProgramWithBuiltInKernels(in, count, devices, names, code);
    if (!listed || strcmp(names, PUBLIC_NAME)) return listed;
    next->clReleaseProgram(listed);
    return next->clCreateProgramWithSource(in, 1, &text, NULL, code);
}

static cl_kernel create_kernel(cl_program program, const char *name, cl_int *code) {
    return next->clCreateKernel(program, strcmp(name, PUBLIC_NAME) ? name : SOURCE_NAME, code);
}

static cl_int kernel_info(cl_kernel kernel, cl_kernel_info what, size_t room, void *answer, size_t *size) {
    cl_int code = next->clGetKernelInfo(kernel, what, room, answer, size);
    if (!code && answer && what == CL_KERNEL_FUNCTION_NAME && !strcmp(answer, SOURCE_NAME)) strcpy(answer, PUBLIC_NAME);
    return code;
}

static void install(cl_icd_dispatch *own) {
    own->clCreateProgramWithBuiltInKernels = create_program;
    own->clCreateKernel = create_kernel;
    own->clGetKernelInfo = kernel_info;
}
