/* Runs `k` of kernel.cl on zeroed memory of the requested size, for comparisons by type. */
#include "host.h"

enum { SIDE = 16 };

static cl_kernel kernel_from_file(void) {
    size_t size;
    const char *text = (const char *)read_file("kernel.cl", &size);
    return kernel_of(strndup(text, size), "-I. -DPRECISION=32", "k");
}

static void run(cl_kernel kernel) {
    size_t global[] = {SIDE, SIDE}, local[] = {4, 4};
    launches++;
    MUST(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, global, local, 0, NULL, NULL));
    MUST(clFinish(queue));
}

/* Each parameter gets a buffer of its own. */
void buffers(void) {
    cl_kernel kernel = kernel_from_file();
    for (cl_uint index = 0; index < INFO(cl_uint, clGetKernelInfo, kernel, CL_KERNEL_NUM_ARGS); index++)
        SET(kernel, index, MAKE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, 4 * words, calloc(words, 4)));
    run(kernel);
}

/* Both parameters get the same buffer. */
void aliased(void) {
    cl_kernel kernel = kernel_from_file();
    cl_mem buffer = MAKE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, 4 * words, calloc(words, 4));
    SET(kernel, 0, buffer);
    SET(kernel, 1, buffer);
    run(kernel);
}

/* The one parameter points at the middle of its allocation. */
void interior_pointer(void) {
    cl_kernel kernel = kernel_from_file();
    int zero = 0, *memory = clSVMAlloc(context, CL_MEM_READ_WRITE, 4 * words, 0);
    MUST(clEnqueueSVMMemFill(queue, memory, &zero, sizeof zero, 4 * words, 0, NULL, NULL));
    MUST(clSetKernelArgSVMPointer(kernel, 0, memory + words / 2));
    run(kernel);
}

void image(void) {
    cl_kernel kernel = kernel_from_file();
    cl_image_format format = {CL_RGBA, CL_UNORM_INT8};
    SET(kernel, 0, MAKE(clCreateImage2D, context, CL_MEM_COPY_HOST_PTR, &format, SIDE, SIDE, 0, calloc(SIDE * SIDE, 4)));
    run(kernel);
}

MAIN(CASE(buffers), CASE(aliased), CASE(interior_pointer), CASE(image))
