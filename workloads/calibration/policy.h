/* Turns the evidence in a result into a status for each axis and one verdict. */
#ifndef CAL_POLICY_H
#define CAL_POLICY_H

#include "workloads/calibration/calibration.h"
#include "workloads/calibration/probe.h"

/* Sets result->misfit and each axis's control_detected. loose_direction_count and each axis's
 * control_delta_chi2 must be set. */
void cal_evaluate_probes(cal_result *result, const cal_probes *probes);

/* Sets each axis's `estimated`, the verdict, its reasons and the agreement of the check. The rest
 * of `result` must be complete. */
void cal_apply_policy(cal_result *result);

/* The parts of cal_apply_policy that the policy in rig/ uses too. */

/* Returns the largest deviation at which `axis` counts as estimated, in degrees or metres. */
double cal_get_axis_tolerance(int axis);
/* Appends a reason to the report, and raises its verdict to at least `verdict`. Does nothing if the
 * report has CAL_MOST_REASONS already. */
PB_PRINTF(3) void cal_add_reason(cal_result *result, cal_verdict verdict, const char *format, ...);
/* Sets each axis's `estimated` by comparing std_reported with its tolerance. */
void cal_classify_axes(cal_result *result);
/* Adds a CAL_INCONCLUSIVE reason for each axis that is not estimated. */
void cal_report_unobservable_axes(cal_result *result);
/* Adds a CAL_WARN reason for each estimated axis whose control was not detected, and one if the fit
 * is not stationary although no direction is loose. */
void cal_check_controls(cal_result *result);
/* Decides the agreement of a CAL_UNDECIDED check, if possible. The verdict must be final. */
void cal_decide_check_agreement(cal_report *report);

#endif
