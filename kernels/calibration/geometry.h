/* Points and rigid transforms, in metres. The last bit of a distance can decide a tie between
 * neighbours, so the order of every sum here is part of the workload's definition. */
#ifndef CAL_GEOMETRY_H
#define CAL_GEOMETRY_H

#include "kernels/calibration/portable.h"

/* m: keeps every squared distance finite in single precision. */
#define CAL_COORDINATE_LIMIT 1e9

typedef struct {
    double x, y, z;
} cal_vec;

/* The top three rows of a 4x4 matrix. */
typedef struct {
    double m[3][4];
} cal_rigid;

PB_FN cal_vec cal_vector(double x, double y, double z) {
    cal_vec v = {x, y, z};
    return v;
}

/* Returns false if a coordinate exceeds CAL_COORDINATE_LIMIT or is NaN. */
PB_FN bool cal_is_in_range(cal_vec p) {
    return fabs(p.x) <= CAL_COORDINATE_LIMIT && fabs(p.y) <= CAL_COORDINATE_LIMIT &&
           fabs(p.z) <= CAL_COORDINATE_LIMIT;
}

PB_FN bool cal_points_equal(cal_vec a, cal_vec b) {
    return a.x == b.x && a.y == b.y && a.z == b.z;
}

PB_FN cal_vec cal_add(cal_vec a, cal_vec b) {
    return cal_vector(a.x + b.x, a.y + b.y, a.z + b.z);
}

PB_FN cal_vec cal_subtract(cal_vec a, cal_vec b) {
    return cal_vector(a.x - b.x, a.y - b.y, a.z - b.z);
}

PB_FN cal_vec cal_scale(cal_vec a, double factor) {
    return cal_vector(a.x * factor, a.y * factor, a.z * factor);
}

PB_FN double cal_dot(cal_vec a, cal_vec b) {
    return (a.x * b.x + a.y * b.y) + a.z * b.z;
}

PB_FN cal_vec cal_cross(cal_vec a, cal_vec b) {
    return cal_vector(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x);
}

PB_FN double cal_length(cal_vec a) {
    return sqrt(cal_dot(a, a));
}

PB_FN double cal_squared_distance(cal_vec a, cal_vec b) {
    cal_vec difference = cal_subtract(a, b);
    return cal_dot(difference, difference);
}

PB_FN cal_vec cal_get_rigid_row(const cal_rigid *transform, int row) {
    return cal_vector(transform->m[row][0], transform->m[row][1], transform->m[row][2]);
}

/* Column 3 is the translation. */
PB_FN cal_vec cal_get_rigid_column(const cal_rigid *transform, int column) {
    return cal_vector(transform->m[0][column], transform->m[1][column], transform->m[2][column]);
}

PB_FN cal_vec cal_rotate(const cal_rigid *transform, cal_vec p) {
    return cal_vector(cal_dot(cal_get_rigid_row(transform, 0), p),
                      cal_dot(cal_get_rigid_row(transform, 1), p),
                      cal_dot(cal_get_rigid_row(transform, 2), p));
}

PB_FN cal_vec cal_rotate_inverse(const cal_rigid *transform, cal_vec p) {
    return cal_vector(cal_dot(cal_get_rigid_column(transform, 0), p),
                      cal_dot(cal_get_rigid_column(transform, 1), p),
                      cal_dot(cal_get_rigid_column(transform, 2), p));
}

PB_FN cal_vec cal_transform(const cal_rigid *transform, cal_vec p) {
    return cal_add(cal_rotate(transform, p), cal_get_rigid_column(transform, 3));
}

#endif
