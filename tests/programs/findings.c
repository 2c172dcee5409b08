/* For each finding of `check`, a planted fault and a sound twin. */
#include "host.h"
#include <math.h>

enum { ITEMS = 1024, SIZE = ITEMS * 4 };

static const char SOURCE[] =
    "typedef float real;\n"
    "#define I get_global_id(0)\n"
    "kernel void halve(global float *a) { a[I] *= 0.5f; }\n"
    "kernel void root(global const real *in, global real *out, int at) { out[I] = sqrt(I == at ? -in[I] : in[I]); }\n"
    "kernel void copy(global const float *in, global float *const out) { out[I] = in[I]; }\n"
    "kernel void invert(global float *a, float by) { a[I] /= by; }\n"
    "kernel void integers(global int *a, global float *in) { a[I] = 0x7fc00000 + I; }\n"
    "kernel void bits(global const uint *in, global float *out) { out[I] = as_float(in[I]); }\n"
    "kernel void lane(global float3 *a, int lane) { ((global float *)a)[4 * I + lane] = NAN; }\n"
    "kernel void paint(write_only image2d_t to) { write_imagef(to, (int2)(3, 2), (float4)(0, NAN, 0, 0)); }\n"
    "kernel void cheat(global const float *in) { ((global float *)in)[5] = 7; }\n"
    "kernel void ignore(global float *a) {}\n"
    "kernel void poke(global float *a, int at) { a[at] = 7; }\n"
    "kernel void sum(global const float *a, global const float *b, global float *out) { out[I] = a[I] + b[I]; }\n"
    "kernel void strict(global const float *restrict a, global const float *b, global float *out) { out[I] = a[I] + b[I]; }\n";

static cl_program program;
static float ones[2 * ITEMS];

static cl_kernel named(const char *name) {
    if (!program) program = build(from_source(SOURCE), "");
    return MAKE(clCreateKernel, program, name);
}

static cl_mem of_ones(cl_mem_flags flags, size_t size) {
    for (size_t i = 0; i < LENGTH(ones); i++) ones[i] = 1;
    return MAKE(clCreateBuffer, context, flags & CL_MEM_USE_HOST_PTR ? flags : flags | CL_MEM_COPY_HOST_PTR, size, ones);
}

static cl_mem blank(void) { return MAKE(clCreateBuffer, context, 0, SIZE, NULL); }

static cl_mem half_of(cl_mem whole, int which) {
    return MAKE(clCreateSubBuffer, whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &((cl_buffer_region){which * SIZE, SIZE}));
}

/* The buffers, up to a NULL, and then four bytes by value if there are any. */
static void run_with(const char *name, size_t items, const cl_mem *buffers, const void *value) {
    cl_kernel kernel = named(name);
    cl_uint index = 0;
    for (; buffers[index]; index++) SET(kernel, index, buffers[index]);
    if (value) MUST(clSetKernelArg(kernel, index, 4, value));
    launch(kernel, items);
    MUST(clFinish(queue));
    MUST(clReleaseKernel(kernel));
}

#define BUFFERS(...) (cl_mem[]){__VA_ARGS__, NULL}
#define RUN(name, ...) run_with(name, ITEMS, BUFFERS(__VA_ARGS__), NULL)

static void put(cl_mem to, size_t index, float value) {
    MUST(clEnqueueWriteBuffer(queue, to, CL_TRUE, index * 4, 4, &value, 0, NULL, NULL));
}

static float *map(cl_mem memory, cl_map_flags flags) {
    return MAKE(clEnqueueMapBuffer, queue, memory, CL_TRUE, flags, 0, SIZE, 0, NULL, NULL);
}

static void unmap(cl_mem memory, void *mapped) {
    MUST(clEnqueueUnmapMemObject(queue, memory, mapped, 0, NULL, NULL));
    MUST(clFinish(queue));
}

static void roots(int negative_at) {
    cl_mem in = of_ones(0, SIZE), out = blank();
    RUN("halve", in);
    run_with("root", ITEMS, BUFFERS(in, out), &negative_at);
    RUN("copy", out, in);
}

static void nan_made(void) { roots(700); }
static void nan_not_made(void) { roots(-1); }

static void nan_from_host(void) {
    cl_mem in = of_ones(0, SIZE);
    put(in, 9, NAN);
    RUN("copy", in, of_ones(0, SIZE));
}

static void nan_made_after_inherited(void) {
    nan_from_host();
    nan_made();
}

static void nan_from_unwritten(void) { RUN("copy", blank(), of_ones(0, SIZE)); }

static void nan_as_integers(void) {
    cl_mem data = of_ones(0, SIZE);
    RUN("integers", data, data);
    RUN("bits", data, of_ones(0, SIZE));
}

