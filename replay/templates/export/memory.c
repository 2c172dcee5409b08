/* Buffers, images, pipes, SVM and USM, and their contents. */
#include "support.h"

#include <stdlib.h>
#include <string.h>

/* Keeps a pointer just past one allocation from being the start of the next. */
enum { GAP = 8 };

/* From cl_intel_unified_shared_memory, which not every set of headers has. */
typedef void *(CL_API_CALL *HostAlloc)(cl_context, const cl_ulong *, size_t, cl_uint, cl_int *);
typedef void *(CL_API_CALL *DeviceAlloc)(cl_context, cl_device_id, const cl_ulong *, size_t, cl_uint, cl_int *);
typedef cl_int(CL_API_CALL *Memcpy)(cl_command_queue, cl_bool, void *, const void *, size_t, cl_uint, const cl_event *,
                                    cl_event *);

static const size_t CORNER[3] = {0, 0, 0};
static const Memory *relocated;
static size_t relocated_count;

static size_t sub_buffer_alignment(void) {
    size_t bits = device_number(CL_DEVICE_MEM_BASE_ADDR_ALIGN);
    return bits < 8 ? 1 : bits / 8;
}

Memory new_buffer(cl_mem_flags flags, size_t size) { return new_parent_buffer(flags, size, 0); }

Memory new_parent_buffer(cl_mem_flags flags, size_t size, size_t origin) {
    cl_int status;
    size_t alignment = sub_buffer_alignment(), padding = (alignment - origin % alignment) % alignment;
    cl_mem buffer = clCreateBuffer(context, flags, padding + size, NULL, &status);
    check(status, "clCreateBuffer");
    return (Memory){.handle = buffer, .padding = padding};
}

Memory part_of(Memory whole, cl_mem_flags flags, size_t origin, size_t size) {
    cl_int status;
    Memory part = {0};
    if (whole.pointer) {
        part.handle = clCreateBuffer(context, flags | CL_MEM_USE_HOST_PTR, size, whole.pointer + origin, &status);
        check(status, "clCreateBuffer");
        return part;
    }
    cl_buffer_region region = {whole.padding + origin, size};
    size_t alignment = sub_buffer_alignment();
    if (region.origin % alignment)
        fail(FAILED, "the sub-buffers lie at offsets that the device cannot align to %zu bytes", alignment);
    part.handle = clCreateSubBuffer(whole.handle, flags, CL_BUFFER_CREATE_TYPE_REGION, &region, &status);
    check(status, "clCreateSubBuffer");
    return part;
}

Memory new_image(cl_mem_flags flags, cl_image_format format, cl_image_desc description) {
    cl_int status;
    Memory image = {.region = {description.image_width, 1, 1}};
    image.handle = clCreateImage(context, flags, &format, &description, NULL, &status);
    check(status, "clCreateImage");
    /* An array's layers follow its last dimension. */
    size_t *next = image.region + 1;
    if (description.image_height) *next++ = description.image_height;
    if (description.image_depth) *next = description.image_depth;
    if (description.image_array_size) *next = description.image_array_size;
    return image;
}

Memory new_pipe(cl_uint packet_size, cl_uint max_packets) {
    if (!device_number(CL_DEVICE_MAX_PIPE_ARGS)) fail(FAILED, "the device has no pipes");
    cl_int status;
    cl_mem pipe = clCreatePipe(context, 0, packet_size, max_packets, NULL, &status);
    check(status, "clCreatePipe");
    return (Memory){.handle = pipe};
}

static size_t with_gap(size_t size) {
    return size + GAP <= device_number(CL_DEVICE_MAX_MEM_ALLOC_SIZE) ? size + GAP : size;
}

Memory new_svm(cl_svm_mem_flags flags, size_t size, uint64_t recorded_address) {
    cl_device_svm_capabilities offered = device_number(CL_DEVICE_SVM_CAPABILITIES);
    if (!offered) fail(FAILED, "the device has no SVM");
    /* The host stays out while a kernel runs, so coarse grain serves where fine is lacking. */
    if (!(offered & CL_DEVICE_SVM_FINE_GRAIN_BUFFER)) flags &= ~(cl_svm_mem_flags)CL_MEM_SVM_FINE_GRAIN_BUFFER;
    if (!(offered & CL_DEVICE_SVM_ATOMICS)) flags &= ~(cl_svm_mem_flags)CL_MEM_SVM_ATOMICS;
    char *pointer = clSVMAlloc(context, flags, with_gap(size), 0);
    if (!pointer) fail(FAILED, "clSVMAlloc failed for %zu bytes", size);
    return (Memory){.pointer = pointer, .size = size, .recorded_address = recorded_address};
}

