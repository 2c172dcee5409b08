/* A loader layer that fails the recorder's own calls: with REFUSED="FUNCTION N", every Nth of that function.
   Those are all queries, and the calls made while steady.c is within one of its own that it has marked. */
#include "layer.h"
#include <CL/cl_ext.h>

atomic_int within_call;

static int refuses(const char *function) {
    static atomic_int calls;
    char chosen[64];
    int period;
    REQUIRE(sscanf(getenv("REFUSED"), "%63s %d", chosen, &period) == 2);
    if (strcmp(function, chosen) || !(within_call || strstr(function, "Info")) || ++calls % period) return 0;
    if (calls == period) fputs("refused a call\n", stderr);
    return 1;
}

#define WAITS cl_uint count, const cl_event *waits, cl_event *done
#define QUERY cl_uint what, size_t room, void *answer, size_t *size
#define ASKED what, room, answer, size
#define BOX const size_t *origin, const size_t *extent
#define COPY (cl_command_queue on, cl_bool blocking, void *to, const void *from, size_t size, WAITS)
#define COPIED (on, blocking, to, from, size, count, waits, done)
#define FILL (cl_command_queue on, void *to, const void *pattern, size_t period, size_t size, WAITS)
#define FILLED (on, to, pattern, period, size, count, waits, done)

#define EXTENSIONS(X) \
    X(clEnqueueMemcpyINTEL, COPY, COPIED) \
    X(clEnqueueMemFillINTEL, FILL, FILLED) \
    X(clSetKernelArgMemPointerINTEL, (cl_kernel of, cl_uint index, const void *value), (of, index, value))

#define RETURNING_STATUS(X) \
    X(clEnqueueReadBuffer, (cl_command_queue on, cl_mem from, cl_bool blocking, size_t at, size_t size, void *to, WAITS), \
      (on, from, blocking, at, size, to, count, waits, done)) \
    X(clEnqueueCopyBuffer, (cl_command_queue on, cl_mem from, cl_mem to, size_t at, size_t to_at, size_t size, WAITS), \
      (on, from, to, at, to_at, size, count, waits, done)) \
    X(clEnqueueUnmapMemObject, (cl_command_queue on, cl_mem of, void *mapped, WAITS), (on, of, mapped, count, waits, done)) \
    X(clEnqueueMarkerWithWaitList, (cl_command_queue on, WAITS), (on, count, waits, done)) \
    X(clEnqueueReadImage, (cl_command_queue on, cl_mem from, cl_bool blocking, BOX, size_t row, size_t slice, void *to, WAITS), \
      (on, from, blocking, origin, extent, row, slice, to, count, waits, done)) \
    X(clEnqueueCopyImageToBuffer, (cl_command_queue on, cl_mem from, cl_mem to, BOX, size_t at, WAITS), \
      (on, from, to, origin, extent, at, count, waits, done)) \
    X(clEnqueueCopyBufferToImage, (cl_command_queue on, cl_mem from, cl_mem to, size_t at, BOX, WAITS), \
      (on, from, to, at, origin, extent, count, waits, done)) \
    X(clEnqueueFillBuffer, (cl_command_queue on, cl_mem to, const void *pattern, size_t period, size_t at, size_t size, WAITS), \
      (on, to, pattern, period, at, size, count, waits, done)) \
    X(clEnqueueSVMMemcpy, COPY, COPIED) \
    X(clEnqueueSVMMemFill, FILL, FILLED) \
    X(clEnqueueSVMMap, (cl_command_queue on, cl_bool blocking, cl_map_flags flags, void *at, size_t size, WAITS), \
      (on, blocking, flags, at, size, count, waits, done)) \
    X(clEnqueueSVMUnmap, (cl_command_queue on, void *at, WAITS), (on, at, count, waits, done)) \
    X(clSetKernelArgSVMPointer, (cl_kernel of, cl_uint index, const void *value), (of, index, value)) \
    X(clRetainEvent, (cl_event of), (of)) \
    X(clRetainContext, (cl_context of), (of)) \
    X(clGetImageInfo, (cl_mem of, QUERY), (of, ASKED)) \
    X(clGetSamplerInfo, (cl_sampler of, QUERY), (of, ASKED)) \
    X(clFlush, (cl_command_queue on), (on)) \
    X(clFinish, (cl_command_queue on), (on)) \
    X(clSetEventCallback, (cl_event of, cl_int when, void (*notify)(cl_event, cl_int, void *), void *data), (of, when, notify, data)) \
    X(clSetKernelArg, (cl_kernel of, cl_uint index, size_t size, const void *value), (of, index, size, value)) \
    X(clBuildProgram, (cl_program of, cl_uint count, const cl_device_id *devices, const char *options, \
                       void (*notify)(cl_program, void *), void *data), (of, count, devices, options, notify, data)) \
    X(clGetPlatformInfo, (cl_platform_id of, QUERY), (of, ASKED)) \
    X(clGetDeviceInfo, (cl_device_id of, QUERY), (of, ASKED)) \
    X(clGetContextInfo, (cl_context of, QUERY), (of, ASKED)) \
    X(clGetCommandQueueInfo, (cl_command_queue of, QUERY), (of, ASKED)) \
    X(clGetMemObjectInfo, (cl_mem of, QUERY), (of, ASKED)) \
    X(clGetProgramBuildInfo, (cl_program of, cl_device_id on, QUERY), (of, on, ASKED)) \
    X(clGetKernelInfo, (cl_kernel of, QUERY), (of, ASKED)) \
    X(clGetKernelArgInfo, (cl_kernel of, cl_uint index, QUERY), (of, index, ASKED)) \
    X(clGetKernelWorkGroupInfo, (cl_kernel of, cl_device_id on, QUERY), (of, on, ASKED)) \
    X(clGetEventInfo, (cl_event of, QUERY), (of, ASKED)) \
    X(clGetEventProfilingInfo, (cl_event of, QUERY), (of, ASKED))

