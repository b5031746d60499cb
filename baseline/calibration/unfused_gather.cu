#include "baseline/calibration/jobs.h"

PB_KERNEL unfused_gather(const cal_gather_job job) {
    int32_t i = pb_get_thread_index();
    if (i < job.count)
        job.output[i] =
            *(const cal_vec *)((const char *)job.input + job.element_size * job.indices[i]);
}
