#include "baseline/calibration/jobs.h"

PB_KERNEL unfused_gate(const cal_match_job job) {
    int32_t i = pb_get_thread_index();
    if (i < job.count)
        job.point_indices[i] = cal_apply_gate(job.nearest[i]);
}
