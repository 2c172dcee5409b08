/* The command line, the device, files and errors. */
#define _XOPEN_SOURCE 700
#include "support.h"

#include <ctype.h>
#include <errno.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define USAGE "usage: %s [--device INDEX|NAME] [--list] [--ulp N]"

enum { MOST_DEVICES = 64, LONGEST_NAME = 1024 };

cl_platform_id platform;
cl_device_id device;
cl_context context;
cl_command_queue queue;
uint64_t tolerated_ulp;

static char *home;
static struct {
    cl_platform_id platform;
    cl_device_id device;
    char label[3 * LONGEST_NAME + 8];
} found[MOST_DEVICES];
static int found_count;

void fail(int status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    exit(status);
}

static const char *error_name(cl_int status) {
    switch (status) {
{%- for (code, name) in errors %}
    case {{ code }}: return "{{ name }}";
{%- endfor %}
    default: return "an error";
    }
}

void check(cl_int status, const char *what) {
    if (status != CL_SUCCESS) fail(FAILED, "%s failed with %s (%d)", what, error_name(status), status);
}

/* Zeroed, with a byte to spare that ends a text. */
void *allocate(size_t size) {
    void *bytes = calloc(size + 1, 1);
    if (!bytes) fail(FAILED, "there is no host memory for %zu bytes", size);
    return bytes;
}

unsigned char *read_file(const char *path, size_t *size) {
    FILE *file = fopen(path, "rb");
    long length = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    if (length < 0) fail(BAD_USAGE, "cannot read %s: %s", path, strerror(errno));
    rewind(file);
    *size = (size_t)length;
    unsigned char *bytes = allocate(*size);
    if (fread(bytes, 1, *size, file) != *size) fail(BAD_USAGE, "cannot read %s: %s", path, strerror(errno));
    fclose(file);
    return bytes;
}

/* 0 if the device does not know the property. */
cl_ulong device_number(cl_device_info property) {
    cl_ulong number = 0;
    clGetDeviceInfo(device, property, sizeof number, &number, NULL);
    return number;
}

int has_extension(const char *name) {
    size_t size;
    CHECK(clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS, 0, NULL, &size));
    char *extensions = allocate(size);
    CHECK(clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS, size, extensions, NULL));
    int has = strstr(extensions, name) != NULL;
    free(extensions);
    return has;
}

static char *trimmed(char *text) {
    for (size_t end = strlen(text); end && isspace((unsigned char)text[end - 1]);) text[--end] = 0;
    return text + strspn(text, " \t");
}

static void find_devices(void) {
    cl_platform_id platforms[MOST_DEVICES];
    cl_uint platform_count = 0;
    clGetPlatformIDs(MOST_DEVICES, platforms, &platform_count);
    for (cl_uint p = 0; p < platform_count && p < MOST_DEVICES; p++) {
        cl_device_id devices[MOST_DEVICES];
        cl_uint count = 0;
        clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, MOST_DEVICES, devices, &count);
        for (cl_uint d = 0; d < count && found_count < MOST_DEVICES; d++, found_count++) {
            char name[LONGEST_NAME] = "", platform_name[LONGEST_NAME] = "", version[LONGEST_NAME] = "";
            clGetDeviceInfo(devices[d], CL_DEVICE_NAME, sizeof name, name, NULL);
            clGetPlatformInfo(platforms[p], CL_PLATFORM_NAME, sizeof platform_name, platform_name, NULL);
            clGetDeviceInfo(devices[d], CL_DRIVER_VERSION, sizeof version, version, NULL);
            found[found_count].platform = platforms[p];
            found[found_count].device = devices[d];
            snprintf(found[found_count].label, sizeof found->label, "%s (%s %s)", trimmed(name),
                     trimmed(platform_name), trimmed(version));
        }
    }
    if (!found_count) fail(FAILED, "there is no OpenCL device");
}

static void list_devices(FILE *stream) {
    for (int i = 0; i < found_count; i++) fprintf(stream, "%d: %s\n", i, found[i].label);
}

static int contains(const char *text, const char *part) {
    for (; *text; text++) {
        size_t same = 0;
        while (part[same] && tolower((unsigned char)text[same]) == tolower((unsigned char)part[same])) same++;
        if (!part[same]) return 1;
    }
    return 0;
}

static int is_number(const char *text) { return *text && !text[strspn(text, "0123456789")]; }

static int choose_device(const char *wanted, const char *recorded) {
    if (wanted && is_number(wanted) && strtoull(wanted, NULL, 10) < (unsigned)found_count) return atoi(wanted);
    int first = 0, matches = 0;
    for (int i = 0; i < found_count && !(wanted && is_number(wanted)); i++)
        if (contains(found[i].label, wanted ? wanted : recorded) && !matches++) first = i;
    if (wanted ? matches == 1 : matches || found_count == 1) return first;
    list_devices(stderr);
    if (wanted) fail(BAD_USAGE, "\"%s\" matches %d of these devices; choose one with --device INDEX", wanted, matches);
    fail(BAD_USAGE, "the recorded device is absent; choose one with --device INDEX");
}

/* The data lies beside the program, beside its source, or here. */
static void find_home(const char *program) {
    const char *neighbours[] = {program, __FILE__, "."};
    for (size_t i = 0; i < sizeof neighbours / sizeof *neighbours && !home; i++) {
        char path[4096], marker[4200];
        snprintf(path, sizeof path, "%s", neighbours[i]);
        const char *folder = dirname(path);
        snprintf(marker, sizeof marker, "%s/recorded-device.txt", folder);
        if (access(marker, F_OK) == 0) home = realpath(folder, NULL);
    }
    if (!home) fail(BAD_USAGE, "run this in the folder that has its main.c and recorded-device.txt");
}

void enter_folder(const char *inside) {
    if (chdir(home) || chdir(inside)) fail(BAD_USAGE, "cannot enter %s/%s: %s", home, inside, strerror(errno));
}

/* The value of `--name VALUE` or `--name=VALUE`, if argument `*at` is that option. */
static char *option(const char *name, char **argv, int *at) {
    size_t length = strlen(name);
    if (strncmp(argv[*at], name, length)) return NULL;
    if (argv[*at][length] == '=') return trimmed(argv[*at] + length + 1);
    return !argv[*at][length] && argv[*at + 1] ? trimmed(argv[++*at]) : NULL;
}

void start(int argc, char **argv, const char *recorded_device) {
    /* What was printed must be out before a kernel crashes. */
    setvbuf(stdout, NULL, _IOLBF, 0);
    const char *wanted = NULL, *value;
    int only_list = 0;
    for (int at = 1; at < argc; at++) {
        if (!strcmp(argv[at], "--list")) only_list = 1;
        else if ((value = option("--device", argv, &at))) wanted = value;
        else if ((value = option("--ulp", argv, &at)) && is_number(value)) tolerated_ulp = strtoull(value, NULL, 10);
        else fail(strcmp(argv[at], "--help") ? BAD_USAGE : 0, USAGE, *argv);
    }
    find_devices();
    if (only_list) {
        list_devices(stdout);
        exit(0);
    }
    int chosen = choose_device(wanted, recorded_device);
    find_home(*argv);
    enter_folder(".");
    printf("device: %s\n", found[chosen].label);

    cl_int status;
    platform = found[chosen].platform;
    device = found[chosen].device;
    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0};
    context = clCreateContext(properties, 1, &device, NULL, NULL, &status);
    check(status, "clCreateContext");
    queue = clCreateCommandQueue(context, device, 0, &status);
    check(status, "clCreateCommandQueue");
}
