/* Buffers, and every way in which their contents change between and during dispatches. */
#include "model.h"

static const char ADD[] =
    "kernel void add(global uint *to, global const uint *from) { to[get_global_id(0)] += from[get_global_id(0)]; }";

static void add(cl_kernel kernel, Buffer to, Buffer from, size_t items) {
    SET(kernel, 0, to.handle);
    SET(kernel, 1, from.handle);
    int dispatch = launch(kernel, items);
    expect_buffer(dispatch, 0, "pre", to);
    expect_buffer(dispatch, 1, "pre", from);
    for (size_t i = 0; i < items; i++) to.model[i] += from.model[i];
    expect_buffer(dispatch, 0, "post", to);
    expect_buffer(dispatch, 1, "post", from);
}

/* The dispatches are stir, stir, add, stir, add; the keys are 1, 2 and 3. */
static void pipeline(void) {
    Buffer a = new_buffer(), b = new_buffer();
    cl_kernel stirring = stir_kernel(), adding = kernel_of(ADD, "", "add");
    stir(stirring, a, 1);
    stir(stirring, a, 2);
    add(adding, b, a, words);
    stir(stirring, b, 3);
    add(adding, a, b, words);
    verify(a);
}

static void aliased(void) {
    Buffer data = new_buffer(), same = part_of(data, 0, words);
    cl_kernel kernel = kernel_of(ADD, "", "add");
    add(kernel, data, data, words);
    add(kernel, same, data, words);
    verify(data);
}

static void sub_buffers(void) {
    size_t quarter = words / 4;
    Buffer whole = new_buffer(), front = part_of(whole, 0, 2 * quarter), middle = part_of(whole, quarter, 2 * quarter);
    cl_kernel stirring = stir_kernel(), adding = kernel_of(ADD, "", "add");
    stir(stirring, middle, 1);
    stir(stirring, whole, 2);
    /* The first writes only where they overlap; the second's arguments are far apart. */
    add(adding, middle, front, quarter);
    add(adding, part_of(whole, 3 * quarter, quarter), part_of(whole, 0, quarter), quarter);
    stir(stirring, whole, 3);
    verify(whole);
}

static void hidden_from_host(void) {
    const cl_mem_flags restrictions[] = {CL_MEM_HOST_NO_ACCESS, CL_MEM_HOST_WRITE_ONLY, CL_MEM_HOST_READ_ONLY};
    cl_kernel kernel = stir_kernel();
    for (size_t i = 0; i < LENGTH(restrictions); i++) {
        Buffer hidden = buffer_with(restrictions[i], words), copy = {new_buffer().handle, hidden.model, words};
        stir(kernel, hidden, 1);
        stir(kernel, part_of(hidden, words / 2, words / 2), 2);
        MUST(clEnqueueCopyBuffer(queue, hidden.handle, copy.handle, 0, 0, words * 4, 0, NULL, NULL));
        verify(copy);
    }
}

static void with_properties(void) {
    Buffer data = {.model = noise(words), .words = words};
    cl_mem_flags flags = CL_MEM_COPY_HOST_PTR | CL_MEM_HOST_NO_ACCESS;
    data.handle = MAKE(clCreateBufferWithProperties, context, NULL, flags, words * 4, data.model);
    stir(stir_kernel(), data, 1);
    MUST(clFinish(queue));
}

static void transfers(void) {
    Buffer data = new_buffer(), other = new_buffer();
    cl_uint *host = noise(64), pattern = 0xabcd;
    size_t origin[3] = {0}, corner[] = {8, 1, 0}, region[] = {4, 2, 1};
    cl_kernel kernel = stir_kernel();
    stir(kernel, data, 0);

    MUST(clEnqueueWriteBuffer(queue, data.handle, CL_FALSE, (words - 1) * 4, 4, host, 0, NULL, NULL));
    data.model[words - 1] = host[0];
    stir(kernel, data, 1);

    MUST(clEnqueueFillBuffer(queue, data.handle, &pattern, 4, 20, 4, 0, NULL, NULL));
    data.model[5] = pattern;
    stir(kernel, data, 2);

    MUST(clEnqueueCopyBuffer(queue, other.handle, part_of(data, words / 2, 8).handle, 0, 0, 32, 0, NULL, NULL));
    memcpy(data.model + words / 2, other.model, 32);
    stir(kernel, data, 3);

    MUST(clEnqueueWriteBufferRect(queue, data.handle, CL_TRUE, corner, origin, region, 64, 0, 4, 0, host, 0, NULL, NULL));
    data.model[18] = host[0];
    data.model[34] = host[1];
    stir(kernel, data, 4);

    MUST(clEnqueueCopyBufferRect(queue, other.handle, data.handle, origin, corner, region, 4, 0, 64, 0, 0, NULL, NULL));
    data.model[18] = other.model[0];
    data.model[34] = other.model[1];
    stir(kernel, data, 5);
    verify(data);
}

