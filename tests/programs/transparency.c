/* Prints what the driver answers. The output must be the same with the layer as without it. */
#include "model.h"

#define SAY(answer) printf("%s = %lld\n", #answer, (long long)(answer))
#define SAY_ERROR(function, ...) ({ cl_int code = 0; function(__VA_ARGS__, &code); printf("%s: %d\n", #function, code); })

static atomic_int callbacks;

static void CL_CALLBACK on_complete(cl_event event, cl_int status, void *expected) {
    REQUIRE(event == expected && status == CL_COMPLETE);
    callbacks++;
}

static void describe_event(cl_event event) {
    cl_ulong times[4] = {0};
    SAY(INFO(cl_command_type, clGetEventInfo, event, CL_EVENT_COMMAND_TYPE));
    SAY(INFO(cl_int, clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS));
    SAY(INFO(cl_command_queue, clGetEventInfo, event, CL_EVENT_COMMAND_QUEUE) == queue);
    SAY(INFO(cl_context, clGetEventInfo, event, CL_EVENT_CONTEXT) == context);
    for (int i = 0; i < 4; i++) SAY(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_QUEUED + i, 8, &times[i], NULL));
    SAY(times[0] <= times[1] && times[1] <= times[2] && times[2] <= times[3]);
}

/* The count falls to the program's own references once the driver has let go. */
#define AWAIT_REFERENCES(count, ...) while (INFO(cl_uint, __VA_ARGS__) != count) usleep(500)

static void events(void) {
    Buffer data = new_buffer();
    cl_kernel kernel = stir_kernel();
    for (int profiled = 0; profiled < 2; profiled++) {
        cl_event done;
        queue = new_queue(profiled ? CL_QUEUE_PROFILING_ENABLE : 0);
        model_stir(enqueue_stir(queue, kernel, data, 1, NULL, &done), data, 1);
        MUST(clSetEventCallback(done, CL_COMPLETE, on_complete, done));
        MUST(clRetainEvent(done) || clReleaseEvent(done) || clWaitForEvents(1, &done));
        await(&callbacks, profiled + 1);
        verify(data);
        describe_event(done);
        SAY(clSetUserEventStatus(done, CL_COMPLETE));
        SAY(INFO(cl_command_queue_properties, clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES));
        MUST(clFinish(queue));
        AWAIT_REFERENCES(1, clGetEventInfo, done, CL_EVENT_REFERENCE_COUNT);
        MUST(clReleaseEvent(done));
    }
    SAY(callbacks);
}

/* A kernel that does far more than a snapshot of its one word: the times must be the kernel's. */
static void profiling(void) {
    Buffer data = buffer_with(0, 1);
    cl_kernel kernel = kernel_of(
        "kernel void grind(volatile global uint *data) { for (uint i = 0; i < 20000000; i++) *data = *data * 3 + i; }", "", "grind");
    cl_event done;
    SET(kernel, 0, data.handle);
    launch_on(new_queue(CL_QUEUE_PROFILING_ENABLE), kernel, 1, NULL, &done);
    MUST(clWaitForEvents(1, &done));
    cl_ulong start = INFO(cl_ulong, clGetEventProfilingInfo, done, CL_PROFILING_COMMAND_START);
    REQUIRE(INFO(cl_ulong, clGetEventProfilingInfo, done, CL_PROFILING_COMMAND_END) - start > 1000000);
}

static void describe_queue(cl_command_queue which) {
    cl_queue_properties list[8] = {0};
    size_t size = 0;
    cl_event filled;
    cl_ulong time;
    SAY(INFO(cl_command_queue_properties, clGetCommandQueueInfo, which, CL_QUEUE_PROPERTIES));
    SAY(clGetCommandQueueInfo(which, CL_QUEUE_PROPERTIES_ARRAY, sizeof list, list, &size));
    for (size_t i = 0; i < size / sizeof *list; i++) SAY(list[i]);
    MUST(clEnqueueFillBuffer(which, new_buffer().handle, "x", 1, 0, 4, 0, NULL, &filled) || clWaitForEvents(1, &filled));
    SAY(clGetEventProfilingInfo(filled, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL));
}

