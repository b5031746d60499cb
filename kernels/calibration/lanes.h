/* SIMD operations on *packets*. A packet is a group of nearby queries that traverse the tree
 * together, one per lane. On the host the lanes are those of the widest vector that the file is
 * compiled for. On the device a thread holds one lane, and a packet is a warp. */
#ifndef CAL_LANES_H
#define CAL_LANES_H

#include "kernels/calibration/portable.h"

#ifdef __CUDACC__

typedef float cal_floats;
typedef int32_t cal_ints;

PB_FN cal_floats cal_broadcast(float value) {
    return value;
}

PB_FN cal_floats cal_lanes_min(cal_floats a, cal_floats b) {
    return fminf(a, b);
}

PB_FN cal_floats cal_lanes_max(cal_floats a, cal_floats b) {
    return fmaxf(a, b);
}

/* Returns a * a + b. The error bounds of index.h hold whether or not it is fused. */
PB_FN cal_floats cal_add_square(cal_floats a, cal_floats b) {
    return fmaf(a, a, b);
}

PB_FN cal_ints cal_to_bits(cal_floats a) {
    return __float_as_int(a);
}

PB_FN cal_floats cal_from_bits(cal_ints a) {
    return __int_as_float(a);
}

/* Returns a mask with a bit set for each lane in which a < b. */
PB_FN uint32_t cal_lanes_less(cal_floats a, cal_floats b) {
    return __ballot_sync(PB_FULL_WARP_MASK, a < b);
}

PB_FN int cal_count_lanes(uint32_t lanes) {
    return __popc(lanes);
}

#else

#if defined(__AVX512F__)
#include <immintrin.h>
#define CAL_LANES 16
#define CAL_X86(operation) _mm512_##operation##_ps
#elif defined(__AVX2__)
#include <immintrin.h>
#define CAL_LANES 8
#define CAL_X86(operation) _mm256_##operation##_ps
#else
#define CAL_LANES 4
#endif

typedef float cal_floats __attribute__((vector_size(CAL_LANES * sizeof(float))));
typedef int32_t cal_ints __attribute__((vector_size(CAL_LANES * sizeof(int32_t))));

PB_FN cal_floats cal_broadcast(float value) {
    return value - (cal_floats){0};
}

PB_FN cal_ints cal_to_bits(cal_floats a) {
    return (cal_ints)a;
}

PB_FN cal_floats cal_from_bits(cal_ints a) {
    return (cal_floats)a;
}

PB_FN cal_floats cal_lanes_min(cal_floats a, cal_floats b) {
#ifdef CAL_X86
    return CAL_X86(min)(a, b);
#else
    return cal_from_bits(((a < b) & cal_to_bits(a)) | (~(a < b) & cal_to_bits(b)));
#endif
}

PB_FN cal_floats cal_lanes_max(cal_floats a, cal_floats b) {
#ifdef CAL_X86
    return CAL_X86(max)(a, b);
#else
    return cal_from_bits(((a > b) & cal_to_bits(a)) | (~(a > b) & cal_to_bits(b)));
#endif
}

PB_FN cal_floats cal_add_square(cal_floats a, cal_floats b) {
#ifdef CAL_X86
    return CAL_X86(fmadd)(a, a, b);
#else
    return a * a + b;
#endif
}

PB_FN uint32_t cal_lanes_less(cal_floats a, cal_floats b) {
#if defined(__AVX512F__)
    return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ);
#elif defined(__AVX2__)
    return (uint32_t)_mm256_movemask_ps((cal_floats)(a < b));
#else
    cal_ints bits = (a < b) & (cal_ints){1, 2, 4, 8};
    return (uint32_t)(bits[0] | bits[1] | bits[2] | bits[3]);
#endif
}

PB_FN int cal_count_lanes(uint32_t lanes) {
    return __builtin_popcount(lanes);
}

#endif

/* Returns (a & mask) | set, on the bit patterns. */
PB_FN cal_floats cal_mask_and_set(cal_floats a, int32_t mask, int32_t set) {
#if !defined(__CUDACC__) && CAL_LANES == 16
    return (cal_floats)_mm512_ternarylogic_epi32((__m512i)a, _mm512_set1_epi32(mask),
                                                 _mm512_set1_epi32(set), (0xf0 & 0xcc) | 0xaa);
#else
    return cal_from_bits((cal_to_bits(a) & mask) | set);
#endif
}

/* cal_min_magnitude and cal_max_magnitude require non-negative values, which have the same order as
 * their bit patterns. Integer comparison is faster with AVX2. With AVX-512 only one port compares
 * integers, so they are used for the maximum alone. */
PB_FN cal_floats cal_min_magnitude(cal_floats a, cal_floats b) {
#if !defined(__CUDACC__) && CAL_LANES == 8
    return (cal_floats)_mm256_min_epi32((__m256i)a, (__m256i)b);
#else
    return cal_lanes_min(a, b);
#endif
}

PB_FN cal_floats cal_max_magnitude(cal_floats a, cal_floats b) {
#if !defined(__CUDACC__) && CAL_LANES == 8
    return (cal_floats)_mm256_max_epi32((__m256i)a, (__m256i)b);
#elif !defined(__CUDACC__) && CAL_LANES == 16
    return (cal_floats)_mm512_max_epi32((__m512i)a, (__m512i)b);
#else
    return cal_lanes_max(a, b);
#endif
}

#endif
