#include "baseline/calibration/jobs.h"

PB_KERNEL unfused_take(const cal_index_job job) {
    int32_t i = pb_get_thread_index();
    if (i < job.count)
        job.output[i] = job.input[job.indices[i]];
}
