/* Merges the per-thread results of a block into the result of one middle point. Device only. */
#ifndef SEED_MERGING_H
#define SEED_MERGING_H

#include "kernels/seed-finding/ranking.h"

/* Identifies a seed in the per-thread results, as rank * SEED_THREADS + thread. */
typedef uint16_t seed_handle;

PB_FN const seed_triplet *seed_resolve_handle(const seed_result *results, seed_handle handle) {
    return &results[handle % SEED_THREADS].best[handle / SEED_THREADS];
}

PB_FN void seed_init_result(seed_result *thread_result, int32_t bottom_count, int32_t top_count) {
    thread_result->count = thread_result->candidate_count = 0;
    thread_result->partner_counts[SEED_BOTTOM] = bottom_count;
    thread_result->partner_counts[SEED_TOP] = top_count;
}

/* Returns a weight that at least SEED_RANKS seeds of the warp reach, or -INFINITY. A seed below it
 * cannot be among the best. */
PB_FN float seed_find_weight_threshold(const seed_result *thread_result) {
    float remaining = thread_result->count ? thread_result->best[0].weight : -INFINITY;
    float max_weight = INFINITY;
    PB_ROLLED
    for (int rank = 0; rank < SEED_RANKS && max_weight > -INFINITY; rank++) {
        max_weight = remaining;
        for (int step = 1; step < PB_WARP_SIZE; step *= 2)
            max_weight = fmaxf(max_weight, __shfl_xor_sync(PB_FULL_WARP_MASK, max_weight, step));
        remaining = remaining < max_weight ? remaining : -INFINITY;
    }
    return max_weight;
}

/* Every thread of the block must call it. results[SEED_THREADS] and the scratch array
 * handles[SEED_THREADS * SEED_RANKS] are in shared memory. Each seed that reaches the threshold
 * gets its rank in `merged` by counting the seeds that rank before it. */
PB_FN void seed_merge_block(const seed_point *points, const seed_result *results,
                            seed_handle *handles, seed_result *merged) {
    const seed_result *thread_result = &results[threadIdx.x];
    __shared__ int32_t handle_count, candidate_count;
    __shared__ float thresholds[SEED_THREADS / PB_WARP_SIZE];
    float threshold = seed_find_weight_threshold(thread_result);
    if (threadIdx.x % PB_WARP_SIZE == 0)
        thresholds[threadIdx.x / PB_WARP_SIZE] = threshold;
    if (threadIdx.x == 0)
        handle_count = candidate_count = 0;
    __syncthreads();
    for (int warp = 0; warp < SEED_THREADS / PB_WARP_SIZE; warp++)
        threshold = fmaxf(threshold, thresholds[warp]);
    if (thread_result->candidate_count)
        atomicAdd(&candidate_count, thread_result->candidate_count);
    PB_ROLLED
    for (int32_t k = 0; k < thread_result->count && thread_result->best[k].weight >= threshold; k++)
        handles[atomicAdd(&handle_count, 1)] = (seed_handle)(k * SEED_THREADS + threadIdx.x);
    __syncthreads();
    int32_t count = handle_count;
    PB_ROLLED
    for (int32_t i = (int32_t)threadIdx.x; i < count; i += SEED_THREADS) {
        const seed_triplet seed = *seed_resolve_handle(results, handles[i]);
        int32_t rank = 0;
        PB_ROLLED
        for (int32_t k = 0; k < count && rank < SEED_RANKS; k++)
            rank += k != i &&
                    seed_ranks_before(points, seed_resolve_handle(results, handles[k]), &seed);
        if (rank < SEED_RANKS)
            merged->best[rank] = seed;
    }
    if (threadIdx.x == 0) {
        merged->count = min(count, (int32_t)SEED_RANKS);
        merged->candidate_count = candidate_count;
        memcpy(merged->partner_counts, thread_result->partner_counts,
               sizeof thread_result->partner_counts);
    }
}

#endif
