/* The source of a run's problem: a samples file, or the benchmark on a drive. Call cal_source_open,
 * cal_scans_read on `scans`, and cal_source_prepare, in that order. Call cal_source_close even
 * after a failure. */
#ifndef CAL_SOURCE_H
#define CAL_SOURCE_H

#include "workloads/calibration/input/drive.h"
#include "workloads/calibration/input/samples_file.h"

/* The names of the samples file and its trajectory among an experiment's inputs. */
#define CAL_SAMPLES_FILE_NAME "samples.json"
#define CAL_TRAJECTORY_NAME "trajectory.tum"

typedef struct {
    /* The caller sets these options, and zeroes the other members. */
    const char *samples_path;       /* --samples, or NULL */
    const char *sequence_directory; /* --sequence, or NULL */
    const char *centers;            /* --centers, or NULL */
    long half_window;               /* --half-window, or -1 */

    cal_drive drive;               /* used without --samples */
    cal_samples_file samples_file; /* used with --samples */
    cal_scans scans;
    cal_prepared prepared;
} cal_source;

/* Lists the scan files in `source->scans`. Fails if the options conflict or the input is invalid.
 */
bool cal_source_open(cal_source *source, pb_error *error);
/* Fills `source->prepared`. Fails if a point count is out of range, or if memory runs out. */
bool cal_source_prepare(cal_source *source, pb_error *error);
void cal_source_close(cal_source *source);

/* Returns a new JSON object for the result's "input", whose "scans" has each input file's digest.
 * The scans must have been read. */
json_t *cal_source_describe(const cal_source *source);

#endif
