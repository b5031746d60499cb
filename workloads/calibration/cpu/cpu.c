/* The `cpu` variant: distributes the chunks of a round over threads, and adds their sums in a fixed
 * order. */
#include "harness/base/text.h"
#include "kernels/calibration/confirm.h"
#include "workloads/calibration/cpu/chunk.h"

#include <stdlib.h>

/* The target rows whose part of the map is expected to fit in the cache. */
enum { TILE_ROWS = 4 * CAL_CHUNK_ROWS };

typedef struct {
    cal_store store;
    int thread_count;
    cal_chunk_runner *runner;
    pb_buffer *match_caches; /* [capacity]: for each sample, cal_match_cache [target rows] */
    size_t capacity;
    pb_buffer chunks, sums; /* cal_chunk and cal_sums, for each chunk of a round */
} cpu_state;

int cal_list_runners(cal_chunk_runner *runners[CAL_MAX_RUNNERS]) {
    int count = 0;
#ifdef __x86_64__
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                __builtin_cpu_supports("bmi2");
    if (avx2 && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq"))
        runners[count++] = cal_run_chunk_avx512;
    if (avx2)
        runners[count++] = cal_run_chunk_avx2;
#endif
    runners[count++] = cal_run_chunk_portable;
    return count;
}

void cal_cpu_set_runner(void *state, cal_chunk_runner *runner) {
    ((cpu_state *)state)->runner = runner;
}

static void *create_state(int thread_count, [[maybe_unused]] pb_gpu *gpu) {
    cal_chunk_runner *runners[CAL_MAX_RUNNERS];
    cal_list_runners(runners);
    cpu_state *self = pb_allocate_zeroed(1, sizeof *self);
    self->thread_count = thread_count;
    self->runner = runners[0];
    return self;
}

static bool load_samples(void *state, const cal_sample *samples,
                         [[maybe_unused]] const int32_t *order, size_t count, pb_error *error) {
    cpu_state *self = state;
    self->match_caches =
        pb_extend_array(self->match_caches, &self->capacity, count, sizeof *self->match_caches);
    for (size_t i = 0; i < count; i++)
        if (!pb_reserve_buffer(&self->match_caches[i], samples[i].target.rows,
                               sizeof(cal_match_cache)))
            return pb_fail_out_of_memory(error);
#pragma omp parallel for num_threads(self->thread_count) schedule(dynamic)
    for (size_t i = 0; i < count; i++)
        memset(self->match_caches[i].data, 0, samples[i].target.rows * sizeof(cal_match_cache));
    return cal_store_load(&self->store, samples, count,
                          CAL_INDEX_MAPS | CAL_WIDE_LEAVES | CAL_SORT_TARGETS, self->thread_count,
                          error);
}

/* Returns the number of chunks in `passes`, and fills `chunks` unless it is NULL. */
static size_t list_chunks(cpu_state *self, const cal_pass *passes, size_t count,
                          cal_chunk *chunks) {
    size_t chunk_count = 0;
    for (const cal_pass *pass = passes; pass < passes + count; pass++) {
        cal_stored_sample *sample = &self->store.samples[pass->sample];
        int32_t rows = sample->target.index.count;
        for (int32_t first = 0; first < rows; first += CAL_CHUNK_ROWS, chunk_count++)
            if (chunks)
                chunks[chunk_count] = (cal_chunk){
                    .pass = pass,
                    .sample = sample,
                    .match_caches = self->match_caches[pass->sample].data,
                    .first = first,
                    .count = rows - first < CAL_CHUNK_ROWS ? rows - first : CAL_CHUNK_ROWS};
    }
    return chunk_count;
}

/* Orders by sample, tile, pass and row, so that all passes over a tile run while its part of the
 * map is in the cache. */
static int compare_chunks(const void *left, const void *right) {
    const cal_chunk *a = left, *b = right;
    ptrdiff_t order = a->sample - b->sample;
    order = order ? order : a->first / TILE_ROWS - b->first / TILE_ROWS;
    order = order ? order : a->pass - b->pass;
    order = order ? order : a->first - b->first;
    return (order > 0) - (order < 0);
}

static bool run_passes(void *state, const cal_pass *passes, size_t count, cal_sums *sums,
                       pb_error *error) {
    cpu_state *self = state;
    size_t chunk_count = list_chunks(self, passes, count, nullptr);
    cal_chunk *chunks = pb_reserve_buffer(&self->chunks, chunk_count, sizeof *chunks);
    cal_sums *chunk_sums = pb_reserve_buffer(&self->sums, chunk_count, sizeof *chunk_sums);
    if (!chunks || !chunk_sums)
        return pb_fail_out_of_memory(error);
    list_chunks(self, passes, count, chunks);
    qsort(chunks, chunk_count, sizeof *chunks, compare_chunks);
    /* Neighbouring chunks read the same part of the map, so a thread takes a few at a time. */
#pragma omp parallel for num_threads(self->thread_count)                                           \
    schedule(dynamic, chunk_count > 512 ? 4 : 1)
    for (size_t i = 0; i < chunk_count; i++)
        self->runner(&chunks[i], &chunk_sums[i]);
    memset(sums, 0, count * sizeof *sums);
    for (size_t i = 0; i < chunk_count; i++)
        cal_add_sums(&sums[chunks[i].pass - passes], &chunk_sums[i]);
    return true;
}

static void destroy_state(void *state) {
    cpu_state *self = state;
    for (size_t i = 0; i < self->capacity; i++)
        free(self->match_caches[i].data);
    free(self->match_caches);
    free(self->chunks.data);
    free(self->sums.data);
    cal_store_free(&self->store);
    free(self);
}

const cal_backend cal_cpu = {
    .name = "cpu",
    .merges_passes = true,
    .create = create_state,
    .load = load_samples,
    .run = run_passes,
    .compute_median = cal_store_compute_median,
    .destroy = destroy_state,
};
