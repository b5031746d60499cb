/* The rig's motion at each sample, which converts an offset of the target's clock into a pose
 * error. */
#ifndef CAL_MOTION_H
#define CAL_MOTION_H

#include "workloads/calibration/rig/dataset.h"

/* Returns the uncertainty of the clock offset in seconds, or 0 if `clocks_agree` is set. */
double cal_get_clock_uncertainty(const cal_problem *problem);
/* Returns whether the clock offset is an unknown of the fit. */
bool cal_fits_clock(const cal_problem *problem);

/* Returns the reference LiDAR's true pose relative to its stated pose, if the target's clock is
 * ahead by `offset` seconds. A nonzero `offset` requires a trajectory. */
cal_rigid cal_get_pose_correction(const cal_dataset *dataset, size_t sample_index, double offset);
/* Sets `twist` to the reference LiDAR's velocity in its own frame (rad/s, then m/s), if the
 * target's clock is ahead by `offset` seconds. Without times, the poses give the direction, and a
 * high speed is assumed. */
void cal_compute_velocity(const cal_dataset *dataset, size_t sample_index, double offset,
                          double twist[6]);

#endif
