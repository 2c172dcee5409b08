/* Runs the kernels of kernel.cl, `first` if there is one and then `k`, for experiments on them. Both take an
   input, an output and a scratch buffer that the host never writes. */
#include "host.h"

static void run(const cl_uint dimensions, const size_t *global, const size_t *local) {
    size_t size, items = dimensions == 1 ? global[0] : global[0] * global[1];
    const char *text = (const char *)read_file("kernel.cl", &size);
    text = strndup(text, size);
    float *samples = calloc(items, sizeof *samples);
    cl_mem output = MAKE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, 4 * items, samples);
    for (size_t item = 0; item < items; item++) samples[item] = (((uint32_t)item + 1) * 2654435761u >> 8) * 0x1p-24f;
    cl_mem input = MAKE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, 4 * items, samples);
    cl_mem scratch = MAKE(clCreateBuffer, context, 0, 4 * items, NULL);
    for (int last = !strstr(text, "void first("); last < 2; last++) {
        cl_kernel kernel = kernel_of(text, "", last ? "k" : "first");
        SET(kernel, 0, input);
        SET(kernel, 1, output);
        SET(kernel, 2, scratch);
        launches++;
        MUST(clEnqueueNDRangeKernel(queue, kernel, dimensions, NULL, global, local, 0, NULL, NULL));
    }
    MUST(clFinish(queue));
}

void line(void) { run(1, (size_t[]){words}, (size_t[]){64}); }

/* A million work-items. */
void plane(void) { run(2, (size_t[]){1024, 1024}, (size_t[]){16, 16}); }

MAIN(CASE(line), CASE(plane))
