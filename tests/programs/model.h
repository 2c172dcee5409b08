/* The host's own account of what memory holds, worked out without the driver or the layer. */
#pragma once
#include "host.h"

/* Most cases launch `stir`. Each launch changes every word, and launches with different keys do not commute. */
#define STIR_FACTOR 40503
#define STIR_BY(factor) \
    "kernel void stir(global uint *data, uint key) {\n" \
    "    size_t i = get_global_id(0);\n" \
    "    data[i] = (data[i] ^ key) * " factor " + 1;\n" \
    "}\n"
#define STIR STIR_BY("40503")

typedef struct {
    cl_mem handle;
    cl_uint *model;
    size_t words;
} Buffer;

/* The harness compares the file with `clreplay dump`. */
static inline void expect(int dispatch, int arg, const char *phase, const void *bytes, size_t size) {
    char path[64];
    snprintf(path, sizeof path, "expect.%d.%d.%s", dispatch, arg, phase);
    write_file(path, bytes, size);
}

static inline void expect_buffer(int dispatch, int arg, const char *phase, Buffer buffer) {
    expect(dispatch, arg, phase, buffer.model, buffer.words * 4);
}

/* Words that do not compress: other ones for each call, and the same in each run. */
static inline cl_uint *noise(size_t count) {
    static atomic_uint calls;
    cl_uint state = 2463534242u + 7919 * calls++, *made = aligned_alloc(4096, (count / 1024 + 1) * 4096);
    for (size_t i = 0; i < count; i++) {
        state ^= state << 13;
        state ^= state >> 17;
        made[i] = state ^= state << 5;
    }
    return made;
}

static inline Buffer buffer_with(cl_mem_flags flags, size_t count) {
    cl_uint *model = noise(count);
    return (Buffer){MAKE(clCreateBuffer, context, flags | CL_MEM_COPY_HOST_PTR, count * 4, model), model, count};
}

static inline Buffer new_buffer(void) { return buffer_with(0, words); }

static inline Buffer part_of(Buffer parent, size_t first, size_t count) {
    cl_buffer_region region = {first * 4, count * 4};
    cl_mem handle = MAKE(clCreateSubBuffer, parent.handle, 0, CL_BUFFER_CREATE_TYPE_REGION, &region);
    return (Buffer){handle, parent.model + first, count};
}

/* The program itself must get the right answer, too. */
static inline void verify(Buffer buffer) {
    cl_uint *seen = malloc(buffer.words * 4);
    MUST(clEnqueueReadBuffer(queue, buffer.handle, CL_TRUE, 0, buffer.words * 4, seen, 0, NULL, NULL));
    REQUIRE(!memcmp(seen, buffer.model, buffer.words * 4));
    free(seen);
}

static inline cl_kernel stir_kernel(void) { return kernel_of(STIR, "", "stir"); }

static inline void stir_words(cl_uint *model, size_t count, cl_uint key) {
    for (size_t i = 0; i < count; i++) model[i] = (model[i] ^ key) * STIR_FACTOR + 1;
}

/* Call these in the order in which the dispatches run. */
static inline void model_stir(int dispatch, Buffer buffer, cl_uint key) {
    expect_buffer(dispatch, 0, "pre", buffer);
    stir_words(buffer.model, buffer.words, key);
    expect_buffer(dispatch, 0, "post", buffer);
}

static inline int enqueue_stir(cl_command_queue on, cl_kernel kernel, Buffer buffer, cl_uint key, cl_event after, cl_event *done) {
    SET(kernel, 0, buffer.handle);
    SET(kernel, 1, key);
    return launch_on(on, kernel, buffer.words, after, done);
}

static inline void stir(cl_kernel kernel, Buffer buffer, cl_uint key) {
    model_stir(enqueue_stir(queue, kernel, buffer, key, NULL, NULL), buffer, key);
}

/* For cases that are about how the program, the device or the process came to be. */
static inline void stir_once(cl_program program) {
    Buffer data = new_buffer();
    cl_kernel kernel = MAKE(clCreateKernel, program, "stir");
    stir(kernel, data, launches + 1);
    verify(data);
    MUST(clReleaseKernel(kernel));
}
