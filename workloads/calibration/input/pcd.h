/* The Point Cloud Library's PCD format: ascii, binary and binary_compressed. */
#ifndef CAL_PCD_H
#define CAL_PCD_H

#include "harness/base/files.h"

/* Decodes the x, y and z of every row of `file` into `points`, as packed doubles, including NaN.
 * Fails on a malformed file, on coordinates too large for float32, or if memory runs out. Free
 * `points` even after a failure. */
bool cal_pcd_decode(const pb_bytes *file, pb_bytes *points, pb_error *error);

#endif
