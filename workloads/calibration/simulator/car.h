/* The built-in drive: a 64-beam spinning LiDAR on a car that moves along the street at one metre
 * per frame, and is stationary from CAL_STOP_FRAME on. */
#ifndef CAL_CAR_H
#define CAL_CAR_H

#include "harness/base/error.h"

enum { CAL_STOP_FRAME = 900, CAL_DRIVE_FRAMES = 1000 };

/* Returns the directory of the drive's scans, in the user's cache directory; the caller frees it.
 * Returns NULL if the cache directory cannot be determined. */
char *cal_get_simulator_directory(pb_error *error);
/* Writes `frame` to `path` atomically, as a KITTI scan. The contents depend only on `frame`. Fails
 * on a write error. */
bool cal_simulate_scan(long frame, const char *path, pb_error *error);

#endif
