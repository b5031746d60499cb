/* Lays out the samples in device memory, and uploads them. */
#include "harness/base/text.h"
#include "workloads/calibration/host/cloud.h"
#include "workloads/calibration/resident/resident.h"

enum { ALIGNMENT = 256, MIN_TILE_SIZE = 4 * CAL_RADIX };

/* A bump allocator. With a NULL `base` it only measures the total size. */
typedef struct {
    char *base;
    size_t used;
} arena;

static void *allocate_from_arena(arena *source, size_t count, size_t size) {
    void *memory = source->base ? source->base + source->used : nullptr;
    source->used += (count * size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    return memory;
}

#define ALLOCATE_ARRAY(source, array, count)                                                       \
    ((array) = allocate_from_arena(source, count, sizeof *(array)))

static cal_sort_state plan_sorting(const cal_view *view) {
    int32_t count = (int32_t)view->rows;
    int32_t tile_size = cal_count_blocks(count, CAL_MAX_TILES * CAL_RADIX) * CAL_RADIX;
    tile_size = tile_size < MIN_TILE_SIZE ? MIN_TILE_SIZE : tile_size;
    return (cal_sort_state){.grid = cal_choose_grid(view),
                            .count = count,
                            .tiles = cal_count_blocks(count, tile_size),
                            .tile_size = tile_size};
}

static void lay_out_sample(cal_build_job *job, arena *retained, arena *scratch) {
    for (cal_sort_state *cloud = job->clouds; cloud < job->clouds + 2; cloud++) {
        ALLOCATE_ARRAY(retained, cloud->points, (size_t)cloud->count);
        ALLOCATE_ARRAY(scratch, cloud->raw, (size_t)cloud->count);
    }
    const cal_sort_state *map = &job->clouds[CAL_MAP];
    const cal_sort_state *target = &job->clouds[CAL_TARGET];
    cal_resident_sample *sample = &job->sample;
    *sample = (cal_resident_sample){
        .map = {.origin = map->grid.origin, .points = map->points, .count = map->count},
        .targets = target->points,
        .target_count = target->count};
    ALLOCATE_ARRAY(retained, sample->map.coarse, (size_t)map->count);
    ALLOCATE_ARRAY(retained, sample->map.nodes, 2 * (size_t)map->count);
    ALLOCATE_ARRAY(retained, sample->normals, (size_t)map->count);
    ALLOCATE_ARRAY(retained, sample->match_caches, (size_t)target->count);
    ALLOCATE_ARRAY(retained, sample->abs_residuals, (size_t)target->count);
}

/* The builds of one pipeline run one after another, so they share their temporary arrays. */
static void lay_out_pipeline(cal_build_job *jobs, size_t count, size_t pipeline, arena *scratch) {
    size_t start = scratch->used;
    for (size_t i = pipeline; i < count; i += CAL_PIPELINE_COUNT) {
        arena shared = {scratch->base, start};
        for (cal_sort_state *cloud = jobs[i].clouds; cloud < jobs[i].clouds + 2; cloud++) {
            ALLOCATE_ARRAY(&shared, cloud->keys[0], (size_t)cloud->count);
            ALLOCATE_ARRAY(&shared, cloud->keys[1], (size_t)cloud->count);
        }
        ALLOCATE_ARRAY(&shared, jobs[i].sibling_bounds, (size_t)jobs[i].clouds[CAL_MAP].count);
        ALLOCATE_ARRAY(&shared, jobs[i].shortlists, (size_t)jobs[i].clouds[CAL_MAP].count);
        scratch->used = shared.used > scratch->used ? shared.used : scratch->used;
    }
}

/* Assigns every device array. Returns how many bytes at the start of `scratch` must be zeroed. */
static size_t lay_out_memory(cal_resident_state *self, size_t count, arena *retained,
                             arena *scratch) {
    for (size_t i = 0; i < 2 * count; i++) {
        cal_sort_state *cloud = &self->builds[i / 2].clouds[i % 2];
        ALLOCATE_ARRAY(scratch, cloud->counts, (size_t)cloud->tiles * CAL_DIGIT_COUNT * CAL_RADIX);
    }
    size_t zeroed_size = scratch->used;
    size_t total_rows = 0;
    int32_t max_rows = 0;
    for (size_t i = 0; i < count; i++) {
        lay_out_sample(&self->builds[i], retained, scratch);
        int32_t rows = self->builds[i].sample.target_count;
        total_rows += (size_t)rows;
        max_rows = rows > max_rows ? rows : max_rows;
    }
    for (size_t pipeline = 0; pipeline < CAL_PIPELINE_COUNT; pipeline++)
        lay_out_pipeline(self->builds, count, pipeline, scratch);
    ALLOCATE_ARRAY(scratch, self->block_sums,
                   (size_t)cal_count_blocks(max_rows, CAL_ROW_THREADS) * CAL_MAX_BATCH_SIZE);
    ALLOCATE_ARRAY(scratch, self->histogram, 1);
    ALLOCATE_ARRAY(scratch, self->device_candidates, total_rows);
    return zeroed_size;
}

/* Lays the arrays out twice: first to measure the arenas, then to assign the addresses. */
static bool allocate_device_memory(cal_resident_state *self, size_t count, pb_error *error) {
    arena retained = {0};
    arena scratch = {0};
    lay_out_memory(self, count, &retained, &scratch);
    retained = (arena){
        .base = pb_gpu_reserve(self->gpu, &self->retained, retained.used, PB_MEMORY_RETAINED)};
    scratch =
        (arena){.base = pb_gpu_reserve(self->gpu, &self->scratch, scratch.used, PB_MEMORY_SCRATCH)};
    pb_gpu_clear(self->gpu, scratch.base, lay_out_memory(self, count, &retained, &scratch));
    /* The pipelines' streams do not wait for the default stream. */
    pb_gpu_record_status(self->gpu, cudaStreamSynchronize(nullptr), "clearing device memory");
    return pb_gpu_check(self->gpu, error);
}

bool cal_resident_load(void *state, const cal_sample *samples, const int32_t *order, size_t count,
                       pb_error *error) {
    cal_resident_state *self = state;
    /* An evaluation that ended early may have left builds running. */
    pb_gpu_record_status(self->gpu, cudaDeviceSynchronize(), "ending earlier work");
    if (!pb_gpu_check(self->gpu, error))
        return false;
    self->outputs->has_invalid_point = false;
    self->started_count = self->queued_count = 0;
    self->builds = pb_resize_array(self->builds, count, sizeof *self->builds);
    self->build_indices = pb_resize_array(self->build_indices, count, sizeof *self->build_indices);
#pragma omp parallel for num_threads(self->thread_count)
    for (size_t build_index = 0; build_index < count; build_index++) {
        const cal_sample *sample = &samples[order[build_index]];
        self->build_indices[order[build_index]] = build_index;
        self->builds[build_index] =
            (cal_build_job){.clouds = {plan_sorting(&sample->map), plan_sorting(&sample->target)},
                            .has_invalid_point = &self->outputs->has_invalid_point};
    }
    if (!allocate_device_memory(self, count, error))
        return false;

    PB_AUTO cal_transfer *transfers = pb_allocate_zeroed(count, sizeof *transfers);
    for (size_t build_index = 0; build_index < count; build_index++) {
        const cal_sample *sample = &samples[order[build_index]];
        const cal_sort_state *clouds = self->builds[build_index].clouds;
        transfers[build_index] =
            (cal_transfer){.sources = {&sample->map, &sample->target},
                           .destinations = {clouds[CAL_MAP].raw, clouds[CAL_TARGET].raw}};
    }
    cal_upload_samples(self->uploader, transfers, count, cal_start_build, self);
    cal_await_sorting(self);
    return pb_gpu_check(self->gpu, error) &&
           (!self->outputs->has_invalid_point || cal_check_points(samples, count, error));
}
