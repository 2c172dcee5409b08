/* Shared virtual memory and Intel's unified shared memory. Most cases run with each kind. */
#include "model.h"

/* Chosen by the variable MEMORY. */
static int kind_is(const char *prefix) {
    const char *kind = getenv("MEMORY");
    return !strncmp(kind ? kind : "svm-coarse", prefix, strlen(prefix));
}

typedef struct {
    cl_uint *pointer;
    Buffer contents;
} Allocation;

static void *allocate(size_t bytes) {
    if (kind_is("usm-device")) return MAKE(INTEL(clDeviceMemAllocINTEL), context, device, NULL, bytes, 0);
    if (kind_is("usm-shared")) return MAKE(INTEL(clSharedMemAllocINTEL), context, device, NULL, bytes, 0);
    if (kind_is("usm-host")) return MAKE(INTEL(clHostMemAllocINTEL), context, NULL, bytes, 0);
    return clSVMAlloc(context, CL_MEM_READ_WRITE | (kind_is("svm-fine") ? CL_MEM_SVM_FINE_GRAIN_BUFFER : 0), bytes, 0);
}

static void copy(void *to, const void *from, size_t bytes) {
    MUST((kind_is("usm") ? INTEL(clEnqueueMemcpyINTEL) : clEnqueueSVMMemcpy)(queue, CL_TRUE, to, from, bytes, 0, NULL, NULL));
}

static void set_pointer(cl_kernel kernel, cl_uint index, const void *pointer) {
    MUST((kind_is("usm") ? INTEL(clSetKernelArgMemPointerINTEL) : clSetKernelArgSVMPointer)(kernel, index, pointer));
}

static void allow_any_usm(cl_kernel kernel) {
    for (int kind = 0; kind < 3; kind++)
        MUST(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL + kind, sizeof(cl_bool), &(cl_bool){CL_TRUE}));
}

static void declare(cl_kernel kernel, void **pointers, size_t count) {
    /* Intel's CPU runtime refuses to launch with a list alone. */
    if (kind_is("usm")) allow_any_usm(kernel);
    cl_kernel_exec_info name = kind_is("usm") ? CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL : CL_KERNEL_EXEC_INFO_SVM_PTRS;
    MUST(clSetKernelExecInfo(kernel, name, count * sizeof *pointers, pointers));
}

static Allocation allocation_of(void *model, size_t count) {
    Allocation made = {allocate(count * 4), {NULL, model, count}};
    REQUIRE(made.pointer);
    copy(made.pointer, model, count * 4);
    return made;
}

static Allocation new_allocation(size_t count) { return allocation_of(noise(count), count); }

static Allocation tail_of(Allocation whole, size_t first) {
    return (Allocation){whole.pointer + first, {NULL, whole.contents.model + first, whole.contents.words - first}};
}

static void verify_allocation(Allocation data) {
    cl_uint *seen = malloc(data.contents.words * 4);
    copy(seen, data.pointer, data.contents.words * 4);
    REQUIRE(!memcmp(seen, data.contents.model, data.contents.words * 4));
}

static void stir_pointer(cl_kernel kernel, Allocation data, cl_uint key, cl_event *done) {
    set_pointer(kernel, 0, data.pointer);
    SET(kernel, 1, key);
    model_stir(launch_on(queue, kernel, data.contents.words, NULL, done), data.contents, key);
}

/* The whole, an aligned tail, and after a copy a tail at which no sub-buffer could start. */
static void interior(void) {
    Allocation data = new_allocation(words);
    cl_kernel kernel = stir_kernel();
    stir_pointer(kernel, data, 1, NULL);
    stir_pointer(kernel, tail_of(data, words / 2), 2, NULL);
    data.contents.model[words - 1] = 42;
    copy(data.pointer + words - 1, data.contents.model + words - 1, 4);
    stir_pointer(kernel, tail_of(data, words - 3), 3, NULL);
    verify_allocation(data);
}

static void aligned(void) {
    Allocation data = new_allocation(words);
    cl_kernel kernel = stir_kernel();
    stir_pointer(kernel, data, 1, NULL);
    stir_pointer(kernel, tail_of(data, words / 2), 2, NULL);
    verify_allocation(data);
}

static void mapped_and_filled(void) {
    Allocation data = new_allocation(words);
    cl_kernel kernel = stir_kernel();
    stir_pointer(kernel, data, 1, NULL);
    MUST(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_WRITE, data.pointer, 64, 0, NULL, NULL));
    data.pointer[3] = data.contents.model[3] = 33;
    MUST(clEnqueueSVMUnmap(queue, data.pointer, 0, NULL, NULL));
    stir_pointer(kernel, data, 2, NULL);
    data.contents.model[8] = 88;
    MUST(clEnqueueSVMMemFill(queue, data.pointer + 8, &(cl_uint){88}, 4, 4, 0, NULL, NULL));
    stir_pointer(kernel, data, 3, NULL);
    verify_allocation(data);
}

/* The host writes with no call at all, as soon as the kernel's event is complete. */
static void host_writes(void) {
    Allocation data = new_allocation(words);
    cl_kernel kernel = stir_kernel();
    for (cl_uint round = 0; round < 4; round++) {
        cl_event done;
        stir_pointer(kernel, data, round, &done);
        MUST(clWaitForEvents(1, &done));
        data.pointer[words - 1] = data.contents.model[words - 1] = round;
    }
    verify_allocation(data);
}

