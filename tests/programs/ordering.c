/* User events, queues, threads and callbacks: when a snapshot may be taken, and when waiting would hang. */
#include "model.h"
#include <pthread.h>

static cl_event new_gate(void) { return MAKE(clCreateUserEvent, context); }

static void open_gate(cl_event gate) { MUST(clSetUserEventStatus(gate, CL_COMPLETE)); }

static cl_int status_of(cl_event event) { return INFO(cl_int, clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS); }

static void overwrite_word(cl_command_queue on, Buffer data, size_t at, cl_event after, cl_event *done) {
    static const cl_uint word = 0x5a5a5a5a;
    MUST(clEnqueueWriteBuffer(on, data.handle, CL_FALSE, at * 4, 4, &word, AFTER(after), done));
    data.model[at] = word;
}

/* The input changes after the enqueue, and before the gate opens. */
static void gated_kernel(void) {
    Buffer data = new_buffer();
    cl_kernel kernel = stir_kernel();
    cl_command_queue other = new_queue(0);
    cl_event gate = new_gate(), done;
    int gated = enqueue_stir(queue, kernel, data, 1, gate, &done), behind = enqueue_stir(queue, kernel, data, 2, NULL, NULL);
    overwrite_word(other, data, 0, NULL, NULL);
    MUST(clFinish(other));
    REQUIRE(status_of(done) > CL_RUNNING);
    open_gate(gate);
    model_stir(gated, data, 1);
    model_stir(behind, data, 2);
    verify(data);
    stir(kernel, data, 3);
    verify(data);
}

/* The kernel waits on no user event itself, but on another queue's command that does. */
static void gated_indirectly(void) {
    Buffer data = new_buffer();
    cl_command_queue other = new_queue(0);
    cl_event gate = new_gate(), written;
    overwrite_word(other, data, 0, gate, &written);
    MUST(clEnqueueBarrierWithWaitList(queue, 1, &written, NULL));
    stir(stir_kernel(), data, 1);
    open_gate(gate);
    MUST(clFlush(other));
    verify(data);
}

static void reversed_queues(void) {
    Buffer data = new_buffer();
    cl_kernel kernel = stir_kernel();
    cl_event gate = new_gate(), done;
    int late = enqueue_stir(new_queue(0), kernel, data, 1, gate, &done);
    stir(kernel, data, 2);
    verify(data);
    open_gate(gate);
    MUST(clWaitForEvents(1, &done));
    model_stir(late, data, 1);
    stir(kernel, data, 3);
    verify(data);
}

/* Dispatch 1 never runs. */
static void fail_gate(cl_command_queue_properties properties) {
    Buffer data = new_buffer();
    cl_kernel kernel = stir_kernel();
    cl_event gate = new_gate(), doomed;
    stir(kernel, data, 1);
    verify(data);
    enqueue_stir(new_queue(properties), kernel, data, 2, gate, &doomed);
    MUST(clSetUserEventStatus(gate, -1000));
    printf("waiting gives %d\n", clWaitForEvents(1, &doomed));
    printf("the status is %d\n", status_of(doomed));
    stir(kernel, data, 3);
    verify(data);
}

static void failed_gate(void) { fail_gate(0); }

static void failed_gate_out_of_order(void) { fail_gate(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE); }

/* The moment that a kernel's event completes, another queue overwrites its result. */
static void overwritten_at_once(void) {
    Buffer data = new_buffer();
    cl_kernel kernel = stir_kernel();
    cl_command_queue other = new_queue(0);
    cl_event written = NULL, ran;
    for (cl_uint round = 0; round < 4; round++) {
        model_stir(enqueue_stir(queue, kernel, data, round, written, &ran), data, round);
        overwrite_word(other, data, words - 1, ran, &written);
        MUST(clFlush(queue) || clFlush(other));
    }
    MUST(clFinish(other));
    verify(data);
}

static void out_of_order(void) {
    Buffer a = new_buffer(), b = new_buffer();
    cl_kernel kernel = stir_kernel();
    cl_event ran, written;
    queue = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    model_stir(enqueue_stir(queue, kernel, a, 1, NULL, &ran), a, 1);
    stir(kernel, b, 2);
    overwrite_word(queue, a, words - 1, ran, &written);
    model_stir(enqueue_stir(queue, kernel, a, 3, written, NULL), a, 3);
    MUST(clEnqueueBarrierWithWaitList(queue, 0, NULL, NULL));
    overwrite_word(queue, b, words - 1, NULL, NULL);
    MUST(clEnqueueMarkerWithWaitList(queue, 0, NULL, &written));
    model_stir(enqueue_stir(queue, kernel, b, 4, written, NULL), b, 4);
    MUST(clFinish(queue));
    verify(a);
    verify(b);
}

static void halves_at_once(void) {
    Buffer whole = new_buffer(), halves[] = {part_of(whole, 0, words / 2), part_of(whole, words / 2, words / 2)};
    cl_command_queue queues[] = {queue, new_queue(0)};
    cl_kernel kernel = stir_kernel();
    for (int i = 0; i < 6; i++) enqueue_stir(queues[i % 2], kernel, halves[i % 2], i, NULL, NULL);
    for (int i = 0; i < 6; i++) model_stir(i, halves[i % 2], i);
    MUST(clFinish(queues[0]) || clFinish(queues[1]));
    verify(halves[0]);
    verify(halves[1]);
}

