/* The reference LiDAR's poses over time: a view with rows of time, x, y, z, qx, qy, qz, qw. */
#ifndef CAL_TRAJECTORY_H
#define CAL_TRAJECTORY_H

#include "workloads/calibration/view.h"

enum { CAL_TRAJECTORY_COLUMNS = 8 };

/* Fails with PB_INVALID_INPUT unless `trajectory` has at least two valid poses in float64, in time
 * order. The functions below require a trajectory that has passed. */
bool cal_check_trajectory(const cal_view *trajectory, pb_error *error);
/* Returns the pose at `time`, assuming constant linear and angular velocity between two rows.
 * Outside the trajectory, it extrapolates from the nearest two rows. */
cal_rigid cal_interpolate_pose(const cal_view *trajectory, double time);
/* Sets `pose` as cal_interpolate_pose does. Fails with PB_INVALID_INPUT if `time` is far from every
 * row and is outside the trajectory or in a long gap. */
bool cal_find_trajectory_pose(const cal_view *trajectory, double time, cal_rigid *pose,
                              pb_error *error);

#endif
