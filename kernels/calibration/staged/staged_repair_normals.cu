#include "kernels/calibration/staged/jobs.h"

/* Stores the normals that the host recomputed in the cache. */
PB_KERNEL staged_repair_normals(const cal_normals_job job) {
    int32_t i = pb_get_thread_index();
    if (i < job.count)
        job.sample.normals[job.point_indices[i]] = job.repaired[i];
}
