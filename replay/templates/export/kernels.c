/* Kernels, their arguments and their launches. */
#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* From cl_intel_unified_shared_memory, which not every set of headers has. */
enum { INDIRECT_HOST_ACCESS = 0x4200, INDIRECT_DEVICE_ACCESS, INDIRECT_SHARED_ACCESS, USM_PTRS };
typedef cl_int(CL_API_CALL *SetArgMemPointer)(cl_kernel, cl_uint, const void *);

cl_kernel new_kernel(cl_program program, const char *name) {
    cl_int status;
    cl_kernel kernel = clCreateKernel(program, name, &status);
    check(status, "clCreateKernel");
    return kernel;
}

cl_sampler new_sampler(cl_bool normalized, cl_addressing_mode addressing, cl_filter_mode filter) {
    cl_int status;
    cl_sampler sampler = clCreateSampler(context, normalized, addressing, filter, &status);
    check(status, "clCreateSampler");
    return sampler;
}

cl_command_queue new_device_queue(cl_command_queue_properties properties, cl_uint size) {
    cl_ulong largest = device_number(CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE);
    if (!largest) fail(FAILED, "the device has no device-side enqueue");
    if (size > largest) size = (cl_uint)largest;
    cl_queue_properties list[] = {CL_QUEUE_PROPERTIES, properties, size ? CL_QUEUE_SIZE : 0, size, 0};
    cl_int status;
    cl_command_queue on_device = clCreateCommandQueueWithProperties(context, device, list, &status);
    check(status, "clCreateCommandQueueWithProperties");
    return on_device;
}

void set_value(cl_kernel kernel, cl_uint index, const void *value, size_t size) {
    unsigned char *bytes = memcpy(allocate(size), value, size);
    move_pointers(bytes, size, 0);
    CHECK(clSetKernelArg(kernel, index, size, bytes));
    free(bytes);
}

void set_pointer(cl_kernel kernel, cl_uint index, Memory memory, size_t offset) {
    const char *set_usm = "clSetKernelArgMemPointerINTEL", *pointer = memory.pointer + offset;
    if (memory.is_usm) check(((SetArgMemPointer)usm_function(set_usm))(kernel, index, pointer), set_usm);
    else CHECK(clSetKernelArgSVMPointer(kernel, index, pointer));
}

void set_indirect(cl_kernel kernel, const Memory *allocations, size_t count) {
    void **pointers = allocate(count * sizeof *pointers);
    for (int usm = 0; usm <= 1; usm++) {
        size_t listed = 0;
        for (size_t i = 0; i < count; i++)
            if (allocations[i].is_usm == usm) pointers[listed++] = allocations[i].pointer;
        if (!listed) continue;
        /* Intel's CPU runtime refuses to launch with a list of USM pointers alone. */
        for (cl_uint access = INDIRECT_HOST_ACCESS; usm && access <= INDIRECT_SHARED_ACCESS; access++)
            CHECK(clSetKernelExecInfo(kernel, access, sizeof(cl_bool), &(cl_bool){CL_TRUE}));
        cl_kernel_exec_info list = usm ? USM_PTRS : CL_KERNEL_EXEC_INFO_SVM_PTRS;
        CHECK(clSetKernelExecInfo(kernel, list, listed * sizeof *pointers, pointers));
    }
    free(pointers);
}

void launch(cl_kernel kernel, const char *title, cl_uint dimensions, const size_t *offset, const size_t *global,
            const size_t *local) {
    printf("running %s\n", title);
    cl_event event = NULL;
    cl_int status = clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, 0, NULL, &event);
    check(status, "clEnqueueNDRangeKernel");
    CHECK(clFinish(queue));
    /* Some drivers make no event for a range with no work-items. */
    if (!event) return;
    CHECK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    if (status < CL_COMPLETE) check(status, "the kernel");
    CHECK(clReleaseEvent(event));
}
