/* Programs whose calls, transfers and times are known. */
#include "model.h"
#include <pthread.h>

/* Each round waits for the one before, and no loop is long enough for rusticl to cut it short. */
#define SPIN \
    "kernel void spin(global uint *data, uint rounds) {\n" \
    "    uint x = data[get_global_id(0)];\n" \
    "    for (uint i = 0; i < rounds; i++) x = (x ^ x >> 7) * 40503 + i;\n" \
    "    data[get_global_id(0)] = x;\n" \
    "}\n"

static void spin_on(cl_command_queue_properties properties) {
    cl_command_queue own = new_queue(properties);
    cl_kernel kernel = kernel_of(SPIN, "", "spin");
    SET(kernel, 0, new_buffer().handle);
    cl_event events[3];
    for (cl_uint i = 0; i < 3; i++) {
        SET(kernel, 1, 10000 * (i + 1));
        launch_on(own, kernel, 4096, NULL, &events[i]);
    }
    MUST(clFinish(own));
    for (int i = 0; i < 3 && properties; i++) {
        cl_ulong start = INFO(cl_ulong, clGetEventProfilingInfo, events[i], CL_PROFILING_COMMAND_START);
        printf("ran %lu\n", INFO(cl_ulong, clGetEventProfilingInfo, events[i], CL_PROFILING_COMMAND_END) - start);
    }
}

static void timed(void) { spin_on(CL_QUEUE_PROFILING_ENABLE); }
static void untimed(void) { spin_on(0); }

static void *query(void *unused) {
    INFO(cl_uint, clGetContextInfo, context, CL_CONTEXT_NUM_DEVICES);
    return unused;
}

static void story(void) {
    REQUIRE(clBuildProgram(from_source("kernel void broken(void) { missing_name = 1; }"), 0, NULL, "-DA=\"\033\"", NULL, NULL));
    cl_kernel kernel = stir_kernel();
    cl_uint *host = noise(4096);
    cl_mem first = MAKE(clCreateBuffer, context, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, 16384, host);
    cl_buffer_region region = {4096, 4096};
    cl_mem part = MAKE(clCreateSubBuffer, first, 0, CL_BUFFER_CREATE_TYPE_REGION, &region);
    /* Its part keeps it alive. */
    MUST(clReleaseMemObject(first));
    cl_mem second = MAKE(clCreateBuffer, context, 0, 8192, NULL);
    MUST(clEnqueueWriteBuffer(queue, second, CL_TRUE, 0, 8192, host, 0, NULL, NULL));
    MUST(clEnqueueCopyBuffer(queue, second, part, 0, 0, 1024, 0, NULL, NULL));
    SET(kernel, 0, part);
    SET(kernel, 1, 0x01020304);
    cl_event done;
    launch_on(queue, kernel, 1024, NULL, &done);
    SET(kernel, 0, second);
    launch_on(queue, kernel, 2048, done, NULL);
    MUST(clReleaseEvent(done));
    size_t global = 64, local = 1 << 20;
    launches++;
    REQUIRE(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &global, &local, 0, NULL, NULL));
    MUST(clEnqueueReadBuffer(queue, second, CL_TRUE, 0, 512, host, 0, NULL, NULL));
    MUST(clReleaseMemObject(part));
    MAKE(clCreateBuffer, context, 0, 12288, NULL);
    pthread_t thread;
    REQUIRE(!pthread_create(&thread, NULL, query, NULL) && !pthread_join(thread, NULL));
}

static void pointers(void) {
    char *memory = clSVMAlloc(context, CL_MEM_READ_WRITE, 4096, 0);
    MUST(clSetKernelArgSVMPointer(stir_kernel(), 0, memory + 256));
    clSVMFree(context, memory);
    REQUIRE(!clSVMAlloc(context, CL_MEM_READ_WRITE, 0, 0));
}

static void *churn(void *unused) {
    for (int i = 0; i < 2000; i++) {
        MUST(clReleaseMemObject(MAKE(clCreateBuffer, context, 0, 64, NULL)));
        MUST(clReleaseEvent(MAKE(clCreateUserEvent, context)));
    }
    return unused;
}

/* One thread is given handles that another has just released. */
static void churning(void) {
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) REQUIRE(!pthread_create(&threads[i], NULL, churn, NULL));
    for (int i = 0; i < 4; i++) REQUIRE(!pthread_join(threads[i], NULL));
}

MAIN(CASE(timed), CASE(untimed), CASE(story), CASE(pointers), CASE(churning))
