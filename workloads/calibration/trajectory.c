#include "workloads/calibration/trajectory.h"

#include "workloads/calibration/rigid.h"

/* s: a time this close to a row is accepted, even outside the trajectory or in a long gap. */
constexpr double TIME_TOLERANCE = 0.1;
/* s: the longest interval between rows that is interpolated. */
constexpr double MAX_GAP = 2.0;

/* Recorders repeat a timestamp when they round it, or republish a pose. Two poses with one
 * timestamp are accepted if they differ by at most these limits. */
constexpr double MAX_REPEAT_METRES = 0.05;
constexpr double MAX_REPEAT_DEGREES = 1;

static double get_time(const cal_view *trajectory, size_t row) {
    return cal_view_get_element(trajectory, row, 0);
}

static bool read_pose(const cal_view *trajectory, size_t row, cal_rigid *pose, pb_error *error) {
    double values[CAL_TRAJECTORY_COLUMNS];
    for (int i = 0; i < CAL_TRAJECTORY_COLUMNS; i++)
        values[i] = cal_view_get_element(trajectory, row, i);
    cal_vec position = cal_vector(values[1], values[2], values[3]);
    if (!cal_rigid_from_rounded_quaternion(values[7], cal_vector(values[4], values[5], values[6]),
                                           position, pose, error))
        return false;
    if (!isfinite(values[0]) || !cal_is_in_range(position))
        return pb_fail_invalid_input(
            error,
            "its time is %g and its position (%g, %g, %g); both must be finite, "
            "and the position within %g m",
            values[0], position.x, position.y, position.z, CAL_COORDINATE_LIMIT);
    return true;
}

static bool are_poses_close(const cal_rigid *first, const cal_rigid *second) {
    return cal_compute_distance_between(first, second) <= MAX_REPEAT_METRES &&
           cal_compute_angle_between(first, second) <= MAX_REPEAT_DEGREES * CAL_DEGREE;
}

bool cal_check_trajectory(const cal_view *trajectory, pb_error *error) {
    if (trajectory->rows < 2)
        return pb_fail_invalid_input(error, "it needs at least two poses, and has %zu",
                                     trajectory->rows);
    if (trajectory->type != CAL_FLOAT64)
        return pb_fail_invalid_input(error, "its type must be CAL_FLOAT64");
    cal_rigid previous = CAL_IDENTITY, pose;
    for (size_t row = 0; row < trajectory->rows; row++) {
        if (!read_pose(trajectory, row, &pose, error))
            return pb_add_error_context(error, "pose %zu", row + 1);
        double interval =
            row ? get_time(trajectory, row) - get_time(trajectory, row - 1) : INFINITY;
        if (interval < 0)
            return pb_fail_invalid_input(
                error, "pose %zu is earlier than the one before it, by %g s", row + 1, -interval);
        if (interval == 0 && !are_poses_close(&previous, &pose))
            return pb_fail_invalid_input(
                error,
                "poses %zu and %zu have the same time, but are over %g m or %g degree "
                "apart; write the times with more digits",
                row, row + 1, MAX_REPEAT_METRES, MAX_REPEAT_DEGREES);
        previous = pose;
    }
    if (get_time(trajectory, 0) == get_time(trajectory, trajectory->rows - 1))
        return pb_fail_invalid_input(error, "all of its poses have the same time");
    return true;
}

/* Returns the first of the two adjacent rows whose interval contains `time`, or is nearest to it.
 * The times of the two rows differ. */
static size_t find_interval(const cal_view *trajectory, double time) {
    double last_time = get_time(trajectory, trajectory->rows - 1);
    time = fmin(fmax(time, get_time(trajectory, 0)), nextafter(last_time, -INFINITY));
    size_t row = 0;
    for (size_t length = trajectory->rows - 1; length > 1; length -= length / 2)
        row += get_time(trajectory, row + length / 2) <= time ? length / 2 : 0;
    return row;
}

cal_rigid cal_interpolate_pose(const cal_view *trajectory, double time) {
    size_t row = find_interval(trajectory, time);
    cal_rigid before = CAL_IDENTITY, after = CAL_IDENTITY;
    pb_error unused; /* cal_check_trajectory has accepted every row */
    read_pose(trajectory, row, &before, &unused);
    read_pose(trajectory, row + 1, &after, &unused);
    double start = get_time(trajectory, row);
    double fraction = (time - start) / (get_time(trajectory, row + 1) - start), step[6];
    cal_compute_step_between(&before, &after, fraction, step);
    cal_rigid change = cal_rigid_from_step(step);
    return cal_compose_rigid(&before, &change);
}

bool cal_find_trajectory_pose(const cal_view *trajectory, double time, cal_rigid *pose,
                              pb_error *error) {
    double first = get_time(trajectory, 0), last = get_time(trajectory, trajectory->rows - 1);
    if (!(time >= first - TIME_TOLERANCE && time <= last + TIME_TOLERANCE))
        return pb_fail_invalid_input(
            error,
            "its time, %.3f, is outside the trajectory's %.3f to %.3f; both must be "
            "in seconds, on one clock",
            time, first, last);
    size_t row = find_interval(trajectory, time);
    double before = get_time(trajectory, row), after = get_time(trajectory, row + 1);
    if (after - before > MAX_GAP && fmin(time - before, after - time) > TIME_TOLERANCE)
        return pb_fail_invalid_input(
            error,
            "its time, %.3f, is in a gap of %.1f s in the trajectory; leave the scan "
            "out, or give times in seconds",
            time, after - before);
    *pose = cal_interpolate_pose(trajectory, time);
    return true;
}
