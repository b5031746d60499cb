/* Reads and validates a caller's array of points or 4x4 matrix through a cal_view. Every failure is
 * PB_INVALID_INPUT, with a message to which the caller adds the name of the array. */
#ifndef CAL_VIEW_H
#define CAL_VIEW_H

#include "harness/base/error.h"
#include "kernels/calibration/geometry.h"
#include "workloads/calibration/library/paircal.h"

#include <string.h>

/* Returns one element, which may be unaligned. There is no bounds check. */
static inline double cal_view_get_element(const cal_view *view, size_t row, int column) {
    const char *address =
        (const char *)view->data + (ptrdiff_t)row * view->row_stride + column * view->column_stride;
    if (view->type == CAL_FLOAT32) {
        float value32;
        memcpy(&value32, address, sizeof value32);
        return value32;
    }
    double value64;
    memcpy(&value64, address, sizeof value64);
    return value64;
}

/* Returns the first three columns of `row`. */
static inline cal_vec cal_view_get_point(const cal_view *view, size_t row) {
    return cal_vector(cal_view_get_element(view, row, 0), cal_view_get_element(view, row, 1),
                      cal_view_get_element(view, row, 2));
}

/* These return a view that borrows the array. */
cal_view cal_view_from_points(const cal_vec *points, size_t row_count);
cal_view cal_view_from_matrix(const double matrix[4][4]);

/* Returns row number `index` of a stratified subsample of `count` out of `row_count` rows. A
 * deterministic jitter keeps it from aliasing with a periodic scan pattern. */
static inline size_t cal_get_subsample_row(size_t index, size_t count, size_t row_count) {
    double jitter = (uint32_t)(index * 2654435769U) * 0x1p-32;
    return (size_t)(((double)index + jitter) / (double)count * (double)row_count);
}

enum { CAL_SUBSAMPLE_SIZE = 128 };
/* Fills `points` with a stratified subsample of `view`, which must not be empty, in row order. A
 * point that is out of range becomes the origin. */
void cal_view_subsample_points(const cal_view *view, cal_vec points[CAL_SUBSAMPLE_SIZE]);

/* Removes repeated points from a subsample in place, keeping the order. Returns the new count. */
size_t cal_remove_duplicate_points(cal_vec *points, size_t count);

/* Returns the median distance from the origin of the distinct points of a subsample, ignoring the
 * origin itself. Returns 0 if there is no other point. */
double cal_estimate_median_range(const cal_view *view);
/* For points that are or were float32: fails if they are so far from the origin that the rounding
 * error is millimetres. */
bool cal_check_float32_precision(const cal_view *view, pb_error *error);

/* Copies `count` points, starting at row `first`, into `points`. It does not check them. */
void cal_view_copy_points(const cal_view *view, size_t first, size_t count, cal_vec *points);
/* Fails at the first point that is not finite or is out of range. */
bool cal_view_check_points(const cal_view *view, pb_error *error);
/* Reads a 4x4 matrix into `rigid`, and fails unless it is a rotation and a translation. A rotation
 * with rounded entries becomes the nearest orthonormal matrix. */
bool cal_view_read_rigid(const cal_view *view, cal_rigid *rigid, pb_error *error);
/* Sets `rigid` from `translation` and the normalized quaternion with scalar part `w` and vector
 * part `v`. Fails if its length differs from 1 by more than rounding explains. */
bool cal_rigid_from_rounded_quaternion(double w, cal_vec v, cal_vec translation, cal_rigid *rigid,
                                       pb_error *error);

#endif
