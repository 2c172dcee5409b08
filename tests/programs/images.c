/* Images and samplers. */
#include "model.h"

static const cl_image_format RGBA8 = {CL_RGBA, CL_UNSIGNED_INT8};
static const size_t ORIGIN[3];

typedef struct {
    cl_mem handle;
    cl_uchar *model;
    size_t region[3], bytes;
} Image;

static size_t at_least_one(size_t size) { return size ? size : 1; }

/* Wraps an image, with the tightly packed model of its pixels. */
static Image image_of(cl_mem handle, cl_image_desc shape, void *model) {
    int rows_are_layers = shape.image_type == CL_MEM_OBJECT_IMAGE1D_ARRAY;
    Image image = {handle, model, {shape.image_width}};
    image.region[1] = rows_are_layers ? shape.image_array_size : at_least_one(shape.image_height);
    image.region[2] = rows_are_layers ? 1 : at_least_one(shape.image_depth + shape.image_array_size);
    size_t pixel = INFO(size_t, clGetImageInfo, handle, CL_IMAGE_ELEMENT_SIZE);
    image.bytes = image.region[0] * image.region[1] * image.region[2] * pixel;
    return image;
}

static Image new_image(cl_mem_flags flags, cl_image_format format, cl_image_desc shape) {
    size_t layers = at_least_one(shape.image_depth + shape.image_array_size);
    cl_uint *model = noise(4 * shape.image_width * at_least_one(shape.image_height) * layers);
    return image_of(MAKE(clCreateImage, context, flags | CL_MEM_COPY_HOST_PTR, &format, &shape, model), shape, model);
}

static void verify_image(Image image) {
    void *seen = malloc(image.bytes);
    MUST(clEnqueueReadImage(queue, image.handle, CL_TRUE, ORIGIN, image.region, 0, 0, seen, 0, NULL, NULL));
    REQUIRE(!memcmp(seen, image.model, image.bytes));
}

static int launch_over(cl_kernel kernel, Image image) {
    MUST(clEnqueueNDRangeKernel(queue, kernel, 3, NULL, image.region, NULL, 0, NULL, NULL));
    return launches++;
}

static const char INVERT[] =
    "#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable\n"
    "#define X (int)get_global_id(0)\n"
    "#define XY (int2)(X, get_global_id(1))\n"
    "#define XYZ (int4)(XY, get_global_id(2), 0)\n"
    "#define INVERT(type, at) kernel void invert_##type(read_only type from, write_only type to) {"
    "    write_imageui(to, at, 255 - read_imageui(from, at)); }\n"
    "INVERT(image1d_t, X) INVERT(image1d_buffer_t, X) INVERT(image1d_array_t, XY)\n"
    "INVERT(image2d_t, XY) INVERT(image2d_array_t, XYZ) INVERT(image3d_t, XYZ)\n";

static void invert(cl_kernel kernel, Image from, Image to) {
    SET(kernel, 0, from.handle);
    SET(kernel, 1, to.handle);
    int dispatch = launch_over(kernel, to);
    expect(dispatch, 0, "pre", from.model, from.bytes);
    expect(dispatch, 1, "pre", to.model, to.bytes);
    for (size_t i = 0; i < to.bytes; i++) to.model[i] = 255 - from.model[i];
    expect(dispatch, 1, "post", to.model, to.bytes);
}

/* With an odd width, so that a driver pads the rows. */
static cl_image_desc flat_shape(void) { return (cl_image_desc){CL_MEM_OBJECT_IMAGE2D, 127, words / 128}; }

