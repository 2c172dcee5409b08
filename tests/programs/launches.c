/* Every way to get a kernel and to launch it. */
#include "model.h"

static void task(void) {
    Buffer data = buffer_with(0, 1);
    cl_kernel kernel = stir_kernel();
    SET(kernel, 0, data.handle);
    SET(kernel, 1, 9);
    cl_event done;
    MUST(clEnqueueTask(queue, kernel, 0, NULL, &done));
    printf("the command type is %#x\n", INFO(cl_command_type, clGetEventInfo, done, CL_EVENT_COMMAND_TYPE));
    model_stir(launches++, data, 9);
    verify(data);
}

/* A clone starts with its original's arguments, and then goes its own way. */
static void clones(void) {
    Buffer data = new_buffer();
    cl_kernel original = stir_kernel();
    SET(original, 0, data.handle);
    SET(original, 1, 1);
    cl_kernel clone = MAKE(clCloneKernel, original);
    SET(original, 1, 2);
    model_stir(launch(clone, words), data, 1);
    SET(clone, 1, 3);
    model_stir(launch(original, words), data, 2);
    MUST(clReleaseKernel(original));
    model_stir(launch(clone, words), data, 3);
    verify(data);
}

static void kernels_in_program(void) {
    Buffer data = new_buffer();
    cl_program program = build(from_source("kernel void idle(global uint *data, uint key) {}\n" STIR), "");
    cl_kernel kernels[4];
    MUST(clCreateKernelsInProgram(program, LENGTH(kernels), kernels, NULL));
    char name[8];
    MUST(clGetKernelInfo(kernels[0], CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL));
    int stirring = strcmp(name, "stir") != 0;
    stir(kernels[stirring], data, 1);
    expect_buffer(enqueue_stir(queue, kernels[!stirring], data, 2, NULL, NULL), 0, "post", data);
    verify(data);
}

/* The driver refuses dispatches 0 and 2. */
static void rejected(void) {
    Buffer data = new_buffer();
    cl_kernel kernel = stir_kernel();
    size_t misfit = 7;
    launches++;
    REQUIRE(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &words, NULL, 0, NULL, NULL) == CL_INVALID_KERNEL_ARGS);
    stir(kernel, data, 1);
    launches++;
    REQUIRE(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &words, &misfit, 0, NULL, NULL) == CL_INVALID_WORK_GROUP_SIZE);
    stir(kernel, data, 2);
    verify(data);
}

static void device_enqueue(void) {
    cl_queue_properties on_device[] = {
        CL_QUEUE_PROPERTIES, CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0};
    cl_command_queue children = MAKE(clCreateCommandQueueWithProperties, context, device, on_device);
    Buffer data = new_buffer();
    cl_program program = build(from_source(
        "void spawn(queue_t on, global uint *data, uint items) {\n"
        "    enqueue_kernel(on, CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(items),\n"
        "                   ^{ size_t i = get_global_id(0); data[i] = (data[i] ^ items) * 40503 + 1; });\n"
        "}\n"
        "kernel void on_default(global uint *data, uint items) { spawn(get_default_queue(), data, items); }\n"
        "kernel void on_given(global uint *data, uint items, queue_t on) { spawn(on, data, items); }\n"), "-cl-std=CL2.0");
    cl_kernel parents[] = {MAKE(clCreateKernel, program, "on_default"), MAKE(clCreateKernel, program, "on_given")};
    SET(parents[1], 2, children);
    for (size_t i = 0; i < LENGTH(parents); i++) {
        SET(parents[i], 0, data.handle);
        SET(parents[i], 1, (cl_uint)words);
        model_stir(launch(parents[i], 1), data, words);
    }
    verify(data);
}

static void prints(void) {
    Buffer data = buffer_with(0, 1);
    cl_kernel kernel = kernel_of("kernel void greet(global uint *data) { printf(\"kernel says %u\\n\", *data = 42); }", "", "greet");
    SET(kernel, 0, data.handle);
    data.model[0] = 42;
    expect_buffer(launch(kernel, 1), 0, "post", data);
    verify(data);
    MUST(clFinish(queue));
}

MAIN(CASE(task), CASE(clones), CASE(kernels_in_program), CASE(rejected), CASE(device_enqueue), CASE(prints))
