/* Dispatches on which a careless replay gives a wrong verdict. */
#include "host.h"

static cl_kernel kernel_from_file(const char *name) {
    size_t size;
    const char *text = (const char *)read_file("kernel.cl", &size);
    return kernel_of(strndup(text, size), getenv("OPTIONS") ?: "", name);
}

static int *filled_svm(size_t size, int value) {
    int *memory = clSVMAlloc(context, CL_MEM_READ_WRITE, size, 0);
    MUST(clEnqueueSVMMemFill(queue, memory, &value, sizeof value, size, 0, NULL, NULL));
    return memory;
}

static void declare(cl_kernel kernel, void *pointer) {
    MUST(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof pointer, &pointer));
}

/* Runs `k` of kernel.cl, with a buffer if it takes one. */
void from_file(void) {
    cl_kernel kernel = kernel_from_file("k");
    int values[] = {10, 11, 12, 13};
    if (INFO(cl_uint, clGetKernelInfo, kernel, CL_KERNEL_NUM_ARGS))
        SET(kernel, 0, MAKE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, sizeof values, values));
    launch(kernel, 1);
    MUST(clFinish(queue));
}

/* `keep` stores a pointer in a program-scope variable, and `use` reads through it, twice. */
void pointer_in_variable(void) {
    cl_kernel keep = kernel_from_file("keep");
    cl_kernel use = MAKE(clCreateKernel, INFO(cl_program, clGetKernelInfo, keep, CL_KERNEL_PROGRAM), "use");
    int *table = filled_svm(1 << 20, 41);
    MUST(clSetKernelArgSVMPointer(keep, 0, table));
    launch(keep, 1);
    declare(use, table);
    for (int round = 0; round < 2; round++) {
        MUST(clSetKernelArgSVMPointer(use, 0, filled_svm(1 << 20, 0)));
        launch(use, 1024);
    }
    MUST(clFinish(queue));
}

/* One dispatch stores a pointer 4 bytes before the end of the requested size, and the next follows it. */
void packed_pointer(void) {
    const char *source = "typedef struct __attribute__((packed)) { int count; global int *to; } Link;"
                         "kernel void store(global Link *link, global int *to) { link->to = to; }"
                         "kernel void follow(global Link *link) { link->to[0] += link->count; }";
    cl_program program = build(from_source(source), "-cl-std=CL2.0");
    cl_kernel store = MAKE(clCreateKernel, program, "store"), follow = MAKE(clCreateKernel, program, "follow");
    int *target = filled_svm(4096, 0), *link = filled_svm(4 * words + 8, 3) + words - 2;
    MUST(clSetKernelArgSVMPointer(store, 0, link));
    MUST(clSetKernelArgSVMPointer(store, 1, target));
    launch(store, 1);
    MUST(clSetKernelArgSVMPointer(follow, 0, link));
    declare(follow, target);
    launch(follow, 1);
    MUST(clFinish(queue));
}

MAIN(CASE(from_file), CASE(pointer_in_variable), CASE(packed_pointer))