static void nan_behind_pointer(void) {
    float *shared = clSVMAlloc(context, CL_MEM_SVM_FINE_GRAIN_BUFFER, 4, 0);
    *shared = NAN;
    cl_kernel fetch = kernel_of("kernel void fetch(global float *out, ulong from) { *out = *(global float *)from; }", "", "fetch");
    SET(fetch, 0, of_ones(0, SIZE));
    SET(fetch, 1, (cl_ulong)shared);
    MUST(clSetKernelExecInfo(fetch, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof shared, &shared));
    launch(fetch, 1);
    MUST(clFinish(queue));
}

static void nan_in_lane(void) { run_with("lane", 8, BUFFERS(of_ones(0, SIZE)), &(int){2}); }
static void nan_in_padding(void) { run_with("lane", 8, BUFFERS(of_ones(0, SIZE)), &(int){3}); }

static void nan_in_image(void) {
    cl_image_format format = {CL_RGBA, CL_FLOAT};
    run_with("paint", 1, BUFFERS(MAKE(clCreateImage2D, context, CL_MEM_COPY_HOST_PTR, &format, 8, 8, 0, ones)), NULL);
}

static void infinity_made(void) { run_with("invert", ITEMS, BUFFERS(of_ones(0, SIZE)), &(float){0}); }

static void infinity_from_host(void) {
    cl_mem in = of_ones(0, SIZE);
    put(in, 9, INFINITY);
    RUN("copy", in, of_ones(0, SIZE));
}

static void const_written(void) { run_with("cheat", 1, BUFFERS(of_ones(0, SIZE)), NULL); }
static void read_only_written(void) { RUN("halve", of_ones(CL_MEM_READ_ONLY, SIZE)); }

static void in_place(void) {
    cl_mem data = of_ones(0, SIZE);
    RUN("sum", data, of_ones(0, SIZE), data);
}

static void read_twice(void) {
    cl_mem data = of_ones(0, SIZE);
    RUN("sum", data, data, of_ones(0, SIZE));
}

static void restrict_aliased(void) {
    cl_mem data = of_ones(0, SIZE);
    RUN("strict", data, data, of_ones(0, SIZE));
}

static void neighbours(int at) {
    cl_mem whole = of_ones(0, 2 * SIZE), low = half_of(whole, 0), high = half_of(whole, 1);
    RUN("halve", high);
    run_with("poke", 1, BUFFERS(low), &at);
    run_with("halve", 2 * ITEMS, BUFFERS(whole), NULL);
    RUN("sum", low, low, high);
}

static void overrun(void) { neighbours(ITEMS + 2); }
static void no_overrun(void) { neighbours(ITEMS - 1); }

static void host_pointer_written(void) {
    cl_mem data = of_ones(CL_MEM_USE_HOST_PTR, SIZE);
    RUN("halve", data);
    ones[3] = 9;
    RUN("halve", data);
}

/* The test chooses the flags of the migration, as a number in MIGRATION. */
static cl_mem_migration_flags migration(void) { return atoi(getenv("MIGRATION")); }

static void buffer_migrated(void) {
    MUST(clEnqueueMigrateMemObjects(queue, 1, &(cl_mem){blank()}, migration(), 0, NULL, NULL));
    host_pointer_written();
}

static void svm_migrated(void) {
    const void *data = clSVMAlloc(context, CL_MEM_READ_WRITE, SIZE, 0);
    MUST(clEnqueueSVMMigrateMem(queue, 1, &data, NULL, migration(), 0, NULL, NULL));
    host_pointer_written();
}

static void usm_migrated(void) {
    void *data = MAKE(INTEL(clSharedMemAllocINTEL), context, device, NULL, SIZE, 0);
    MUST(INTEL(clEnqueueMigrateMemINTEL)(queue, data, SIZE, migration(), 0, NULL, NULL));
    host_pointer_written();
}

static void written_by_commands(void) {
    cl_mem data = of_ones(CL_MEM_USE_HOST_PTR, SIZE), other = of_ones(0, SIZE);
    RUN("halve", data);
    float *mapped = map(data, CL_MAP_WRITE);
    mapped[3] = 9;
    unmap(data, mapped);
    RUN("halve", data);
    put(data, 1, 9);
    MUST(clEnqueueFillBuffer(queue, data, &(float){9}, 4, 16, 8, 0, NULL, NULL));
    MUST(clEnqueueCopyBuffer(queue, other, data, 0, 64, 8, 0, NULL, NULL));
    RUN("halve", data);
    RUN("copy", other, data);
}

