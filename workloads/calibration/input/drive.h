/* The scans that the benchmark needs: a window of frames around each centre, real or simulated. */
#ifndef CAL_DRIVE_H
#define CAL_DRIVE_H

#include "workloads/calibration/input/scan.h"

enum { CAL_MAX_CENTERS = 1000, CAL_MAX_HALF_WINDOW = 100 };

typedef struct {
    bool is_simulated;
    long centers[CAL_MAX_CENTERS];         /* frame numbers */
    size_t window_starts[CAL_MAX_CENTERS]; /* index of each window's first scan */
    size_t center_count;
    long half_window; /* a window has 2 * half_window + 1 consecutive scans */
} cal_drive;

/* Initializes `drive`, and adds each required frame's file to the empty `scans`, once and in
 * ascending order. `centers` is a list such as "25,75,125". `sequence` is a KITTI directory; if it
 * is NULL, the simulated drive is used, and its missing scans are written to the cache. Fails on
 * invalid `centers`, a missing frame or a write error. Free `scans` even after a failure. */
bool cal_drive_open(cal_drive *drive, cal_scans *scans, const char *sequence, const char *centers,
                    long half_window, pb_error *error);

#endif
