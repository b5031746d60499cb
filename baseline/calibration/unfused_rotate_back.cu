#include "baseline/calibration/jobs.h"

PB_KERNEL unfused_rotate_back(const cal_transform_job job) {
    int32_t i = pb_get_thread_index();
    if (i < job.count)
        job.output[i] = cal_rotate_inverse(&job.transform, job.input[i]);
}
