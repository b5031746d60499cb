#include "baseline/calibration/jobs.h"

PB_KERNEL unfused_transform(const cal_move_job job) {
    int32_t i = pb_thread();
    if (i < job.count)
        job.to[i] = cal_transform(&job.by, job.from[i]);
}
