/* A loader layer that passes a CPU driver off as a discrete GPU, and tells at exit how many bytes were read from it.
   HASHER=miscompiled breaks the recorder's hashing kernel, and HASHER=unstable does so after its first launch. */
#include "layer.h"

static atomic_size_t bytes_read;
static atomic_int hasher_launches;

static int hasher_is(const char *fault) { return getenv("HASHER") && !strcmp(getenv("HASHER"), fault); }

static cl_int device_info(cl_device_id of, cl_device_info what, size_t room, void *answer, size_t *size) {
    cl_int code = next->clGetDeviceInfo(of, what, room, answer, size);
    if (!code && answer && what == CL_DEVICE_TYPE) *(cl_device_type *)answer = CL_DEVICE_TYPE_GPU;
    if (!code && answer && what == CL_DEVICE_HOST_UNIFIED_MEMORY) *(cl_bool *)answer = CL_FALSE;
    return code;
}

static cl_int build_program(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                            void (*notify)(cl_program, void *), void *data) {
    if (!options && hasher_is("miscompiled")) options = "-Dyx=xy";
    return next->clBuildProgram(program, count, devices, options, notify, data);
}

static cl_int read_buffer(cl_command_queue on, cl_mem from, cl_bool blocking, size_t offset, size_t size, void *to,
                          cl_uint count, const cl_event *waits, cl_event *done) {
    bytes_read += size;
    return next->clEnqueueReadBuffer(on, from, blocking, offset, size, to, count, waits, done);
}

static cl_int run_kernel(cl_command_queue on, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                         const size_t *global, const size_t *local, cl_uint count, const cl_event *waits, cl_event *done) {
    char name[64] = "";
    next->clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
    if (!strcmp(name, "clintercept_hash") && hasher_launches++ && hasher_is("unstable")) {
        cl_context in = INFO(cl_context, next->clGetKernelInfo, kernel, CL_KERNEL_CONTEXT);
        cl_mem keys = MAKE(next->clCreateBuffer, in, CL_MEM_COPY_HOST_PTR, 512, (char[512]){1});
        MUST(next->clSetKernelArg(kernel, 1, sizeof keys, &keys));
    }
    return next->clEnqueueNDRangeKernel(on, kernel, dimensions, offset, global, local, count, waits, done);
}

static void report(void) { fprintf(stderr, "read %zu MiB\n", bytes_read >> 20); }

static void install(cl_icd_dispatch *own) {
    own->clGetDeviceInfo = device_info;
    own->clBuildProgram = build_program;
    own->clEnqueueReadBuffer = read_buffer;
    own->clEnqueueNDRangeKernel = run_kernel;
    atexit(report);
}
