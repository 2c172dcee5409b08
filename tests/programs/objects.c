/* Platforms, devices and contexts, and the lifetimes of objects. */
#include "model.h"

static void stir_here(void) { stir_once(build(from_source(STIR), "")); }

static void context_by_type(void) {
    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0};
    context = MAKE(clCreateContextFromType, properties, CL_DEVICE_TYPE_ALL, NULL, NULL);
    queue = MAKE(clCreateCommandQueueWithProperties, context, device, NULL);
    stir_here();
}

static void two_contexts(void) {
    cl_command_queue first_queue = queue;
    cl_kernel first_kernel = stir_kernel();
    Buffer first = new_buffer();
    stir(first_kernel, first, 1);
    use_device(device);
    stir_here();
    queue = first_queue;
    stir(first_kernel, first, 2);
    verify(first);
}

/* One buffer goes back and forth between two devices of one context. */
static void share_between(cl_device_id devices[2]) {
    context = MAKE(clCreateContext, NULL, 2, devices, NULL, NULL);
    cl_kernel kernel = stir_kernel();
    Buffer data = new_buffer();
    for (cl_uint round = 0; round < 3; round++) {
        device = devices[round % 2];
        queue = new_queue(0);
        stir(kernel, data, round);
        verify(data);
    }
}

static void two_devices(void) {
    cl_device_id devices[2] = {0};
    MUST(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 2, devices, NULL));
    share_between(devices);
}

static void sub_device(void) {
    cl_device_partition_property one_unit[] = {CL_DEVICE_PARTITION_BY_COUNTS, 1, CL_DEVICE_PARTITION_BY_COUNTS_LIST_END, 0};
    cl_device_id part;
    MUST(clCreateSubDevices(device, one_unit, 1, &part, NULL));
    use_device(part);
    stir_here();
}

static void two_platforms(void) {
    cl_platform_id platforms[2] = {0};
    MUST(clGetPlatformIDs(2, platforms, NULL));
    REQUIRE(platforms[1]);
    for (int round = 0; round < 3; round++) {
        use_platform(platforms[round % 2]);
        stir_here();
    }
}

static void retained(void) {
    Buffer data = new_buffer();
    cl_program program = from_source(STIR);
    MUST(clRetainProgram(program) || clReleaseProgram(program));
    cl_kernel kernel = MAKE(clCreateKernel, build(program, ""), "stir");
    SET(kernel, 0, data.handle);
    SET(kernel, 1, 1);
    MUST(clRetainContext(context) || clReleaseContext(context));
    MUST(clRetainCommandQueue(queue) || clReleaseCommandQueue(queue));
    MUST(clRetainKernel(kernel) || clReleaseKernel(kernel));
    MUST(clRetainMemObject(data.handle) || clReleaseMemObject(data.handle));
    model_stir(launch(kernel, words), data, 1);
    verify(data);
}

/* A kernel keeps its program alive, and a sub-buffer its parent, so both can be had back; Intel refuses that. */
static void kept_alive(void) {
    Buffer whole = new_buffer(), half = part_of(whole, words / 2, words / 2);
    cl_program program = build(from_source(STIR), "");
    cl_kernel kernel = MAKE(clCreateKernel, program, "stir");
    MUST(clReleaseProgram(program) || clReleaseMemObject(whole.handle));
    stir(kernel, half, 1);

    program = INFO(cl_program, clGetKernelInfo, kernel, CL_KERNEL_PROGRAM);
    whole.handle = INFO(cl_mem, clGetMemObjectInfo, half.handle, CL_MEM_ASSOCIATED_MEMOBJECT);
    MUST(clRetainProgram(program) || clRetainMemObject(whole.handle));
    stir(MAKE(clCreateKernel, program, "stir"), whole, 2);
    verify(whole);
}

/* Everything is released while the dispatch is in flight, and the driver hands its handles out again. */
static void recycled_handles(void) {
    cl_program program = build(from_source(STIR), "");
    for (cl_uint round = 0; round < 4; round++) {
        Buffer data = buffer_with(0, words >> round % 2);
        cl_kernel kernel = MAKE(clCreateKernel, program, "stir");
        cl_command_queue brief = new_queue(0);
        cl_event done;
        model_stir(enqueue_stir(brief, kernel, data, round, NULL, &done), data, round);
        MUST(clReleaseMemObject(data.handle) || clReleaseKernel(kernel) || clReleaseCommandQueue(brief));
        MUST(clWaitForEvents(1, &done) || clReleaseEvent(done));
    }
}

/* A bug that only a driver whose kernels retain their arguments survives. */
static void stale_argument(void) {
    Buffer released = new_buffer();
    cl_kernel kernel = stir_kernel();
    SET(kernel, 0, released.handle);
    SET(kernel, 1, 1);
    MUST(clReleaseMemObject(released.handle));
    Buffer successor = new_buffer();
    launch(kernel, words);
    stir(kernel, successor, 2);
    verify(successor);
}

static void no_launch(void) { new_buffer(); }

MAIN(CASE(context_by_type), CASE(two_contexts), CASE(two_devices), CASE(sub_device), CASE(two_platforms), CASE(retained),
     CASE(kept_alive), CASE(recycled_handles), CASE(stale_argument), CASE(no_launch))