static void every_type(void) {
    const struct { const char *kernel; cl_image_desc shape; } types[] = {
        {"invert_image1d_t", {CL_MEM_OBJECT_IMAGE1D, 37}},
        {"invert_image1d_array_t", {CL_MEM_OBJECT_IMAGE1D_ARRAY, 127, .image_array_size = words / 512}},
        {"invert_image2d_t", flat_shape()},
        {"invert_image2d_array_t", {CL_MEM_OBJECT_IMAGE2D_ARRAY, 127, words / 512, .image_array_size = 3}},
        {"invert_image3d_t", {CL_MEM_OBJECT_IMAGE3D, 127, words / 512, 3}},
    };
    cl_program program = build(from_source(INVERT), "");
    for (size_t i = 0; i < LENGTH(types); i++) {
        Image to = new_image(CL_MEM_WRITE_ONLY, RGBA8, types[i].shape);
        invert(MAKE(clCreateKernel, program, types[i].kernel), new_image(CL_MEM_READ_ONLY, RGBA8, types[i].shape), to);
        verify_image(to);
    }
}

static void padded_and_hidden(void) {
    cl_image_desc padded = flat_shape();
    cl_uint *host = noise(words), *packed = noise(words);
    padded.image_row_pitch = 128 * 4;
    for (size_t y = 0; y < padded.image_height; y++) memcpy(packed + y * 127, host + y * 128, 127 * 4);
    Image from = image_of(MAKE(clCreateImage, context, CL_MEM_USE_HOST_PTR, &RGBA8, &padded, host), padded, packed);
    Image hidden = new_image(CL_MEM_HOST_NO_ACCESS, RGBA8, flat_shape()), to = new_image(0, RGBA8, flat_shape());
    cl_kernel kernel = kernel_of(INVERT, "", "invert_image2d_t");
    invert(kernel, from, hidden);
    invert(kernel, hidden, to);
    verify_image(to);
}

static void transfers(void) {
    const size_t pixel[] = {1, 1, 1};
    Image from = new_image(0, RGBA8, flat_shape()), to = new_image(0, RGBA8, flat_shape());
    Buffer spare = buffer_with(0, 2);
    cl_kernel kernel = kernel_of(INVERT, "", "invert_image2d_t");
    invert(kernel, from, to);

    MUST(clEnqueueWriteImage(queue, from.handle, CL_FALSE, ORIGIN, pixel, 0, 0, spare.model + 1, 0, NULL, NULL));
    memcpy(from.model, spare.model + 1, 4);
    invert(kernel, from, to);

    MUST(clEnqueueFillImage(queue, from.handle, (cl_uint[]){1, 2, 3, 4}, ORIGIN, pixel, 0, NULL, NULL));
    memcpy(from.model, "\1\2\3\4", 4);
    invert(kernel, from, to);

    MUST(clEnqueueCopyBufferToImage(queue, spare.handle, from.handle, 0, ORIGIN, pixel, 0, NULL, NULL));
    memcpy(from.model, spare.model, 4);
    invert(kernel, from, to);

    MUST(clEnqueueCopyImage(queue, to.handle, from.handle, ORIGIN, ORIGIN, pixel, 0, NULL, NULL));
    memcpy(from.model, to.model, 4);
    invert(kernel, from, to);
    verify_image(to);
}

static void opencl_1_1_calls(void) {
    cl_image_desc flat = {CL_MEM_OBJECT_IMAGE2D, 9, 5}, deep = {CL_MEM_OBJECT_IMAGE3D, 9, 5, 2};
    cl_uint *a = noise(90), *b = noise(90);
    Image from_flat = image_of(MAKE(clCreateImage2D, context, CL_MEM_COPY_HOST_PTR, &RGBA8, 9, 5, 0, a), flat, a);
    Image from_deep = image_of(MAKE(clCreateImage3D, context, CL_MEM_COPY_HOST_PTR, &RGBA8, 9, 5, 2, 0, 0, b), deep, b);
    cl_program program = build(from_source(INVERT), "");
    invert(MAKE(clCreateKernel, program, "invert_image2d_t"), from_flat, new_image(0, RGBA8, flat));
    invert(MAKE(clCreateKernel, program, "invert_image3d_t"), from_deep, new_image(0, RGBA8, deep));
    MUST(clFinish(queue));
}