static void fine_grained(void) {
    float *shared = clSVMAlloc(context, CL_MEM_SVM_FINE_GRAIN_BUFFER, SIZE, 0);
    cl_kernel halve = named("halve");
    MUST(clSetKernelArgSVMPointer(halve, 0, shared));
    for (int round = 1; round < 3; round++) {
        for (int i = 0; i < ITEMS; i++) shared[i] = round;
        launch(halve, ITEMS);
        MUST(clFinish(queue));
    }
}

/* The write is enqueued first and runs between the two kernels. */
static void write_held_back(void) {
    cl_mem data = of_ones(0, SIZE);
    cl_command_queue other = new_queue(0);
    cl_event gate = MAKE(clCreateUserEvent, context);
    MUST(clEnqueueWriteBuffer(other, data, CL_FALSE, 0, SIZE, ones, 1, &gate, NULL));
    RUN("halve", data);
    MUST(clSetUserEventStatus(gate, CL_COMPLETE));
    MUST(clFinish(other));
    RUN("halve", data);
}

static void while_mapped(cl_map_flags flags) {
    cl_mem in = of_ones(0, SIZE);
    float *mapped = map(in, flags);
    RUN("copy", in, blank());
    unmap(in, mapped);
}

static void mapped_for_writing(void) { while_mapped(CL_MAP_WRITE); }
static void mapped_for_reading(void) { while_mapped(CL_MAP_READ); }

static void launch_refused(void) {
    for (int i = 0; i < 50; i++) REQUIRE(clEnqueueNDRangeKernel(queue, named("halve"), 1, NULL, &words, NULL, 0, NULL, NULL));
}

static void gated(cl_int status) {
    cl_event gate = MAKE(clCreateUserEvent, context), done;
    cl_kernel halve = named("halve");
    SET(halve, 0, of_ones(0, SIZE));
    launch_on(queue, halve, ITEMS, gate, &done);
    MUST(clSetUserEventStatus(gate, status));
    clWaitForEvents(1, &done);
}

static void event_failed(void) { gated(-5); }
static void event_completed(void) { gated(CL_COMPLETE); }

static void probes(void) {
    REQUIRE(clGetDeviceInfo(device, 0x9999, 0, NULL, NULL));
    REQUIRE(clBuildProgram(from_source("kernel void k() { nonsense; }"), 0, NULL, "", NULL, NULL));
}

/* The driver keeps the buffer for the fill, so that these do not crash it. */
static void with_released(int launches_it) {
    cl_mem data = of_ones(0, SIZE);
    cl_event gate = MAKE(clCreateUserEvent, context);
    cl_kernel halve = named("halve");
    SET(halve, 0, data);
    MUST(clEnqueueFillBuffer(queue, data, ones, 4, 0, SIZE, 1, &gate, NULL));
    MUST(clReleaseMemObject(data));
    if (launches_it) launch(halve, ITEMS);
    else clEnqueueFillBuffer(queue, data, ones, 4, 0, SIZE, 0, NULL, NULL);
    MUST(clSetUserEventStatus(gate, CL_COMPLETE));
    MUST(clFinish(queue));
}

static void released_argument(void) { with_released(1); }
static void released_buffer(void) { with_released(0); }

/* What a driver does with a handle that is gone is anyone's guess, so the layer's warning comes first. */
static void with_context(int keeps_a_buffer) {
    cl_context other = MAKE(clCreateContext, NULL, 1, &device, NULL, NULL);
    if (keeps_a_buffer) MAKE(clCreateBuffer, other, 0, SIZE, NULL);
    MUST(clReleaseContext(other));
    clRetainContext(other);
    _exit(0);
}

static void released_context(void) { with_context(0); }
static void context_in_a_buffer(void) { with_context(1); }

static void with_queue(int keeps_an_event) {
    cl_command_queue other = new_queue(0);
    cl_event done;
    MUST(clEnqueueMarkerWithWaitList(other, 0, NULL, keeps_an_event ? &done : NULL));
    MUST(clFinish(other) || clReleaseCommandQueue(other));
    clRetainCommandQueue(other);
    _exit(0);
}

static void released_queue(void) { with_queue(0); }
static void queue_in_an_event(void) { with_queue(1); }

/* A shut gate keeps the event alive in the driver. */
static void with_event(int references) {
    cl_event gate = MAKE(clCreateUserEvent, context), first, second;
    MUST(clEnqueueMarkerWithWaitList(queue, 1, &gate, &first));
    if (references > 1) MUST(clRetainEvent(first));
    MUST(clReleaseEvent(first));
    MUST(clEnqueueMarkerWithWaitList(queue, 1, &first, &second));
    MUST(clReleaseEvent(first));
    _exit(0);
}

static void released_event(void) { with_event(1); }
static void retained_event(void) { with_event(2); }

static atomic_int called_back;

static void await_callback(void) {
    while (!called_back) usleep(1000);
}