void *usm_function(const char *name) {
    void *function = clGetExtensionFunctionAddressForPlatform(platform, name);
    if (!function) fail(FAILED, "the driver has no %s", name);
    return function;
}

Memory new_usm(UsmKind kind, size_t size, uint64_t recorded_address) {
    if (!has_extension("cl_intel_unified_shared_memory")) return new_svm(CL_MEM_READ_WRITE, size, recorded_address);
    const char *names[] = {"clHostMemAllocINTEL", "clDeviceMemAllocINTEL", "clSharedMemAllocINTEL"};
    void *function = usm_function(names[kind]);
    cl_int status;
    char *pointer = kind == USM_HOST ? ((HostAlloc)function)(context, NULL, with_gap(size), 0, &status)
                                     : ((DeviceAlloc)function)(context, device, NULL, with_gap(size), 0, &status);
    check(status, names[kind]);
    return (Memory){.pointer = pointer, .size = size, .recorded_address = recorded_address, .is_usm = 1};
}

void relocate_pointers_into(const Memory *allocations, size_t count) {
    relocated = allocations;
    relocated_count = count;
}

void move_pointers(unsigned char *bytes, size_t size, int back) {
    for (size_t at = 0; relocated_count && at + sizeof(uint64_t) <= size; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, bytes + at, sizeof word);
        for (const Memory *memory = relocated; memory < relocated + relocated_count; memory++) {
            uint64_t then = memory->recorded_address, now = (uintptr_t)memory->pointer;
            uint64_t offset = word - (back ? now : then), moved = (back ? then : now) + offset;
            if (offset <= memory->size) memcpy(bytes + at, &moved, sizeof moved);
            /* An address just past the end may be the start of another. */
            if (offset < memory->size) break;
        }
    }
}

static void copy_shared(Memory memory, void *to, const void *from, size_t size) {
    if (size > memory.size) fail(BAD_USAGE, "a data file has %zu bytes, and its memory %zu", size, memory.size);
    const char *copy_usm = "clEnqueueMemcpyINTEL";
    if (memory.is_usm) check(((Memcpy)usm_function(copy_usm))(queue, CL_TRUE, to, from, size, 0, NULL, NULL), copy_usm);
    else CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, to, from, size, 0, NULL, NULL));
}

static void check_image_size(Memory image, size_t size) {
    size_t needed;
    CHECK(clGetImageInfo(image.handle, CL_IMAGE_ELEMENT_SIZE, sizeof needed, &needed, NULL));
    needed *= image.region[0] * image.region[1] * image.region[2];
    if (size != needed) fail(BAD_USAGE, "a data file has %zu bytes, and its image %zu", size, needed);
}

void upload(Memory memory, size_t offset, const char *file) {
    size_t size;
    unsigned char *bytes = read_file(file, &size);
    offset += memory.padding;
    if (memory.region[0]) {
        check_image_size(memory, size);
        CHECK(clEnqueueWriteImage(queue, memory.handle, CL_TRUE, CORNER, memory.region, 0, 0, bytes, 0, NULL, NULL));
    } else {
        move_pointers(bytes, size, 0);
        if (memory.pointer) copy_shared(memory, memory.pointer + offset, bytes, size);
        else CHECK(clEnqueueWriteBuffer(queue, memory.handle, CL_TRUE, offset, size, bytes, 0, NULL, NULL));
    }
    CHECK(clFinish(queue));
    free(bytes);
}

unsigned char *download(Memory memory, size_t offset, size_t size) {
    unsigned char *bytes = allocate(size);
    offset += memory.padding;
    if (memory.region[0]) {
        check_image_size(memory, size);
        CHECK(clEnqueueReadImage(queue, memory.handle, CL_TRUE, CORNER, memory.region, 0, 0, bytes, 0, NULL, NULL));
    } else {
        if (memory.pointer) copy_shared(memory, bytes, memory.pointer + offset, size);
        else CHECK(clEnqueueReadBuffer(queue, memory.handle, CL_TRUE, offset, size, bytes, 0, NULL, NULL));
        move_pointers(bytes, size, 1);
    }
    return bytes;
}
