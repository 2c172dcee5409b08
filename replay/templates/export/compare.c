/* Compares results by element type. Values are little-endian. */
#include "support.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SHOWN = 8 };

static const struct {
    const char *name;
    size_t size;
    uint64_t infinity; /* Its bits, in a floating-point type. */
} SCALARS[] = {
    [BYTE] = {"byte", 1, 0},      [CHAR] = {"char", 1, 0},            [UCHAR] = {"uchar", 1, 0},
    [SHORT] = {"short", 2, 0},    [USHORT] = {"ushort", 2, 0},        [INT] = {"int", 4, 0},
    [UINT] = {"uint", 4, 0},      [LONG] = {"long", 8, 0},            [ULONG] = {"ulong", 8, 0},
    [HALF] = {"half", 2, 0x7c00}, [FLOAT] = {"float", 4, 0x7f800000}, [DOUBLE] = {"double", 8, 0x7ff0000000000000},
};

static size_t differing, tolerated; /* Since the last verdict. */
static int exit_status = AGREES;

static double from_half(uint64_t bits) {
    unsigned exponent = bits >> 10 & 31, fraction = bits & 1023;
    double magnitude = exponent == 31 ? (fraction ? NAN : INFINITY)
                       : exponent     ? (1024.0 + fraction) * (1u << exponent) / (1 << 25)
                                      : (double)fraction / (1 << 24);
    return bits >> 15 ? -magnitude : magnitude;
}

static void print_value(Scalar scalar, uint64_t bits) {
    union {
        uint64_t bits;
        float as_float;
        double as_double;
    } value = {bits};
    unsigned unused = 64 - 8 * (unsigned)SCALARS[scalar].size;
    switch (scalar) {
    case BYTE: printf("0x%02" PRIx64, bits); break;
    case CHAR: case SHORT: case INT: case LONG: printf("%" PRId64, (int64_t)(bits << unused) >> unused); break;
    case UCHAR: case USHORT: case UINT: case ULONG: printf("%" PRIu64, bits); break;
    case HALF: printf("%.5g (0x%04" PRIx64 ")", from_half(bits), bits); break;
    case FLOAT: printf("%.9g (0x%08" PRIx64 ")", value.as_float, bits); break;
    case DOUBLE: printf("%.17g (0x%016" PRIx64 ")", value.as_double, bits); break;
    }
}

static int is_tolerated(Scalar scalar, uint64_t a, uint64_t b) {
    uint64_t infinity = SCALARS[scalar].infinity, sign = (uint64_t)1 << (8 * SCALARS[scalar].size - 1);
    uint64_t x = a & ~sign, y = b & ~sign;
    if (!infinity || !tolerated_ulp) return 0;
    if (x >= infinity || y >= infinity) return x > infinity && y > infinity;
    return ((a ^ b) & sign ? x + y : x > y ? x - y : y - x) <= tolerated_ulp;
}

static int order_by_gap(const void *key, const void *element) {
    size_t at = *(const size_t *)key;
    const Gap *gap = element;
    return at < gap->start ? -1 : at >= gap->end;
}

static int is_in_gap(const Values *values, size_t at) {
    if (at >= values->structs_end) return 0;
    at %= values->struct_size;
    return bsearch(&at, values->gaps, values->gap_count, sizeof(Gap), order_by_gap) != NULL;
}

/* Marks the bytes that it has looked at in `seen`, and passes over those in `skipped`. Either may be NULL. */
static void compare_values(Values values, const unsigned char *expected, const unsigned char *actual,
                           unsigned char *seen, const unsigned char *skipped) {
    size_t size = SCALARS[values.scalar].size, in_row = values.size / size, total = 0, wrong = 0;
    size_t lanes = values.lanes ? values.lanes : 1, stride = lanes + values.padding;
    for (size_t index = 0; index < in_row * (values.rows ? values.rows : 1); index++) {
        size_t at = values.offset + index / in_row * values.row_pitch + index % in_row * size;
        if (seen) memset(seen + at, 1, size);
        if (index % stride >= lanes || is_in_gap(&values, at - values.offset) || (skipped && skipped[at])) continue;
        uint64_t recorded = 0, got = 0;
        memcpy(&recorded, expected + at, size);
        memcpy(&got, actual + at, size);
        total++;
        if (!((recorded ^ got) & ~values.unused_bits)) continue;
        if (is_tolerated(values.scalar, recorded, got)) {
            tolerated++;
        } else if (wrong++ < SHOWN) {
            printf("  %s[%zu]", values.label, index / stride);
            if (lanes > 1) printf(".s%zx", index % stride);
            printf(": recorded ");
            print_value(values.scalar, recorded);
            printf(", got ");
            print_value(values.scalar, got);
            printf("\n");
        }
    }
    if (wrong) printf("  %s: %zu of %zu %s values differ\n", values.label, wrong, total, SCALARS[values.scalar].name);
    differing += wrong;
}

void compare(Memory memory, size_t offset, const char *file, const Values *arguments, size_t count) {
    size_t size;
    unsigned char *expected = read_file(file, &size);
    for (const Values *values = arguments; values && values < arguments + count; values++)
        if (values->offset + (values->rows ? values->rows - 1 : 0) * values->row_pitch + values->size > size)
            fail(BAD_USAGE, "%s is too short for %s", file, values->label);
    unsigned char *actual = download(memory, offset, size);
    if (memcmp(expected, actual, size)) {
        unsigned char *seen = allocate(size);
        for (size_t i = 0; i < count; i++) compare_values(arguments[i], expected, actual, seen, NULL);
        compare_values((Values){.label = file, .scalar = BYTE, .size = size}, expected, actual, NULL, seen);
        free(seen);
    }
    free(expected);
    free(actual);
}

void verdict(const char *unseen, const char *doubt) {
    if (differing && doubt) {
        printf("  inconclusive: the results differ, but %s\n", doubt);
        if (exit_status == AGREES) exit_status = FAILED;
    } else if (differing) {
        printf("  differs\n");
        exit_status = DIFFERS;
    } else if (unseen) {
        printf("  its memory agrees; %s\n", unseen);
    } else {
        printf("  %s\n", tolerated ? "within tolerance" : "identical");
    }
    differing = tolerated = 0;
}

void no_verdict(const char *reason) { printf("  it ran to its end, and nothing was compared: %s\n", reason); }

int finish(void) {
    CHECK(clReleaseCommandQueue(queue));
    CHECK(clReleaseContext(context));
    return exit_status;
}