#define RETURNING_OBJECT(X) \
    X(clCreateBuffer, (cl_context in, cl_mem_flags flags, size_t size, void *host, cl_int *status), (in, flags, size, host, status)) \
    X(clCreateCommandQueue, (cl_context in, cl_device_id on, cl_bitfield flags, cl_int *status), (in, on, flags, status)) \
    X(clCreateProgramWithSource, (cl_context in, cl_uint count, const char **texts, const size_t *sizes, cl_int *status), \
      (in, count, texts, sizes, status)) \
    X(clCreateKernel, (cl_program of, const char *name, cl_int *status), (of, name, status)) \
    X(clEnqueueMapBuffer, (cl_command_queue on, cl_mem of, cl_bool blocking, cl_map_flags flags, size_t at, size_t size, WAITS, \
                           cl_int *status), (on, of, blocking, flags, at, size, count, waits, done, status))

#define WITH_STATUS(name, parameters, arguments) \
    static cl_int own_##name parameters { return refuses(#name) ? CL_OUT_OF_RESOURCES : next->name arguments; }
#define WITH_OBJECT(name, parameters, arguments) \
    static void *own_##name parameters { return refuses(#name) ? *status = CL_OUT_OF_RESOURCES, NULL : next->name arguments; }
#define INSTALL(name, parameters, arguments) own->name = (void *)own_##name;
#define AS_EXTENSION(name, parameters, arguments) \
    static name##_fn real_##name; \
    static cl_int own_##name parameters { return refuses(#name) ? CL_OUT_OF_RESOURCES : real_##name arguments; }
#define HAND_OUT(name, parameters, arguments) \
    if (real && !strcmp(wanted, #name)) return real_##name = real, own_##name;

RETURNING_STATUS(WITH_STATUS)
RETURNING_OBJECT(WITH_OBJECT)
EXTENSIONS(AS_EXTENSION)

static void *find_extension(cl_platform_id of, const char *wanted) {
    void *real = next->clGetExtensionFunctionAddressForPlatform(of, wanted);
    EXTENSIONS(HAND_OUT)
    return real;
}

/* Of the kernels that are launched, only the recorder's has a local size. */
static cl_int run_kernel(cl_command_queue on, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                         const size_t *global, const size_t *local, WAITS) {
    if (local && refuses("clEnqueueNDRangeKernel")) return CL_OUT_OF_RESOURCES;
    return next->clEnqueueNDRangeKernel(on, kernel, dimensions, offset, global, local, count, waits, done);
}

static void install(cl_icd_dispatch *own) {
    RETURNING_STATUS(INSTALL)
    RETURNING_OBJECT(INSTALL)
    own->clGetExtensionFunctionAddressForPlatform = find_extension;
    own->clEnqueueNDRangeKernel = run_kernel;
}
