/* The benchmark's workloads. Usage: workloads NAME [SCALE]. SCALE multiplies the number of steps. */
#include "host.h"
#include <pthread.h>

static double scale = 1;
static const size_t MI = 1 << 20;

/* Prints a checksum of a result, so that a run with the layer can be compared with one without. */
static void report_host(const uint32_t *host, size_t words) {
    uint32_t sum = 0;
    for (size_t i = 0; i < words; i++) sum = sum * 31 + host[i];
    printf("%08x\n", sum);
}

static void report(cl_mem m, size_t words) {
    uint32_t *host = malloc(words * 4);
    read_all(m, host, words * 4);
    report_host(host, words);
    free(host);
}

static const char BUMP[] = "kernel void bump(global uint *a, uint by) { size_t i = get_global_id(0); a[i] = a[i] * 3 + by; }";
static const char TOUCH[] = "kernel void touch(global uint *heap, uint at) { size_t i = at + get_global_id(0); heap[i] = heap[i] * 5 + at; }";

/* Dispatches that each rewrite one small buffer. */
typedef struct { cl_command_queue queue; cl_kernel bump; cl_mem data; size_t words, steps; } Chain;

static Chain chain(cl_command_queue q, size_t words, size_t steps, uint64_t seed) {
    return (Chain){q, kernel(BUMP, "bump", ""), buffer_of(random_words(words, seed), words * 4), words, steps};
}

static void *run_chain(void *argument) {
    Chain *c = argument;
    ARG(c->bump, 0, c->data);
    for (cl_uint step = 0; step < c->steps * scale; step++) {
        ARG(c->bump, 1, step);
        launch_on(c->queue, c->bump, c->words);
        if (step % 100 == 99) CHECK(clFinish(c->queue));
    }
    CHECK(clFinish(c->queue));
    return NULL;
}

static void one_chain(size_t words, size_t steps) {
    Chain c = chain(queue, words, steps, 1);
    run_chain(&c);
    report(c.data, words);
}

/* Launch-bound: 20,000 dispatches on 4 KiB. */
static void tiny(void) { one_chain(1024, 20000); }

/* A long run: 1,000,000 dispatches on 256 bytes. */
static void million(void) { one_chain(64, 1000000); }

/* Four threads on four queues, each with 5,000 dispatches on 4 KiB of its own. */
static void threads(void) {
    Chain chains[4];
    pthread_t ids[4];
    for (int i = 0; i < 4; i++) chains[i] = chain(new_queue(0), 1024, 5000, i + 1);
    for (int i = 0; i < 4; i++) CHECK(pthread_create(&ids[i], NULL, run_chain, &chains[i]));
    for (int i = 0; i < 4; i++) CHECK(pthread_join(ids[i], NULL));
    for (int i = 0; i < 4; i++) report(chains[i].data, 1024);
}

/* Worst case: each of 100 dispatches rewrites 16 MiB of floats that barely compress. */
static void stencil(void) {
    size_t n = 4 * MI;
    cl_kernel k = kernel("kernel void diffuse(global const float *in, global float *out) {"
                         " size_t i = get_global_id(0), m = get_global_size(0) - 1;"
                         " out[i] = 0.6f * in[i] + 0.1f * (in[(i-1)&m] + in[(i+1)&m] + in[(i-2048)&m] + in[(i+2048)&m]); }", "diffuse", "");
    cl_mem grid[2] = {buffer_of(random_floats(n, 1), n * 4), buffer_of(random_floats(n, 2), n * 4)};
    for (int step = 0; step < 100 * scale; step++) {
        ARG(k, 0, grid[step & 1]);
        ARG(k, 1, grid[~step & 1]);
        launch(k, n);
    }
    report(grid[0], n);
}

