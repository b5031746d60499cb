#include "baseline/calibration/jobs.h"

PB_KERNEL unfused_put(const cal_index_job job) {
    int32_t i = pb_get_thread_index();
    if (i < job.count)
        job.output[job.indices[i]] = job.input[i];
}
