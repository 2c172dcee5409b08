/* Programs that check their own results, to be recorded while things go wrong around them. */
#include "host.h"
#include <dlfcn.h>
#include <linux/capability.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>

#define ITEMS 64
#define STEP "kernel void step_on(global uint *data, uint by) { data[get_global_id(0)] = data[get_global_id(0)] * 3 + by; }"

static cl_program program;
static int steps, threads;
/* refusing_layer.c, if it is there, tells the recorder's calls from the program's by this. */
static atomic_int unwatched, *within_call = &unwatched;
#define MARKED(call) ({ ++*within_call; __auto_type result_ = (call); --*within_call; result_; })
/* With KILL="N M", the process dies M nanoseconds after the start of its launch N. */
static int kill_at = -1;
static struct itimerspec kill_after;
static timer_t killer;

static void step(cl_command_queue on, cl_kernel kernel, cl_uint *model, cl_uint by, cl_event after, cl_event *done) {
    static atomic_int begun;
    if (begun++ == kill_at) REQUIRE(!timer_settime(killer, 0, &kill_after, NULL));
    SET(kernel, 1, by);
    MARKED(launch_on(on, kernel, ITEMS, after, done));
    for (int i = 0; i < ITEMS; i++) model[i] = model[i] * 3 + by;
}

static cl_uint *noise(size_t count) {
    cl_uint *values = malloc(count * 4), state = 1;
    for (size_t i = 0; i < count; i++) state ^= state << 13, state ^= state >> 17, values[i] = state ^= state << 5;
    return values;
}

static cl_kernel kernel_on(cl_mem data) {
    cl_kernel kernel = MAKE(clCreateKernel, program, "step_on");
    SET(kernel, 0, data);
    return kernel;
}

/* It goes through a copy, since the host may have no access. */
static void verify(cl_command_queue on, cl_mem data, const cl_uint *model) {
    cl_uint found[ITEMS];
    cl_mem copy = MAKE(clCreateBuffer, context, 0, sizeof found, NULL);
    MUST(clEnqueueCopyBuffer(on, data, copy, 0, 0, sizeof found, 0, NULL, NULL));
    MUST(clEnqueueReadBuffer(on, copy, CL_TRUE, 0, sizeof found, found, 0, NULL, NULL));
    MUST(clReleaseMemObject(copy));
    REQUIRE(!memcmp(found, model, sizeof found));
}

/* Every third step is waited for, and followed by a fill through another queue and a sub-buffer. */
static void walk(cl_mem_flags flags) {
    cl_uint *model = noise(words);
    cl_command_queue on = new_queue(0), other = new_queue(0);
    cl_mem data = MAKE(clCreateBuffer, context, flags | CL_MEM_COPY_HOST_PTR, words * 4, model);
    cl_mem start = MAKE(clCreateSubBuffer, data, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, 4});
    cl_kernel kernel = kernel_on(data);
    for (cl_uint by = 0; by < steps; by++) {
        cl_event done = NULL;
        step(on, kernel, model, by, NULL, &done);
        if (by % 3 == 2) {
            MUST(clWaitForEvents(1, &done));
            MUST(clEnqueueFillBuffer(other, start, &by, 4, 0, 4, 0, NULL, NULL));
            MUST(clFinish(other));
            model[0] = by;
        }
        MUST(clReleaseEvent(done));
    }
    verify(on, data, model);
    if (!getenv("REFUSED")) REQUIRE(INFO(cl_uint, clGetMemObjectInfo, data, CL_MEM_MAP_COUNT) == 0);
}

static void plain(void) { walk(0); }

static void no_host_access(void) { walk(CL_MEM_HOST_NO_ACCESS); }

/* A large buffer behind a user event, where it can only be staged, and then a small one. */
static void gated(void) {
    cl_uint *model = noise(words);
    cl_mem data = MAKE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, words * 4, model);
    cl_event gate = MAKE(clCreateUserEvent, context);
    for (int by = 0; by < 2; by++) step(queue, kernel_on(data), model, by, gate, NULL);
    MUST(clSetUserEventStatus(gate, CL_COMPLETE));
    verify(queue, data, model);
    words = ITEMS;
    plain();
}

