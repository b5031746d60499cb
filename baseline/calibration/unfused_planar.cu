#include "baseline/calibration/jobs.h"

PB_KERNEL unfused_planar(const cal_match_job job) {
    int32_t i = pb_get_thread_index();
    if (i < job.count)
        job.flags[i] =
            job.point_indices[i] != CAL_NO_POINT && job.sample.normals[job.point_indices[i]].planar;
}
