// Dithering noise, seeded by an address. That changes whenever the memory is allocated again.
kernel void dither(global const float *levels, global float *dithered) {
    size_t item = get_global_id(0);
#ifdef SOUND
    uint seed = item;
#else
    uint seed = (size_t)&levels[item] / sizeof(float);
#endif
    dithered[item] = levels[item] + (seed * 2654435761u >> 16) * 0x1p-24f;
}
