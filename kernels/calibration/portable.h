/* Operations that have different implementations on the host and the device. */
#ifndef CAL_PORTABLE_H
#define CAL_PORTABLE_H

#include "kernels/portable.h"

/* cal_minf and cal_maxf require arguments that are not NaN. On the host they avoid fminf and fmaxf,
 * which are library calls. */
PB_FN float cal_minf(float a, float b) {
#ifdef __CUDACC__
    return fminf(a, b);
#else
    return a < b ? a : b;
#endif
}

PB_FN float cal_maxf(float a, float b) {
#ifdef __CUDACC__
    return fmaxf(a, b);
#else
    return a > b ? a : b;
#endif
}

/* The relative error is at most 2^-22, which CAL_ROUNDING allows for. */
PB_FN float cal_approximate_sqrtf(float value) {
#ifdef __CUDACC__
    asm("sqrt.approx.f32 %0, %0;" : "+f"(value));
    return value;
#else
    return sqrtf(value);
#endif
}

/* Returns `value` with only its highest set bit. `value` must not be 0. */
PB_FN uint64_t cal_get_highest_bit(uint64_t value) {
#ifdef __CUDACC__
    return (uint64_t)1 << (63 - __clzll((long long)value));
#else
    return (uint64_t)1 << (63 - __builtin_clzll(value));
#endif
}

#endif
