/* Programs that are recorded twice and compared. With B set in the environment, a case is the second run. */
#include "host.h"
#include <pthread.h>
#include <semaphore.h>

enum { ITEMS = 256 };

static const char *SOURCE =
    "#define I get_global_id(0)\n"
    "kernel void warm(global int *a) { a[I] = 7; }"
    "kernel void add(global int *a, int n) { a[I] += n; }"
    "kernel void nudge(global float *a) { a[I] = as_float(as_int(a[I]) + (I == 5) * SKEW); }"
    "kernel void wreck(global const float *in, global int *out) { out[I] = 0x01010101 + (I == 9) * SKEW * 100; }"
    "kernel void move(global const int *in, global int *out) { out[I] = in[I]; }"
    "kernel void widen(global float *a) { a[I] = (as_int(a[I]) & 1) * 1000; }"
    "kernel void lanes(global int3 *a) { ((global int *)a)[I] = I % 4 == 3 ? SKEW : 1; }"
    "typedef struct tagged { char tag; int n; short last; } item;"
    "kernel void tally(global item *a, item by) { a[I].n += by.n + (I == 200) * SKEW; }"
    "kernel void again(global int *a) { a[I] = SKEW ? 0x55555555 : 0xaaaaaaaa; }"
    "kernel void again_in_part(global int *a) { a[I] = SKEW ? 0x01010155 : 0x010101aa; }"
    "kernel void tell(global int *a, global int *count, int n, int value) { if (I < n) a[I] = value; count[I]++; }"
    "kernel void inset(global int *a, global int *count) { a[2048 + I] = 0x01020304 << SKEW; count[I]++; }"
    "kernel void relay(global const int *in, global int *a, global int *count) { a[I] = in[I]; count[I]++; }"
    "kernel void follow(global ulong *link) { ((global int *)link[0])[I] += 1 + SKEW; }";

static int is_b(void) { return getenv("B") != NULL; }

/* SKEW stands for a driver that computes otherwise. */
static cl_kernel named(const char *name) { return kernel_of(SOURCE, getenv("SKEW") ? "-DSKEW=1" : "-DSKEW=0", name); }

static cl_mem filled(int value) {
    int values[ITEMS];
    for (int i = 0; i < ITEMS; i++) values[i] = value;
    return MAKE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, sizeof values, values);
}

static cl_mem blank(void) { return MAKE(clCreateBuffer, context, 0, 4 * words, NULL); }

static void run(const char *name, cl_mem first, cl_mem second) {
    cl_kernel kernel = named(name);
    SET(kernel, 0, first);
    if (second) SET(kernel, 1, second);
    launch(kernel, ITEMS);
    MUST(clFinish(queue));
}

static void add(cl_command_queue on, cl_mem data, int amount, size_t items, size_t group) {
    cl_kernel kernel = named("add");
    SET(kernel, 0, data);
    SET(kernel, 1, amount);
    MUST(clEnqueueNDRangeKernel(on, kernel, 1, NULL, &items, &group, 0, NULL, NULL));
    MUST(clFinish(on));
}

static void copy(cl_mem from, cl_mem to, size_t from_offset, size_t to_offset, size_t size) {
    MUST(clEnqueueCopyBuffer(queue, from, to, from_offset, to_offset, size, 0, NULL, NULL));
}

/* With SKEW: one float is off by 1 ULP, goes through two copies, and then makes a large difference. */
void drift(void) {
    cl_mem data = filled(0x3f800000), middle = filled(0), last = filled(0);
    add(queue, filled(1), 1, ITEMS, 16);
    run("nudge", data, NULL);
    copy(data, middle, 16, 400, 64);
    copy(middle, last, 400, 40, 64);
    run("widen", last, NULL);
}

/* With SKEW: one pixel of a new image differs. */
void painted(void) {
    cl_kernel paint = kernel_of(
        "kernel void paint(write_only image2d_t to) {"
        "    int x = get_global_id(0); write_imageui(to, (int2)(x, 0), (uint4)(1 + (x == 3) * SKEW)); }",
        getenv("SKEW") ? "-DSKEW=1" : "-DSKEW=0", "paint");
    SET(paint, 0, MAKE(clCreateImage2D, context, 0, &((cl_image_format){CL_RGBA, CL_UNSIGNED_INT8}), 16, 2, 0, NULL));
    launch(paint, 16);
    MUST(clFinish(queue));
}

/* With SKEW: the second kernel's constant input differs, and its results do not depend on it. */
void ignored_input(void) {
    cl_mem data = filled(0x3f800000);
    run("nudge", data, NULL);
    unsetenv("SKEW");
    run("wreck", data, filled(0));
}

