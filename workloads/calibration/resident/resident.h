/* The state of the `resident` variant, and the functions that its host-side files share.
 *
 * A *build* sorts and indexes one sample on the device, and computes its normals. The functions
 * without an `error` parameter record a failure in the pb_gpu handle. */
#ifndef CAL_RESIDENT_H
#define CAL_RESIDENT_H

#include "harness/base/buffer.h"
#include "kernels/calibration/resident/jobs.h"
#include "workloads/calibration/backend.h"
#include "workloads/calibration/resident/upload.h"

#include <cuda_runtime_api.h>

/* Builds are assigned to the pipelines round-robin, so that the short sorting kernels of one sample
 * overlap the long neighbour search of another. */
enum { CAL_PIPELINE_COUNT = 3 };

typedef struct {
    cudaStream_t high_priority, background;
    cudaEvent_t dependency; /* makes one of the streams wait for the other */
} cal_pipeline;

/* In pinned host memory, so that kernels write to it directly. */
typedef struct {
    cal_sums totals[CAL_MAX_BATCH_SIZE];
    int32_t has_invalid_point; /* nonzero if a point fails cal_is_in_range */
} cal_pinned_outputs;

typedef struct {
    pb_gpu *gpu;
    int thread_count;
    cal_uploader *uploader;
    cal_pipeline pipelines[CAL_PIPELINE_COUNT];
    cal_pinned_outputs *outputs;
    cal_build_job *builds;  /* [samples], in build order */
    size_t *build_indices;  /* [samples]: each sample's index in `builds` */
    size_t started_count;   /* builds whose first kernels are queued */
    size_t queued_count;    /* builds whose last kernels are queued too */
    size_t completed_count; /* builds that are known to be complete */
    pb_gpu_buffer retained, scratch;
    /* These three point into `scratch`. */
    cal_sums *block_sums; /* [CAL_MAX_BATCH_SIZE][blocks of the largest target] */
    cal_histogram *histogram;
    double *device_candidates; /* for a median; [target rows of all samples] */
    pb_buffer host_candidates;
} cal_resident_state;

/* These implement the cal_backend functions of the same names. */
bool cal_resident_load(void *state, const cal_sample *samples, const int32_t *order, size_t count,
                       pb_error *error);
bool cal_resident_compute_median(void *state, const int32_t *samples, size_t count, double *median,
                                 pb_error *error);

/* A cal_transfer_callback: queues the first kernels of a build, to run after `uploaded`. */
void cal_start_build(void *state, size_t build_index, cudaEvent_t uploaded);
/* Waits until every cloud is sorted, and all but the last CAL_PIPELINE_COUNT - 1 builds are
 * complete. */
void cal_await_sorting(cal_resident_state *self);
/* Waits until the first `required_count` builds are complete. Also queues the last kernels of each
 * later build that is ready for them, without waiting. */
void cal_await_builds(cal_resident_state *self, size_t required_count);

/* Returns the device arrays of the sample with index `sample` in the problem. */
static inline const cal_resident_sample *cal_get_resident_sample(const cal_resident_state *self,
                                                                 int32_t sample) {
    return &self->builds[self->build_indices[sample]].sample;
}

/* Returns row_count / block_size, rounded up. */
static inline int32_t cal_count_blocks(int32_t row_count, int32_t block_size) {
    return (row_count + block_size - 1) / block_size;
}

#endif
