#include "workloads/calibration/view.h"

#include "harness/base/select.h"
#include "workloads/calibration/rigid.h"

/* The errors that rounding the entries to two decimals can cause. */
constexpr double MAX_ORTHONORMALITY_ERROR = 0.018;
constexpr double MAX_QUATERNION_LENGTH_ERROR = 0.01;
/* A rotation this close to orthonormal is left as it is. */
constexpr double NEGLIGIBLE_ERROR = 1e-14;
/* m: beyond this distance, consecutive float32 values are 4 mm or more apart. */
constexpr double MAX_FLOAT32_DISTANCE = 32768.0;

cal_view cal_view_from_points(const cal_vec *points, size_t row_count) {
    return cal_packed(points, CAL_FLOAT64, row_count, 3);
}

cal_view cal_view_from_matrix(const double matrix[4][4]) {
    return cal_packed(matrix, CAL_FLOAT64, 4, 4);
}

enum { HASH_BITS = 11 };

void cal_view_subsample_points(const cal_view *view, cal_vec points[CAL_SUBSAMPLE_SIZE]) {
    for (uint32_t i = 0; i < CAL_SUBSAMPLE_SIZE; i++) {
        cal_vec point =
            cal_view_get_point(view, cal_get_subsample_row(i, CAL_SUBSAMPLE_SIZE, view->rows));
        points[i] = cal_is_in_range(point) ? point : cal_vector(0, 0, 0);
    }
}

size_t cal_remove_duplicate_points(cal_vec *points, size_t count) {
    /* Only a point whose hash has been seen needs a linear search, and few distinct points do. */
    bool seen[1 << HASH_BITS] = {0};
    size_t distinct_count = 0;
    for (size_t i = 0; i < count; i++) {
        double sum = points[i].x + points[i].y + points[i].z + 1;
        uint64_t bits;
        memcpy(&bits, &sum, sizeof bits);
        size_t hash = bits * 0x9e3779b97f4a7c15U >> (64 - HASH_BITS);
        size_t slot = seen[hash] ? 0 : distinct_count;
        seen[hash] = true;
        while (slot < distinct_count && !cal_points_equal(points[slot], points[i]))
            slot++;
        points[slot] = points[i];
        distinct_count += slot == distinct_count;
    }
    return distinct_count;
}

double cal_estimate_median_range(const cal_view *view) {
    cal_vec points[CAL_SUBSAMPLE_SIZE] = {{0}};
    double ranges[CAL_SUBSAMPLE_SIZE];
    if (view->rows)
        cal_view_subsample_points(view, points);
    size_t count = 0;
    for (size_t i = 0, distinct_count = cal_remove_duplicate_points(points, CAL_SUBSAMPLE_SIZE);
         i < distinct_count; i++)
        count += (ranges[count] = cal_length(points[i])) > 0;
    return count ? pb_select_rank(ranges, count, (count - 1) / 2) : 0;
}

bool cal_check_float32_precision(const cal_view *view, pb_error *error) {
    double range = cal_estimate_median_range(view);
    if (range <= MAX_FLOAT32_DISTANCE)
        return true;
    return pb_fail_invalid_input(
        error,
        "at %.0f m from the origin, float32 is too coarse; use float64, or the "
        "LiDAR's own frame, and metres, not millimetres",
        range);
}

void cal_view_copy_points(const cal_view *view, size_t first, size_t count, cal_vec *points) {
    if (count && view->type == CAL_FLOAT64 && view->row_stride == sizeof *points &&
        view->column_stride == sizeof(double)) {
        memcpy(points, (const char *)view->data + first * sizeof *points, count * sizeof *points);
        return;
    }
    for (size_t i = 0; i < count; i++)
        points[i] = cal_view_get_point(view, first + i);
}

bool cal_view_check_points(const cal_view *view, pb_error *error) {
    for (size_t row = 0; row < view->rows; row++) {
        cal_vec point = cal_view_get_point(view, row);
        if (!cal_is_in_range(point))
            return pb_fail_invalid_input(
                error, "row %zu is (%g, %g, %g); coordinates must be finite and within %g m", row,
                point.x, point.y, point.z, CAL_COORDINATE_LIMIT);
    }
    return true;
}

