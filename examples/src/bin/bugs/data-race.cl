// A sum for each work-group. Its steps rely on 32 work-items running in lockstep.
kernel void total(global const float *values, global float *sums) {
    local float partial[32];
    size_t lane = get_local_id(0);
    partial[lane] = values[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (size_t reach = 16; reach > 0; reach /= 2) {
        if (lane < reach) partial[lane] += partial[lane + reach];
#ifdef SOUND
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
    }
    if (lane == 0) sums[get_group_id(0)] = partial[0];
}
