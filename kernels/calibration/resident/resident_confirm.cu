#include "kernels/calibration/resident/jobs.h"

/* Writes each map point's ten exact nearest neighbours to the start of its shortlist. It is a
 * separate module from resident_normals, because one module with both would be the slowest to
 * compile in a cold process. */
PB_KERNEL resident_confirm(const __grid_constant__ cal_build_job job) {
    int32_t point_index = pb_get_thread_index();
    if (point_index >= job.sample.map.count)
        return;
    const cal_shortlist proposed = job.shortlists[point_index];
    int32_t nearest[CAL_NEIGHBOUR_COUNT];
    cal_confirm_neighbours(&job.sample.map, point_index, &proposed, nearest);
    PB_UNROLLED
    for (int k = 0; k < CAL_NEIGHBOUR_COUNT; k++)
        if (nearest[k] != proposed.point_indices[k])
            job.shortlists[point_index].point_indices[k] = nearest[k];
}
