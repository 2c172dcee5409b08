// Which side of a line a point lies on. A fused product is rounded differently from the other one.
#ifdef SOUND
#pragma OPENCL FP_CONTRACT OFF
#endif
kernel void orientation(global const float *coordinates, global float *areas) {
    size_t item = get_global_id(0);
    areas[item] = coordinates[item] * coordinates[item ^ 3] - coordinates[item ^ 1] * coordinates[item ^ 2];
}
