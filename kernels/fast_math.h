/* Division and square root for values that need not agree to the bit between host and device.
 *
 * The host versions are exact. The device versions are accurate to 2 ulp, and return NaN where the
 * exact operation divides by zero. CUDA's exact operations each branch to a slow path for such
 * cases, which prevents the compiler from overlapping them and is slow to compile. */
#ifndef PB_FAST_MATH_H
#define PB_FAST_MATH_H

#include "kernels/portable.h"

typedef struct {
    double root, inverse; /* sqrt(x) and 1 / sqrt(x) */
} pb_sqrt_result;

#ifdef __CUDACC__

/* The hardware approximation has 20 correct bits, and one third-order iteration triples them. */
PB_FN double pb_fast_divide(double numerator, double denominator) {
    double estimate;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(estimate) : "d"(denominator));
    double error = fma(-denominator, estimate, 1.0);
    return numerator * fma(estimate, fma(error, error, error), estimate);
}

PB_FN pb_sqrt_result pb_fast_sqrt(double square) {
    double estimate;
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(estimate) : "d"(square));
    double error = fma(-square, estimate * estimate, 1.0);
    double inverse = fma(estimate * error, fma(error, 0.375, 0.5), estimate);
    double root = square * inverse;
    return pb_sqrt_result{fma(fma(-root, root, square), inverse / 2, root), inverse};
}

PB_FN float pb_fast_dividef(float numerator, float denominator) {
    float inverse;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(denominator));
    return numerator * inverse;
}

PB_FN float pb_fast_sqrtf(float square) {
    float root;
    asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(root) : "f"(square));
    return root;
}

#else

PB_FN double pb_fast_divide(double numerator, double denominator) {
    return numerator / denominator;
}

PB_FN pb_sqrt_result pb_fast_sqrt(double square) {
    return (pb_sqrt_result){sqrt(square), 1 / sqrt(square)};
}

PB_FN float pb_fast_dividef(float numerator, float denominator) {
    return numerator / denominator;
}

PB_FN float pb_fast_sqrtf(float square) {
    return sqrtf(square);
}

#endif

#endif
