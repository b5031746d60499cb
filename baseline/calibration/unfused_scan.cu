#include "baseline/calibration/jobs.h"
#include "kernels/scan.h"

/* Replaces the counts in job.starts by their exclusive prefix sum. It runs as one block. */
PB_KERNEL unfused_scan(const cal_compact_job job) {
    int32_t total = 0;
    for (int32_t first = 0; first < job.blocks; first += CAL_COMPACT_THREADS) {
        int32_t i = first + pb_get_thread_index();
        pb_scan_result scan = pb_scan_block(i < job.blocks ? job.starts[i] : 0);
        if (i < job.blocks)
            job.starts[i] = total + scan.prefix;
        total += scan.total;
    }
    if (threadIdx.x == 0)
        job.starts[job.blocks] = total;
}
