#include "kernels/calibration/staged/jobs.h"

/* Computes and caches the normal of each listed map point, and reports its state. */
PB_KERNEL staged_normals(const cal_normals_job job) {
    int32_t i = pb_get_thread_index();
    if (i >= job.count)
        return;
    const cal_index *map = &job.sample.map;
    cal_nearest nearest;
    cal_reset_nearest(&nearest, CAL_NEIGHBOUR_COUNT + 1, INFINITY);
    cal_search_nearest(map, map->points[job.point_indices[i]].position, &nearest);
    cal_plane plane = cal_fit_neighbourhood_plane(map, nearest.point_indices);
    cal_normal normal = cal_make_normal(plane);
    normal.matched = true;
    job.sample.normals[job.point_indices[i]] = normal;
    job.states[i] = normal.planar ? CAL_PLANAR : CAL_CURVED;
    if (cal_normal_is_ambiguous(&nearest, plane))
        job.states[i] = CAL_AMBIGUOUS;
}
