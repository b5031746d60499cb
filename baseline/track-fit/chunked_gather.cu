#include "baseline/track-fit/jobs.h"
#include "kernels/track-fit/fit.h"

/* Copies the fitted hits and the estimated circle to the scratch, with one thread per track. */
PB_KERNEL chunked_gather(const __grid_constant__ track_chunk_job job) {
    int32_t i = pb_get_thread_index();
    if (i >= job.chunk.count)
        return;
    track_entry track = job.chunk.arrays.tracks[job.chunk.ids[i]];
    track_hit hits[TRACK_MAX_FITTED];
    for (int k = 0; k < job.hit_count; k++) {
        hits[k] = track_get_fitted_hit(&job.chunk.arrays, track, k, job.hit_count);
        for (int value = 0; value < TRACK_HIT_VALUES; value++)
            job.scratch->hits[k][value][i] = ((const float *)&hits[k])[value];
    }
    track_estimate estimate = track_estimate_circle(hits, job.hit_count);
    for (int value = 0; value < 4; value++)
        job.scratch->estimates[value][i] = ((const double *)&estimate)[value];
}
