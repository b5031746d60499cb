/* The `resident` variant: all per-row work stays on the device, and a round is two launches. */
#include "workloads/calibration/resident/resident.h"

#include "harness/base/text.h"
#include "harness/runtime/worker/copier.h"

#include <stdlib.h>

#define MODULE(name) "calibration/resident_" name

/* The kernels are in several small modules, because the driver compiles modules in parallel. */
static const pb_kernel kernels[] = {
    {MODULE("neighbours"), "resident_neighbours"},
    {MODULE("confirm"), "resident_confirm"},
    {MODULE("normals"), "resident_normals"},
    {MODULE("pass"), "resident_pass"},
    {MODULE("sort"), "resident_keys"},
    {MODULE("sort"), "resident_sort"},
    {MODULE("tree"), "resident_gather"},
    {MODULE("tree"), "resident_tree"},
    {MODULE("reduce"), "resident_totals"},
    {MODULE("reduce"), "resident_histogram"},
    {MODULE("reduce"), "resident_collect"},
    {0},
};

static void *create_state(int thread_count, pb_gpu *gpu) {
    cal_resident_state *self = pb_allocate_zeroed(1, sizeof *self);
    self->gpu = gpu;
    self->thread_count =
        thread_count < PB_COPIER_MAX_THREADS ? thread_count : PB_COPIER_MAX_THREADS;
    self->uploader = cal_uploader_open(gpu, self->thread_count);
    self->outputs = pb_gpu_allocate_pinned(gpu, sizeof *self->outputs);
    for (cal_pipeline *pipeline = self->pipelines; pipeline < self->pipelines + CAL_PIPELINE_COUNT;
         pipeline++)
        *pipeline = (cal_pipeline){.high_priority = pb_gpu_create_stream(gpu, true),
                                   .background = pb_gpu_create_stream(gpu, false),
                                   .dependency = pb_gpu_create_event(gpu)};
    return self;
}

/* Runs `count` <= CAL_MAX_BATCH_SIZE passes, and waits until their sums are in self->outputs. */
static void run_batch(cal_resident_state *self, const cal_pass *passes, unsigned count) {
    cal_pass_job job = {.partial_sums = self->block_sums};
    cal_totals_job totals = {.partial_sums = self->block_sums, .totals = self->outputs->totals};
    cudaStream_t stream = self->pipelines[0].high_priority;
    pb_launch_config row_launch = {.batch = count, .threads = CAL_ROW_THREADS, .stream = stream};
    pb_launch_config reduce_launch = {
        .blocks = 1, .batch = count, .threads = CAL_TOTAL_THREADS, .stream = stream};
    size_t required_count = 0;
    for (unsigned i = 0; i < count; i++) {
        const cal_resident_sample *sample = cal_get_resident_sample(self, passes[i].sample);
        size_t build_index = self->build_indices[passes[i].sample];
        required_count = build_index < required_count ? required_count : build_index + 1;
        job.entries[i].pass = passes[i];
        job.entries[i].sample = *sample;
        totals.blocks[i] = cal_count_blocks(sample->target_count, CAL_ROW_THREADS);
        totals.stride = totals.blocks[i] > totals.stride ? totals.blocks[i] : totals.stride;
        row_launch.rows += sample->target_count;
        reduce_launch.rows += totals.blocks[i];
    }
    row_launch.blocks = (unsigned)totals.stride;
    cal_await_builds(self, required_count);
    pb_gpu_launch(self->gpu, "resident_pass", row_launch, &job);
    pb_gpu_launch(self->gpu, "resident_totals", reduce_launch, &totals);
    pb_gpu_record_status(self->gpu, cudaStreamSynchronize(stream), "running passes");
}

static bool run_passes(void *state, const cal_pass *passes, size_t count, cal_sums *sums,
                       pb_error *error) {
    cal_resident_state *self = state;
    for (size_t first = 0; first < count; first += CAL_MAX_BATCH_SIZE) {
        size_t batch = count - first < CAL_MAX_BATCH_SIZE ? count - first : CAL_MAX_BATCH_SIZE;
        run_batch(self, passes + first, (unsigned)batch);
        memcpy(sums + first, self->outputs->totals, batch * sizeof *sums);
    }
    return pb_gpu_check(self->gpu, error);
}

static void destroy_state(void *state) {
    cal_resident_state *self = state;
    free(self->uploader);
    free(self->builds);
    free(self->build_indices);
    free(self->host_candidates.data);
    free(self);
}

const cal_backend cal_resident = {
    .name = "resident",
    .kernels = kernels,
    .merges_passes = true,
    .create = create_state,
    .load = cal_resident_load,
    .run = run_passes,
    .compute_median = cal_resident_compute_median,
    .destroy = destroy_state,
};
