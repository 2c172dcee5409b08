// A histogram for each work-group, whose bins are never cleared.
kernel void histogram(global const float *values, global float *counts) {
    local int bins[32];
    size_t item = get_global_id(0), lane = get_local_id(0);
#ifdef SOUND
    bins[lane] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    atomic_inc(&bins[(int)(values[item] * 32)]);
    barrier(CLK_LOCAL_MEM_FENCE);
    counts[item] = bins[lane];
}