/* B has another dispatch first and one between, and other local sizes. */
void extras(void) {
    cl_mem data = filled(1);
    if (is_b()) run("warm", filled(0), NULL);
    for (int round = 0; round < 3; round++) {
        if (is_b() && round == 1) add(queue, filled(50), 1, ITEMS, 8);
        add(queue, data, 1, ITEMS, is_b() ? 8 : 16);
    }
}

void other_path(void) {
    add(queue, filled(1), 1 + is_b(), ITEMS, 16);
    add(queue, filled(2), 1, ITEMS >> is_b(), 16);
    cl_mem data = filled(3);
    int value = is_b();
    MUST(clEnqueueWriteBuffer(queue, data, CL_TRUE, 40, sizeof value, &value, 0, NULL, NULL));
    add(queue, data, 1, ITEMS, 16);
}

/* Kernels write a part of new buffers, and the rest is copied along. */
void garbage(void) {
    cl_mem first = blank(), second = blank();
    run("wreck", filled(1), first);
    copy(first, second, 0, 0, 4 * words);
    add(queue, second, 1, ITEMS, 16);
}

void reads_garbage(void) { run("move", blank(), filled(0)); }

/* Only B writes the end of the buffer. */
void written_in_one(void) {
    cl_mem data = blank();
    int value = 5;
    if (is_b()) MUST(clEnqueueWriteBuffer(queue, data, CL_TRUE, 4 * ITEMS, sizeof value, &value, 0, NULL, NULL));
    run("warm", data, NULL);
}

void padding(void) { run("lanes", filled(0), NULL); }

/* The host leaves other garbage between the members in each run. */
void struct_padding(void) {
    struct { char tag; int n; short last; } items[ITEMS];
    memset(items, 1 + is_b(), sizeof items);
    for (int i = 0; i < ITEMS; i++) items[i].tag = items[i].n = items[i].last = 3;
    cl_kernel kernel = named("tally");
    SET(kernel, 0, MAKE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, sizeof items, items));
    MUST(clSetKernelArg(kernel, 1, sizeof *items, items));
    launch(kernel, ITEMS);
    MUST(clFinish(queue));
}

void rewrites(void) { run("again", blank(), NULL); }

void rewrites_in_part(void) { run("again_in_part", blank(), NULL); }

static void tell(cl_mem out, int count, int value) {
    cl_kernel kernel = named("tell");
    SET(kernel, 0, out);
    SET(kernel, 1, filled(0));
    SET(kernel, 2, count);
    SET(kernel, 3, value);
    launch(kernel, ITEMS);
    MUST(clFinish(queue));
    MUST(clReleaseMemObject(out));
}

/* Where new memory is filled with aa in A and 55 in B, that stands for what these values left in it. */
static int leftover(void) { return is_b() ? 0x55555555 : 0xaaaaaaaa; }

/* Each round but the first stores what its new buffer holds, and changes another buffer. */
void rounds(void) {
    tell(filled(0), ITEMS, leftover());
    for (int round = 0; round < 6; round++) tell(blank(), ITEMS, leftover());
}

/* The runs agree until B stores nothing, where A stores what its new buffer holds. */
void lapse(void) {
    tell(filled(0), ITEMS, 0xaaaaaaaa);
    tell(blank(), is_b() ? 0 : ITEMS, 0xaaaaaaaa);
}

/* The second round stores less than the first, and the rest of its buffer is garbage. */
void shrinks(void) {
    tell(blank(), ITEMS, 7);
    tell(blank(), ITEMS / 2, 7);
}

/* Another kernel of the same name stores less, and the rest of its buffer is garbage. */
void namesakes(void) {
    const char *sources[] = {"kernel void k(global int *a) { a[get_global_id(0)] = 0xaaaaaaaa; }",
                             "kernel void k(global int *a) { a[0] = 0x01010101; }"};
    for (int i = 0; i < 2; i++) {
        cl_kernel kernel = kernel_of(sources[i], "", "k");
        SET(kernel, 0, i ? blank() : filled(0));
        launch(kernel, ITEMS);
    }
    MUST(clFinish(queue));
}

/* Two buffers have the same garbage, and the first is written only after a dispatch that could reach it. */
void late_write(void) {
    cl_mem first = blank();
    unsetenv("SKEW");
    run("wreck", first, filled(0));
    int zero = 0;
    MUST(clEnqueueFillBuffer(queue, first, &zero, sizeof zero, 0, 4 * words, 0, NULL, NULL));
    tell(blank(), 0, 0);
}

/* A kernel that runs once stores what its new buffer holds from another's results. */
void relayed(void) {
    cl_mem data = filled(0);
    run("again", data, NULL);
    cl_kernel kernel = named("relay");
    SET(kernel, 0, data);
    SET(kernel, 1, blank());
    SET(kernel, 2, filled(0));
    launch(kernel, ITEMS);
    MUST(clFinish(queue));
}

