/* Writes both LiDARs' points, aligned by a result, to a PLY file for visual inspection. */
#ifndef CAL_MERGED_H
#define CAL_MERGED_H

#include "workloads/calibration/calibration.h"

/* Writes `path` atomically, in the map frame, with the reference's points in blue and the target's
 * in orange. `result` must have a transform. A later sample with the first sample's pose is
 * omitted, because without real poses it may be another scene at the same coordinates. Fails if
 * memory runs out or the file cannot be written. */
bool cal_save_merged_clouds(const char *path, const cal_problem *problem, const cal_result *result,
                            pb_error *error);

#endif
