#include "kernels/calibration/resident/jobs.h"

/* Computes the normal of each map point from its confirmed shortlist. */
PB_KERNEL resident_normals(const __grid_constant__ cal_build_job job) {
    const cal_index *map = &job.sample.map;
    int32_t point_index = pb_get_thread_index();
    if (point_index >= map->count)
        return;
    const cal_shortlist confirmed = job.shortlists[point_index];
    job.sample.normals[point_index] =
        cal_make_normal(cal_fit_neighbourhood_plane(map, confirmed.point_indices));
}