/* The driver's own allocator hands the memory out again, and keeps its own notes at the start. */
void recycled(void) {
    cl_kernel kernel = named("inset");
    SET(kernel, 1, filled(0));
    for (int round = 0; round < 12; round++) {
        cl_mem out = blank();
        SET(kernel, 0, out);
        launch(kernel, ITEMS);
        MUST(clFinish(queue));
        MUST(clReleaseMemObject(out));
    }
}

static sem_t turns[2];

static void *take_turns(void *which) {
    size_t me = (size_t)which;
    cl_command_queue own = new_queue(0);
    cl_mem data = filled(100 * me);
    for (int round = 0; round < 3; round++) {
        if (!is_b() || !round) sem_wait(&turns[me]);
        add(own, data, 1, ITEMS, 16);
        if (!is_b() || round == 2) sem_post(&turns[!me]);
    }
    return NULL;
}

/* Two threads run one kernel on data of their own: by turns in A, and in B the second before the first. */
void threads(void) {
    pthread_t ids[2];
    for (size_t i = 0; i < 2; i++) sem_init(&turns[i], 0, i == (size_t)is_b());
    for (size_t i = 0; i < 2; i++) MUST(pthread_create(&ids[i], NULL, take_turns, (void *)i));
    for (size_t i = 0; i < 2; i++) MUST(pthread_join(ids[i], NULL));
}

static void follow_link(cl_svm_mem_flags flags) {
    if (is_b()) clSVMAlloc(context, CL_MEM_READ_WRITE, 1 << 20, 0);
    int *data = clSVMAlloc(context, flags, 8 * ITEMS, 0), zero = 0;
    int **link = clSVMAlloc(context, flags, sizeof data, 0), *target = data + !!getenv("SHIFT");
    MUST(clEnqueueSVMMemFill(queue, data, &zero, sizeof zero, 8 * ITEMS, 0, NULL, NULL));
    MUST(clEnqueueSVMMemcpy(queue, CL_TRUE, link, &target, sizeof target, 0, NULL, NULL));
    cl_kernel kernel = named("follow");
    MUST(clSetKernelArgSVMPointer(kernel, 0, link));
    MUST(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof data, &data));
    launch(kernel, ITEMS);
    MUST(clFinish(queue));
}

void stored_pointer(void) { follow_link(CL_MEM_READ_WRITE); }

/* Pointers at odd offsets, one of them across the end of a chunk. With SKEW, the byte after that one differs. */
void packed_pointers(void) {
    enum { SIZE = 3 << 16, SEAM = 2 << 16 };
    static char bytes[SIZE];
    if (is_b()) clSVMAlloc(context, CL_MEM_READ_WRITE, 1 << 20, 0);
    char *data = clSVMAlloc(context, CL_MEM_READ_WRITE, SIZE, 0);
    size_t places[] = {2001, (1 << 16) - 1, SEAM - 3, SIZE - sizeof data};
    for (size_t i = 0; i < LENGTH(places); i++) memcpy(bytes + places[i], &data, sizeof data);
    bytes[SEAM + 5] = !!getenv("SKEW");
    MUST(clEnqueueSVMMemcpy(queue, CL_TRUE, data, bytes, SIZE, 0, NULL, NULL));
    cl_kernel kernel = named("warm");
    MUST(clSetKernelArgSVMPointer(kernel, 0, data));
    launch(kernel, ITEMS);
    MUST(clFinish(queue));
}

void fine_grained(void) { follow_link(CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER); }

/* The runs differ in a program-scope variable, which the second kernel brings to light. */
void variable(void) {
    cl_program program = build(from_source("global int kept; kernel void keep(global int *a, int n) { kept = n; }"
                                           "kernel void tell(global int *a) { a[0] = kept; }"), "-cl-std=CL2.0");
    cl_kernel keep = MAKE(clCreateKernel, program, "keep"), tell = MAKE(clCreateKernel, program, "tell");
    cl_mem data = filled(0);
    SET(keep, 0, data);
    SET(keep, 1, 1 + is_b());
    SET(tell, 0, data);
    launch(keep, 1);
    launch(tell, 1);
    MUST(clFinish(queue));
}

MAIN(CASE(drift), CASE(ignored_input), CASE(extras), CASE(other_path), CASE(garbage), CASE(reads_garbage),
     CASE(written_in_one), CASE(padding), CASE(threads), CASE(stored_pointer), CASE(fine_grained), CASE(variable),
     CASE(struct_padding), CASE(rewrites), CASE(rewrites_in_part), CASE(rounds), CASE(lapse), CASE(shrinks),
     CASE(namesakes), CASE(late_write), CASE(relayed), CASE(recycled), CASE(packed_pointers), CASE(painted))
