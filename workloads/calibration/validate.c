#include "workloads/calibration/validate.h"

#include "harness/base/select.h"
#include "harness/base/text.h"
#include "workloads/calibration/backend.h"
#include "workloads/calibration/host/cloud.h"
#include "workloads/calibration/rigid.h"
#include "workloads/calibration/trajectory.h"

#include <stdlib.h>

/* m: the median range of a LiDAR's returns is below this, and so is the distance between the two
 * LiDARs. Larger values indicate millimetres or a wrong frame. */
constexpr double MAX_PLAUSIBLE_RANGE = 200.0;
constexpr double MAX_CLOCK_UNCERTAINTY = 2.0; /* s */

/* The index cannot separate the points of one cell, so searching them takes quadratic time. */
constexpr int MAX_CELL_POINTS = 10000;
/* A subsample needs this many further distinct points in a cell to estimate the cell's size. */
constexpr size_t MIN_COLLISIONS = 4;

static bool check_size(const cal_view *cloud, size_t min_rows, pb_error *error) {
    if (cloud->rows < min_rows || cloud->rows > CAL_POINT_LIMIT)
        return pb_fail_invalid_input(error, "it has %zu points, and needs %zu to %d", cloud->rows,
                                     min_rows, CAL_POINT_LIMIT);
    if (cloud->rows && !cloud->data)
        return pb_fail_invalid_input(error, "it has %zu points, but its data is NULL", cloud->rows);
    return true;
}

static bool check_target_range(const cal_view *target, pb_error *error) {
    double median = cal_estimate_median_range(target);
    if (median <= MAX_PLAUSIBLE_RANGE)
        return true;
    return pb_fail_invalid_input(error,
                                 "its median range is %.0f m; it must be in metres, "
                                 "not millimetres, and in its own LiDAR's frame",
                                 median);
}

static bool check_map_range(const cal_view *map, cal_vec sensor_position, pb_error *error) {
    if (map->type == CAL_FLOAT32 && !cal_check_float32_precision(map, error))
        return false;
    for (size_t row = 0; row < map->rows; row++)
        if (!(cal_squared_distance(cal_view_get_point(map, row), sensor_position) >
              MAX_PLAUSIBLE_RANGE * MAX_PLAUSIBLE_RANGE))
            return true;
    return pb_fail_invalid_input(
        error,
        "no point is within %g m of the sample's pose; both must be in metres, not "
        "millimetres, and in one frame",
        MAX_PLAUSIBLE_RANGE);
}

/* Estimates the size of each cell from a subsample. Repeats of one point do not count, because the
 * index leaves them out of its searches. */
static bool check_point_density(const cal_view *map, pb_error *error) {
    if (map->rows <= MAX_CELL_POINTS)
        return true;
    cal_grid grid = cal_choose_grid(map);
    cal_vec points[CAL_SUBSAMPLE_SIZE];
    uint64_t keys[CAL_SUBSAMPLE_SIZE];
    cal_view_subsample_points(map, points);
    for (int32_t i = 0; i < CAL_SUBSAMPLE_SIZE; i++)
        keys[i] = cal_compute_morton_key(&grid, points[i], i);
    qsort(keys, CAL_SUBSAMPLE_SIZE, sizeof *keys, pb_compare_int64);
    for (size_t i = 1, collision_count = 0; i < CAL_SUBSAMPLE_SIZE; i++) {
        cal_vec point = points[keys[i] & grid.row_mask];
        bool same_cell = (keys[i] ^ keys[i - 1]) <= grid.row_mask;
        collision_count =
            same_cell
                ? collision_count + !cal_points_equal(point, points[keys[i - 1] & grid.row_mask])
                : 0;
        if (collision_count >= MIN_COLLISIONS &&
            collision_count * map->rows / CAL_SUBSAMPLE_SIZE > MAX_CELL_POINTS)
            return pb_fail_invalid_input(
                error,
                "over %d of its points are in the index cell at (%.3f, %.3f, %.3f), too dense "
                "for its extent; remove or downsample them",
                MAX_CELL_POINTS, point.x, point.y, point.z);
    }
    return true;
}

bool cal_check_point_density(const cal_problem *problem, pb_error *error) {
    for (size_t i = 0; i < problem->sample_count; i++)
        if (!check_point_density(&problem->samples[i].map, error))
            return pb_add_error_context(error, "sample %zu: map", i);
    return true;
}

