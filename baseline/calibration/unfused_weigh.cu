#include "baseline/calibration/jobs.h"

PB_KERNEL unfused_weigh(const cal_rows_job job) {
    int32_t i = pb_get_thread_index();
    if (i < job.count)
        job.weighted[i] = cal_apply_weight(job.equations[i], job.weights[i]);
}
