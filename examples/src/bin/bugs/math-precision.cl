// A gamma curve that is expected to give the same bits everywhere, though pow may be off by 16 ULP.
kernel void gamma_curve(global const float *linear, global float *curved) {
    float level = linear[get_global_id(0)];
#ifdef SOUND
    curved[get_global_id(0)] = level * level * level;
#else
    curved[get_global_id(0)] = pow(level, 3.0f);
#endif
}
