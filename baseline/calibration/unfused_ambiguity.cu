#include "baseline/calibration/jobs.h"

PB_KERNEL unfused_ambiguity(const cal_match_job job) {
    int32_t i = pb_get_thread_index();
    if (i < job.count)
        job.flags[i] = cal_query_is_ambiguous(job.nearest[i], job.margin);
}
