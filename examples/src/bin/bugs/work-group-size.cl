// Subtracts the first value of each block of 32. The faulty launch gives no local size.
kernel void rebase(global const float *values, global float *offsets) {
    size_t item = get_global_id(0);
    offsets[item] = values[item] - values[item - get_local_id(0)];
}
