#include "kernels/geodetic/stages.h"

PB_KERNEL staged_unproject(const __grid_constant__ geo_job job) {
    int32_t i = pb_get_thread_index();
    if (i >= job.count)
        return;
    geo_point point = job.input[i];
    job.flags[i] = geo_unproject(&job.system, &point);
    job.output[i] = point;
}
