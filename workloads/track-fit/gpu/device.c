/* The transfers and the loop over batches that all GPU variants share. */
#include "workloads/track-fit/problem.h"

bool track_run_on_device(track_problem *problem, pb_gpu *gpu, track_launcher *launch_batch,
                         pb_error *error) {
    void *buffers[TRACK_BUFFER_COUNT];
    for (int i = 0; i < TRACK_BUFFER_COUNT; i++) {
        size_t size = track_get_buffer_size(problem, i);
        buffers[i] =
            i < TRACK_PARAMETERS
                ? pb_gpu_reserve_and_upload(gpu, &problem->device[i], problem->host[i].data, size)
                : pb_gpu_reserve(gpu, &problem->device[i], size, PB_MEMORY_RETAINED);
    }
    if (!pb_gpu_check(gpu, error))
        return false;
    track_batch batches[TRACK_MULTIPLICITY_COUNT];
    track_make_batches(problem, buffers, batches);
    for (int batch = 0; batch < TRACK_MULTIPLICITY_COUNT; batch++)
        launch_batch(problem, gpu, &batches[batch], TRACK_MIN_FITTED + batch);
    for (int i = TRACK_PARAMETERS; i < TRACK_BUFFER_COUNT; i++)
        pb_gpu_download(gpu, problem->host[i].data, buffers[i], track_get_buffer_size(problem, i));
    return pb_gpu_check(gpu, error);
}
