/* Reads and writes poses as JSON. docs/rig.md lists the forms that a samples file accepts. */
#ifndef CAL_POSE_H
#define CAL_POSE_H

#include "harness/base/json.h"
#include "kernels/calibration/geometry.h"

/* Decodes `value` into `pose`. Fails if it has none of those forms, or is not a rigid transform. */
bool cal_read_pose(json_t *value, cal_rigid *pose, pb_error *error);
/* Returns a new JSON array of rows, from the row-major `entries`. */
json_t *cal_encode_json_matrix(const double *entries, int rows, int columns);
/* Returns a new JSON array of `count` numbers. */
json_t *cal_encode_json_numbers(const double *numbers, int count);

#endif