/* An allocation's address is soon another's, of another size. */
static void freed(void) {
    cl_kernel kernel = stir_kernel();
    for (cl_uint round = 0; round < 4; round++) {
        Allocation data = new_allocation(words >> round % 2);
        stir_pointer(kernel, data, round, NULL);
        if (kind_is("usm")) {
            MUST(clFinish(queue) || INTEL(clMemBlockingFreeINTEL)(context, data.pointer));
        } else if (round < 2) {
            MUST(clFinish(queue));
            clSVMFree(context, data.pointer);
        } else {
            MUST(clEnqueueSVMFree(queue, 1, (void **)&data.pointer, NULL, NULL, 0, NULL, NULL) || clFinish(queue));
        }
    }
}

/* One index holds a pointer, then a buffer, then the pointer again. */
static void index_changes_kind(void) {
    Allocation data = new_allocation(words);
    Buffer buffer = new_buffer();
    cl_kernel kernel = stir_kernel();
    stir_pointer(kernel, data, 1, NULL);
    stir(kernel, buffer, 2);
    stir_pointer(kernel, data, 3, NULL);
    verify(buffer);
    verify_allocation(data);
}

static void buffer_over_svm(void) {
    Allocation data = new_allocation(words);
    data.contents.handle = MAKE(clCreateBuffer, context, CL_MEM_USE_HOST_PTR, words * 4, data.pointer);
    cl_program program = build(from_source(STIR), "");
    cl_kernel by_pointer = MAKE(clCreateKernel, program, "stir"), by_buffer = MAKE(clCreateKernel, program, "stir");
    stir_pointer(by_pointer, data, 1, NULL);
    stir(by_buffer, data.contents, 2);
    stir_pointer(by_pointer, data, 3, NULL);
    verify_allocation(data);
}

static const char CURSORS[] =
    "typedef struct { global uint *from; global uint *to; } Cursor;\n"
    "kernel void advance(global Cursor *cursor) { *cursor->to++ = *cursor->from++; }\n"
    /* PoCL allows no pointer in a struct that is passed by value. */
    "typedef struct { ulong from, to; } Addresses;\n"
    "kernel void copy_one(Addresses at) { *(global uint *)at.to = *(global uint *)at.from; }\n";

/* The kernel reaches two allocations only through pointers in a third, and stores new pointers there. */
static void follow_pointers(int declared) {
    Allocation from = new_allocation(words), to = new_allocation(words);
    cl_uint *ends[] = {from.pointer + 5, to.pointer + words - 3};
    Allocation cursor = allocation_of(ends, sizeof ends / 4);
    cl_kernel kernel = kernel_of(CURSORS, "-cl-std=CL3.0", "advance");
    set_pointer(kernel, 0, cursor.pointer);
    if (declared) declare(kernel, (void **)ends, 2);
    else allow_any_usm(kernel);
    for (int round = 0; round < 2; round++) {
        to.contents.model[ends[1]++ - to.pointer] = from.contents.model[ends[0]++ - from.pointer];
        expect_buffer(launch(kernel, 1), 0, "post", cursor.contents);
    }
    stir_pointer(stir_kernel(), to, 1, NULL);
    verify_allocation(to);
}

static void stored_pointers(void) { follow_pointers(1); }

static void indirect_access(void) { follow_pointers(0); }

static void pointers_by_value(void) {
    Allocation from = new_allocation(words), to = new_allocation(words);
    struct { cl_uint *from, *to; } cursor = {from.pointer + 9, to.pointer + 2};
    cl_kernel kernel = kernel_of(CURSORS, "-cl-std=CL3.0", "copy_one");
    SET(kernel, 0, cursor);
    declare(kernel, (void *[]){from.pointer, to.pointer}, 2);
    launch(kernel, 1);
    to.contents.model[2] = from.contents.model[9];
    stir_pointer(stir_kernel(), to, 1, NULL);
    verify_allocation(to);
}

static void system_svm(void) {
    cl_uint *plain = noise(words), first = plain[0];
    cl_kernel kernel = stir_kernel();
    MUST(clSetKernelArgSVMPointer(kernel, 0, plain));
    SET(kernel, 1, 1);
    launch(kernel, words);
    MUST(clFinish(queue));
    stir_words(&first, 1, 1);
    REQUIRE(plain[0] == first);
}

/* The kernel answers the host, which speaks only when the enqueue has returned and the kernel is running. */
static void polling(void) {
    cl_svm_mem_flags flags = CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS;
    atomic_int *mail = memset(clSVMAlloc(context, flags, words * 4, 0), 0, words * 4);
    Buffer bystander = new_buffer();
    cl_kernel stirring = stir_kernel(), kernel = kernel_of(
        "kernel void answer(volatile global int *mail) {\n"
        "    atomic_xchg(mail, 1);\n"
        "    while (!atomic_add(mail + 1, 0)) {}\n"
        "    mail[2] = mail[1] + 1;\n"
        "}\n", "", "answer");
    MUST(clSetKernelArgSVMPointer(kernel, 0, mail));
    launch(kernel, 1);
    /* This one has no fine-grained memory, but is stuck behind one that has. */
    stir(stirring, bystander, 1);
    MUST(clFlush(queue));
    await(mail, 1);
    mail[1] = 41;
    verify(bystander);
    REQUIRE(mail[2] == 42);
}

MAIN(CASE(interior), CASE(aligned), CASE(mapped_and_filled), CASE(host_writes), CASE(freed), CASE(index_changes_kind),
     CASE(buffer_over_svm), CASE(stored_pointers), CASE(indirect_access), CASE(pointers_by_value), CASE(system_svm),
     CASE(polling))