/* Returns the largest magnitude in R R^T - I, or infinity if R has a NaN. */
static double compute_orthonormality_error(const cal_rigid *rigid) {
    double largest = 0;
    for (int i = 0; i < 3; i++)
        for (int j = i; j < 3; j++) {
            double entry =
                fabs(cal_dot(cal_get_rigid_row(rigid, i), cal_get_rigid_row(rigid, j)) - (i == j));
            largest = isnan(entry) ? INFINITY : fmax(largest, entry);
        }
    return largest;
}

/* Newton's iteration for the polar factor, R <- (3 R - R R^T R) / 2, which squares the error. */
static void orthonormalize_rotation(cal_rigid *rigid) {
    for (int step = 0; step < 6 && compute_orthonormality_error(rigid) > NEGLIGIBLE_ERROR; step++) {
        cal_rigid previous = *rigid;
        for (int row = 0; row < 3; row++) {
            cal_vec cubed = cal_rotate_inverse(
                &previous, cal_rotate(&previous, cal_get_rigid_row(&previous, row)));
            cal_vec refined = cal_scale(
                cal_subtract(cal_scale(cal_get_rigid_row(&previous, row), 3), cubed), 0.5);
            memcpy(rigid->m[row], &refined, sizeof refined);
        }
    }
}

bool cal_view_read_rigid(const cal_view *view, cal_rigid *rigid, pb_error *error) {
    if (!view->data)
        return pb_fail_invalid_input(error, "it is not a 4x4 matrix: its data is NULL");
    if (view->rows != 4)
        return pb_fail_invalid_input(error, "it is not a 4x4 matrix: it has %zu rows", view->rows);
    for (int column = 0; column < 4; column++) {
        if (cal_view_get_element(view, 3, column) != (column == 3))
            return pb_fail_invalid_input(error, "its last row is not 0 0 0 1; is it transposed?");
        for (size_t row = 0; row < 3; row++)
            rigid->m[row][column] = cal_view_get_element(view, row, column);
    }
    cal_vec translation = cal_get_rigid_column(rigid, 3);
    if (!cal_is_in_range(translation))
        return pb_fail_invalid_input(
            error, "its translation must be finite and within %g m, not (%g, %g, %g)",
            CAL_COORDINATE_LIMIT, translation.x, translation.y, translation.z);
    if (view->type == CAL_FLOAT32 && cal_length(translation) > MAX_FLOAT32_DISTANCE)
        return pb_fail_invalid_input(
            error, "its translation of %.0f m is too large for float32; use float64",
            cal_length(translation));
    if (compute_orthonormality_error(rigid) > MAX_ORTHONORMALITY_ERROR)
        return pb_fail_invalid_input(
            error,
            "its upper left 3x3 is not a rotation: it is %.2g from orthonormal, and %g is allowed",
            compute_orthonormality_error(rigid), MAX_ORTHONORMALITY_ERROR);
    if (cal_dot(cal_cross(cal_get_rigid_row(rigid, 0), cal_get_rigid_row(rigid, 1)),
                cal_get_rigid_row(rigid, 2)) < 0)
        return pb_fail_invalid_input(error,
                                     "its upper left 3x3 is not a rotation, but a reflection");
    orthonormalize_rotation(rigid);
    return true;
}

bool cal_rigid_from_rounded_quaternion(double w, cal_vec v, cal_vec translation, cal_rigid *rigid,
                                       pb_error *error) {
    double length = hypot(w, cal_length(v));
    if (!(fabs(length - 1) <= MAX_QUATERNION_LENGTH_ERROR))
        return pb_fail_invalid_input(error, "its quaternion has length %g, not 1", length);
    *rigid = cal_rigid_from_quaternion(w / length, cal_scale(v, 1 / length), translation);
    return true;
}
