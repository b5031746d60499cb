/* The `reference` variant: one thread, one row at a time, and a full search in every pass. */
#include "harness/base/text.h"
#include "kernels/calibration/search.h"
#include "workloads/calibration/host/store.h"

#include <stdlib.h>

static void *create_state([[maybe_unused]] int thread_count, [[maybe_unused]] pb_gpu *gpu) {
    return pb_allocate_zeroed(1, sizeof(cal_store));
}

static bool load_samples(void *store, const cal_sample *samples,
                         [[maybe_unused]] const int32_t *order, size_t count, pb_error *error) {
    return cal_store_load(store, samples, count, CAL_INDEX_MAPS, 1, error);
}

/* Computes the normal of a map point at its first match, and counts that in `sums`. */
static const cal_normal *get_normal(cal_stored_sample *sample, int32_t point_index,
                                    cal_sums *sums) {
    cal_normal *normal = (cal_normal *)sample->normals.data + point_index;
    if (!normal->matched) {
        *normal = cal_estimate_normal(&sample->map.index, point_index);
        normal->matched = true;
        sums->at[CAL_SUM_NEW_NORMALS]++;
    }
    return normal;
}

/* Adds one target point to `sums`. Returns the magnitude of its residual, or CAL_NO_RESIDUAL. */
static double add_row(cal_stored_sample *sample, const cal_pass *pass, cal_vec target,
                      cal_sums *sums) {
    const cal_index *map = &sample->map.index;
    cal_vec query = cal_transform(&pass->to_map, target);
    int32_t point_index = cal_find_match(map, query);
    if (point_index == CAL_NO_POINT)
        return CAL_NO_RESIDUAL;
    const cal_normal *normal = get_normal(sample, point_index, sums);
    if (!normal->planar)
        return CAL_NO_RESIDUAL;
    double residual =
        cal_compute_residual(normal->direction, query, map->points[point_index].position);
    sums->at[CAL_SUM_ROWS]++;
    cal_add_row(sums->at, 1, pass, target, normal->direction, residual);
    return fabs(residual);
}

static bool run_passes(void *store, const cal_pass *passes, size_t count, cal_sums *sums,
                       [[maybe_unused]] pb_error *error) {
    for (size_t i = 0; i < count; i++) {
        cal_stored_sample *sample = &((cal_store *)store)->samples[passes[i].sample];
        const cal_index *target = &sample->target.index;
        double *abs_residuals = sample->abs_residuals.data;
        sums[i] = (cal_sums){{0}};
        for (int32_t row = 0; row < target->count; row++) {
            double magnitude = add_row(sample, &passes[i], target->points[row].position, &sums[i]);
            if (passes[i].output_flags & CAL_OUTPUT_RESIDUALS)
                abs_residuals[row] = magnitude;
        }
    }
    return true;
}

static void destroy_state(void *store) {
    cal_store_free(store);
    free(store);
}

const cal_backend cal_reference = {
    .name = "reference",
    .create = create_state,
    .load = load_samples,
    .run = run_passes,
    .compute_median = cal_store_compute_median,
    .destroy = destroy_state,
};
