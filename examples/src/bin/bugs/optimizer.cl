// Raises a sample by half the range, and saturates. Signed overflow is undefined, so a compiler may drop the test for it.
kernel void amplify(global const float *samples, global int *louder) {
    int sample = (int)(samples[get_global_id(0)] * 0x1p31f);
#ifdef SOUND
    louder[get_global_id(0)] = add_sat(sample, 1 << 30);
#else
    int raised = sample + (1 << 30);
    louder[get_global_id(0)] = raised < sample ? INT_MAX : raised;
#endif
}