/* The same memory is written as a buffer, then as an image, then as a buffer again. */
static void through_buffers(const char *name, cl_image_desc shape) {
    Buffer buffers[2];
    Image images[2];
    for (int i = 0; i < 2; i++) {
        buffers[i] = buffer_with(0, shape.image_width * at_least_one(shape.image_height));
        shape.buffer = buffers[i].handle;
        images[i] = image_of(MAKE(clCreateImage, context, 0, &RGBA8, &shape, NULL), shape, buffers[i].model);
    }
    cl_kernel stirring = stir_kernel();
    stir(stirring, buffers[0], 1);
    invert(kernel_of(INVERT, "", name), images[0], images[1]);
    stir(stirring, buffers[1], 2);
    verify(buffers[1]);
}

static void line_from_buffer(void) {
    through_buffers("invert_image1d_buffer_t", (cl_image_desc){CL_MEM_OBJECT_IMAGE1D_BUFFER, words});
}

static void plane_from_buffer(void) {
    through_buffers("invert_image2d_t", (cl_image_desc){CL_MEM_OBJECT_IMAGE2D, 256, words / 256});
}

/* The buffer's rows are longer than the image's, and one dispatch has both. */
static void padded_plane_and_its_buffer(void) {
    Buffer data = new_buffer();
    cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, 200, words / 256, .image_row_pitch = 256 * 4, .buffer = data.handle};
    Image image = image_of(MAKE(clCreateImage, context, 0, &RGBA8, &shape, NULL), shape, noise(words));
    cl_kernel kernel = kernel_of(
        "kernel void fill_padding(read_only image2d_t image, global uint *data) {\n"
        "    int y = get_global_id(0);\n"
        "    data[y * 256 + 255] = read_imageui(image, (int2)(0, y)).x;\n"
        "}\n", "", "fill_padding");
    SET(kernel, 0, image.handle);
    SET(kernel, 1, data.handle);
    for (size_t y = 0; y < shape.image_height; y++) {
        memcpy(image.model + y * 800, data.model + y * 256, 800);
        data.model[y * 256 + 255] = data.model[y * 256] & 255;
    }
    expect(0, 0, "pre", image.model, image.bytes);
    expect_buffer(launch(kernel, shape.image_height), 1, "post", data);
    verify(data);
}

static void read_write(void) {
    Image image = new_image(0, RGBA8, flat_shape());
    cl_kernel kernel = kernel_of(
        "kernel void halve(read_write image2d_t image) {\n"
        "    int2 at = (int2)(get_global_id(0), get_global_id(1));\n"
        "    write_imageui(image, at, read_imageui(image, at) / 2);\n"
        "}\n", "-cl-std=CL3.0", "halve");
    SET(kernel, 0, image.handle);
    for (int round = 0; round < 2; round++) {
        expect(launches, 0, "pre", image.model, image.bytes);
        for (size_t i = 0; i < image.bytes; i++) image.model[i] /= 2;
        expect(launch_over(kernel, image), 0, "post", image.model, image.bytes);
    }
    verify_image(image);
}

static int is_pocl(void) {
    char version[256];
    MUST(clGetPlatformInfo(platform, CL_PLATFORM_VERSION, sizeof version, version, NULL));
    return strstr(version, "PoCL 3.") != NULL;
}

/* Zero is the one colour whose bytes are the same in every format. */
static void clear_first_row(cl_kernel kernel, cl_image_format format) {
    Image image = new_image(CL_MEM_WRITE_ONLY, format, (cl_image_desc){CL_MEM_OBJECT_IMAGE2D, 5, 3});
    SET(kernel, 0, image.handle);
    expect(launches, 0, "pre", image.model, image.bytes);
    /* PoCL 3.1 drops writes to images of a single half. */
    int dropped = format.image_channel_data_type == CL_HALF_FLOAT && image.bytes == 5 * 3 * 2 && is_pocl();
    if (!dropped) memset(image.model, 0, image.bytes / 3);
    expect(launch(kernel, 5), 0, "post", image.model, image.bytes);
    verify_image(image);
}

