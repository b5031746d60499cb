/* The systematic errors of a rig's calibration, which a jackknife cannot detect. Each function only
 * increases the `std_drift` of the axes in `result`. */
#ifndef CAL_DEVIATIONS_H
#define CAL_DEVIATIONS_H

#include "workloads/calibration/rig/evidence.h"
#include "workloads/calibration/solve.h"

/* Adds the drift from the directions in `loose`, from sensor bias and from the clock offset. Also
 * completes the report's clock, and sets `diagnostics->is_clock_limited`. */
void cal_add_rig_drift(cal_result *result, const cal_dataset *dataset, const cal_trial *fitted,
                       const cal_matrix *loose, cal_rig_diagnostics *diagnostics);
/* Increases the drift to cover the candidates in `solutions`, and records them in `diagnostics`. */
void cal_add_ambiguity_drift(cal_result *result, const cal_rig_solutions *solutions,
                             cal_rig_diagnostics *diagnostics);
/* Unrelated scans still fit under some transform. This increases the drift, and sets
 * `diagnostics->excessive_distance`, if the estimate is far from the guess. With few locations the
 * limit is lower, and without a guess it then applies to the distance from the reference LiDAR. */
void cal_check_guess_distance(cal_result *result, const cal_dataset *dataset,
                              cal_rig_diagnostics *diagnostics);

#endif
