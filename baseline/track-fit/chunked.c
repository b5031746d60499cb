/* The `chunked` baseline: two launches for each chunk of tracks of one multiplicity. */
#include "baseline/track-fit/jobs.h"
#include "workloads/track-fit/problem.h"

static const pb_kernel kernels[] = {
    {"track-fit/chunked_gather", "chunked_gather"}, {"track-fit/chunked_fit", "chunked_fit"}, {0}};
const pb_kernel *const track_kernels = kernels;

static void launch_batch(track_problem *problem, pb_gpu *gpu, const track_batch *batch,
                         int multiplicity) {
    track_chunk_job job = {
        .chunk = *batch,
        .scratch = pb_gpu_reserve(gpu, &problem->scratch, sizeof(track_scratch), PB_MEMORY_SCRATCH),
        .hit_count = multiplicity};
    for (int32_t first = 0; first < batch->count; first += TRACK_CHUNK_SIZE) {
        job.chunk.ids = batch->ids + first;
        job.chunk.count =
            batch->count - first < TRACK_CHUNK_SIZE ? batch->count - first : TRACK_CHUNK_SIZE;
        pb_launch_config launch = {.rows = job.chunk.count, .threads = 64};
        pb_gpu_launch(gpu, "chunked_gather", launch, &job);
        pb_gpu_launch(gpu, "chunked_fit", launch, &job);
    }
}

bool track_fit_all(track_problem *problem, pb_gpu *gpu, pb_error *error) {
    return track_run_on_device(problem, gpu, launch_batch, error);
}
