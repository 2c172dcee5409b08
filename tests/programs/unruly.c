/* Programs that do, behind OpenCL's back, what a recorder cannot foresee. */
#include "model.h"
#include <fcntl.h>
#include <sys/stat.h>

#define SPIN "kernel void spin(volatile global int *stop, global uint *data) { while (!*stop); data[0] = 7; }"

static cl_kernel spin_on(cl_mem stop, Buffer data) {
    cl_kernel kernel = kernel_of(SPIN, "", "spin");
    SET(kernel, 0, stop);
    SET(kernel, 1, data.handle);
    return kernel;
}

static cl_mem zero_word(void) { return MAKE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, 4, &(int){0}); }

/* It gives up on a kernel that hangs. */
static void watchdog(void) {
    cl_event done;
    launch_on(queue, spin_on(zero_word(), new_buffer()), 1, NULL, &done);
    MUST(clFlush(queue));
    usleep(100000);
    REQUIRE(INFO(cl_int, clGetEventInfo, done, CL_EVENT_COMMAND_EXECUTION_STATUS) > CL_COMPLETE);
    _exit(9);
}

/* It ends a kernel through a pointer that it has unmapped. */
static void stale_pointer(void) {
    Buffer data = new_buffer();
    cl_mem stop = zero_word();
    volatile int *flag = MAKE(clEnqueueMapBuffer, queue, stop, CL_TRUE, CL_MAP_WRITE, 0, 4, 0, NULL, NULL);
    MUST(clEnqueueUnmapMemObject(queue, stop, (void *)flag, 0, NULL, NULL));
    int spin = launch(spin_on(stop, data), 1);
    MUST(clFlush(queue));
    *flag = 1;
    expect_buffer(spin, 1, "pre", data);
    data.model[0] = 7;
    expect_buffer(spin, 1, "post", data);
    stir(stir_kernel(), data, 1);
    verify(data);
}

static void one_host_array(void) {
    cl_uint *host = noise(words);
    cl_kernel kernel = kernel_of("kernel void next(global const uint *in, global uint *out) {"
                                 " out[get_global_id(0)] = in[get_global_id(0)] + 1; }", "", "next");
    for (int arg = 0; arg < 2; arg++) SET(kernel, arg, MAKE(clCreateBuffer, context, CL_MEM_USE_HOST_PTR, words * 4, host));
    launch(kernel, words);
    MUST(clFinish(queue));
}

/* Every descriptor comes to stand for a file of its own. */
static void takes_all_descriptors(void) {
    Buffer data = new_buffer();
    cl_kernel kernel = stir_kernel();
    stir(kernel, data, 1);
    verify(data);
    int own = open("own", O_RDWR | O_CREAT, 0600);
    for (int other = 3; other < 1000; other++) dup2(own, other);
    enqueue_stir(queue, kernel, data, 2, NULL, NULL);
    stir_words(data.model, words, 2);
    verify(data);
    struct stat status;
    REQUIRE(!fstat(own, &status) && status.st_size == 0);
}

MAIN(CASE(watchdog), CASE(stale_pointer), CASE(one_host_array), CASE(takes_all_descriptors))