/* Nothing orders the two queues' kernels and writes, so the program has no one right answer. */
static void unordered(void) {
    Buffer data = new_buffer();
    cl_command_queue other = new_queue(0);
    cl_kernel kernel = stir_kernel();
    cl_event gate = new_gate();
    for (cl_uint round = 0; round < 6; round++) {
        enqueue_stir(queue, kernel, data, round, gate, NULL);
        overwrite_word(other, data, round, gate, NULL);
        enqueue_stir(other, kernel, data, round, NULL, NULL);
    }
    open_gate(gate);
    MUST(clFlush(other) || clFinish(queue) || clFinish(other));
}

enum { THREADS = 3, ROUNDS = 4 };

typedef struct {
    cl_command_queue queue;
    cl_kernel kernel;
    Buffer data;
} Job;

static void *stir_rounds(void *argument) {
    Job *job = argument;
    for (int round = 0; round < ROUNDS; round++) enqueue_stir(job->queue, job->kernel, job->data, 1, NULL, NULL);
    MUST(clFinish(job->queue));
    return NULL;
}

/* Which thread gets which number is open, so there are no expectations: the test chains the arenas instead. */
static void run_threads(int shared) {
    cl_program program = build(from_source(STIR), "");
    Buffer one = new_buffer();
    Job jobs[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        jobs[i] = (Job){shared ? queue : new_queue(0), MAKE(clCreateKernel, program, "stir"), shared ? one : new_buffer()};
    for (int i = 0; i < THREADS; i++) REQUIRE(!pthread_create(&threads[i], NULL, stir_rounds, &jobs[i]));
    for (int i = 0; i < THREADS; i++) REQUIRE(!pthread_join(threads[i], NULL));
    for (int step = 0; step < THREADS * ROUNDS; step++) {
        char path[32];
        cl_uint *model = jobs[step / ROUNDS].data.model;
        snprintf(path, sizeof path, "step.%d.pre", step);
        write_file(path, model, words * 4);
        stir_words(model, words, 1);
        snprintf(path, sizeof path, "step.%d.post", step);
        write_file(path, model, words * 4);
    }
    for (int i = 0; i < THREADS; i++) verify(jobs[i].data);
}

static void threads_apart(void) { run_threads(0); }

static void threads_sharing(void) { run_threads(1); }

static atomic_int callbacks;

static void CL_CALLBACK launch_next(cl_event event, cl_int status, void *argument) {
    Job *job = argument;
    model_stir(enqueue_stir(job->queue, job->kernel, job->data, 7, NULL, NULL), job->data, 7);
    MUST(clFlush(job->queue));
    callbacks++;
}

/* First on a thread of the driver's, then inside the very call that completes the event. */
static void launched_by_callback(void) {
    Job job = {new_queue(0), stir_kernel(), new_buffer()};
    cl_event gate = new_gate(), trigger = new_gate(), done;
    model_stir(enqueue_stir(queue, job.kernel, job.data, 1, gate, &done), job.data, 1);
    MUST(clSetEventCallback(done, CL_COMPLETE, launch_next, &job));
    open_gate(gate);
    MUST(clFlush(queue));
    await(&callbacks, 1);
    MUST(clSetEventCallback(trigger, CL_COMPLETE, launch_next, &job));
    open_gate(trigger);
    await(&callbacks, 2);
    MUST(clFinish(job.queue));
    verify(job.data);
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void CL_CALLBACK take_lock(cl_event event, cl_int status, void *unused) {
    callbacks++;
    REQUIRE(!pthread_mutex_lock(&lock) && !pthread_mutex_unlock(&lock));
    callbacks++;
}

/* A callback holds the driver's thread up until the enqueue returns. */
static void blocked_callback(void) {
    Buffer data = new_buffer();
    cl_kernel kernel = stir_kernel();
    cl_event gate = new_gate(), done;
    model_stir(enqueue_stir(queue, kernel, data, 1, gate, &done), data, 1);
    MUST(clSetEventCallback(done, CL_COMPLETE, take_lock, NULL));
    REQUIRE(!pthread_mutex_lock(&lock));
    open_gate(gate);
    MUST(clFlush(queue));
    await(&callbacks, 1);
    stir(kernel, data, 2);
    REQUIRE(!pthread_mutex_unlock(&lock));
    await(&callbacks, 2);
    verify(data);
}

/* The first dispatch ends; the second is enqueued and never waited for. */
static void exit_in_flight(void) {
    Buffer data = new_buffer();
    cl_kernel kernel = stir_kernel();
    stir(kernel, data, 1);
    verify(data);
    enqueue_stir(queue, kernel, data, 2, NULL, NULL);
    MUST(clFlush(queue));
}

static void exit_behind_gate(void) {
    Buffer data = new_buffer();
    cl_kernel kernel = stir_kernel();
    stir(kernel, data, 1);
    verify(data);
    enqueue_stir(queue, kernel, data, 2, new_gate(), NULL);
}

MAIN(CASE(gated_kernel), CASE(gated_indirectly), CASE(reversed_queues), CASE(failed_gate), CASE(overwritten_at_once),
     CASE(out_of_order), CASE(halves_at_once), CASE(unordered), CASE(threads_apart), CASE(threads_sharing),
     CASE(launched_by_callback), CASE(blocked_callback), CASE(exit_in_flight), CASE(exit_behind_gate),
     CASE(failed_gate_out_of_order))
