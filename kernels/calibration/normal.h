/* Fits a plane to the ten nearest neighbours of a map point.
 *
 * It uses only + - * / and sqrt, which IEEE 754 defines to the bit, so the host and the device
 * agree exactly. It has no branches, so a loop over neighbourhoods vectorises. */
#ifndef CAL_NORMAL_H
#define CAL_NORMAL_H

#include "kernels/calibration/geometry.h"

enum { CAL_NEIGHBOUR_COUNT = 10 };

#define CAL_FLATNESS 0.2     /* largest ratio of smallest to middle eigenvalue in a plane */
#define CAL_MIN_SPREAD 1e-12 /* m^2: a smaller middle eigenvalue means a line or a point */

typedef struct {
    double xx, xy, xz, yy, yz, zz;
} cal_symmetric;

typedef struct {
    double smallest, middle, largest; /* eigenvalues, m^2 */
    cal_vec normal;                   /* unit eigenvector of `smallest` */
} cal_plane;

/* A map point's entry in a normal cache. */
typedef struct PB_ALIGNED {
    cal_vec direction;
    int32_t planar;  /* the result of cal_is_planar */
    int32_t matched; /* whether any pass has matched the point within the gate */
} cal_normal;

PB_FN cal_vec cal_select_vector(bool condition, cal_vec a, cal_vec b) {
    return cal_vector(condition ? a.x : b.x, condition ? a.y : b.y, condition ? a.z : b.z);
}

PB_FN cal_vec cal_multiply_symmetric(cal_symmetric a, cal_vec v) {
    return cal_vector(cal_dot(cal_vector(a.xx, a.xy, a.xz), v),
                      cal_dot(cal_vector(a.xy, a.yy, a.yz), v),
                      cal_dot(cal_vector(a.xz, a.yz, a.zz), v));
}

/* Returns (a - shift I) * factor. */
PB_FN cal_symmetric cal_shift_symmetric(cal_symmetric a, double shift, double factor) {
    cal_symmetric b = {(a.xx - shift) * factor, a.xy * factor, a.xz * factor,
                       (a.yy - shift) * factor, a.yz * factor, (a.zz - shift) * factor};
    return b;
}

PB_FN cal_symmetric cal_compute_adjugate(cal_symmetric a) {
    cal_symmetric b = {a.yy * a.zz - a.yz * a.yz, a.xz * a.yz - a.xy * a.zz,
                       a.xy * a.yz - a.xz * a.yy, a.xx * a.zz - a.xz * a.xz,
                       a.xy * a.xz - a.xx * a.yz, a.xx * a.yy - a.xy * a.xy};
    return b;
}

/* `neighbourhood` has shape [CAL_NEIGHBOUR_COUNT][3], nearest first, with consecutive values
 * `stride` doubles apart. */
PB_FN cal_vec cal_get_neighbour(const double *neighbourhood, ptrdiff_t stride, ptrdiff_t k) {
    const double *p = neighbourhood + 3 * k * stride;
    return cal_vector(p[0], p[stride], p[2 * stride]);
}

PB_FN void cal_set_neighbour(double *neighbourhood, ptrdiff_t stride, ptrdiff_t k, cal_vec point) {
    double *p = neighbourhood + 3 * k * stride;
    p[0] = point.x;
    p[stride] = point.y;
    p[2 * stride] = point.z;
}

PB_FN cal_symmetric cal_compute_covariance(const double *neighbourhood, ptrdiff_t stride) {
    cal_vec total = {0, 0, 0};
    PB_UNROLLED
    for (int k = 0; k < CAL_NEIGHBOUR_COUNT; k++)
        total = cal_add(total, cal_get_neighbour(neighbourhood, stride, k));
    cal_vec mean = cal_scale(total, 1.0 / CAL_NEIGHBOUR_COUNT);
    cal_symmetric sum = {0, 0, 0, 0, 0, 0};
    PB_UNROLLED
    for (int k = 0; k < CAL_NEIGHBOUR_COUNT; k++) {
        cal_vec d = cal_subtract(cal_get_neighbour(neighbourhood, stride, k), mean);
        sum.xx += d.x * d.x;
        sum.xy += d.x * d.y;
        sum.xz += d.x * d.z;
        sum.yy += d.y * d.y;
        sum.yz += d.y * d.z;
        sum.zz += d.z * d.z;
    }
    return cal_shift_symmetric(sum, 0, 1.0 / CAL_NEIGHBOUR_COUNT);
}

