/* Transfers that all GPU variants share. */
#include "workloads/geodetic/problem.h"

geo_job geo_upload_job(geo_problem *problem, pb_gpu *gpu) {
    geo_job job = problem->job;
    size_t count = (size_t)job.count;
    job.input = pb_gpu_reserve_and_upload(gpu, &problem->device.input, job.input,
                                          count * sizeof *job.input);
    job.output = pb_gpu_reserve(gpu, &problem->device.output, count * sizeof *job.output,
                                PB_MEMORY_RETAINED);
    job.flags = pb_gpu_reserve(gpu, &problem->device.flags, count, PB_MEMORY_RETAINED);
    return job;
}

void geo_download_points(const geo_job *host, pb_gpu *gpu, const geo_point *points,
                         const uint8_t *flags) {
    pb_gpu_download(gpu, host->output, points, (size_t)host->count * sizeof *points);
    pb_gpu_download(gpu, host->flags, flags, (size_t)host->count);
}