static void mapped(void) {
    Buffer in_host = {.model = noise(words), .words = words};
    in_host.handle = MAKE(clCreateBuffer, context, CL_MEM_USE_HOST_PTR, words * 4, memcpy(noise(words), in_host.model, words * 4));
    Buffer buffers[] = {in_host, buffer_with(CL_MEM_ALLOC_HOST_PTR, words)};
    cl_kernel kernel = stir_kernel();
    for (size_t i = 0; i < LENGTH(buffers); i++) {
        Buffer data = buffers[i];
        stir(kernel, data, 1);
        cl_uint *view = MAKE(clEnqueueMapBuffer, queue, data.handle, CL_TRUE, CL_MAP_WRITE, 400, 40, 0, NULL, NULL);
        view[3] = data.model[103] = 77;
        MUST(clEnqueueUnmapMemObject(queue, data.handle, view, 0, NULL, NULL));
        stir(kernel, data, 2);
        verify(data);
    }
}

static void CL_CALLBACK clear_first_word(void *arguments) { (*(cl_uint **)arguments)[0] = 0; }

static void native_kernel(void) {
    Buffer data = new_buffer();
    cl_kernel kernel = stir_kernel();
    const void *where = &data.handle;
    stir(kernel, data, 1);
    MUST(clEnqueueNativeKernel(queue, clear_first_word, &data.handle, sizeof(cl_mem), 1, &data.handle, &where, 0, NULL, NULL));
    data.model[0] = 0;
    stir(kernel, data, 2);
    verify(data);
}

/* Both `const` and CL_MEM_READ_ONLY hold for two launches, and then turn out to be false. */
static void broken_promises(void) {
    Buffer data = buffer_with(CL_MEM_READ_ONLY, words);
    cl_kernel kernel = kernel_of(
        "kernel void scribble(global const uint *data, uint amount) { if (amount) ((global uint *)data)[7] += amount; }", "", "scribble");
    SET(kernel, 0, data.handle);
    for (cl_uint round = 0; round < 4; round++) {
        SET(kernel, 1, round / 2);
        expect_buffer(launches, 0, "pre", data);
        data.model[7] += round / 2;
        expect_buffer(launch(kernel, 1), 0, "post", data);
    }
    verify(data);
}

/* Around the sizes of a chunk and of the largest staged arena. */
static void odd_sizes(void) {
    const size_t sizes[] = {1, 65535, 65537, 262144, 262145};
    cl_kernel kernel = kernel_of("kernel void flip(global uchar *data, uint at) { data[at] = ~data[at]; }", "", "flip");
    for (size_t i = 0; i < LENGTH(sizes); i++) {
        cl_uint last = sizes[i] - 1;
        cl_uchar *model = (cl_uchar *)noise(sizes[i]);
        SET(kernel, 0, MAKE(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, sizes[i], model));
        SET(kernel, 1, last);
        expect(launches, 0, "pre", model, sizes[i]);
        model[last] = ~model[last];
        expect(launch(kernel, 1), 0, "post", model, sizes[i]);
    }
    MUST(clFinish(queue));
}

/* Forty dispatches, each of which reads one large buffer and changes a few words of another. */
static void mostly_unchanged(void) {
    Buffer to = new_buffer(), from = new_buffer();
    cl_kernel kernel = kernel_of(ADD, "", "add");
    SET(kernel, 0, to.handle);
    SET(kernel, 1, from.handle);
    while (launches < 39) {
        launch(kernel, 16);
        for (int i = 0; i < 16; i++) to.model[i] += from.model[i];
    }
    add(kernel, to, from, 16);
    verify(to);
}

MAIN(CASE(pipeline), CASE(aliased), CASE(sub_buffers), CASE(hidden_from_host), CASE(with_properties), CASE(transfers),
     CASE(mapped), CASE(native_kernel), CASE(broken_promises), CASE(odd_sizes), CASE(mostly_unchanged))
