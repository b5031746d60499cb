/* The benchmark's problem: two samples for each centre of a drive, with a noisy copy of the
 * centre scan as their target. The true transform is the identity. */
#ifndef CAL_BENCHMARK_H
#define CAL_BENCHMARK_H

#include "workloads/calibration/input/drive.h"
#include "workloads/calibration/input/prepared.h"

/* Fills the zeroed `prepared` from `scans`, which cal_scans_read must have read. Fails if a map has
 * too few or too many points, or if memory runs out. Free `prepared` even after a failure. */
bool cal_prepare_benchmark_problem(cal_prepared *prepared, const cal_drive *drive,
                                   const cal_scans *scans, pb_error *error);

#endif
