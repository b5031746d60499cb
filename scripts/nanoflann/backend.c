/* A third-party comparison for the `cpu` variant: the same multithreaded evaluation on nanoflann's
 * kd-tree, with the same arithmetic, lazy normals and merged passes. nanoflann breaks ties
 * differently, so its results differ from the variants' in the last digits. */
#include "harness/base/text.h"
#include "kernels/calibration/search.h"
#include "scripts/nanoflann/tree.h"
#include "workloads/calibration/host/store.h"

#include <stdlib.h>

enum { ROWS_PER_TASK = 256 };

typedef struct {
    cal_store store;
    int threads;
    nanoflann_tree **trees;
    size_t tree_count;
    pb_buffer matches;
} backend_state;

static void *create_backend(int threads, [[maybe_unused]] pb_gpu *gpu) {
    backend_state *self = pb_allocate_zeroed(1, sizeof *self);
    self->threads = threads;
    return self;
}

static bool load_samples(void *state, const cal_sample *samples,
                         [[maybe_unused]] const int32_t *order, size_t count, pb_error *error) {
    backend_state *self = state;
    if (!cal_store_load(&self->store, samples, count, 0, self->threads, error))
        return false;
    self->trees = pb_extend_array(self->trees, &self->tree_count, count, sizeof(nanoflann_tree *));
#pragma omp parallel for num_threads(self->threads) schedule(dynamic)
    for (size_t i = 0; i < count; i++) {
        nanoflann_tree_free(self->trees[i]);
        self->trees[i] =
            nanoflann_tree_build(&self->store.samples[i].map.index.points->position.x,
                                 samples[i].map.rows, sizeof(cal_point) / sizeof(double));
    }
    return true;
}

/* Returns the map row nearest to `query` within the gate, or CAL_NO_POINT. The first match of a map
 * row also computes its normal and increments `*new_normal_count`. */
static int32_t match_point(cal_stored_sample *sample, const nanoflann_tree *tree, cal_vec query,
                           double *new_normal_count) {
    cal_nearest nearest;
    uint32_t row;
    if (!nanoflann_tree_search(tree, &query.x, 1, CAL_GATE * CAL_GATE, &row))
        return CAL_NO_POINT;
    cal_normal *cached = (cal_normal *)sample->normals.data + row;
    if (__atomic_load_n(&cached->matched, __ATOMIC_RELAXED) ||
        __atomic_exchange_n(&cached->matched, true, __ATOMIC_RELAXED))
        return (int32_t)row;
    nanoflann_tree_search(tree, &sample->map.index.points[row].position.x, CAL_NEIGHBOUR_COUNT,
                          INFINITY, (uint32_t *)nearest.point_indices);
    cal_normal normal =
        cal_make_normal(cal_fit_neighbourhood_plane(&sample->map.index, nearest.point_indices));
    cached->direction = normal.direction;
    cached->planar = normal.planar;
    ++*new_normal_count;
    return (int32_t)row;
}

static cal_sums run_pass(backend_state *self, const cal_pass *pass, int32_t *matches) {
    cal_stored_sample *sample = &self->store.samples[pass->sample];
    const cal_index *target = &sample->target.index;
    const cal_normal *normals = sample->normals.data;
    double sums[CAL_SUM_COUNT] = {0};
#pragma omp parallel num_threads(self->threads) reduction(+ : sums)
    {
#pragma omp for schedule(dynamic, ROWS_PER_TASK)
        for (int32_t row = 0; row < target->count; row++)
            matches[row] = match_point(sample, self->trees[pass->sample],
                                       cal_transform(&pass->to_map, target->points[row].position),
                                       &sums[CAL_SUM_NEW_NORMALS]);
#pragma omp for
        for (int32_t row = 0; row < target->count; row++) {
            double absolute_residual = CAL_NO_RESIDUAL;
            if (matches[row] != CAL_NO_POINT && normals[matches[row]].planar) {
                cal_vec point = target->points[row].position;
                cal_vec normal = normals[matches[row]].direction;
                double residual =
                    cal_compute_residual(normal, cal_transform(&pass->to_map, point),
                                         sample->map.index.points[matches[row]].position);
                cal_add_row(sums, 1, pass, point, normal, residual);
                sums[CAL_SUM_ROWS]++;
                absolute_residual = fabs(residual);
            }
            if (pass->output_flags & CAL_OUTPUT_RESIDUALS)
                ((double *)sample->abs_residuals.data)[row] = absolute_residual;
        }
    }
    cal_sums total;
    memcpy(total.at, sums, sizeof sums);
    return total;
}

static bool run_passes(void *state, const cal_pass *passes, size_t count, cal_sums *sums,
                       pb_error *error) {
    backend_state *self = state;
    for (size_t i = 0; i < count; i++) {
        size_t rows = (size_t)self->store.samples[passes[i].sample].target.index.count;
        if (!pb_reserve_buffer(&self->matches, rows, sizeof(int32_t)))
            return pb_fail_out_of_memory(error);
        sums[i] = run_pass(self, &passes[i], self->matches.data);
    }
    return true;
}

static void destroy_backend(void *state) {
    backend_state *self = state;
    for (size_t i = 0; i < self->tree_count; i++)
        nanoflann_tree_free(self->trees[i]);
    free(self->trees);
    free(self->matches.data);
    cal_store_free(&self->store);
    free(self);
}

const cal_backend cal_nanoflann = {.name = "nanoflann",
                                   .merges_passes = true,
                                   .create = create_backend,
                                   .load = load_samples,
                                   .run = run_passes,
                                   .compute_median = cal_store_compute_median,
                                   .destroy = destroy_backend};
