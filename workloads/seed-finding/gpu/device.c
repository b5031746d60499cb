/* Transfers that all GPU variants share. */
#include "workloads/seed-finding/problem.h"

seed_event seed_upload_event(seed_problem *problem, pb_gpu *gpu) {
    const seed_event *host = &problem->event;
    size_t count = (size_t)host->count;
    return (seed_event){
        pb_gpu_reserve_and_upload(gpu, &problem->device.points, host->points,
                                  count * sizeof *host->points),
        pb_gpu_reserve_and_upload(gpu, &problem->device.bins, host->bins,
                                  count * sizeof *host->bins),
        pb_gpu_reserve_and_upload(gpu, &problem->device.neighbours, host->neighbours,
                                  (size_t)problem->bin_count * sizeof *host->neighbours),
        pb_gpu_reserve(gpu, &problem->device.results, count * sizeof *host->results,
                       PB_MEMORY_RETAINED),
        host->count};
}

bool seed_download_results(seed_problem *problem, pb_gpu *gpu, const seed_event *device,
                           pb_error *error) {
    pb_gpu_download(gpu, problem->event.results, device->results,
                    (size_t)device->count * sizeof *device->results);
    return pb_gpu_check(gpu, error);
}
