#include "workloads/calibration/input/benchmark.h"

#include "workloads/calibration/input/noise.h"
#include "workloads/calibration/rigid.h"

enum { SAMPLES_PER_CENTER = 2, JACKKNIFE_GROUPS = 4 };

constexpr double TARGET_NOISE = 0.01; /* m: standard deviation of each coordinate */

static const cal_rigid initial = {{{1, 0, 0, 0.08}, {0, 1, 0, -0.07}, {0, 0, 1, 0.05}}};

static const cal_scan *get_window(const cal_drive *drive, const cal_scans *scans,
                                  size_t sample_index) {
    return &scans->items[drive->window_starts[sample_index / SAMPLES_PER_CENTER]];
}

static cal_rigid compute_sample_pose(size_t sample_index) {
    return cal_rigid_from_rotation_vector(
        cal_scale(cal_vector(0.01, -0.02, 0.03), (double)sample_index),
        cal_scale(cal_vector(0.4, 0.2, 0.1), (double)sample_index));
}

/* All targets draw from one noise stream, so this cannot be parallelized. */
static void fill_targets(cal_prepared *prepared, const cal_drive *drive, const cal_scans *scans) {
    cal_random random = cal_create_published_generator();
    for (size_t i = 0; i < prepared->problem.sample_count; i += SAMPLES_PER_CENTER) {
        const cal_view scan = get_window(drive, scans, i)[drive->half_window].points;
        cal_sample_arrays *first = &prepared->arrays[i];
        cal_vec *points = first->target.data;
        for (size_t row = 0; row < scan.rows; row++) {
            points[row].x =
                cal_view_get_element(&scan, row, 0) + TARGET_NOISE * cal_draw_normal(&random);
            points[row].y =
                cal_view_get_element(&scan, row, 1) + TARGET_NOISE * cal_draw_normal(&random);
            points[row].z =
                cal_view_get_element(&scan, row, 2) + TARGET_NOISE * cal_draw_normal(&random);
        }
        first->target_digest = cal_hash_points(&prepared->samples[i].target);
        for (cal_sample_arrays *copy = first + 1; copy < first + SAMPLES_PER_CENTER; copy++) {
            memcpy(copy->target.data, points, scan.rows * sizeof *points);
            copy->target_digest = first->target_digest;
        }
    }
}

static void fill_map(cal_prepared *prepared, const cal_scan *window, long window_size,
                     size_t sample_index) {
    cal_rigid pose = compute_sample_pose(sample_index);
    cal_vec *next = prepared->arrays[sample_index].map.data;
    for (long i = 0; i < window_size; i++)
        next = cal_transform_scan(window[i].points, &pose, next);
    prepared->arrays[sample_index].map_digest =
        cal_hash_points(&prepared->samples[sample_index].map);
}

bool cal_prepare_benchmark_problem(cal_prepared *prepared, const cal_drive *drive,
                                   const cal_scans *scans, pb_error *error) {
    size_t sample_count = SAMPLES_PER_CENTER * drive->center_count;
    long window_size = 2 * drive->half_window + 1;
    cal_prepared_init(prepared, sample_count, &initial);
    prepared->problem.groups = JACKKNIFE_GROUPS;
    for (size_t i = 0; i < sample_count; i++) {
        const cal_scan *window = get_window(drive, scans, i);
        const cal_scan *center = &window[drive->half_window];
        size_t map_rows = 0;
        for (long k = 0; k < window_size; k++)
            map_rows += window[k].points.rows;
        cal_rigid pose = compute_sample_pose(i);
        if (!cal_prepared_allocate_sample(prepared, i, &pose, center->points.rows, map_rows, error))
            return pb_add_error_context(error, "the window around %s", center->path);
    }
#pragma omp parallel for schedule(dynamic)
    for (size_t task = 0; task <= sample_count; task++) {
        if (task == 0)
            fill_targets(prepared, drive, scans);
        else
            fill_map(prepared, get_window(drive, scans, task - 1), window_size, task - 1);
    }
    return true;
}
