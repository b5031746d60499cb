/* The `fused` kernel. A warp fits 32 tracks with one thread each, but loads and stores one track at
 * a time with one thread per value. This coalesces the accesses, which would otherwise cost a
 * memory transaction per float. Device only. */
#ifndef TRACK_WARP_H
#define TRACK_WARP_H

#include "kernels/track-fit/fit.h"

enum {
    TRACK_PARAMETER_VALUES = sizeof(track_parameters) / sizeof(float),
    TRACK_COVARIANCE_VALUES = sizeof(track_covariance) / sizeof(float),
    TRACK_QUALITY_VALUES = sizeof(track_quality) / sizeof(float)
};

/* Floats per track in shared memory. A row holds the hits, and later the result. An odd stride
 * avoids bank conflicts. */
#define TRACK_ROW_STRIDE(n) ((n) * TRACK_HIT_VALUES | 1)

PB_FN int track_get_lane(void) {
    return (int)threadIdx.x % PB_WARP_SIZE;
}

/* Loads float number `value` of the fitted hits into each of the warp's 32 `rows`. `lane_track` is
 * the track of the calling lane. */
PB_FN void track_load_column(const track_hit *hits, track_entry lane_track, int n, int value,
                             float *rows) {
    value = min(value, n * TRACK_HIT_VALUES - 1);
    /* The index of the selected hit, in four bits for each possible hit count. */
    uint32_t packed_indices = 0;
    TRACK_EACH (hit_count, n, TRACK_MAX_HITS + 1)
        packed_indices |= (uint32_t)track_select_hit(hit_count, value / TRACK_HIT_VALUES, n)
                          << 4 * (hit_count - n);
    const float *column = &hits->x + value % TRACK_HIT_VALUES;
    float loaded[PB_WARP_SIZE];
    TRACK_EACH (track, 0, PB_WARP_SIZE) {
        int32_t first = __shfl_sync(PB_FULL_WARP_MASK, lane_track.first_hit, track);
        int shift = __shfl_sync(PB_FULL_WARP_MASK, 4 * (lane_track.hit_count - n), track);
        loaded[track] =
            __ldg(column + (size_t)(first + (packed_indices >> shift & 15)) * TRACK_HIT_VALUES);
    }
    TRACK_EACH (track, 0, PB_WARP_SIZE)
        if (value % PB_WARP_SIZE == track_get_lane())
            rows[track * TRACK_ROW_STRIDE(n) + value] = loaded[track];
}

/* Stores the results in the first `count` of the warp's `rows`. `lane_id` is the track id of the
 * calling lane. */
PB_FN void track_store_rows(const track_arrays *arrays, int32_t lane_id, int n, int count,
                            const float *rows) {
    int value = track_get_lane();
    float *column = arrays->parameters->at + value;
    unsigned width = TRACK_PARAMETER_VALUES;
    if ((value -= TRACK_PARAMETER_VALUES) >= 0) {
        column = arrays->covariances->at + value;
        width = TRACK_COVARIANCE_VALUES;
    }
    if ((value -= TRACK_COVARIANCE_VALUES) >= 0) {
        column = &arrays->qualities->pt + value;
        width = TRACK_QUALITY_VALUES;
    }
    count = value < TRACK_QUALITY_VALUES ? count : 0;
#pragma unroll 8
    for (int track = 0; track < PB_WARP_SIZE; track++) {
        unsigned id = __shfl_sync(PB_FULL_WARP_MASK, lane_id, track);
        if (track < count)
            column[(size_t)id * width] = rows[track * TRACK_ROW_STRIDE(n) + track_get_lane()];
    }
}

/* `table` is shared memory of shape [TRACK_THREADS][TRACK_ROW_STRIDE(n)]. */
PB_FN void track_fit_warp(const track_batch *batch, int n, float *table) {
    int count = batch->count - (pb_get_thread_index() - track_get_lane());
    if (count <= 0)
        return;
    int32_t id = batch->ids[min(pb_get_thread_index(), batch->count - 1)];
    track_entry track = batch->arrays.tracks[id];
    float *row = table + threadIdx.x * TRACK_ROW_STRIDE(n);
    float *rows = row - track_get_lane() * TRACK_ROW_STRIDE(n);
    PB_ROLLED
    for (int first = 0; first < n * TRACK_HIT_VALUES; first += PB_WARP_SIZE)
        track_load_column(batch->arrays.hits, track, n, first + track_get_lane(), rows);
    __syncwarp();
    *(track_result *)row = track_fit_hits((const track_hit *)row, n, track.field);
    __syncwarp();
    track_store_rows(&batch->arrays, id, n, count, rows);
}

/* Defines the kernel `name` for multiplicity `n`. Each is a separate module, so that the driver
 * compiles them in parallel. */
#define TRACK_FUSED_KERNEL(name, n)                                                                \
    PB_KERNEL __launch_bounds__(TRACK_THREADS, 4)                                                  \
        name(const __grid_constant__ track_batch batch) {                                          \
        __shared__ float table[TRACK_THREADS * TRACK_ROW_STRIDE(n)];                               \
        track_fit_warp(&batch, n, table);                                                          \
    }

#endif
