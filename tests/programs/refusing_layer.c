/* A loader layer that fails the recorder's own calls: with REFUSED="FUNCTION N", every Nth of that function.
   Those are the calls made during a launch of steady.c, except the launch itself, and all queries. */
#include "layer.h"

atomic_int launching;

static int refuses(const char *function) {
    static atomic_int calls;
    char chosen[64];
    int period;
    REQUIRE(sscanf(getenv("REFUSED"), "%63s %d", chosen, &period) == 2);
    if (strcmp(function, chosen) || !(launching || strstr(function, "Info")) || ++calls % period) return 0;
    if (calls == period) fputs("refused a call\n", stderr);
    return 1;
}

#define WAITS cl_uint count, const cl_event *waits, cl_event *done
#define QUERY cl_uint what, size_t room, void *answer, size_t *size
#define ASKED what, room, answer, size

#define RETURNING_STATUS(X) \
    X(clEnqueueReadBuffer, (cl_command_queue on, cl_mem from, cl_bool blocking, size_t at, size_t size, void *to, WAITS), \
      (on, from, blocking, at, size, to, count, waits, done)) \
    X(clEnqueueCopyBuffer, (cl_command_queue on, cl_mem from, cl_mem to, size_t at, size_t to_at, size_t size, WAITS), \
      (on, from, to, at, to_at, size, count, waits, done)) \
    X(clEnqueueUnmapMemObject, (cl_command_queue on, cl_mem of, void *mapped, WAITS), (on, of, mapped, count, waits, done)) \
    X(clEnqueueMarkerWithWaitList, (cl_command_queue on, WAITS), (on, count, waits, done)) \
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

RETURNING_STATUS(WITH_STATUS)
RETURNING_OBJECT(WITH_OBJECT)

/* Of the kernels that are launched, only the recorder's has a local size. */
static cl_int run_kernel(cl_command_queue on, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                         const size_t *global, const size_t *local, WAITS) {
    if (local && refuses("clEnqueueNDRangeKernel")) return CL_OUT_OF_RESOURCES;
    return next->clEnqueueNDRangeKernel(on, kernel, dimensions, offset, global, local, count, waits, done);
}

static void install(cl_icd_dispatch *own) {
    RETURNING_STATUS(INSTALL)
    RETURNING_OBJECT(INSTALL)
    own->clEnqueueNDRangeKernel = run_kernel;
}
