/* Launches that the layer does not follow. */
#include "model.h"

#define EXTENSION(type, name, ...) ((type (*)(__VA_ARGS__))clGetExtensionFunctionAddressForPlatform(platform, name))

/* Declared here because the extension is provisional: headers hide it, or disagree on the names of its types. */
#define CREATE EXTENSION(void *, "clCreateCommandBufferKHR", cl_uint, cl_command_queue *, void *, cl_int *)
#define ADD_KERNEL EXTENSION(cl_int, "clCommandNDRangeKernelKHR", void *, void *, void *, cl_kernel, cl_uint, size_t *, \
                             size_t *, size_t *, cl_uint, void *, void *, void *)
#define FINALIZE EXTENSION(cl_int, "clFinalizeCommandBufferKHR", void *)
#define ENQUEUE EXTENSION(cl_int, "clEnqueueCommandBufferKHR", cl_uint, void *, void *, cl_uint, void *, void *)

/* The command buffer changes the memory between two ordinary dispatches. */
static void between_dispatches(void) {
    Buffer data = new_buffer();
    cl_kernel kernel = stir_kernel();
    stir(kernel, data, 1);
    void *commands = MAKE(CREATE, 1, &queue, NULL);
    MUST(ADD_KERNEL(commands, NULL, NULL, kernel, 1, NULL, &words, NULL, 0, NULL, NULL, NULL));
    MUST(FINALIZE(commands) || ENQUEUE(0, NULL, commands, 0, NULL, NULL) || clFinish(queue));
    stir_words(data.model, words, 1);
    stir(kernel, data, 2);
    verify(data);
}

MAIN(CASE(between_dispatches))
