/* The vertices of a PLY file: ascii, or binary in either byte order. */
#ifndef CAL_PLY_H
#define CAL_PLY_H

#include "harness/base/files.h"

/* Decodes the x, y and z of every vertex of `file` into `points`, as packed doubles, including NaN.
 * Fails on a malformed file, on coordinates too large for float32, or if memory runs out. Free
 * `points` even after a failure. */
bool cal_ply_decode(const pb_bytes *file, pb_bytes *points, pb_error *error);

#endif
