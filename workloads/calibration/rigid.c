#include "workloads/calibration/rigid.h"

#include <string.h>

static double sinc(double x) {
    return x == 0 ? 1 : sin(x) / x;
}

cal_rigid cal_rigid_from_quaternion(double w, cal_vec v, cal_vec translation) {
    return (cal_rigid){{{1 - 2 * (v.y * v.y + v.z * v.z), 2 * (v.x * v.y - w * v.z),
                         2 * (v.x * v.z + w * v.y), translation.x},
                        {2 * (v.x * v.y + w * v.z), 1 - 2 * (v.x * v.x + v.z * v.z),
                         2 * (v.y * v.z - w * v.x), translation.y},
                        {2 * (v.x * v.z - w * v.y), 2 * (v.y * v.z + w * v.x),
                         1 - 2 * (v.x * v.x + v.y * v.y), translation.z}}};
}

cal_rigid cal_rigid_from_rotation_vector(cal_vec rotation, cal_vec translation) {
    double half = cal_length(rotation) / 2;
    return cal_rigid_from_quaternion(cos(half), cal_scale(rotation, sinc(half) / 2), translation);
}

cal_rigid cal_rigid_from_euler(cal_vec angles, cal_vec translation) {
    cal_rigid roll = cal_rigid_from_step((double[6]){angles.x});
    cal_rigid pitch = cal_rigid_from_step((double[6]){0, angles.y});
    cal_rigid yaw = cal_rigid_from_rotation_vector(cal_vector(0, 0, angles.z), translation);
    cal_rigid tilt = cal_compose_rigid(&pitch, &roll);
    return cal_compose_rigid(&yaw, &tilt);
}

cal_rigid cal_invert_rigid(const cal_rigid *transform) {
    cal_rigid inverse;
    for (int row = 0; row < 3; row++) {
        for (int column = 0; column < 3; column++)
            inverse.m[row][column] = transform->m[column][row];
        inverse.m[row][3] =
            -cal_dot(cal_get_rigid_column(transform, row), cal_get_rigid_column(transform, 3));
    }
    return inverse;
}

cal_rigid cal_rigid_from_step(const double step[6]) {
    return cal_rigid_from_rotation_vector(cal_vector(step[0], step[1], step[2]),
                                          cal_vector(step[3], step[4], step[5]));
}

cal_rigid cal_compose_rigid(const cal_rigid *a, const cal_rigid *b) {
    cal_rigid product;
    for (int row = 0; row < 3; row++) {
        for (int column = 0; column < 4; column++)
            product.m[row][column] =
                cal_dot(cal_get_rigid_row(a, row), cal_get_rigid_column(b, column));
        product.m[row][3] += a->m[row][3];
    }
    return product;
}

void cal_rigid_to_quaternion(const cal_rigid *transform, double xyzw[4]) {
    const double (*r)[4] = transform->m;
    /* `outer` is 4 q q^T for the quaternion q = (x, y, z, w). Each row is a multiple of q, and the
     * one with the largest diagonal entry is the most accurate. */
    double trace = r[0][0] + r[1][1] + r[2][2];
    double outer[4][4];
    outer[3][3] = 1 + trace;
    int best = 3;
    for (int i = 0; i < 3; i++) {
        for (int j = 0; j < 3; j++)
            outer[i][j] = r[i][j] + r[j][i] + (i == j ? 1 - trace : 0);
        outer[i][3] = outer[3][i] = r[(i + 2) % 3][(i + 1) % 3] - r[(i + 1) % 3][(i + 2) % 3];
        if (outer[i][i] > outer[best][best])
            best = i;
    }
    const double *q = outer[best];
    double length = copysign(hypot(cal_length(cal_vector(q[0], q[1], q[2])), q[3]), q[3]);
    for (int i = 0; i < 4; i++)
        xyzw[i] = q[i] / length;
}

cal_vec cal_compute_rotation_between(const cal_rigid *a, const cal_rigid *b) {
    cal_rigid b_inverse = cal_invert_rigid(b);
    cal_rigid relative = cal_compose_rigid(a, &b_inverse);
    double q[4];
    cal_rigid_to_quaternion(&relative, q);
    cal_vec axis = cal_vector(q[0], q[1], q[2]);
    double sine = cal_length(axis);
    return cal_scale(axis, sine > 0 ? 2 * atan2(sine, q[3]) / sine : 0);
}

double cal_compute_angle_between(const cal_rigid *a, const cal_rigid *b) {
    return cal_length(cal_compute_rotation_between(a, b));
}

double cal_compute_distance_between(const cal_rigid *a, const cal_rigid *b) {
    return cal_length(cal_subtract(cal_get_rigid_column(a, 3), cal_get_rigid_column(b, 3)));
}

void cal_compute_step_between(const cal_rigid *from, const cal_rigid *to, double fraction,
                              double step[6]) {
    const cal_vec parts[] = {
        cal_compute_rotation_between(to, from),
        cal_subtract(cal_get_rigid_column(to, 3), cal_get_rigid_column(from, 3))};
    for (ptrdiff_t i = 0; i < 2; i++) {
        cal_vec part = cal_scale(cal_rotate_inverse(from, parts[i]), fraction);
        memcpy(step + 3 * i, &part, sizeof part);
    }
}

cal_vec cal_rigid_to_euler(const cal_rigid *transform) {
    double cos_pitch = hypot(transform->m[0][0], transform->m[1][0]);
    double pitch = atan2(-transform->m[2][0], cos_pitch);
    /* In gimbal lock, roll and yaw are the same rotation. It is reported as yaw. */
    if (cos_pitch < 1e-9)
        return cal_vector(0, pitch, atan2(-transform->m[0][1], transform->m[1][1]));
    return cal_vector(atan2(transform->m[2][1], transform->m[2][2]), pitch,
                      atan2(transform->m[1][0], transform->m[0][0]));
}

void cal_rigid_to_matrix(const cal_rigid *transform, double matrix[4][4]) {
    memcpy(matrix, transform->m, sizeof transform->m);
    memcpy(matrix[3], (double[]){0, 0, 0, 1}, sizeof matrix[3]);
}
