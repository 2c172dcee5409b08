/* Making, building and linking programs. */
#include "support.h"

#include <stdio.h>
#include <stdlib.h>

cl_program program_from_source(const char *file) {
    cl_int status;
    size_t size;
    char *text = (char *)read_file(file, &size);
    cl_program program = clCreateProgramWithSource(context, 1, &(const char *){text}, NULL, &status);
    check(status, "clCreateProgramWithSource");
    free(text);
    return program;
}

cl_program program_from_il(const char *file) {
    char versions[1024] = "";
    clGetDeviceInfo(device, CL_DEVICE_IL_VERSION, sizeof versions, versions, NULL);
    if (!*versions) fail(FAILED, "the program is SPIR-V, and the device takes no IL");
    cl_int status;
    size_t size;
    unsigned char *module = read_file(file, &size);
    cl_program program = clCreateProgramWithIL(context, module, size, &status);
    check(status, "clCreateProgramWithIL");
    free(module);
    return program;
}

cl_program program_from_binary(const char *file) {
    cl_int status;
    size_t size;
    unsigned char *binary = read_file(file, &size);
    cl_program program =
        clCreateProgramWithBinary(context, 1, &device, &size, &(const unsigned char *){binary}, NULL, &status);
    check(status, "clCreateProgramWithBinary");
    free(binary);
    return program;
}

cl_program program_from_built_ins(const char *names) {
    cl_int status;
    cl_program program = clCreateProgramWithBuiltInKernels(context, 1, &device, names, &status);
    check(status, "clCreateProgramWithBuiltInKernels");
    return program;
}

void specialize(cl_program program, cl_uint id, const cl_uchar *value, size_t size) {
    CHECK(clSetProgramSpecializationConstant(program, id, size, value));
}

/* A failure comes with its log. */
static void check_build(cl_program program, cl_int status, const char *call) {
    size_t size;
    if (status != CL_SUCCESS && program &&
        clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size) == CL_SUCCESS) {
        char *log = allocate(size);
        clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, size, log, NULL);
        fprintf(stderr, "%s\n", log);
        free(log);
    }
    check(status, call);
}

void build_program(cl_program program, const char *folder, const char *options) {
    enter_folder(folder);
    check_build(program, clBuildProgram(program, 1, &device, options, NULL, NULL), "clBuildProgram");
    enter_folder(".");
}

void compile_program(cl_program program, const char *folder, const char *options, const Header *headers, size_t count) {
    cl_program *programs = count ? allocate(count * sizeof *programs) : NULL;
    const char **names = count ? allocate(count * sizeof *names) : NULL;
    for (size_t i = 0; i < count; i++) {
        programs[i] = program_from_source(headers[i].file);
        names[i] = headers[i].name;
    }
    enter_folder(folder);
    cl_int status = clCompileProgram(program, 1, &device, options, (cl_uint)count, programs, names, NULL, NULL);
    check_build(program, status, "clCompileProgram");
    enter_folder(".");
    free(programs);
    free(names);
}

cl_program link_program(const char *options, const cl_program *inputs, size_t count) {
    cl_int status;
    cl_program program = clLinkProgram(context, 1, &device, options, (cl_uint)count, inputs, NULL, NULL, &status);
    check_build(program, status, "clLinkProgram");
    return program;
}
