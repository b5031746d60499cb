#include "baseline/seed-finding/jobs.h"

/* Tests `bottom` against every top, and returns the number of candidates. Stores them in `list`
 * unless it is null. */
PB_FN int32_t find_candidates(const seed_group_job *job, seed_doublet bottom,
                              seed_candidate *list) {
    const seed_point middle = job->event.points[job->first + blockIdx.y];
    const seed_doublet *tops = job->doublets[SEED_TOP] + (size_t)blockIdx.y * job->neighbours.total;
    int32_t count = 0;
    seed_candidate candidate;
    for (int32_t i = 0, end = job->counts[2 * blockIdx.y + SEED_TOP]; i < end; i++)
        if (seed_is_candidate(&middle, &bottom, &tops[i], &candidate)) {
            if (list)
                list[count] = candidate;
            count++;
        }
    return count;
}

/* Finds the candidates, with one thread per middle point and bottom. */
PB_KERNEL dense_triplets(const __grid_constant__ seed_group_job job) {
    if (pb_get_thread_index() >= job.counts[2 * blockIdx.y + SEED_BOTTOM])
        return;
    size_t index = (size_t)blockIdx.y * job.neighbours.total + pb_get_thread_index();
    int32_t count = find_candidates(&job, job.doublets[SEED_BOTTOM][index], nullptr);
    unsigned long long first = atomicAdd(job.required_count, (unsigned long long)count);
    job.ranges[index] = seed_range{(int64_t)first, count};
    if (count && first + count <= job.capacity)
        find_candidates(&job, job.doublets[SEED_BOTTOM][index], job.candidates + first);
}
