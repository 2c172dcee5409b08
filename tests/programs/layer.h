/* The entry points of a loader layer. The file that includes this defines `install`. */
#pragma once
#include "host.h"
#include <CL/cl_layer.h>

static const cl_icd_dispatch *next;
static void install(cl_icd_dispatch *own);

cl_int clGetLayerInfo(cl_layer_info what, size_t room, void *answer, size_t *size) {
    if (what != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
    if (answer) *(cl_layer_api_version *)answer = CL_LAYER_API_VERSION_100;
    if (size) *size = sizeof(cl_layer_api_version);
    return CL_SUCCESS;
}

/* The loader fills in the entries that stay null. */
cl_int clInitLayer(cl_uint count, const cl_icd_dispatch *target, cl_uint *own_count, const cl_icd_dispatch **table) {
    static cl_icd_dispatch own;
    next = target;
    install(&own);
    *own_count = sizeof own / sizeof(void *);
    *table = &own;
    return CL_SUCCESS;
}
