/* Runs the kernels of kernel.cl, `first` if there is one and then `k`, for experiments on them. Both take an
   input, an output and a scratch buffer that the host never writes. */
#include "host.h"

static const char *source(void) {
    size_t size;
    const char *text = (const char *)read_file("kernel.cl", &size);
    return strndup(text, size);
}

static void run(const cl_uint dimensions, const size_t *global, const size_t *local) {
    size_t items = dimensions == 1 ? global[0] : global[0] * global[1];
    const char *text = source();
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

/* The output, the input and the scratch buffer are parts of one buffer, in that order and with no gaps. */
void parts(void) {
    float *samples = calloc(3 * words, sizeof *samples);
    for (size_t item = 0; item < 3 * words; item++) samples[item] = item;
    cl_mem whole = MAKE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, 12 * words, samples);
    cl_kernel kernel = kernel_of(source(), "", "k");
    for (int index = 0; index < 3; index++) {
        cl_buffer_region part = {4 * words * (index < 2 ? 1 - index : 2), 4 * words};
        SET(kernel, index, MAKE(clCreateSubBuffer, whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &part));
    }
    launch(kernel, words);
    MUST(clFinish(queue));
}

/* Enlarges an image, with a linear sampler that is an argument and then with one in the source. */
void zoom(void) {
    const char *text = "kernel void k(read_only image2d_t in, global float4 *out, sampler_t given, int use_given) {\n"
                       "const sampler_t own = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;\n"
                       "int i = get_global_id(0);\n"
                       "float2 at = (float2)(i % 16 + 2, i / 16 + 2) * 0.77f;\n"
                       "out[i] = use_given ? read_imagef(in, given, at) : read_imagef(in, own, at);\n}\n";
    float pixels[16 * 16 * 4];
    for (size_t i = 0; i < LENGTH(pixels); i++) pixels[i] = i * 73 % 251 / 251.0f;
    cl_image_format format = {CL_RGBA, CL_FLOAT};
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 16, .image_height = 16};
    cl_kernel kernel = kernel_of(text, "", "k");
    SET(kernel, 0, MAKE(clCreateImage, context, CL_MEM_COPY_HOST_PTR, &format, &shape, pixels));
    SET(kernel, 1, MAKE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, sizeof pixels, pixels));
    SET(kernel, 2, MAKE(clCreateSampler, context, CL_FALSE, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_LINEAR));
    for (int use_given = 1; use_given >= 0; use_given--) {
        SET(kernel, 3, use_given);
        launch(kernel, 256);
    }
    MUST(clFinish(queue));
}

MAIN(CASE(line), CASE(plane), CASE(parts), CASE(zoom))
