/* Short forms of the OpenCL calls that every test program makes. Any error ends the program. */
#pragma once
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#define CL_USE_DEPRECATED_OPENCL_2_2_APIS
#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define REQUIRE(holds) ((holds) ? (void)0 : fail(__FILE__, __LINE__, #holds, 0))
#define MUST(call) ({ cl_int code_ = (call); if (code_) fail(__FILE__, __LINE__, #call, code_); })
/* Calls a function whose last parameter takes the error code. */
#define MAKE(function, ...) ({ \
    cl_int status_; \
    __auto_type made_ = function(__VA_ARGS__, &status_); \
    if (status_) fail(__FILE__, __LINE__, #function, status_); \
    made_; })
#define SET(kernel, index, value) ({ __auto_type value_ = (value); MUST(clSetKernelArg(kernel, index, sizeof value_, &value_)); })
#define INFO(type, function, ...) ({ type answer_; MUST(function(__VA_ARGS__, sizeof answer_, &answer_, NULL)); answer_; })
#define INTEL(function) ((function##_fn)clGetExtensionFunctionAddressForPlatform(platform, #function))
/* The two parameters of a wait list that has this event, or none if it is NULL. */
#define AFTER(event) (event) != NULL, (event) ? &(event) : NULL

cl_platform_id platform;
cl_device_id device;
cl_context context;
cl_command_queue queue;
/* The size that the command line asks for, in 32-bit words. */
size_t words = 4096;
atomic_int launches;

static inline void fail(const char *file, int line, const char *what, cl_int code) {
    fprintf(stderr, "%s:%d: %s failed (%d)\n", file, line, what, code);
    _exit(1);
}

static inline cl_command_queue new_queue(cl_command_queue_properties properties) {
    return MAKE(clCreateCommandQueue, context, device, properties);
}

static inline void use_device(cl_device_id chosen) {
    device = chosen;
    context = MAKE(clCreateContext, NULL, 1, &device, NULL, NULL);
    queue = new_queue(0);
}

static inline void use_platform(cl_platform_id chosen) {
    platform = chosen;
    MUST(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    use_device(device);
}

static inline cl_program from_source(const char *text) {
    return MAKE(clCreateProgramWithSource, context, 1, &text, NULL);
}

static inline cl_program build(cl_program program, const char *options) {
    cl_int code = clBuildProgram(program, 0, NULL, options, NULL, NULL);
    if (code) {
        char log[8192] = "";
        clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
        fail(__FILE__, __LINE__, log, code);
    }
    return program;
}

static inline cl_kernel kernel_of(const char *text, const char *options, const char *name) {
    return MAKE(clCreateKernel, build(from_source(text), options), name);
}

/* These two return the dispatch's number. */
static inline int launch_on(cl_command_queue on, cl_kernel kernel, size_t items, cl_event after, cl_event *done) {
    int dispatch = launches++;
    MUST(clEnqueueNDRangeKernel(on, kernel, 1, NULL, &items, NULL, AFTER(after), done));
    return dispatch;
}

static inline int launch(cl_kernel kernel, size_t items) { return launch_on(queue, kernel, items, NULL, NULL); }

static inline void write_file(const char *path, const void *bytes, size_t size) {
    FILE *file = fopen(path, "wb");
    REQUIRE(file && fwrite(bytes, 1, size, file) == size && !fclose(file));
}

static inline unsigned char *read_file(const char *path, size_t *size) {
    FILE *file = fopen(path, "rb");
    REQUIRE(file && !fseek(file, 0, SEEK_END));
    unsigned char *bytes = malloc(*size = ftell(file));
    rewind(file);
    REQUIRE(fread(bytes, 1, *size, file) == *size && !fclose(file));
    return bytes;
}

/* For what a driver's thread does in its own time. The harness ends a wait that never ends. */
static inline void await(atomic_int *counter, int count) {
    while (*counter < count) usleep(500);
}

static inline void report_launches(void) {
    printf("launched %d\n", launches);
    fflush(stdout);
}

typedef struct {
    const char *name;
    void (*run)(void);
} Case;

#define CASE(name) {#name, name}
#define MAIN(...) \
    int main(int argc, char **argv) { \
        const Case cases[] = {__VA_ARGS__}; \
        return run_case(cases, LENGTH(cases), argc, argv); \
    }

/* Usage: PROGRAM CASE [BYTES]. The case runs on the first device of the first platform. */
static inline int run_case(const Case *cases, size_t count, int argc, char **argv) {
    if (argc > 2) words = atol(argv[2]) / 4;
    for (size_t i = 0; argc > 1 && i < count; i++) {
        if (strcmp(argv[1], cases[i].name)) continue;
        MUST(clGetPlatformIDs(1, &platform, NULL));
        use_platform(platform);
        cases[i].run();
        report_launches();
        return 0;
    }
    for (size_t i = 0; i < count; i++) puts(cases[i].name);
    return 2;
}
