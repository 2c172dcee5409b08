// Forward differences. The last work-item has no right neighbour.
kernel void slope(global const float *height, global float *slopes) {
    size_t here = get_global_id(0), right = here + 1;
#ifdef SOUND
    right = min(right, get_global_size(0) - 1);
#endif
    slopes[here] = height[right] - height[here];
}
