/* Finds the frames of a KITTI sequence. */
#ifndef CAL_KITTI_H
#define CAL_KITTI_H

#include "harness/base/error.h"

#include <stddef.h>

typedef struct {
    long number; /* must be first: frames are sorted with pb_compare_int64 */
    char *name;  /* file name */
} cal_frame;

typedef struct {
    char *directory;   /* contains the scan files */
    cal_frame *frames; /* sorted by number */
    size_t count;
} cal_sequence;

/* Lists the frames under `path`, which is a raw drive, an odometry sequence or a directory of
 * scans. Fails if `path` cannot be opened, has no scans, or has two files for one frame. Close
 * `sequence` even after a failure. */
bool cal_sequence_open(cal_sequence *sequence, const char *path, pb_error *error);
void cal_sequence_close(cal_sequence *sequence);
/* Returns the path of `frame`, which the caller frees. If the frame is missing, returns NULL with
 * an error that names the file and lists the frames that exist. */
char *cal_sequence_find_frame(const cal_sequence *sequence, long frame, pb_error *error);

#endif
