/* The value and the standard deviations of each of the six axes of a result.
 *
 * A twist is a small rotation vector (rad) followed by a translation (m), applied on the left. */
#ifndef CAL_AXES_H
#define CAL_AXES_H

#include "workloads/calibration/calibration.h"
#include "workloads/calibration/rigid.h"
#include "workloads/calibration/solve.h"

/* The data say nothing along a loose direction, so the error there is that of the initial
 * transform. These are its assumed standard deviations. */
constexpr double CAL_PRIOR_STD_ANGLE = 15 * CAL_DEGREE;
constexpr double CAL_PRIOR_STD_DISTANCE = 0.5; /* m */

/* Sets each axis's value and std_analytic from the fit and the covariance of `result`. Call it
 * before the next three functions, which can only increase a deviation. */
void cal_init_axes(cal_result *result);
/* Widens std_jackknife to the spread of `refits`. Does nothing if `refit_count` is 0, or if a refit
 * is CAL_INSUFFICIENT. */
void cal_add_jackknife(cal_result *result, const cal_fit *refits, int refit_count);
/* Widens std_drift to the combined effect of the loose directions and of `twists`, which are up to
 * seven independent errors. The first result->loose_direction_count rows of `loose` are the loose
 * directions; the error along each is `prior_scale` times the prior deviation. After a misfit,
 * every axis gets the prior deviation instead. */
void cal_add_drift(cal_result *result, const cal_matrix *loose, double prior_scale,
                   double twists[][CAL_AXIS_COUNT], int twist_count);
/* Raises std_drift and std_reported to at least `drift`, in degrees or metres. */
void cal_widen_drift(cal_axis *axis, double drift);
/* Returns the jackknife standard deviation of an estimate whose refits gave `values`, or NaN if
 * `count` is 0. */
double cal_compute_jackknife_std(const double *values, int count);

/* Records how the problem's transform to check differs from the estimate. The agreement is
 * CAL_UNDECIDED until cal_decide_check_agreement is called. */
void cal_set_check(cal_result *result, const cal_rigid *check, double delta_chi2);
/* Sets `difference` to the rotation vector from `b` to `a` in degrees, followed by the translation
 * of `a` minus that of `b` in metres. */
void cal_compute_difference(const cal_rigid *a, const cal_rigid *b,
                            double difference[CAL_AXIS_COUNT]);

#endif
