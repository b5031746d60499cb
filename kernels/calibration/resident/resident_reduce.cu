/* The reductions whose results the host reads: the totals of passes, and the residuals near a
 * median. */
#include "kernels/calibration/resident/jobs.h"

/* Adds the partial sums, with one block per pass and one lane per entry of cal_sums. */
PB_KERNEL resident_totals(const __grid_constant__ cal_totals_job job) {
    enum { WARP_COUNT = CAL_TOTAL_THREADS / PB_WARP_SIZE };
    __shared__ double sums[WARP_COUNT][PB_WARP_SIZE];
    const cal_sums *partial_sums = job.partial_sums + (size_t)blockIdx.y * job.stride;
    int lane = (int)threadIdx.x % PB_WARP_SIZE;
    int warp = (int)threadIdx.x / PB_WARP_SIZE;
    double sum = 0;
#pragma unroll 8
    for (int32_t part = warp; part < job.blocks[blockIdx.y]; part += WARP_COUNT)
        sum += partial_sums[part].at[min(lane, CAL_SUM_COUNT - 1)];
    sums[warp][lane] = sum;
    __syncthreads();
    if (threadIdx.x >= CAL_SUM_COUNT)
        return;
    for (int other = 1; other < WARP_COUNT; other++)
        sum += sums[other][lane];
    job.totals[blockIdx.y].at[lane] = sum;
}

PB_KERNEL resident_histogram(const __grid_constant__ cal_median_job job) {
    __shared__ uint32_t counts[CAL_BIN_COUNT];
    PB_ROLLED
    for (unsigned bin = threadIdx.x; bin < CAL_BIN_COUNT; bin += blockDim.x)
        counts[bin] = 0;
    __syncthreads();
    PB_ROLLED
    for (int32_t i = pb_get_thread_index(); i < job.counts[blockIdx.y];
         i += (int32_t)(gridDim.x * blockDim.x)) {
        int32_t bin = cal_get_residual_bin(job.abs_residuals[blockIdx.y][i]);
        if (bin >= 0)
            atomicAdd(&counts[bin], 1);
    }
    __syncthreads();
    PB_ROLLED
    for (unsigned bin = threadIdx.x; bin < CAL_BIN_COUNT; bin += blockDim.x)
        if (counts[bin])
            atomicAdd(&job.histogram->counts[bin], counts[bin]);
}

PB_KERNEL resident_collect(const __grid_constant__ cal_median_job job) {
    PB_ROLLED
    for (int32_t i = pb_get_thread_index(); i < job.counts[blockIdx.y];
         i += (int32_t)(gridDim.x * blockDim.x)) {
        double abs_residual = job.abs_residuals[blockIdx.y][i];
        if (cal_get_residual_bin(abs_residual) >= job.low_bin &&
            cal_get_residual_bin(abs_residual) <= job.high_bin)
            job.collected[atomicAdd(&job.histogram->collected_count, 1)] = abs_residual;
    }
}
