/* Indexes each sample and computes its normals, as soon as it has been uploaded.
 *
 * All streams share one hardware queue, in which a launch that has to wait blocks those behind it.
 * The last kernels of a build wait for its longest kernel, so they are queued BUILD_LAG builds
 * later. The last builds are of held-out samples, and continue in the background while the fit
 * runs. */
#include "workloads/calibration/resident/resident.h"

enum { BUILD_LAG = CAL_PIPELINE_COUNT - 1 };

/* Makes later work on the stream `to` wait for the work that is now queued on `from`. */
static void add_dependency(pb_gpu *gpu, cudaEvent_t event, cudaStream_t from, cudaStream_t to) {
    pb_gpu_record_status(gpu, cudaEventRecord(event, from), "recording an event");
    pb_gpu_record_status(gpu, cudaStreamWaitEvent(to, event, 0), "waiting for an event");
}

static void launch_over_map(pb_gpu *gpu, const char *kernel, const cal_build_job *job,
                            cudaStream_t stream) {
    pb_launch_config launch = {
        .rows = job->sample.map.count, .threads = CAL_ROW_THREADS, .stream = stream};
    pb_gpu_launch(gpu, kernel, launch, job);
}

static void sort_clouds(pb_gpu *gpu, cal_build_job *job, cudaStream_t stream) {
    const cal_sort_state *map = &job->clouds[CAL_MAP];
    const cal_sort_state *target = &job->clouds[CAL_TARGET];
    pb_launch_config row_launch = {
        .rows = map->count + target->count, .batch = 2, .threads = CAL_RADIX, .stream = stream};
    pb_launch_config tile_launch = row_launch;
    row_launch.blocks = (unsigned)cal_count_blocks(
        map->count > target->count ? map->count : target->count, CAL_RADIX);
    tile_launch.blocks = (unsigned)(map->tiles > target->tiles ? map->tiles : target->tiles);
    pb_gpu_launch(gpu, "resident_keys", row_launch, job);
    for (job->digit = 0; job->digit < CAL_DIGIT_COUNT; job->digit++)
        pb_gpu_launch(gpu, "resident_sort", tile_launch, job);
    pb_gpu_launch(gpu, "resident_gather", row_launch, job);
}

/* Queues the last two kernels of the oldest build that lacks them. */
static void queue_last_kernels(cal_resident_state *self, bool high_priority) {
    const cal_pipeline *pipeline = &self->pipelines[self->queued_count % CAL_PIPELINE_COUNT];
    if (high_priority)
        add_dependency(self->gpu, pipeline->dependency, pipeline->background,
                       pipeline->high_priority);
    const cal_build_job *job = &self->builds[self->queued_count++];
    cudaStream_t stream = high_priority ? pipeline->high_priority : pipeline->background;
    launch_over_map(self->gpu, "resident_confirm", job, stream);
    launch_over_map(self->gpu, "resident_normals", job, stream);
}

void cal_start_build(void *state, size_t build_index, cudaEvent_t uploaded) {
    cal_resident_state *self = state;
    cal_build_job *job = &self->builds[build_index];
    const cal_pipeline *pipeline = &self->pipelines[build_index % CAL_PIPELINE_COUNT];
    pb_gpu_record_status(self->gpu, cudaStreamWaitEvent(pipeline->high_priority, uploaded, 0),
                         "waiting for an upload");
    sort_clouds(self->gpu, job, pipeline->high_priority);
    launch_over_map(self->gpu, "resident_tree", job, pipeline->high_priority);
    add_dependency(self->gpu, pipeline->dependency, pipeline->high_priority, pipeline->background);
    launch_over_map(self->gpu, "resident_neighbours", job, pipeline->background);
    if (++self->started_count > BUILD_LAG)
        queue_last_kernels(self, true);
}

void cal_await_sorting(cal_resident_state *self) {
    for (int i = 0; i < CAL_PIPELINE_COUNT; i++)
        pb_gpu_record_status(self->gpu, cudaStreamSynchronize(self->pipelines[i].high_priority),
                             "building the indexes");
    self->completed_count = self->queued_count;
}

void cal_await_builds(cal_resident_state *self, size_t required_count) {
    while (self->queued_count < self->started_count &&
           (required_count > self->completed_count ||
            cudaStreamQuery(self->pipelines[self->queued_count % CAL_PIPELINE_COUNT].background) ==
                cudaSuccess))
        queue_last_kernels(self, false);
    if (required_count <= self->completed_count)
        return;
    pb_gpu_record_status(self->gpu, cudaDeviceSynchronize(), "computing the normals");
    self->completed_count = self->queued_count;
}
