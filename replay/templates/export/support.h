/* What the host program needs beside OpenCL itself. Whatever fails ends the program with a message. */
#ifndef SUPPORT_H
#define SUPPORT_H

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <stddef.h>
#include <stdint.h>

enum { AGREES, DIFFERS, BAD_USAGE, FAILED }; /* Exit statuses. */

/* An array and its length, as two arguments. */
#define LIST(type, ...) (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}) / sizeof(type)

/* session.c: the device, files and errors */

extern cl_platform_id platform;
extern cl_device_id device;
extern cl_context context;
extern cl_command_queue queue;
extern uint64_t tolerated_ulp;

/* Reads the command line, opens a device, and enters the folder that has the data. */
void start(int argc, char **argv, const char *recorded_device);
void enter_folder(const char *inside);
_Noreturn void fail(int status, const char *format, ...);
void check(cl_int status, const char *what);
#define CHECK(call) check(call, #call)
void *allocate(size_t size);
unsigned char *read_file(const char *path, size_t *size);
cl_ulong device_number(cl_device_info property);
int has_extension(const char *name);

/* programs.c: a build runs in `folder`, where relative include paths start */

typedef struct {
    const char *name, *file;
} Header;

cl_program program_from_source(const char *file);
cl_program program_from_il(const char *file);
cl_program program_from_binary(const char *file);
cl_program program_from_built_ins(const char *names);
void specialize(cl_program program, cl_uint id, const cl_uchar *value, size_t size);
void build_program(cl_program program, const char *folder, const char *options);
void compile_program(cl_program program, const char *folder, const char *options, const Header *headers, size_t count);
cl_program link_program(const char *options, const cl_program *inputs, size_t count);

/* memory.c */

typedef enum { USM_HOST, USM_DEVICE, USM_SHARED } UsmKind;

typedef struct {
    cl_mem handle;    /* Of a buffer, an image or a pipe. */
    size_t padding;   /* Unused bytes in front of a buffer's contents. */
    size_t region[3]; /* Of an image. */
    char *pointer;    /* Of SVM or USM. */
    size_t size;
    uint64_t recorded_address;
    int is_usm;
} Memory;

Memory new_buffer(cl_mem_flags flags, size_t size);
/* A buffer whose first sub-buffer starts at `origin`. It is padded on a device that could not align that. */
Memory new_parent_buffer(cl_mem_flags flags, size_t size, size_t origin);
/* A sub-buffer, or a buffer that uses a part of SVM or USM. */
Memory part_of(Memory whole, cl_mem_flags flags, size_t origin, size_t size);
Memory new_image(cl_mem_flags flags, cl_image_format format, cl_image_desc description);
Memory new_pipe(cl_uint packet_size, cl_uint max_packets);
Memory new_svm(cl_svm_mem_flags flags, size_t size, uint64_t recorded_address);
/* SVM stands in on a device that has no USM. */
Memory new_usm(UsmKind kind, size_t size, uint64_t recorded_address);
void *usm_function(const char *name);

/* From now on, an aligned word of data that points into one of these allocations, where it lay when it was
 * recorded, is moved to where it lies now. It is moved back before results are compared. */
void relocate_pointers_into(const Memory *allocations, size_t count);
void move_pointers(unsigned char *bytes, size_t size, int back);
void upload(Memory memory, size_t offset, const char *file);
unsigned char *download(Memory memory, size_t offset, size_t size);

/* kernels.c */

cl_kernel new_kernel(cl_program program, const char *name);
cl_sampler new_sampler(cl_bool normalized, cl_addressing_mode addressing, cl_filter_mode filter);
/* A size of 0 is the device's default. */
cl_command_queue new_device_queue(cl_command_queue_properties properties, cl_uint size);
void set_value(cl_kernel kernel, cl_uint index, const void *value, size_t size);
#define SET_VALUE(kernel, index, type, ...) \
    set_value(kernel, index, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))
void set_pointer(cl_kernel kernel, cl_uint index, Memory memory, size_t offset);
/* Declares the memory that the kernel may reach through stored pointers. */
void set_indirect(cl_kernel kernel, const Memory *allocations, size_t count);
/* Runs the kernel, and waits for it. */
void launch(cl_kernel kernel, const char *title, cl_uint dimensions, const size_t *offset, const size_t *global,
            const size_t *local);

/* compare.c */

typedef enum { BYTE, CHAR, UCHAR, SHORT, USHORT, INT, UINT, LONG, ULONG, HALF, FLOAT, DOUBLE } Scalar;

/* Bytes of a struct that belong to no member. */
typedef struct {
    size_t start, end;
} Gap;

/* One argument's values among the compared bytes. A field that does not apply is 0. */
typedef struct {
    const char *label;
    Scalar scalar;
    size_t offset, size;  /* In bytes. With several rows, the size is that of one. */
    size_t lanes, padding; /* Of a vector or pixel: lanes that hold values, and lanes after them that hold none. */
    size_t rows, row_pitch;
    uint64_t unused_bits; /* Of a packed pixel. */
    size_t struct_size, structs_end; /* Gaps repeat with each struct, up to that many bytes into the argument. */
    size_t gap_count;
    const Gap *gaps; /* In order. */
} Values;

/* Compares memory from `offset` on with a file. What belongs to no argument is compared as bytes. */
void compare(Memory memory, size_t offset, const char *file, const Values *arguments, size_t count);
/* Sums up the comparisons since the last verdict. Either may be NULL: `unseen` is what could not be compared,
 * and `doubt` is why a difference would prove nothing. */
void verdict(const char *unseen, const char *doubt);
void no_verdict(const char *reason);
/* Gives the exit status. */
int finish(void);

#endif