/* Inference: 8 layers of 16 MiB of fixed weights and 8 KiB of activations, 160 dispatches. */
static void weights(void) {
    size_t width = 2048;
    cl_kernel k = kernel("kernel void layer(global const float8 *w, global const float8 *x, global float *y) {"
                         " size_t r = get_global_id(0); float8 s = 0; for (int c = 0; c < 256; c++) s += w[r * 256 + c] * x[c];"
                         " y[r] = (dot(s.lo, (float4)1) + dot(s.hi, (float4)1)) / 1024; }", "layer", "");
    cl_mem layers[8], x[2] = {buffer_of(random_floats(width, 1), width * 4), buffer_of(random_floats(width, 2), width * 4)};
    for (int i = 0; i < 8; i++)
        layers[i] = buffer(CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, width * width * 4, random_floats(width * width, 3 + i));
    for (int step = 0; step < 160 * scale; step++) {
        ARG(k, 0, layers[step % 8]);
        ARG(k, 1, x[step & 1]);
        ARG(k, 2, x[~step & 1]);
        launch(k, width);
    }
    report(x[0], width);
}

/* Pooled allocator: each of 40 dispatches changes 256 KiB of one 64 MiB buffer. */
static void pool(void) {
    size_t n = 16 * MI;
    cl_kernel k = kernel(TOUCH, "touch", "");
    cl_mem heap = buffer_of(random_words(n, 1), n * 4);
    ARG(k, 0, heap);
    for (cl_uint step = 0; step < 40 * scale; step++) {
        cl_uint at = step * 1000003u % (n - 65536);
        ARG(k, 1, at);
        launch(k, 65536);
    }
    report(heap, n);
}

/* Forwarding cost alone: 10,000,000 clSetKernelArg calls and one dispatch. */
static void calls(void) {
    cl_kernel k = kernel("kernel void put(global uint *a, uint v) { a[0] = v; }", "put", "");
    cl_mem a = buffer_of(random_words(1, 1), 4);
    for (cl_uint step = 0; step < 5000000 * scale; step++) {
        ARG(k, 0, a);
        ARG(k, 1, step);
    }
    launch(k, 1);
    report(a, 1);
}

/* A filter chain: 60 dispatches between two RGBA8 images of 4 MiB. */
static void images(void) {
    NEED(device_bits(CL_DEVICE_IMAGE_SUPPORT));
    size_t origin[3] = {0}, extent[3] = {1024, 1024, 1};
    cl_kernel k = kernel("constant sampler_t edge = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;"
                         "kernel void smear(read_only image2d_t in, write_only image2d_t out) {"
                         " int2 p = (int2)(get_global_id(0), get_global_id(1));"
                         " write_imageui(out, p, (read_imageui(in, edge, p) + 3 * read_imageui(in, edge, p + 1)) & 255); }", "smear", "");
    cl_image_format format = {CL_RGBA, CL_UNSIGNED_INT8};
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = extent[0], .image_height = extent[1]};
    uint32_t *pixels = random_words(MI, 1);
    cl_mem image[2];
    for (int i = 0; i < 2; i++) {
        image[i] = clCreateImage(context, CL_MEM_COPY_HOST_PTR, &format, &shape, pixels, &err);
        CHECK(err);
    }
    for (int step = 0; step < 60 * scale; step++) {
        ARG(k, 0, image[step & 1]);
        ARG(k, 1, image[~step & 1]);
        CHECK(clEnqueueNDRangeKernel(queue, k, 2, NULL, extent, NULL, 0, NULL, timed()));
    }
    CHECK(clEnqueueReadImage(queue, image[0], CL_TRUE, origin, extent, 0, 0, pixels, 0, NULL, NULL));
    report_host(pixels, MI);
}

/* Each of 100 dispatches changes 1 MiB, through a pointer into 16 MiB of coarse-grained SVM. */
static void svm(void) {
    NEED(device_bits(CL_DEVICE_SVM_CAPABILITIES) & CL_DEVICE_SVM_COARSE_GRAIN_BUFFER);
    size_t n = 4 * MI, window = n / 16;
    cl_kernel k = kernel(BUMP, "bump", "");
    uint32_t *host = random_words(n, 1), *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, n * 4, 0);
    if (!shared) FAIL("clSVMAlloc failed");
    CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, shared, host, n * 4, 0, NULL, NULL));
    for (cl_uint step = 0; step < 100 * scale; step++) {
        CHECK(clSetKernelArgSVMPointer(k, 0, shared + step % 16 * window));
        ARG(k, 1, step);
        launch(k, window);
    }
    CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, host, shared, n * 4, 0, NULL, NULL));
    report_host(host, n);
}

