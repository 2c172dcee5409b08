/* Every way to make a program. Each gives `stir` its factor, 40503, by another route. */
#include "model.h"
#include <sys/stat.h>

static void write_text(const char *path, const char *text) { write_file(path, text, strlen(text)); }

static const char *here(void) { return get_current_dir_name(); }

#define FORMAT(...) ({ char *text_; REQUIRE(asprintf(&text_, __VA_ARGS__) > 0); text_; })

static void several_strings(void) {
    const char *strings[] = {"#define FACTOR 40503\nnot part of it", "// \xe9 is not UTF-8\n", STIR_BY("FACTOR")};
    size_t lengths[] = {21, 0, 0};
    stir_once(build(MAKE(clCreateProgramWithSource, context, 3, strings, lengths), NULL));
}

/* Headers name each other relative to themselves, and the first folder that has a name wins. */
static void nested_includes(void) {
    REQUIRE(!mkdir("first", 0700) && !mkdir("first/sub", 0700) && !mkdir("second", 0700));
    write_text("first/sub/outer.h", "#include \"../beside.h\"\n#include <both.h>\n#include <last.h>\n");
    write_text("first/beside.h", "#ifndef BESIDE\n#define BESIDE 40000\n#include \"sub/outer.h\"\n#endif\n");
    write_text("first/both.h", "#define BOTH 400\n");
    write_text("second/both.h", "#define BOTH 0\n");
    write_text("second/last.h", "#define LAST 100\n#if 0\n#include \"absent.h\"\n#endif\n");
    const char *text = "  #  include \"sub/outer.h\" // a comment\n" STIR_BY("(BESIDE + BOTH + LAST + GIVEN)");
    stir_once(build(from_source(text), FORMAT("-I first -I%s/second -D GIVEN=3", here())));
}

/* The header is gone as soon as the build returns. */
static void absolute_include(void) {
    write_text("factor.h", "#define FACTOR 40503\n");
    cl_program program = build(from_source(FORMAT("#include \"%s/factor.h\"\n%s", here(), STIR_BY("FACTOR"))), "");
    REQUIRE(!unlink("factor.h"));
    stir_once(program);
}

static void macro_named_include(void) {
    REQUIRE(!mkdir("headers", 0700));
    write_text("headers/high.h", "#define HIGH 40000\n");
    write_text("headers/low.h", "#define LOW 503\n");
    const char *text = "#define QUOTED(name) #name\n#define HEADER(name) QUOTED(name.h)\n#define FIRST \"high.h\"\n"
                       "#include FIRST\n#include HEADER(SECOND)\n" STIR_BY("(HIGH + LOW)");
    stir_once(build(from_source(text), "-I headers -D SECOND=low"));
}

static void stir_with_other_factor(cl_program program) {
    Buffer data = new_buffer();
    cl_kernel kernel = MAKE(clCreateKernel, program, "stir");
    for (size_t i = 0; i < words; i++) data.model[i] = data.model[i] * 3 + 1;
    expect_buffer(enqueue_stir(queue, kernel, data, 0, NULL, NULL), 0, "post", data);
    verify(data);
    MUST(clFinish(queue) || clReleaseKernel(kernel));
}

/* The same source and options give two different programs. */
static void header_changes(void) {
    const char *text = "#include \"factor.h\"\n" STIR_BY("FACTOR");
    write_text("factor.h", "#define FACTOR 3\n");
    cl_program first = build(from_source(text), "-I .");
    write_text("factor.h", "#define FACTOR 40503\n");
    stir_once(build(from_source(text), "-I ."));
    stir_with_other_factor(first);
}

static void rebuilt(void) {
    cl_program program = from_source(STIR_BY("FACTOR"));
    stir_with_other_factor(build(program, "-D FACTOR=3"));
    /* A driver lets go of a launched kernel in its own time, and refuses to build until then. */
    while (clBuildProgram(program, 0, NULL, "-D FACTOR=40503", NULL, NULL) == CL_INVALID_OPERATION) usleep(500);
    stir_once(program);
}

