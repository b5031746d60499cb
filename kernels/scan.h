/* Exclusive prefix sum over a thread block. Device only. */
#ifndef PB_SCAN_H
#define PB_SCAN_H

#include "kernels/portable.h"

typedef struct {
    int32_t prefix; /* sum over the threads with a lower index */
    int32_t total;  /* sum over the block */
} pb_scan_result;

/* Sums `value` over the block. Every thread must call it, and the block size must be a multiple of
 * the warp size. */
PB_FN pb_scan_result pb_scan_block(int32_t value) {
    __shared__ int32_t warp_totals[PB_WARP_SIZE];
    unsigned lane = threadIdx.x % PB_WARP_SIZE;
    unsigned warp = threadIdx.x / PB_WARP_SIZE;
    int32_t inclusive_sum = value;
    for (unsigned step = 1; step < PB_WARP_SIZE; step *= 2) {
        int32_t lower_lane_sum = __shfl_up_sync(PB_FULL_WARP_MASK, inclusive_sum, step);
        inclusive_sum += lane >= step ? lower_lane_sum : 0;
    }
    if (lane == PB_WARP_SIZE - 1)
        warp_totals[warp] = inclusive_sum;
    __syncthreads();
    pb_scan_result result = {inclusive_sum - value, 0};
    PB_ROLLED
    for (unsigned other = 0; other < blockDim.x / PB_WARP_SIZE; other++) {
        result.prefix += other < warp ? warp_totals[other] : 0;
        result.total += warp_totals[other];
    }
    __syncthreads();
    return result;
}

#endif
