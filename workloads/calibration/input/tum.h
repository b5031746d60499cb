/* The TUM trajectory format: one pose per line, as time, x, y, z, qx, qy, qz and qw. */
#ifndef CAL_TUM_H
#define CAL_TUM_H

#include "harness/base/files.h"
#include "workloads/calibration/trajectory.h"

/* Parses and validates `file`. Fails on a malformed line or an invalid trajectory. Free
 * `trajectory->data` even after a failure. */
bool cal_tum_decode(const pb_bytes *file, cal_view *trajectory, pb_error *error);

#endif
