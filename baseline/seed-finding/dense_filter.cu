#include "baseline/seed-finding/jobs.h"
#include "kernels/seed-finding/merging.h"

/* Scores and ranks the candidates, with one block per middle point. */
PB_KERNEL dense_filter(const __grid_constant__ seed_group_job job) {
    const seed_point *points = job.event.points;
    __shared__ seed_result results[SEED_THREADS];
    seed_result *thread_result = &results[threadIdx.x];
    seed_init_result(thread_result, job.counts[2 * blockIdx.x], job.counts[2 * blockIdx.x + 1]);
    for (int32_t i = (int32_t)threadIdx.x; i < thread_result->partner_counts[SEED_BOTTOM];
         i += SEED_THREADS) {
        size_t index = (size_t)blockIdx.x * job.neighbours.total + i;
        seed_score_list(points, &points[job.first + blockIdx.x], &job.doublets[SEED_BOTTOM][index],
                        job.candidates + job.ranges[index].first, job.ranges[index].count,
                        thread_result);
    }
    __shared__ seed_handle handles[SEED_THREADS * SEED_RANKS];
    seed_merge_block(points, results, handles, &job.event.results[job.first + blockIdx.x]);
}
