#include "baseline/calibration/jobs.h"

PB_KERNEL unfused_weight(const cal_rows_job job) {
    int32_t i = pb_get_thread_index();
    if (i < job.count)
        job.weights[i] = cal_compute_huber_weight(job.residuals[i]);
}
