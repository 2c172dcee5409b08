// The joint likelihood of two rare events, which falls below the smallest normal float unless it is scaled.
// -cl-denorms-are-zero only allows flushing, so some drivers do it and others do not.
#ifdef SOUND
#define UNIT 0x1p-32f
#else
#define UNIT 0x1p-64f
#endif
kernel void likelihood(global const float *odds, global float *joint) {
    size_t item = get_global_id(0);
    joint[item] = (odds[item] * UNIT) * (odds[item ^ 1] * UNIT);
}