/* An array library's temporaries: 5,000 dispatches, each with two new 1 KiB buffers, one of them soon released. */
static void buffers(void) {
    size_t n = 256;
    cl_kernel k = kernel("kernel void mix_in(global const uint *a, global const uint *b, global uint *sum) {"
                         " size_t i = get_global_id(0); sum[i] = a[i] * 7 + b[i]; }", "mix_in", "");
    cl_mem total = buffer_of(random_words(n, 0), n * 4);
    for (int step = 0; step < 5000 * scale; step++) {
        uint32_t *host = random_words(n, step + 1);
        cl_mem term = buffer_of(host, n * 4), sum = buffer(CL_MEM_READ_WRITE, n * 4, NULL);
        free(host);
        ARG(k, 0, total);
        ARG(k, 1, term);
        ARG(k, 2, sum);
        launch(k, n);
        CHECK(clReleaseMemObject(term));
        total = sum;
    }
    report(total, n);
}

/* Mostly zeros: each of 50 dispatches changes one word in every 16 KiB of 32 MiB. */
static void sparse(void) {
    size_t n = 8 * MI;
    cl_kernel k = kernel("kernel void scatter(global uint *a, uint step) {"
                         " uint i = get_global_id(0); a[i * 4096 + (i + step) * 977 % 4096] += i + step + 1; }", "scatter", "");
    cl_mem a = buffer_of(calloc(n, 4), n * 4);
    uint32_t *keys = random_words(1, 1);
    ARG(k, 0, a);
    for (cl_uint step = 0; step < 50 * scale; step++) {
        cl_uint key = step + *keys % 4096;
        ARG(k, 1, key);
        launch(k, n / 4096);
    }
    report(a, n);
}

/* One buffer of 4 GiB times SCALE, or the device's largest: a dispatch fills it, and three change 256 KiB each. */
static void huge(void) {
    size_t wanted = (scale * 4096 < 1 ? 1 : (size_t)(scale * 4096)) * MI, largest = device_bits(CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    size_t n = (wanted < largest ? wanted : largest) / 4;
    cl_kernel fill = kernel("kernel void fill(global uint *a) { uint i = get_global_id(0), h = i * 2654435761u;"
                            " h = (h ^ h >> 15) * 2246822519u; a[i] = h ^ h >> 13; }", "fill", "");
    cl_kernel touch = kernel(TOUCH, "touch", "");
    cl_mem a = buffer(CL_MEM_READ_WRITE, n * 4, NULL);
    ARG(fill, 0, a);
    launch(fill, n);
    ARG(touch, 0, a);
    uint32_t *keys = random_words(1, 1);
    for (cl_uint part = 0; part < 3; part++) {
        cl_uint at = n / 3 * part + *keys % 4096;
        ARG(touch, 1, at);
        launch(touch, 65536);
    }
    report(a, 65536);
}

/* No workload: says what the others run on. */
static void describe(void) {
    char name[1024], driver[1024], version[1024];
    CHECK(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL));
    CHECK(clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof driver, driver, NULL));
    CHECK(clGetDeviceInfo(device, CL_DRIVER_VERSION, sizeof version, version, NULL));
    printf("%s (%s %s)\n", name, driver, version);
}

#define CASE(name) {#name, name}

int main(int argc, char **argv) {
    static const struct { const char *name; void (*run)(void); } cases[] = {
        CASE(tiny), CASE(stencil), CASE(weights), CASE(pool), CASE(calls), CASE(images), CASE(svm),
        CASE(buffers), CASE(sparse), CASE(threads), CASE(huge), CASE(million), CASE(describe),
    };
    if (argc > 2) scale = atof(argv[2]);
    for (size_t i = 0; argc > 1 && i < COUNT(cases); i++) {
        if (strcmp(argv[1], cases[i].name)) continue;
        open_device();
        cases[i].run();
        return 0;
    }
    FAIL("usage: workloads NAME [SCALE]");
}
