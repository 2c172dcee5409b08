// One explicit time step of the heat equation. The edges are insulated, so the plate keeps its heat.
kernel void diffuse(global const float *before, global float *after, float rate) {
    int x = get_global_id(0), width = get_global_size(0);
    int y = get_global_id(1), height = get_global_size(1);
    float here = before[y * width + x];
    float around = before[y * width + max(x - 1, 0)] + before[y * width + min(x + 1, width - 1)] +
                   before[max(y - 1, 0) * width + x] + before[min(y + 1, height - 1) * width + x];
    after[y * width + x] = here + rate * (around - 4.0f * here);
}

// The highest value in each work-group, whose size must be a power of two.
kernel void hottest(global const float *plate, global float *peaks, local float *scratch) {
    size_t lane = get_local_id(0);
    scratch[lane] = plate[get_global_id(0)];
    for (size_t reach = get_local_size(0) / 2; reach > 0; reach /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < reach) scratch[lane] = fmax(scratch[lane], scratch[lane + reach]);
    }
    if (lane == 0) peaks[get_group_id(0)] = scratch[0];
}
