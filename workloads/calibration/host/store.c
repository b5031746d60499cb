#include "workloads/calibration/host/store.h"

#include "harness/base/text.h"
#include "workloads/calibration/median.h"

#include <stdlib.h>

static bool copy_cloud(cal_cloud *cloud, const cal_view *view) {
    cal_point *points = pb_reserve_buffer(&cloud->points, view->rows, sizeof *points);
    cloud->index = (cal_index){.points = points, .count = (int32_t)view->rows};
    bool ok = points != nullptr;
    for (size_t row = 0; ok && row < view->rows; row++) {
        points[row] = (cal_point){cal_view_get_point(view, row), (int32_t)row};
        ok = cal_is_in_range(points[row].position);
    }
    return ok;
}

static bool load_map(cal_stored_sample *stored, const cal_sample *sample, int flags) {
    int32_t leaf_size = flags & CAL_WIDE_LEAVES ? CAL_WIDE_LEAF_SIZE : CAL_LEAF_SIZE;
    if (flags & CAL_INDEX_MAPS)
        return cal_cloud_build_index(&stored->map, &sample->map, leaf_size);
    return copy_cloud(&stored->map, &sample->map);
}

static bool load_target_and_buffers(cal_stored_sample *stored, const cal_sample *sample,
                                    int flags) {
    if (!pb_reserve_buffer(&stored->normals, sample->map.rows, sizeof(cal_normal)) ||
        !pb_reserve_buffer(&stored->abs_residuals, sample->target.rows, sizeof(double)))
        return false;
    memset(stored->normals.data, 0, sample->map.rows * sizeof(cal_normal));
    if (flags & CAL_SORT_TARGETS)
        return cal_cloud_sort(&stored->target, &sample->target);
    return copy_cloud(&stored->target, &sample->target);
}

bool cal_store_load(cal_store *store, const cal_sample *samples, size_t count, int flags,
                    int thread_count, pb_error *error) {
    store->samples =
        pb_extend_array(store->samples, &store->capacity, count, sizeof *store->samples);
    store->thread_count = thread_count;
    bool ok = true;
#pragma omp parallel for num_threads(thread_count) schedule(dynamic) reduction(&& : ok)
    for (size_t task = 0; task < 2 * count; task++) {
        /* The maps take longest, so they are scheduled first. */
        size_t i = task < count ? task : task - count;
        bool loaded = task < count
                          ? load_map(&store->samples[i], &samples[i], flags)
                          : load_target_and_buffers(&store->samples[i], &samples[i], flags);
        ok = ok && loaded;
    }
    if (ok)
        return true;
    /* The cause is either a bad point or a failed allocation. */
    if (!cal_check_points(samples, count, error))
        return false;
    return pb_fail_out_of_memory(error);
}

static cal_median_bins find_median_bins(const cal_store *store, const int32_t *samples,
                                        size_t count) {
    uint32_t counts[1 + CAL_BIN_COUNT] = {0}; /* counts[0] is for rows without a residual */
#pragma omp parallel num_threads(store->thread_count) reduction(+ : counts)
    for (size_t i = 0; i < count; i++) {
        const cal_stored_sample *sample = &store->samples[samples[i]];
        const double *abs_residuals = sample->abs_residuals.data;
#pragma omp for nowait
        for (int32_t row = 0; row < sample->target.index.count; row++)
            counts[1 + cal_get_residual_bin(abs_residuals[row])]++;
    }
    return cal_find_median_bins(counts + 1);
}

bool cal_store_compute_median(void *store, const int32_t *samples, size_t count, double *median,
                              pb_error *error) {
    cal_store *self = store;
    const cal_median_bins bins = find_median_bins(self, samples, count);
    double *candidates =
        pb_reserve_buffer(&self->median_candidates, bins.candidate_count, sizeof *candidates);
    if (!candidates)
        return pb_fail_out_of_memory(error);
    size_t collected_count = 0;
#pragma omp parallel num_threads(self->thread_count)
    for (size_t i = 0; i < count; i++) {
        const cal_stored_sample *sample = &self->samples[samples[i]];
        const double *abs_residuals = sample->abs_residuals.data;
#pragma omp for nowait
        for (int32_t row = 0; row < sample->target.index.count; row++)
            if ((uint32_t)(cal_get_residual_bin(abs_residuals[row]) - bins.low_bin) <=
                (uint32_t)(bins.high_bin - bins.low_bin))
                candidates[__atomic_fetch_add(&collected_count, 1, __ATOMIC_RELAXED)] =
                    abs_residuals[row];
    }
    *median = cal_select_median(bins, candidates);
    return true;
}

void cal_store_free(cal_store *store) {
    for (size_t i = 0; i < store->capacity; i++) {
        cal_cloud_free(&store->samples[i].map);
        cal_cloud_free(&store->samples[i].target);
        free(store->samples[i].normals.data);
        free(store->samples[i].abs_residuals.data);
    }
    free(store->samples);
    free(store->median_candidates.data);
}
