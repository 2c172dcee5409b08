// Swaps neighbours among the first 250 values. The spare work-items leave before the barrier.
kernel void swap_pairs(global const float *values, global float *swapped) {
    local float tile[32];
    size_t item = get_global_id(0), lane = get_local_id(0);
#ifndef SOUND
    if (item >= 250) return;
#endif
    tile[lane] = values[item];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < 250) swapped[item] = tile[lane ^ 1];
}
