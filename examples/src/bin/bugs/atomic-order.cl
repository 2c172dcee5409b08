// A total by atomic additions. Floats round differently in each order, and fixed-point numbers do not.
kernel void energy(global const float *amplitudes, volatile global int *total) {
    float share = amplitudes[get_global_id(0)] * amplitudes[get_global_id(0)];
#ifdef SOUND
    atomic_add(total, (int)(share * 65536));
#else
    int seen = 0, expected;
    do {
        expected = seen;
        seen = atomic_cmpxchg(total, expected, as_int(as_float(expected) + share));
    } while (seen != expected);
#endif
}
