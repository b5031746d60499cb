#include "baseline/calibration/jobs.h"

PB_KERNEL unfused_count(const cal_compact_job job) {
    int32_t i = pb_get_thread_index();
    int32_t flagged = __syncthreads_count(i < job.count && job.flags[i]);
    if (threadIdx.x == 0)
        job.starts[blockIdx.x] = flagged;
}
