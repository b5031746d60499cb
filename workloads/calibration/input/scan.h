/* Scan files: KITTI's .bin, PCD or PLY. */
#ifndef CAL_SCAN_FILE_H
#define CAL_SCAN_FILE_H

#include "harness/base/files.h"
#include "harness/base/sha256.h"
#include "workloads/calibration/view.h"

enum { CAL_MAX_SCAN_BYTES = 1 << 30 }; /* applies to a file and to its decompressed data */

/* A row of a .bin file. The format is little-endian, as are the hosts that CUDA runs on. */
typedef struct {
    float x, y, z, reflectance;
} cal_kitti_row;

/* Owns its strings and memory. The caller sets `name` and `path` from malloc, and zeroes the other
 * members. */
typedef struct {
    char *name; /* identifies the file among an experiment's inputs */
    char *path;
    pb_bytes memory;
    cal_view points;        /* into `memory` */
    size_t no_return_count; /* rows dropped: NaN, infinite or (0, 0, 0) */
    pb_digest digest;       /* of the whole file */
} cal_scan;

typedef struct {
    cal_scan *items;
    size_t count;
} cal_scans;

typedef bool cal_scan_callback(cal_scan *scan, size_t index, const void *context, pb_error *error);
/* Calls `callback` for every scan, in parallel. If any call fails, returns the error with the
 * lowest index. */
bool cal_for_each_scan(cal_scans *scans, cal_scan_callback *callback, const void *context,
                       pb_error *error);
/* Reads, hashes and decodes every scan, and drops the rows without a return. Fails if a file is
 * unreadable, malformed or empty. Free `scans` even after a failure. */
bool cal_scans_read(cal_scans *scans, pb_error *error);
void cal_scans_free(cal_scans *scans);

#endif
