#include "workloads/track-fit/problem.h"

#include <string.h>

size_t track_get_buffer_size(const track_problem *problem, int buffer) {
    const size_t sizes[TRACK_BUFFER_COUNT] = {sizeof(track_hit),        sizeof(track_entry),
                                              sizeof(int32_t),          sizeof(track_parameters),
                                              sizeof(track_covariance), sizeof(track_quality)};
    return sizes[buffer] * (buffer == TRACK_HITS ? problem->hit_count : problem->count);
}

bool track_group_by_multiplicity(track_problem *problem, pb_error *error) {
    for (int buffer = TRACK_IDS; buffer < TRACK_BUFFER_COUNT; buffer++)
        if (!pb_reserve_buffer(&problem->host[buffer], track_get_buffer_size(problem, buffer), 1))
            return pb_fail_out_of_memory(error);
    const track_entry *tracks = problem->host[TRACK_ENTRIES].data;
    memset(problem->batch_sizes, 0, sizeof problem->batch_sizes);
    for (size_t id = 0; id < problem->count; id++)
        problem->batch_sizes[tracks[id].fitted_count - TRACK_MIN_FITTED]++;
    int32_t *next[TRACK_MULTIPLICITY_COUNT] = {problem->host[TRACK_IDS].data};
    for (int batch = 1; batch < TRACK_MULTIPLICITY_COUNT; batch++)
        next[batch] = next[batch - 1] + problem->batch_sizes[batch - 1];
    for (size_t id = 0; id < problem->count; id++)
        *next[tracks[id].fitted_count - TRACK_MIN_FITTED]++ = (int32_t)id;
    return true;
}

void track_make_batches(const track_problem *problem, void *const buffers[TRACK_BUFFER_COUNT],
                        track_batch batches[TRACK_MULTIPLICITY_COUNT]) {
    track_arrays arrays = {.hits = buffers[TRACK_HITS],
                           .tracks = buffers[TRACK_ENTRIES],
                           .parameters = buffers[TRACK_PARAMETERS],
                           .covariances = buffers[TRACK_COVARIANCES],
                           .qualities = buffers[TRACK_QUALITIES]};
    const int32_t *ids = buffers[TRACK_IDS];
    for (int batch = 0; batch < TRACK_MULTIPLICITY_COUNT; ids += problem->batch_sizes[batch++])
        batches[batch] =
            (track_batch){.arrays = arrays, .ids = ids, .count = problem->batch_sizes[batch]};
}