/* The layer switches profiling on in each. */
static void queues(void) {
    const cl_queue_properties lists[][3] = {{0}, {CL_QUEUE_PROPERTIES, 0}, {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE}};
    char version[256];
    describe_queue(queue);
    SAY_ERROR(clCreateCommandQueue, context, device, 1ul << 40);
    MUST(clGetDeviceInfo(device, CL_DEVICE_VERSION, sizeof version, version, NULL));
    if (!strncmp(version, "OpenCL 1.", 9)) return;
    describe_queue(MAKE(clCreateCommandQueueWithProperties, context, device, NULL));
    for (size_t i = 0; i < LENGTH(lists); i++) describe_queue(MAKE(clCreateCommandQueueWithProperties, context, device, lists[i]));
    SAY_ERROR(clCreateCommandQueueWithProperties, context, device, (cl_queue_properties[]){0x7777, 1, 0});
}

static void CL_CALLBACK on_error(const char *message, const void *details, size_t size, void *data) {
    callbacks += data == &callbacks;
}

/* The layer puts an error callback of its own in each context. */
static void error_callback(void) {
    SAY_ERROR(clCreateContext, NULL, 1, &device, NULL, &callbacks);
    SAY_ERROR(clCreateBuffer, MAKE(clCreateContext, NULL, 1, &device, on_error, &callbacks), 0, 0, NULL);
    SAY(callbacks);
}

static void CL_CALLBACK on_destroy(cl_mem memory, void *unused) { callbacks++; }

static void lifetimes(void) {
    Buffer data = buffer_with(CL_MEM_HOST_WRITE_ONLY, words);
    cl_program program = build(from_source(STIR), "");
    cl_kernel kernel = MAKE(clCreateKernel, program, "stir");
    SAY(INFO(cl_uint, clGetProgramInfo, program, CL_PROGRAM_REFERENCE_COUNT));
    SAY(INFO(cl_uint, clGetKernelInfo, kernel, CL_KERNEL_REFERENCE_COUNT));
    SAY(INFO(cl_uint, clGetContextInfo, context, CL_CONTEXT_REFERENCE_COUNT));
    SAY(INFO(cl_uint, clGetCommandQueueInfo, queue, CL_QUEUE_REFERENCE_COUNT));
    SAY(INFO(cl_uint, clGetMemObjectInfo, data.handle, CL_MEM_REFERENCE_COUNT));
    MUST(clSetMemObjectDestructorCallback(data.handle, on_destroy, NULL));
    stir(kernel, data, 1);
    MUST(clFinish(queue));
    SAY(INFO(cl_mem_flags, clGetMemObjectInfo, data.handle, CL_MEM_FLAGS));
    SAY(INFO(cl_uint, clGetMemObjectInfo, data.handle, CL_MEM_MAP_COUNT));
    MUST(clReleaseKernel(kernel) || clReleaseMemObject(data.handle));
    await(&callbacks, 1);
    AWAIT_REFERENCES(1, clGetProgramInfo, program, CL_PROGRAM_REFERENCE_COUNT);
}

static void say_options(cl_program program) {
    char options[256] = "";
    size_t size;
    MUST(clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_OPTIONS, 0, NULL, &size));
    REQUIRE(size <= sizeof options);
    MUST(clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_OPTIONS, size, options, NULL));
    printf("%zu bytes of options: [%s]\n", size, options);
}

static void CL_CALLBACK on_built(cl_program program, void *unused) {
    say_options(program);
    callbacks++;
}

