/* Exact medians: a histogram on the device selects the few residuals that the host downloads. */
#include "workloads/calibration/median.h"
#include "workloads/calibration/resident/resident.h"

enum { BLOCK_THREADS = 1024, ROWS_PER_THREAD = 4 };

static void launch_over_residuals(cal_resident_state *self, const char *kernel, cal_median_job job,
                                  const int32_t *samples, size_t count) {
    for (size_t first = 0; first < count; first += CAL_MAX_BATCH_SIZE) {
        pb_launch_config launch = {.blocks = 1, .threads = BLOCK_THREADS};
        for (; launch.batch < CAL_MAX_BATCH_SIZE && first + launch.batch < count; launch.batch++) {
            const cal_resident_sample *sample =
                cal_get_resident_sample(self, samples[first + launch.batch]);
            job.abs_residuals[launch.batch] = sample->abs_residuals;
            job.counts[launch.batch] = sample->target_count;
            unsigned blocks =
                (unsigned)cal_count_blocks(sample->target_count, BLOCK_THREADS * ROWS_PER_THREAD);
            launch.blocks = blocks > launch.blocks ? blocks : launch.blocks;
            launch.rows += sample->target_count;
        }
        pb_gpu_launch(self->gpu, kernel, launch, &job);
    }
}

bool cal_resident_compute_median(void *state, const int32_t *samples, size_t count, double *median,
                                 pb_error *error) {
    cal_resident_state *self = state;
    cal_median_job job = {.histogram = self->histogram, .collected = self->device_candidates};
    cal_histogram histogram;
    pb_gpu_clear(self->gpu, job.histogram, sizeof histogram);
    launch_over_residuals(self, "resident_histogram", job, samples, count);
    pb_gpu_download(self->gpu, &histogram, job.histogram, sizeof histogram);
    cal_median_bins bins = cal_find_median_bins(histogram.counts);
    double *candidates =
        pb_reserve_buffer(&self->host_candidates, bins.candidate_count, sizeof *candidates);
    if (!candidates)
        return pb_fail_out_of_memory(error);
    job.low_bin = bins.low_bin;
    job.high_bin = bins.high_bin;
    if (bins.candidate_count)
        launch_over_residuals(self, "resident_collect", job, samples, count);
    pb_gpu_download(self->gpu, candidates, job.collected,
                    bins.candidate_count * sizeof *candidates);
    *median = cal_select_median(bins, candidates);
    return pb_gpu_check(self->gpu, error);
}
