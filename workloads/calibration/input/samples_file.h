/* A samples file, which lists the scans and poses of a user's own rig; see docs/rig.md. */
#ifndef CAL_SAMPLES_FILE_H
#define CAL_SAMPLES_FILE_H

#include "harness/base/json.h"
#include "workloads/calibration/input/prepared.h"
#include "workloads/calibration/input/scan.h"

typedef struct {
    size_t scan_index; /* in the cal_scans that was passed when the file was opened */
    cal_rigid pose;    /* of the reference LiDAR in the map frame; the identity if not given */
    double time;       /* s; NaN if not given */
} cal_scan_entry;

typedef struct {
    int64_t block; /* defaults to the sample's index */
    cal_scan_entry target;
    cal_scan_entry *references;
    size_t reference_count;
} cal_sample_entry;

/* Owns all of its memory. A zeroed struct can be closed. */
typedef struct {
    json_t *document;
    pb_digest digest;                           /* of the file */
    const char *reference_frame, *target_frame; /* valid until the file is closed */
    cal_rigid initial, check;                   /* each is valid only if `document` has that key */
    double clock_uncertainty;                   /* s; NaN if not given */
    char *trajectory_path;                      /* NULL if not given */
    pb_digest trajectory_digest;
    cal_view trajectory;
    cal_sample_entry *samples;
    size_t sample_count;
} cal_samples_file;

/* Parses the samples file at `path` and its trajectory. Adds each scan file to the empty `scans`
 * once, without reading it. Fails if either file is unreadable or invalid. Close `samples_file` and
 * free `scans` even after a failure. */
bool cal_samples_file_open(cal_samples_file *samples_file, cal_scans *scans, const char *path,
                           pb_error *error);
/* Fills the zeroed `prepared` from `scans`, which cal_scans_read must have read. `prepared` borrows
 * the trajectory of `samples_file`. Fails if a point count is out of range, or if memory runs out.
 * Free `prepared` even after a failure. */
bool cal_prepare_listed_problem(cal_prepared *prepared, const cal_samples_file *samples_file,
                                const cal_scans *scans, pb_error *error);
void cal_samples_file_close(cal_samples_file *samples_file);

#endif
