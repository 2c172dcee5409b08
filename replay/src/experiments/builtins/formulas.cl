// What the formulas for geometric functions are made of. Being calls, these are not contracted.
#ifndef CLREPLAY_FORMULAS
#define CLREPLAY_FUNCTION(T) CLREPLAY_STATIC T __attribute__((overloadable))
#define CLREPLAY_SUM_OF(T) CLREPLAY_FUNCTION(T) clreplay_sum_of(T a, T b) { return a + b; }
#define CLREPLAY_FORMULAS(T) \
    CLREPLAY_FUNCTION(T) clreplay_sum(T v) { return v; } \
    CLREPLAY_FUNCTION(T) clreplay_sum(T##2 v) { return v.x + v.y; } \
    CLREPLAY_FUNCTION(T) clreplay_sum(T##3 v) { return v.x + v.y + v.z; } \
    CLREPLAY_FUNCTION(T) clreplay_sum(T##4 v) { return v.x + v.y + v.z + v.w; } \
    CLREPLAY_FUNCTION(T##3) clreplay_turn(T##3 v) { return v.yzx; } \
    CLREPLAY_FUNCTION(T##4) clreplay_turn(T##4 v) { return (T##4)(v.yzx, 0); } \
    CLREPLAY_SUM_OF(T) CLREPLAY_SUM_OF(T##2) CLREPLAY_SUM_OF(T##3) CLREPLAY_SUM_OF(T##4) \
    CLREPLAY_SUM_OF(T##8) CLREPLAY_SUM_OF(T##16)
CLREPLAY_FORMULAS(float)
#ifdef cl_khr_fp64
CLREPLAY_FORMULAS(double)
#endif
#endif