/* The kernels below use the start of memory that is otherwise left uninitialised. */
static void step_and_wait(cl_kernel kernel, cl_uint *model, cl_uint by) {
    cl_event done;
    step(queue, kernel, model, by, NULL, &done);
    MUST(clWaitForEvents(1, &done));
    MUST(clReleaseEvent(done));
}

static void unwritten(void) {
    cl_uint *model = noise(ITEMS);
    cl_mem data = MARKED(MAKE(clCreateBuffer, context, 0, words * 4, NULL));
    MUST(clEnqueueWriteBuffer(queue, data, CL_TRUE, 0, ITEMS * 4, model, 0, NULL, NULL));
    for (int by = 0; by < steps; by++) step_and_wait(kernel_on(data), model, by);
    verify(queue, data, model);
}

static void between_images(cl_mem_flags flags) {
    const char *source = "kernel void step_on(read_only image2d_t from, uint by, write_only image2d_t to, sampler_t how) {"
                         "    int2 at = (int2)(get_global_id(0), 0);"
                         "    write_imageui(to, at, read_imageui(from, how, at) * 3 + by); }";
    cl_kernel kernel = kernel_of(source, "", "step_on");
    cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, 1024, words / 1024};
    size_t origin[3] = {0}, row[] = {ITEMS, 1, 1};
    cl_uint *model = noise(ITEMS);
    cl_mem images[2], data = MAKE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, ITEMS * 4, model);
    for (int i = 0; i < 2; i++)
        images[i] = MARKED(MAKE(clCreateImage, context, flags, &(cl_image_format){CL_R, CL_UNSIGNED_INT32}, &shape, NULL));
    MUST(clEnqueueCopyBufferToImage(queue, data, images[0], 0, origin, row, 0, NULL, NULL));
    SET(kernel, 3, MAKE(clCreateSampler, context, CL_FALSE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST));
    for (int by = 0; by < steps; by++) {
        SET(kernel, 0, images[by % 2]);
        SET(kernel, 2, images[1 - by % 2]);
        step_and_wait(kernel, model, by);
    }
    MUST(clEnqueueCopyImageToBuffer(queue, images[steps % 2], data, origin, row, 0, 0, NULL, NULL));
    verify(queue, data, model);
}

static void images(void) { between_images(0); }

static void images_no_host_access(void) { between_images(CL_MEM_HOST_NO_ACCESS); }

static void through_pointer(void *data, clEnqueueMemcpyINTEL_fn copy, clSetKernelArgMemPointerINTEL_fn set) {
    cl_uint *model = noise(ITEMS), found[ITEMS];
    cl_kernel kernel = MAKE(clCreateKernel, program, "step_on");
    MUST(copy(queue, CL_TRUE, data, model, sizeof found, 0, NULL, NULL));
    MUST(set(kernel, 0, data));
    for (int by = 0; by < steps; by++) step_and_wait(kernel, model, by);
    MUST(copy(queue, CL_TRUE, found, data, sizeof found, 0, NULL, NULL));
    REQUIRE(!memcmp(found, model, sizeof found));
}

static void svm(void) {
    through_pointer(MARKED(clSVMAlloc(context, CL_MEM_READ_WRITE, words * 4, 0)), clEnqueueSVMMemcpy, clSetKernelArgSVMPointer);
}

static void usm(void) {
    void *data = MARKED(MAKE(INTEL(clDeviceMemAllocINTEL), context, device, NULL, words * 4, 0));
    through_pointer(data, INTEL(clEnqueueMemcpyINTEL), INTEL(clSetKernelArgMemPointerINTEL));
}

static void count_call(cl_event event, cl_int status, void *calls) { ++*(atomic_int *)calls; }

/* The recorder keeps what a gated launch needs: its events, and the context of SVM that is freed meanwhile. */
static void kept_alive(void) {
    static atomic_int calls;
    cl_uint *model = noise(words);
    cl_mem data = MAKE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, words * 4, model);
    cl_kernel kernel = kernel_on(data);
    for (int by = 0; by < steps; by++) {
        void *unused = clSVMAlloc(context, CL_MEM_READ_WRITE, 64, 0);
        MUST(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof unused, &unused));
        cl_event gate = MAKE(clCreateUserEvent, context), done;
        step(queue, kernel, model, by, gate, &done);
        MUST(MARKED(clSetEventCallback(done, CL_RUNNING, count_call, &calls)));
        MARKED((clSVMFree(context, unused), 0));
        MUST(clSetUserEventStatus(gate, CL_COMPLETE));
        MUST(clFinish(queue));
        await(&calls, by + 1);
        REQUIRE(INFO(cl_int, clGetEventInfo, done, CL_EVENT_COMMAND_EXECUTION_STATUS) == CL_COMPLETE);
        MUST(clReleaseEvent(done));
        MUST(clReleaseEvent(gate));
    }
    verify(queue, data, model);
}