static void build_options(void) {
    const char *options[] = {NULL, "", "-D A=1  -cl-mad-enable", "-cl-kernel-arg-info -D A=1"};
    for (size_t i = 0; i < LENGTH(options); i++) say_options(build(from_source(STIR), options[i]));

    cl_program program = from_source(STIR);
    MUST(clBuildProgram(program, 0, NULL, "-D A=1", on_built, NULL));
    await(&callbacks, 1);

    program = from_source(STIR);
    MUST(clCompileProgram(program, 0, NULL, "-D A=1", 0, NULL, NULL, NULL, NULL));
    say_options(program);
    say_options(MAKE(clLinkProgram, context, 0, NULL, "", 1, &program, NULL, NULL));
}

static void error_codes(void) {
    Buffer data = buffer_with(CL_MEM_HOST_NO_ACCESS, words);
    cl_program program = build(from_source(STIR), "");
    cl_kernel kernel = MAKE(clCreateKernel, program, "stir");
    cl_event untouched = (cl_event)&data;
    SAY_ERROR(clCreateBuffer, context, 0, 0, NULL);
    SAY_ERROR(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, 16, NULL);
    SAY_ERROR(clCreateSubBuffer, data.handle, 0, CL_BUFFER_CREATE_TYPE_REGION, NULL);
    SAY_ERROR(clCreateImage, context, 0, NULL, NULL, NULL);
    SAY_ERROR(clCreateKernel, program, "absent");
    SAY_ERROR(clCreateKernel, program, NULL);
    SAY_ERROR(clCreateContext, NULL, 0, NULL, NULL, NULL);
    SAY(clCreateBuffer(context, 0, 0, NULL, NULL) == NULL);
    SAY(clBuildProgram(from_source("kernel void broken( {"), 0, NULL, "", NULL, NULL));
    SAY(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    SAY(clReleaseMemObject(NULL));
    SAY(clSetKernelArg(NULL, 0, 4, &words));
    SAY(clSetKernelArg(kernel, 9, 4, &words));
    SAY(clSetKernelArg(kernel, 0, 1, &words));
    SAY(clEnqueueReadBuffer(queue, data.handle, CL_TRUE, 0, 4, data.model, 0, NULL, NULL));
    SAY(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &words, NULL, 0, NULL, &untouched));
    SET(kernel, 0, data.handle);
    SET(kernel, 1, 1);
    SAY(clEnqueueNDRangeKernel(NULL, kernel, 1, NULL, &words, NULL, 0, NULL, &untouched));
    SAY(clEnqueueNDRangeKernel(queue, kernel, 0, NULL, &words, NULL, 0, NULL, &untouched));
    SAY(untouched == (cl_event)&data);
    MUST(clFinish(queue));
}

/* PoCL crashes on these. */
static void malformed_launches(void) {
    Buffer data = new_buffer();
    cl_kernel kernel = stir_kernel();
    cl_event untouched = (cl_event)&data, absent = NULL;
    SET(kernel, 0, data.handle);
    SET(kernel, 1, 1);
    SAY(clEnqueueNDRangeKernel(queue, NULL, 1, NULL, &words, NULL, 0, NULL, &untouched));
    SAY(clEnqueueNDRangeKernel(queue, kernel, 4, NULL, (size_t[]){1, 1, 1, 1}, NULL, 0, NULL, &untouched));
    SAY(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &words, NULL, 1, NULL, &untouched));
    SAY(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &words, NULL, 0, &absent, &untouched));
    SAY(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &words, NULL, 1, &absent, &untouched));
    SAY(untouched == (cl_event)&data);
    verify(data);
    cl_event chained;
    MUST(clEnqueueMarkerWithWaitList(queue, 0, NULL, &chained));
    SAY(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &words, NULL, 1, &chained, &chained));
    MUST(clFinish(queue));
}

MAIN(CASE(events), CASE(profiling), CASE(lifetimes), CASE(build_options), CASE(error_codes),
     CASE(queues), CASE(error_callback), CASE(malformed_launches))
