/* Opens OpenCL at run time, as OpenCV does, so that the layer's exported symbols see nothing. */
#include "model.h"
#include <dlfcn.h>

#define LOADED(function) ((__typeof__(&function))dlsym(library, #function))

static void stir_through(const char *loader) {
    void *library = dlopen(loader, RTLD_NOW | RTLD_LOCAL);
    REQUIRE(library);
    const char *text = STIR;
    Buffer data = {.model = noise(words), .words = words};
    cl_uint *seen = noise(words);

    MUST(LOADED(clGetPlatformIDs)(1, &platform, NULL));
    MUST(LOADED(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = MAKE(LOADED(clCreateContext), NULL, 1, &device, NULL, NULL);
    queue = MAKE(LOADED(clCreateCommandQueue), context, device, 0);
    data.handle = MAKE(LOADED(clCreateBuffer), context, CL_MEM_COPY_HOST_PTR, words * 4, data.model);
    cl_program program = MAKE(LOADED(clCreateProgramWithSource), context, 1, &text, NULL);
    MUST(LOADED(clBuildProgram)(program, 0, NULL, "", NULL, NULL));
    cl_kernel kernel = MAKE(LOADED(clCreateKernel), program, "stir");
    MUST(LOADED(clSetKernelArg)(kernel, 0, sizeof data.handle, &data.handle));
    for (cl_uint key = 0; key < 3; key++) {
        MUST(LOADED(clSetKernelArg)(kernel, 1, sizeof key, &key));
        MUST(LOADED(clEnqueueNDRangeKernel)(queue, kernel, 1, NULL, &words, NULL, 0, NULL, NULL));
        model_stir(launches++, data, key);
    }
    MUST(LOADED(clEnqueueReadBuffer)(queue, data.handle, CL_TRUE, 0, words * 4, seen, 0, NULL, NULL));
    REQUIRE(!memcmp(seen, data.model, words * 4));
    REQUIRE(!dlclose(library));
}

/* An argument names a second loader, such as a Python wheel brings along. The first stays loaded beside it. */
int main(int argc, char **argv) {
    const char *usual = "libOpenCL.so.1";
    if (argc > 1) {
        REQUIRE(dlopen(usual, RTLD_NOW | RTLD_LOCAL));
        stir_through(usual);
        stir_through(argv[1]);
    }
    stir_through(usual);
    report_launches();
}
