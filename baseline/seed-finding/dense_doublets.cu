#include "baseline/seed-finding/jobs.h"

/* Builds the doublet matrices, with one thread per middle point and neighbour. */
PB_KERNEL dense_doublets(const __grid_constant__ seed_group_job job) {
    if (pb_get_thread_index() >= job.neighbours.total)
        return;
    const seed_point *points = job.event.points;
    const seed_point *middle = &points[job.first + blockIdx.y];
    int32_t other = seed_get_neighbour(&job.neighbours, pb_get_thread_index());
    int role = seed_classify_neighbour(middle->r, middle->z, points[other].r, points[other].z);
    if (role == SEED_NEITHER)
        return;
    int32_t index = atomicAdd(&job.counts[2 * blockIdx.y + role], 1);
    job.doublets[role][(size_t)blockIdx.y * job.neighbours.total + index] =
        seed_make_exact_doublet(middle, points, other);
}
