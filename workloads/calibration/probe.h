/* Measures which directions of the transform the scene constrains.
 *
 * H predicts that a perturbation of the transform causes a restoring gradient. Noisy normals
 * inflate that prediction in every direction, but cause no such gradient: after a shift along a
 * featureless wall, the rows match other points. So a probe perturbs one axis, and measures the
 * *response*, which is the change in the held-out gradient. A direction in which no perturbation
 * has a significant response is *loose*. */
#ifndef CAL_PROBE_H
#define CAL_PROBE_H

#include "workloads/calibration/rigid.h"
#include "workloads/calibration/solve.h"

/* The errors of the controls: known-bad transforms that the score must detect. */
constexpr double CAL_CONTROL_ANGLE = CAL_DEGREE;
constexpr double CAL_CONTROL_DISTANCE = 0.05; /* m */

typedef struct {
    cal_sums unperturbed;                      /* held-out sums at the estimate */
    cal_sums perturbed[CAL_AXIS_COUNT];        /* held-out sums with each axis perturbed */
    double perturbation_sizes[CAL_AXIS_COUNT]; /* rad for axes 0 to 2, m for axes 3 to 5 */
    double sigma;                              /* m: the standard deviation of the residuals */
} cal_probes;

/* Returns `estimate` rotated about, or shifted along, one axis of the reference frame by `size`. */
cal_rigid cal_perturb_axis(const cal_rigid *estimate, int axis, double size);
/* Returns `estimate` with the control's error in `axis`. */
cal_rigid cal_make_control(const cal_rigid *estimate, int axis);

/* Sets probes->perturbation_sizes. A translation is CAL_CONTROL_DISTANCE. A rotation moves the rows
 * in `fit_sums` about as far, because a whole degree moves distant rows onto other surfaces. */
void cal_set_perturbation_sizes(cal_probes *probes, const cal_sums *fit_sums);

/* Returns whether the response of `axis` to its own perturbation is significant. */
bool cal_is_axis_constrained(const cal_probes *probes, int axis);
/* Fills the first rows of `loose` with a basis of the loose twists, and returns their count. */
int cal_find_loose_directions(const cal_probes *probes, cal_matrix *loose);
/* Sets `step` to the twist by which the held-out samples alone would move the estimate: twice the
 * Gauss-Newton step, because H overestimates the curvature of a weakly constrained direction. */
void cal_compute_holdout_step(const cal_probes *probes, double step[CAL_AXIS_COUNT]);

#endif
