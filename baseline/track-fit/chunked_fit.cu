#include "baseline/track-fit/jobs.h"
#include "kernels/track-fit/fit.h"

PB_FN void refine_track(const track_chunk_job *job, int32_t i, int n) {
    track_hit hits[TRACK_MAX_FITTED];
    TRACK_EACH (k, 0, n * TRACK_HIT_VALUES)
        ((float *)hits)[k] = job->scratch->hits[k / TRACK_HIT_VALUES][k % TRACK_HIT_VALUES][i];
    const double (*estimates)[TRACK_CHUNK_SIZE] = job->scratch->estimates;
    const track_arrays *arrays = &job->chunk.arrays;
    int32_t id = job->chunk.ids[i];
    track_store_result(arrays, id,
                       track_refine_fit(hits, n, arrays->tracks[id].field,
                                        track_estimate{estimates[0][i], estimates[1][i],
                                                       estimates[2][i], estimates[3][i]}));
}

/* Refines each estimate, with one thread per track. It is specialised for each multiplicity. */
PB_KERNEL chunked_fit(const __grid_constant__ track_chunk_job job) {
    TRACK_EACH (n, TRACK_MIN_FITTED, TRACK_MAX_FITTED + 1)
        if (pb_get_thread_index() < job.chunk.count && job.hit_count == n)
            refine_track(&job, pb_get_thread_index(), n);
}