static void follow_up(cl_event event, cl_int status, void *other) {
    cl_event next;
    MUST(clEnqueueMarkerWithWaitList(other, 1, &event, &next));
    called_back = 1;
}

static void event_in_its_callback(void) {
    cl_event gate = MAKE(clCreateUserEvent, context), first;
    MUST(clEnqueueMarkerWithWaitList(queue, 1, &gate, &first));
    MUST(clSetEventCallback(first, CL_COMPLETE, follow_up, new_queue(0)));
    MUST(clReleaseEvent(first) || clSetUserEventStatus(gate, CL_COMPLETE) || clFinish(queue));
    await_callback();
}

static void free_svm(cl_mem buffer, void *data) {
    clSVMFree(context, data);
    called_back = 1;
}

static void context_in_a_destructor(void) {
    void *data = clSVMAlloc(context, CL_MEM_READ_WRITE, SIZE, 0);
    cl_mem buffer = MAKE(clCreateBuffer, context, CL_MEM_USE_HOST_PTR, SIZE, data);
    MUST(clSetMemObjectDestructorCallback(buffer, free_svm, data));
    MUST(clReleaseCommandQueue(queue) || clReleaseContext(context) || clReleaseMemObject(buffer));
    await_callback();
}

static void default_queue_made_twice(void) {
    cl_queue_properties on_device[] = {
        CL_QUEUE_PROPERTIES, CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0};
    cl_command_queue first = MAKE(clCreateCommandQueueWithProperties, context, device, on_device);
    REQUIRE(MAKE(clCreateCommandQueueWithProperties, context, device, on_device) == first);
    MUST(clReleaseCommandQueue(first) || clReleaseCommandQueue(first));
    MUST(clReleaseCommandQueue(queue) || clReleaseContext(context));
}

/* The kernel leaves its pointer alone. */
static void with_pointer(int frees_it) {
    cl_kernel ignore = named("ignore");
    float *data = clSVMAlloc(context, CL_MEM_READ_WRITE, SIZE, 0);
    MUST(clSetKernelArgSVMPointer(ignore, 0, data + 1));
    if (frees_it) clSVMFree(context, data);
    size_t one = 1;
    clEnqueueNDRangeKernel(queue, ignore, 1, NULL, &one, NULL, 0, NULL, NULL);
    MUST(clFinish(queue));
}

static void freed_pointer(void) { with_pointer(1); }
static void live_pointer(void) { with_pointer(0); }

static void tidy_up(int leaks) {
    cl_mem data = of_ones(0, SIZE);
    cl_event done;
    RUN("halve", data);
    MUST(clEnqueueMarkerWithWaitList(queue, 0, NULL, &done));
    MUST(clFinish(queue));
    if (leaks) MUST(clRetainMemObject(data) || clRetainEvent(done));
    MUST(clReleaseMemObject(data) || clReleaseEvent(done) || clReleaseProgram(program));
    MUST(clReleaseCommandQueue(queue) || clReleaseContext(context));
}

static void leaky(void) { tidy_up(1); }
static void tidy(void) { tidy_up(0); }

/* The last dispatch reads what was written 9,000 dispatches before. */
static void long_ago(void) {
    cl_mem old = of_ones(0, SIZE), busy = of_ones(0, 4);
    RUN("halve", old);
    cl_kernel halve = named("halve");
    SET(halve, 0, busy);
    for (int i = 0; i < 9000; i++) launch(halve, 1);
    RUN("copy", old, blank());
}

MAIN(CASE(nan_made), CASE(nan_not_made), CASE(nan_from_host), CASE(nan_made_after_inherited), CASE(nan_from_unwritten),
     CASE(nan_as_integers), CASE(nan_in_lane), CASE(nan_in_padding), CASE(nan_in_image), CASE(infinity_made),
     CASE(infinity_from_host), CASE(const_written), CASE(read_only_written), CASE(in_place), CASE(read_twice),
     CASE(restrict_aliased), CASE(overrun), CASE(no_overrun), CASE(host_pointer_written), CASE(written_by_commands),
     CASE(fine_grained), CASE(write_held_back), CASE(mapped_for_writing), CASE(mapped_for_reading), CASE(launch_refused),
     CASE(event_failed), CASE(event_completed), CASE(probes), CASE(released_argument), CASE(released_buffer), CASE(leaky),
     CASE(tidy), CASE(nan_behind_pointer), CASE(long_ago), CASE(released_context), CASE(context_in_a_buffer),
     CASE(released_queue), CASE(queue_in_an_event), CASE(released_event), CASE(retained_event), CASE(freed_pointer),
     CASE(live_pointer), CASE(event_in_its_callback), CASE(context_in_a_destructor), CASE(default_queue_made_twice),
     CASE(buffer_migrated), CASE(svm_migrated), CASE(usm_migrated))
