/* Large memory of which each dispatch changes little. The first and the last dispatch are modelled. */
#include "model.h"

#define STEPS 24
#define PATCH "kernel void patch(global uint *data, uint at) { data[at + get_global_id(0)] += at + 1; }"

/* Moves over the whole of it, to its last word. */
static void patch_all(cl_command_queue on, cl_kernel kernel, cl_uint *model) {
    for (int step = 0; step < STEPS; step++) {
        cl_uint items = 20000, at = (words - items) * step / (STEPS - 1), modelled = step % (STEPS - 1) == 0;
        cl_event done;
        SET(kernel, 1, at);
        int dispatch = launch_on(on, kernel, items, NULL, &done);
        MUST(clWaitForEvents(1, &done));
        MUST(clReleaseEvent(done));
        if (modelled) expect(dispatch, 0, "pre", model, words * 4);
        for (cl_uint i = 0; i < items; i++) model[at + i] += at + 1;
        if (modelled) expect(dispatch, 0, "post", model, words * 4);
    }
}

static void patch_buffer(cl_command_queue on, Buffer data) {
    cl_kernel kernel = kernel_of(PATCH, "", "patch");
    SET(kernel, 0, data.handle);
    patch_all(on, kernel, data.model);
}

static void buffer(void) { patch_buffer(queue, new_buffer()); }

static void sub_buffer(void) { patch_buffer(queue, part_of(buffer_with(0, words + 2048), 1024, words)); }

static void no_host_access(void) { patch_buffer(queue, buffer_with(CL_MEM_HOST_NO_ACCESS, words)); }

static void out_of_order(void) { patch_buffer(new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE), new_buffer()); }

static void svm(void) {
    cl_uint *model = noise(words), *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, words * 4, 0);
    cl_kernel kernel = kernel_of(PATCH, "", "patch");
    MUST(clEnqueueSVMMemcpy(queue, CL_TRUE, shared, model, words * 4, 0, NULL, NULL));
    MUST(clSetKernelArgSVMPointer(kernel, 0, shared));
    patch_all(queue, kernel, model);
}

MAIN(CASE(buffer), CASE(sub_buffer), CASE(no_host_access), CASE(out_of_order), CASE(svm))
