/* Kinds of argument, and shapes of range. */
#include "model.h"

static void scalars_and_vectors(void) {
    Buffer out = buffer_with(0, 8);
    cl_kernel kernel = kernel_of(
        "kernel void gather(global uint *out, char c, ushort s, long l, float f, uchar2 pair, int3 triple, ulong16 wide) {\n"
        "    out[0] = c; out[1] = s; out[2] = l >> 32; out[3] = as_uint(f);\n"
        "    out[4] = pair.y; out[5] = triple.z; out[6] = wide.sf;\n"
        "}\n", "", "gather");
    SET(kernel, 0, out.handle);
    SET(kernel, 1, (cl_char)-3);
    SET(kernel, 2, (cl_ushort)60000);
    SET(kernel, 3, (cl_long)7 << 32);
    SET(kernel, 4, 1.0f);
    SET(kernel, 5, ((cl_uchar2){{1, 200}}));
    SET(kernel, 6, ((cl_int3){{4, 5, 6}}));
    SET(kernel, 7, ((cl_ulong16){.s[15] = 99}));
    memcpy(out.model, (cl_uint[]){-3, 60000, 7, 0x3f800000, 200, 6, 99}, 7 * 4);
    expect_buffer(launch(kernel, 1), 0, "post", out);
    verify(out);
}

static void structs(void) {
    struct { cl_char tag; cl_ulong number; cl_uint table[64]; } settings = {5, 1000, {0}};
    Buffer out = buffer_with(0, 64);
    cl_kernel kernel = kernel_of(
        "typedef struct { char tag; ulong number; uint table[64]; } Settings;\n"
        "kernel void look_up(global uint *out, Settings settings) {\n"
        "    out[get_global_id(0)] = settings.tag + settings.number + settings.table[get_global_id(0)];\n"
        "}\n", "", "look_up");
    for (int i = 0; i < 64; i++) out.model[i] = 1005 + (settings.table[i] = i * i);
    SET(kernel, 0, out.handle);
    SET(kernel, 1, settings);
    expect_buffer(launch(kernel, 64), 0, "post", out);
    verify(out);
}

/* Local memory of a pointer's size is set just as a null buffer is. */
static void address_spaces(void) {
    Buffer out = buffer_with(0, 2), table = buffer_with(CL_MEM_READ_ONLY, 2);
    cl_kernel kernel = kernel_of(
        "kernel void swap(global uint *out, constant uint *table, local uint *tile, global uint *absent, global uint *missing) {\n"
        "    size_t i = get_local_id(0);\n"
        "    tile[i] = table[i];\n"
        "    barrier(CLK_LOCAL_MEM_FENCE);\n"
        "    out[i] = absent || missing ? 0 : tile[1 - i];\n"
        "}\n", "", "swap");
    SET(kernel, 0, out.handle);
    SET(kernel, 1, table.handle);
    MUST(clSetKernelArg(kernel, 2, sizeof(cl_mem), NULL));
    MUST(clSetKernelArg(kernel, 3, sizeof(cl_mem), NULL));
    SET(kernel, 4, (cl_mem)NULL);
    MUST(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &out.words, &out.words, 0, NULL, NULL));
    out.model[0] = table.model[1];
    out.model[1] = table.model[0];
    expect_buffer(launches, 1, "pre", table);
    expect_buffer(launches++, 0, "post", out);
    verify(out);
}

static void numbers_that_look_like_handles(void) {
    Buffer out = buffer_with(0, 6);
    cl_sampler sampler = MAKE(clCreateSampler, context, CL_FALSE, CL_ADDRESS_NONE, CL_FILTER_NEAREST);
    cl_ulong numbers[] = {(uintptr_t)out.handle, (uintptr_t)sampler, 0};
    cl_kernel kernel = kernel_of(
        "kernel void store(global ulong *out, ulong a, ulong b, ulong c) { out[0] = a; out[1] = b; out[2] = c; }", "", "store");
    SET(kernel, 0, out.handle);
    for (int i = 0; i < 3; i++) SET(kernel, i + 1, numbers[i]);
    memcpy(out.model, numbers, sizeof numbers);
    expect_buffer(launch(kernel, 1), 0, "post", out);
    verify(out);
}

static void last_accepted_value_wins(void) {
    Buffer replaced = new_buffer(), data = new_buffer();
    cl_kernel kernel = stir_kernel();
    SET(kernel, 0, replaced.handle);
    SET(kernel, 0, data.handle);
    SET(kernel, 1, 5);
    REQUIRE(clSetKernelArg(kernel, 0, 3, &replaced.handle) == CL_INVALID_ARG_SIZE);
    REQUIRE(clSetKernelArg(kernel, 2, 4, &(cl_uint){6}) == CL_INVALID_ARG_INDEX);
    model_stir(launch(kernel, words), data, 5);
    model_stir(launch(kernel, words), data, 5);
    verify(data);
}

static void no_arguments(void) {
    launch(kernel_of("kernel void idle(void) {}", "", "idle"), 1);
    stir_once(build(from_source(STIR), ""));
}

/* One to three dimensions, each first with an offset and a local size, then with neither. */
static void ranges(void) {
    const size_t global[] = {8, 4, 2}, offset[] = {3, 2, 1}, local[] = {4, 2, 1}, none[3] = {0};
    Buffer out = buffer_with(0, 16 * 16 * 4);
    cl_kernel kernel = kernel_of(
        "kernel void mark(global uint *out, uint given) {\n"
        "    uint group = given * (get_local_size(0) * 10 + get_local_size(1) * 100);\n"
        "    out[get_global_id(0) + 16 * get_global_id(1) + 256 * get_global_id(2)] += get_work_dim() + group;\n"
        "}\n", "", "mark");
    SET(kernel, 0, out.handle);
    for (cl_uint dimensions = 1; dimensions <= 3; dimensions++) {
        for (int given = 1; given >= 0; given--) {
            SET(kernel, 1, given);
            MUST(clEnqueueNDRangeKernel(queue, kernel, dimensions, given ? offset : NULL, global, given ? local : NULL, 0, NULL, NULL));
            for (size_t i = 0; i < out.words; i++) {
                size_t at[] = {i % 16, i / 16 % 16, i / 256};
                int inside = 1;
                for (cl_uint d = 0; d < 3; d++) inside &= d < dimensions ? at[d] - (given ? offset : none)[d] < global[d] : !at[d];
                if (inside) out.model[i] += dimensions + given * (40 + (dimensions > 1 ? 200 : 100));
            }
            expect_buffer(launches++, 0, "post", out);
        }
    }
    verify(out);
}

MAIN(CASE(scalars_and_vectors), CASE(structs), CASE(address_spaces), CASE(numbers_that_look_like_handles),
     CASE(last_accepted_value_wins), CASE(no_arguments), CASE(ranges))