static void every_format(void) {
    cl_program program = build(from_source(
        "#define CLEAR(suffix, type) kernel void clear_##suffix(write_only image2d_t image) {"
        "    write_image##suffix(image, (int2)(get_global_id(0), 0), (type)0); }\n"
        "CLEAR(f, float4) CLEAR(i, int4) CLEAR(ui, uint4)\n"), "");
    cl_image_format formats[256];
    cl_uint count;
    MUST(clGetSupportedImageFormats(context, CL_MEM_WRITE_ONLY, CL_MEM_OBJECT_IMAGE2D, LENGTH(formats), formats, &count));
    REQUIRE(count >= 10 && count <= LENGTH(formats));
    for (cl_uint i = 0; i < count; i++) {
        cl_channel_type type = formats[i].image_channel_data_type;
        const char *name = type >= CL_SIGNED_INT8 && type <= CL_SIGNED_INT32       ? "clear_i"
                           : type >= CL_UNSIGNED_INT8 && type <= CL_UNSIGNED_INT32 ? "clear_ui"
                                                                                   : "clear_f";
        if (formats[i].image_channel_order != CL_DEPTH) clear_first_row(MAKE(clCreateKernel, program, name), formats[i]);
    }
}

static void depth(void) {
    cl_kernel kernel = kernel_of(
        "kernel void clear(write_only image2d_depth_t image) { write_imagef(image, (int2)(get_global_id(0), 0), 0.0f); }",
        "-cl-std=CL2.0", "clear");
    clear_first_row(kernel, (cl_image_format){CL_DEPTH, CL_FLOAT});
    clear_first_row(kernel, (cl_image_format){CL_DEPTH, CL_UNORM_INT16});
}

static void sample(cl_sampler sampler, float x, float expected) {
    static cl_kernel kernel;
    if (!kernel) kernel = kernel_of(
        "kernel void sample(global float *out, read_only image2d_t image, sampler_t sampler, float x) {\n"
        "    *out = read_imagef(image, sampler, (float2)(x, 0.5f)).x;\n"
        "}\n", "", "sample");
    cl_float4 pixels[] = {{{10}}, {{20}}, {{40}}, {{80}}};
    cl_image_format format = {CL_RGBA, CL_FLOAT};
    cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, 4, 1};
    Buffer out = buffer_with(0, 1);
    SET(kernel, 0, out.handle);
    SET(kernel, 1, MAKE(clCreateImage, context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, &format, &shape, pixels));
    SET(kernel, 2, sampler);
    SET(kernel, 3, x);
    memcpy(out.model, &expected, 4);
    expect_buffer(launch(kernel, 1), 0, "post", out);
    verify(out);
    MUST(clReleaseSampler(sampler));
}

/* Each result needs every one of its sampler's settings. */
static void samplers(void) {
    sample(MAKE(clCreateSampler, context, CL_FALSE, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_NEAREST), 9.0f, 80);
    sample(MAKE(clCreateSampler, context, CL_FALSE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST), 9.0f, 0);
    sample(MAKE(clCreateSampler, context, CL_TRUE, CL_ADDRESS_REPEAT, CL_FILTER_LINEAR), 1.25f, 15);
}

static void samplers_with_properties(void) {
    cl_sampler_properties mirrored[] = {CL_SAMPLER_ADDRESSING_MODE, CL_ADDRESS_MIRRORED_REPEAT, CL_SAMPLER_FILTER_MODE, CL_FILTER_LINEAR, 0};
    cl_sampler_properties in_pixels[] = {CL_SAMPLER_NORMALIZED_COORDS, CL_FALSE, 0};
    sample(MAKE(clCreateSamplerWithProperties, context, mirrored), 1.25f, 60);
    sample(MAKE(clCreateSamplerWithProperties, context, in_pixels), 2.5f, 40);
}

MAIN(CASE(every_type), CASE(padded_and_hidden), CASE(transfers), CASE(opencl_1_1_calls), CASE(line_from_buffer),
     CASE(plane_from_buffer), CASE(padded_plane_and_its_buffer), CASE(read_write), CASE(every_format), CASE(depth),
     CASE(samplers), CASE(samplers_with_properties))
