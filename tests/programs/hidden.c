/* State that the host cannot read: pipes and program-scope variables. */
#include "model.h"

enum { PACKETS = 16 };

static const char PIPES[] =
    "kernel void produce(global uint *from, write_only pipe uint out) { for (int i = 0; i < 16; i++) write_pipe(out, from + i); }\n"
    "kernel void relay(read_only pipe uint in, write_only pipe uint out) {\n"
    "    for (uint packet; !read_pipe(in, &packet);) { packet++; write_pipe(out, &packet); }\n"
    "}\n"
    "kernel void consume(global uint *to, read_only pipe uint in) { for (int i = 0; i < 8; i++) read_pipe(in, to + i); }\n";

static cl_mem new_pipe(void) { return MAKE(clCreatePipe, context, 0, 4, 2 * PACKETS, NULL); }

static int run_pair(cl_program program, const char *name, cl_mem first, cl_mem second) {
    cl_kernel kernel = MAKE(clCreateKernel, program, name);
    SET(kernel, 0, first);
    SET(kernel, 1, second);
    return launch(kernel, 1);
}

static void consume(cl_program program, cl_mem pipe, const cl_uint *packets, cl_uint added) {
    Buffer to = new_buffer();
    for (int i = 0; i < PACKETS / 2; i++) to.model[i] = packets[i] + added;
    expect_buffer(run_pair(program, "consume", to.handle, pipe), 0, "post", to);
    verify(to);
}

/* produce, stir, consume, consume: the stir changes the producer's input, and each consumer takes half. */
static void pipe_drained_in_halves(void) {
    cl_program program = build(from_source(PIPES), "-cl-std=CL2.0");
    Buffer from = new_buffer();
    cl_mem pipe = new_pipe();
    cl_uint packets[PACKETS];
    memcpy(packets, from.model, sizeof packets);
    run_pair(program, "produce", from.handle, pipe);
    stir(stir_kernel(), from, 1);
    consume(program, pipe, packets, 0);
    consume(program, pipe, packets + PACKETS / 2, 0);
}

/* produce, relay, consume: the consumer shares no pipe with the producer. */
static void pipes_in_series(void) {
    cl_program program = build(from_source(PIPES), "-cl-std=CL2.0");
    Buffer from = new_buffer();
    cl_mem first = new_pipe(), second = new_pipe();
    run_pair(program, "produce", from.handle, first);
    run_pair(program, "relay", first, second);
    consume(program, second, from.model, 1);
}

static const char VARIABLES[] =
    "global uint total = 100;\n"
    "kernel void deposit(global uint *data) { total += data[0]; }\n"
    "kernel void balance(global uint *data) { data[1] = total++; }\n";

static void deposit(cl_program program, cl_uint *total) {
    Buffer data = new_buffer();
    cl_kernel kernel = MAKE(clCreateKernel, program, "deposit");
    SET(kernel, 0, data.handle);
    launch(kernel, 1);
    *total += data.model[0];
}

static void balance(cl_program program, cl_uint *total) {
    Buffer data = new_buffer();
    cl_kernel kernel = MAKE(clCreateKernel, program, "balance");
    SET(kernel, 0, data.handle);
    data.model[1] = (*total)++;
    expect_buffer(launch(kernel, 1), 0, "post", data);
    verify(data);
}

/* Two programs of the same source each have their own variable. */
static void variables(void) {
    cl_program a = build(from_source(VARIABLES), "-cl-std=CL2.0"), b = build(from_source(VARIABLES), "-cl-std=CL2.0");
    cl_uint in_a = 100, in_b = 100;
    deposit(a, &in_a);
    deposit(b, &in_b);
    balance(a, &in_a);
    balance(b, &in_b);
    balance(a, &in_a);
}

MAIN(CASE(pipe_drained_in_halves), CASE(pipes_in_series), CASE(variables))