static bool find_pose(const cal_problem *problem, size_t sample, cal_rigid *pose, pb_error *error) {
    if (problem->trajectory.data) {
        if (!problem->times)
            return pb_fail_invalid_input(
                error, "with a trajectory, it needs a time, but cal_problem.times is NULL");
        return cal_find_trajectory_pose(&problem->trajectory, problem->times[sample], pose, error);
    }
    /* The other pose is only validated here: the sample's own pose overwrites it. */
    if (problem->other_poses && !cal_view_read_rigid(&problem->other_poses[sample], pose, error))
        return pb_add_error_context(error, "other pose");
    if (!cal_view_read_rigid(&problem->samples[sample].pose, pose, error))
        return pb_add_error_context(error, "pose");
    return true;
}

static bool check_clouds(const cal_sample *sample, const cal_rigid *pose, pb_error *error) {
    if (!check_size(&sample->target, 0, error) || !check_target_range(&sample->target, error))
        return pb_add_error_context(error, "target");
    if (!check_size(&sample->map, CAL_NEIGHBOUR_COUNT, error) ||
        !check_map_range(&sample->map, cal_get_rigid_column(pose, 3), error))
        return pb_add_error_context(error, "map");
    return true;
}

/* Reads an optional transform between the two LiDARs. An absent one gives the identity. */
static bool read_extrinsic(const cal_view *view, cal_rigid *rigid, pb_error *error) {
    *rigid = CAL_IDENTITY;
    if (view->data && !cal_view_read_rigid(view, rigid, error))
        return false;
    double distance = cal_length(cal_get_rigid_column(rigid, 3));
    if (distance <= MAX_PLAUSIBLE_RANGE)
        return true;
    return pb_fail_invalid_input(
        error, "it puts the LiDARs %.0f m apart; it must be in metres, not millimetres", distance);
}

static bool check_contents(const cal_problem *problem, cal_transforms *transforms,
                           pb_error *error) {
    if (problem->trajectory.data && !cal_check_trajectory(&problem->trajectory, error))
        return pb_add_error_context(error, "trajectory");
    for (size_t i = 0; i < problem->sample_count; i++)
        if (!find_pose(problem, i, &transforms->poses[i], error) ||
            !check_clouds(&problem->samples[i], &transforms->poses[i], error))
            return pb_add_error_context(error, "sample %zu", i);
    if (!read_extrinsic(&problem->initial, &transforms->initial, error))
        return pb_add_error_context(error, "initial transform");
    if (!read_extrinsic(&problem->check, &transforms->check, error))
        return pb_add_error_context(error, "transform to check");
    return true;
}

static bool check_limits(const cal_problem *problem, pb_error *error) {
    if (problem->sample_count > CAL_MAX_SAMPLES)
        return pb_fail_invalid_input(error, "there are %zu samples; the limit is %d",
                                     problem->sample_count, CAL_MAX_SAMPLES);
    if (problem->groups < 0 || problem->groups > CAL_MAX_GROUPS)
        return pb_fail_invalid_input(error, "the jackknife takes 0 to %d groups, not %d",
                                     CAL_MAX_GROUPS, problem->groups);
    if (!(problem->clock_uncertainty >= 0 && problem->clock_uncertainty <= MAX_CLOCK_UNCERTAINTY))
        return pb_fail_invalid_input(error, "clock_uncertainty is in seconds, from 0 to %g, not %g",
                                     MAX_CLOCK_UNCERTAINTY, problem->clock_uncertainty);
    if (problem->sample_count && !problem->samples)
        return pb_fail_invalid_input(error, "sample_count is %zu, but samples is NULL",
                                     problem->sample_count);
    return true;
}

cal_transforms *cal_validate_problem(const cal_problem *problem, pb_error *error) {
    if (!check_limits(problem, error))
        return nullptr;
    cal_transforms *transforms =
        pb_allocate_zeroed(1, sizeof *transforms + problem->sample_count * sizeof(cal_rigid));
    if (check_contents(problem, transforms, error))
        return transforms;
    free(transforms);
    return nullptr;
}

bool cal_check_points(const cal_sample *samples, size_t count, pb_error *error) {
    for (size_t i = 0; i < count; i++) {
        if (!cal_view_check_points(&samples[i].target, error))
            return pb_add_error_context(error, "sample %zu: target", i);
        if (!cal_view_check_points(&samples[i].map, error))
            return pb_add_error_context(error, "sample %zu: map", i);
    }
    return true;
}