/* Returns the root of x^3 - 3x = h in [sqrt 3, 2], for h in [0, 2]. The initial parabola through h
 * = 0, 1 and 2 is within 1e-3, and each of three Newton steps squares the error. */
PB_FN double cal_solve_outer_root(double h) {
    double x = 1.7320508 + h * (0.1606942 - 0.0133598 * h);
    PB_UNROLLED
    for (int step = 0; step < 3; step++)
        x -= (x * (x * x - 3) - h) / (3 * (x * x - 1));
    return x;
}

/* Returns the unit null vector of `a`, which has rank two. Every column of the adjugate is parallel
 * to it. */
PB_FN cal_vec cal_find_null_vector(cal_symmetric a) {
    cal_symmetric b = cal_compute_adjugate(a);
    cal_vec v =
        cal_select_vector(b.xx >= b.yy, cal_vector(b.xx, b.xy, b.xz), cal_vector(b.xy, b.yy, b.yz));
    v = cal_select_vector((b.xx >= b.yy ? b.xx : b.yy) >= b.zz, v, cal_vector(b.xz, b.yz, b.zz));
    return cal_scale(v, 1 / cal_length(v));
}

/* Solves the 2x2 eigenproblem of `a` in the plane orthogonal to its unit eigenvector `v`. The
 * eigenvalues are returned as `smallest` and `middle`. */
PB_FN cal_plane cal_deflate(cal_symmetric a, cal_vec v) {
    double sign = v.z >= 0 ? 1 : -1;
    double k = -1 / (sign + v.z);
    cal_vec u = cal_vector(1 + sign * v.x * v.x * k, sign * v.x * v.y * k, -sign * v.x);
    cal_vec w = cal_cross(v, u);
    cal_vec au = cal_multiply_symmetric(a, u);
    double uu = cal_dot(u, au);
    double uw = cal_dot(w, au);
    double ww = cal_dot(w, cal_multiply_symmetric(a, w));
    double half = (uu - ww) * 0.5;
    double radius = sqrt(half * half + uw * uw);
    /* Of the two formulas for the eigenvector, use the one without cancellation. */
    double large = radius > 0 ? radius + fabs(half) : 1;
    cal_vec n =
        cal_add(cal_scale(u, half >= 0 ? -uw : large), cal_scale(w, half >= 0 ? large : -uw));
    cal_plane plane = {(uu + ww) * 0.5 - radius, (uu + ww) * 0.5 + radius, 0,
                       cal_scale(n, 1 / cal_length(n))};
    return plane;
}

/* Solves first for the eigenvalue that is farthest from the other two, which is always well
 * conditioned, and then for the remaining 2x2 problem. Scan lines often give nearly equal
 * eigenvalues, for which a direct solution of the cubic loses half its digits. */
PB_FN cal_plane cal_solve_eigensystem(cal_symmetric a) {
    double mean = (a.xx + a.yy + a.zz) * (1.0 / 3);
    cal_symmetric b = cal_shift_symmetric(a, mean, 1);
    double spread = sqrt(((b.xx * b.xx + b.yy * b.yy + b.zz * b.zz) +
                          2 * (b.xy * b.xy + b.xz * b.xz + b.yz * b.yz)) *
                         (1.0 / 6));
    b = cal_shift_symmetric(b, 0, 1 / (spread > 0 ? spread : 1));
    cal_symmetric minors = cal_compute_adjugate(b);
    double determinant = b.xx * minors.xx + b.xy * minors.xy + b.xz * minors.xz;
    bool smallest_is_isolated = determinant < 0;
    double root = cal_solve_outer_root(fabs(determinant)) * (smallest_is_isolated ? -1 : 1);
    cal_vec v = cal_find_null_vector(cal_shift_symmetric(b, root, 1));
    double isolated = mean + root * spread;
    cal_plane rest = cal_deflate(a, v);
    cal_plane plane = {smallest_is_isolated ? isolated : rest.smallest,
                       smallest_is_isolated ? rest.smallest : rest.middle,
                       smallest_is_isolated ? rest.middle : isolated,
                       cal_select_vector(smallest_is_isolated, v, rest.normal)};
    return plane;
}

PB_FN bool cal_is_planar(double smallest, double middle) {
    return smallest <= CAL_FLATNESS * middle && middle > CAL_MIN_SPREAD;
}

PB_FN cal_normal cal_make_normal(cal_plane plane) {
    cal_normal normal = {plane.normal, cal_is_planar(plane.smallest, plane.middle), 0};
    return normal;
}

#endif
