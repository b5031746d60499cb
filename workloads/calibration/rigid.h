/* Rigid transforms: construction, composition and conversion. Angles are in radians. A *step* is a
 * rotation vector followed by a translation, in one array. */
#ifndef CAL_RIGID_H
#define CAL_RIGID_H

#include "kernels/calibration/geometry.h"

#define CAL_DEGREE (M_PI / 180)
#define CAL_IDENTITY ((const cal_rigid){{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}})

/* Returns [Exp(rotation), translation]. */
cal_rigid cal_rigid_from_rotation_vector(cal_vec rotation, cal_vec translation);
/* Returns [Exp(step[0..2]), step[3..5]]. */
cal_rigid cal_rigid_from_step(const double step[6]);
/* `angles` are roll, pitch and yaw, with R = Rz(yaw) Ry(pitch) Rx(roll). */
cal_rigid cal_rigid_from_euler(cal_vec angles, cal_vec translation);
/* `w` and `v` are the scalar and vector parts of a unit quaternion. */
cal_rigid cal_rigid_from_quaternion(double w, cal_vec v, cal_vec translation);

/* Sets `xyzw` to the unit quaternion of the rotation, with w >= 0. */
void cal_rigid_to_quaternion(const cal_rigid *transform, double xyzw[4]);
/* Returns roll, pitch and yaw, as cal_rigid_from_euler takes them. */
cal_vec cal_rigid_to_euler(const cal_rigid *transform);
/* Sets `matrix` to the homogeneous form of `transform`. */
void cal_rigid_to_matrix(const cal_rigid *transform, double matrix[4][4]);

cal_rigid cal_invert_rigid(const cal_rigid *transform);
/* Returns the product a b, which applies `b` first. */
cal_rigid cal_compose_rigid(const cal_rigid *a, const cal_rigid *b);

/* Returns the rotation vector Log(R_a R_b^T). */
cal_vec cal_compute_rotation_between(const cal_rigid *a, const cal_rigid *b);
/* Returns the angle of the rotation from `b` to `a`, from 0 to pi. */
double cal_compute_angle_between(const cal_rigid *a, const cal_rigid *b);
/* Returns the distance between the translations of `a` and `b`. */
double cal_compute_distance_between(const cal_rigid *a, const cal_rigid *b);
/* Sets `step` to `fraction` of the step from `from` to `to`, in the frame of `from`. */
void cal_compute_step_between(const cal_rigid *from, const cal_rigid *to, double fraction,
                              double step[6]);

#endif
