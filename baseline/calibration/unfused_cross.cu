#include "baseline/calibration/jobs.h"

PB_KERNEL unfused_cross(const cal_rows_job job) {
    int32_t i = pb_get_thread_index();
    if (i < job.count)
        job.equations[i] = cal_make_equation(job.points[i], job.normals[i], job.residuals[i]);
}