static void trace_deleted(void) {
    plain();
    REQUIRE(!unlink(getenv("CLINTERCEPT_OUTPUT")) && !rmdir("folder"));
    plain();
}

/* From here on, no file may grow. */
static void limit_lowered(void) {
    plain();
    REQUIRE(signal(SIGXFSZ, SIG_DFL) != SIG_ERR && !setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, 4096}));
    plain();
}

static void stderr_has_no_reader(void) {
    int ends[2];
    REQUIRE(signal(SIGPIPE, SIG_DFL) != SIG_ERR && !pipe(ends) && dup2(ends[1], 2) == 2 && !close(ends[0]));
    plain();
}

static void print_resident_memory(void) {
    long pages;
    FILE *file = fopen("/proc/self/statm", "r");
    REQUIRE(file && fscanf(file, "%*d %ld", &pages) == 1 && !fclose(file));
    printf("resident %ld\n", pages * getpagesize());
}

/* Makes and releases a queue, a buffer, a kernel and an event for every 25 steps. */
static void churn(void) {
    static atomic_int rounds;
    for (int left = steps; left > 0; left -= 25) {
        cl_uint *model = noise(ITEMS);
        cl_command_queue on = new_queue(0);
        cl_mem data = MAKE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, ITEMS * 4, model);
        cl_kernel kernel = kernel_on(data);
        cl_event done;
        for (int by = 0; by < 25; by++) step(on, kernel, model, by, NULL, by ? NULL : &done);
        verify(on, data, model);
        MUST(clReleaseEvent(done));
        MUST(clReleaseKernel(kernel));
        MUST(clReleaseMemObject(data));
        MUST(clReleaseCommandQueue(on));
        free(model);
        if (++rounds % (threads * steps / 250) == 0) print_resident_memory();
    }
}

static const Case cases[] = {
    CASE(plain), CASE(no_host_access), CASE(gated), CASE(unwritten), CASE(images), CASE(images_no_host_access), CASE(svm),
    CASE(usm), CASE(kept_alive), CASE(trace_deleted), CASE(limit_lowered), CASE(stderr_has_no_reader), CASE(churn),
};

static void *in_thread(void *chosen) {
    ((Case *)chosen)->run();
    return NULL;
}

/* Usage: steady CASE BYTES STEPS [THREADS] */
int main(int argc, char **argv) {
    const Case *chosen = cases;
    while (strcmp(chosen->name, argv[1])) REQUIRE(++chosen < cases + LENGTH(cases));
    words = atol(argv[2]) / 4, steps = atoi(argv[3]), threads = argc > 4 ? atoi(argv[4]) : 1;
    if (getenv("REFUSING_LAYER")) within_call = dlsym(dlopen(getenv("REFUSING_LAYER"), RTLD_NOW), "within_call");
    if (getenv("KILL")) REQUIRE(sscanf(getenv("KILL"), "%d %ld", &kill_at, &kill_after.it_value.tv_nsec) == 2);
    REQUIRE(!timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL}, &killer));
    /* Root then keeps to a folder's permissions too. */
    struct __user_cap_data_struct none[2] = {0};
    REQUIRE(!syscall(SYS_capset, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3}, none));

    MUST(clGetPlatformIDs(1, &platform, NULL));
    use_platform(platform);
    program = build(from_source(STEP), "");
    pthread_t others[threads];
    for (int i = 1; i < threads; i++) REQUIRE(!pthread_create(others + i, NULL, in_thread, (void *)chosen));
    chosen->run();
    for (int i = 1; i < threads; i++) REQUIRE(!pthread_join(others[i], NULL));
    while (kill_at >= 0) pause();
    report_launches();
}