static cl_program compiled(const char *text, const char *options, cl_program header) {
    const char *name = "api/factor.h";
    cl_program program = from_source(text);
    MUST(clCompileProgram(program, 0, NULL, options, header != NULL, header ? &header : NULL, header ? &name : NULL, NULL, NULL));
    return program;
}

/* Each step has options of its own, and the parts are released before the launch. */
static void link_parts(int through_library) {
    cl_program header = from_source("uint factor(void);\n");
    cl_program parts[] = {
        compiled("#include \"api/factor.h\"\n" STIR_BY("(factor() + PART)"), "-D PART=503", header),
        compiled("uint factor(void) { return PART; }", "-D PART=40000", NULL),
    };
    if (through_library) parts[1] = MAKE(clLinkProgram, context, 0, NULL, "-create-library", 1, &parts[1], NULL, NULL);
    cl_program program = MAKE(clLinkProgram, context, 0, NULL, "", 2, parts, NULL, NULL);
    MUST(clReleaseProgram(header) || clReleaseProgram(parts[0]) || clReleaseProgram(parts[1]));
    stir_once(program);
}

static void linked(void) { link_parts(0); }

static void linked_with_library(void) { link_parts(1); }

static void save(cl_program program) {
    size_t size = INFO(size_t, clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES);
    unsigned char *binary = malloc(size);
    MUST(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL) || clReleaseProgram(program));
    write_file("cached.bin", binary, size);
}

static void save_binary(void) { save(build(from_source(STIR_BY("FACTOR")), "-D FACTOR=40503")); }

static void load_binary(void) {
    size_t size;
    const unsigned char *binary = read_file("cached.bin", &size);
    stir_once(build(MAKE(clCreateProgramWithBinary, context, 1, &device, &size, &binary, NULL), ""));
}

static void binary_from_source(void) {
    save_binary();
    load_binary();
}

/* Building the binary of an object links it. */
static void binary_from_object(void) {
    cl_program object = from_source(STIR_BY("FACTOR"));
    MUST(clCompileProgram(object, 0, NULL, "-D FACTOR=40503", 0, NULL, NULL, NULL, NULL));
    save(object);
    load_binary();
}

/* stir.spv is stir.spvasm, assembled. */
static void spirv(void) {
    size_t size;
    const unsigned char *module = read_file("stir.spv", &size);
    stir_with_other_factor(build(MAKE(clCreateProgramWithIL, context, module, size), ""));
    cl_program program = MAKE(clCreateProgramWithIL, context, module, size);
    MUST(clSetProgramSpecializationConstant(program, 7, 4, &(cl_uint){5}));
    MUST(clSetProgramSpecializationConstant(program, 7, 4, &(cl_uint){STIR_FACTOR}));
    stir_once(build(program, ""));
}

static void built_in(void) {
    Buffer a = new_buffer(), b = new_buffer(), sum = new_buffer();
    cl_program program = build(MAKE(clCreateProgramWithBuiltInKernels, context, 1, &device, "pocl.add.i8"), "");
    cl_kernel kernel = MAKE(clCreateKernel, program, "pocl.add.i8");
    SET(kernel, 0, a.handle);
    SET(kernel, 1, b.handle);
    SET(kernel, 2, sum.handle);
    for (size_t i = 0; i < words * 4; i++) ((cl_uchar *)sum.model)[i] = ((cl_uchar *)a.model)[i] + ((cl_uchar *)b.model)[i];
    expect_buffer(launch(kernel, words * 4), 2, "post", sum);
    verify(sum);
}

MAIN(CASE(several_strings), CASE(nested_includes), CASE(absolute_include), CASE(macro_named_include), CASE(header_changes),
     CASE(rebuilt), CASE(linked), CASE(linked_with_library), CASE(save_binary), CASE(load_binary),
     CASE(binary_from_source), CASE(binary_from_object), CASE(spirv), CASE(built_in))
