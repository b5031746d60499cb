/* The `cpu` variant: chunks of tracks are distributed over threads. */
#include "kernels/track-fit/fit.h"
#include "workloads/track-fit/problem.h"

enum { CHUNK_SIZE = 1024 };

const pb_kernel *const track_kernels = nullptr;

/* Inlined, so that the multiplicity `n` is a constant. */
PB_FN void fit_chunk(const track_batch *batch, int32_t first, int n) {
    for (int32_t i = first; i < first + CHUNK_SIZE && i < batch->count; i++) {
        track_entry track = batch->arrays.tracks[batch->ids[i]];
        track_hit hits[TRACK_MAX_FITTED] = {{0}};
        TRACK_EACH (k, 0, n)
            hits[k] = track_get_fitted_hit(&batch->arrays, track, k, n);
        track_store_result(&batch->arrays, batch->ids[i], track_fit_hits(hits, n, track.field));
    }
}

bool track_fit_all(track_problem *problem, [[maybe_unused]] pb_gpu *gpu,
                   [[maybe_unused]] pb_error *error) {
    void *buffers[TRACK_BUFFER_COUNT];
    for (int i = 0; i < TRACK_BUFFER_COUNT; i++)
        buffers[i] = problem->host[i].data;
    track_batch batches[TRACK_MULTIPLICITY_COUNT];
    track_make_batches(problem, buffers, batches);
#pragma omp parallel for schedule(dynamic)
    for (size_t first = 0; first < problem->count; first += CHUNK_SIZE) {
        fit_chunk(&batches[0], (int32_t)first, 3);
        fit_chunk(&batches[1], (int32_t)first, 4);
        fit_chunk(&batches[2], (int32_t)first, 5);
        fit_chunk(&batches[3], (int32_t)first, 6);
    }
    return true;
}
