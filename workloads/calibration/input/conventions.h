/* Detects poses whose convention differs from the one that a samples file requires. */
#ifndef CAL_CONVENTIONS_H
#define CAL_CONVENTIONS_H

#include "workloads/calibration/input/samples_file.h"

/* Tests whether the reference scans overlap clearly better if their poses are inverted, or read as
 * those of a camera. Returns a static message that says so, or NULL. `scans` must have been read.
 */
const char *cal_diagnose_poses(const cal_samples_file *samples_file, const cal_scans *scans);

#endif
