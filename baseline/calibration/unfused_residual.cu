#include "baseline/calibration/jobs.h"

PB_KERNEL unfused_residual(const cal_rows_job job) {
    int32_t i = pb_get_thread_index();
    if (i < job.count)
        job.residuals[i] = cal_compute_residual(job.normals[i], job.points[i], job.matches[i]);
}
