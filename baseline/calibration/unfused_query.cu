#include "baseline/calibration/jobs.h"

PB_KERNEL unfused_query(const cal_match_job job) {
    int32_t i = pb_get_thread_index();
    if (i < job.count)
        job.nearest[i] = cal_find_two_nearest(&job.sample.map, job.queries[i]);
}
