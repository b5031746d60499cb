#include "kernels/geodetic/stages.h"

PB_KERNEL staged_project(const __grid_constant__ geo_job job) {
    int32_t i = pb_get_thread_index();
    if (i >= job.count)
        return;
    geo_point point = job.input[i];
    if (!job.flags[i])
        job.flags[i] = geo_project(&job.system, &point);
    job.output[i] = point;
}
