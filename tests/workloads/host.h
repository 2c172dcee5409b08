/* Set-up for the workloads. They use the first device of the first platform. */
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FAIL(...) (fprintf(stderr, __VA_ARGS__), fputc('\n', stderr), exit(1))
#define CHECK(call) do { cl_int e_ = (call); if (e_) FAIL("%s:%d: error %d", __FILE__, __LINE__, e_); } while (0)
#define NEED(feature) do { if (!(feature)) exit(77); } while (0) /* 77: the device lacks it */
#define ARG(k, i, v) CHECK(clSetKernelArg(k, i, sizeof(v), &(v)))
#define COUNT(a) (sizeof(a) / sizeof *(a))

static cl_platform_id platform;
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static __thread cl_int err;
static int is_timed; /* by the program itself, as any profiler has to */

static inline cl_command_queue new_queue(cl_command_queue_properties properties) {
    cl_command_queue q = clCreateCommandQueue(context, device, properties | (is_timed ? CL_QUEUE_PROFILING_ENABLE : 0), &err);
    CHECK(err);
    return q;
}

static inline void open_device(void) {
    is_timed = !!getenv("WORKLOAD_TIMED");
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &err);
    CHECK(err);
    queue = new_queue(0);
}

static inline cl_ulong device_bits(cl_device_info what) {
    cl_ulong bits = 0;
    return clGetDeviceInfo(device, what, sizeof bits, &bits, NULL) ? 0 : bits;
}

static inline cl_program source(const char *text) {
    cl_program p = clCreateProgramWithSource(context, 1, &text, NULL, &err);
    CHECK(err);
    return p;
}

static inline cl_program built(cl_program p, const char *options) {
    static char log[8192];
    if (!clBuildProgram(p, 1, &device, options, NULL, NULL)) return p;
    clGetProgramBuildInfo(p, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
    FAIL("build failed: %s", log);
    return NULL;
}

static inline cl_kernel kernel_in(cl_program p, const char *name) {
    cl_kernel k = clCreateKernel(p, name, &err);
    CHECK(err);
    return k;
}

static inline cl_kernel kernel(const char *text, const char *name, const char *options) {
    return kernel_in(built(source(text), options), name);
}

static inline cl_mem buffer(cl_mem_flags flags, size_t bytes, void *host) {
    cl_mem m = clCreateBuffer(context, flags, bytes, host, &err);
    CHECK(err);
    return m;
}

static inline cl_mem buffer_of(void *host, size_t bytes) { return buffer(CL_MEM_COPY_HOST_PTR, bytes, host); }

/* The place for a launch's event. The one that was there, long ended, gives its times first. */
static inline cl_event *timed(void) {
    static __thread cl_event events[256];
    static __thread size_t count;
    cl_event *event = &events[count++ % COUNT(events)];
    cl_ulong time;
    if (*event) {
        CHECK(clWaitForEvents(1, event));
        CHECK(clGetEventProfilingInfo(*event, CL_PROFILING_COMMAND_START, sizeof time, &time, NULL));
        CHECK(clGetEventProfilingInfo(*event, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL));
        CHECK(clReleaseEvent(*event));
    }
    return is_timed ? event : NULL;
}

static inline void launch_on(cl_command_queue q, cl_kernel k, size_t items) {
    CHECK(clEnqueueNDRangeKernel(q, k, 1, NULL, &items, NULL, 0, NULL, timed()));
}

static inline void launch(cl_kernel k, size_t items) { launch_on(queue, k, items); }

static inline void read_all(cl_mem m, void *host, size_t bytes) {
    CHECK(clEnqueueReadBuffer(queue, m, CL_TRUE, 0, bytes, host, 0, NULL, NULL));
}

static inline uint32_t *random_words(size_t n, uint64_t seed) {
    uint32_t *words = aligned_alloc(4096, (n * 4 + 4095) / 4096 * 4096);
    seed += atol(getenv("WORKLOAD_SEED") ?: "0"); /* for a run that differs from another throughout */
    for (size_t i = 0; i < n; i++) {
        seed = seed * 6364136223846793005u + 1442695040888963407u;
        words[i] = seed >> 32;
    }
    return words;
}

static inline float *random_floats(size_t n, uint64_t seed) {
    uint32_t *words = random_words(n, seed);
    for (size_t i = 0; i < n; i++) {
        float value = (words[i] >> 8) / 16777216.0f;
        memcpy(&words[i], &value, 4);
    }
    return (float *)words;
}
