#include "baseline/calibration/jobs.h"
#include "kernels/scan.h"

PB_KERNEL unfused_compact(const cal_compact_job job) {
    int32_t i = pb_get_thread_index();
    bool flagged = i < job.count && job.flags[i];
    int32_t prefix = pb_scan_block(flagged).prefix;
    if (flagged)
        job.rows[job.starts[blockIdx.x] + prefix] = i;
}
