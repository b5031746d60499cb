#include "workloads/calibration/probe.h"

#include <string.h>

/* The minimum response, in standard deviations of the gradient. Noise alone gives about 3. */
constexpr double MIN_RESPONSE = 10.0;
/* The minimum ratio of the measured response to the one that H predicts. Scan patterns alone give
 * up to 0.2, and surfaces 0.5 or more. */
constexpr double MIN_RESPONSE_RATIO = 0.3;
/* m: a floor on sigma, so that rounding error in noiseless clouds does not count as a response. */
constexpr double MIN_SIGMA = 1e-3;
/* The factor by which H overestimates the curvature of a direction that is barely constrained. */
constexpr double CURVATURE_OVERESTIMATE = 2;
constexpr double DAMPING = 1e-6;

cal_rigid cal_perturb_axis(const cal_rigid *estimate, int axis, double size) {
    double step[CAL_AXIS_COUNT] = {0};
    step[axis] = size;
    cal_rigid change = cal_rigid_from_step(step);
    return cal_compose_rigid(&change, estimate);
}

cal_rigid cal_make_control(const cal_rigid *estimate, int axis) {
    return cal_perturb_axis(estimate, axis, axis < 3 ? CAL_CONTROL_ANGLE : CAL_CONTROL_DISTANCE);
}

void cal_set_perturbation_sizes(cal_probes *probes, const cal_sums *fit_sums) {
    double rotation_trace = 0, translation_trace = 0;
    for (int i = 0; i < 3; i++) {
        rotation_trace += cal_get_system_entry(fit_sums, i, i);
        translation_trace += cal_get_system_entry(fit_sums, i + 3, i + 3);
    }
    double angle =
        fmin(CAL_CONTROL_DISTANCE * sqrt(translation_trace / rotation_trace), CAL_CONTROL_ANGLE);
    for (int i = 0; i < CAL_AXIS_COUNT; i++)
        probes->perturbation_sizes[i] = i < 3 ? angle : CAL_CONTROL_DISTANCE;
}

static double get_measured_response(const cal_probes *probes, int row, int axis) {
    return cal_get_system_entry(&probes->perturbed[axis], row, CAL_AXIS_COUNT) -
           cal_get_system_entry(&probes->unperturbed, row, CAL_AXIS_COUNT);
}

/* Uses the H of the perturbed pass, which has the reduced weights of its larger residuals. */
static double get_predicted_response(const cal_probes *probes, int row, int axis) {
    return cal_get_system_entry(&probes->perturbed[axis], row, axis) *
           probes->perturbation_sizes[axis];
}

/* Both responses are whitened: divided by the square root of H, so that their noise is sigma. */
static bool is_constrained(const cal_probes *probes, double measured, double predicted) {
    return measured >= MIN_RESPONSE * fmax(probes->sigma, MIN_SIGMA) &&
           measured >= MIN_RESPONSE_RATIO * predicted;
}

bool cal_is_axis_constrained(const cal_probes *probes, int axis) {
    double sqrt_hessian = sqrt(cal_get_system_entry(&probes->unperturbed, axis, axis) + DAMPING);
    return is_constrained(probes, get_measured_response(probes, axis, axis) / sqrt_hessian,
                          get_predicted_response(probes, axis, axis) / sqrt_hessian);
}

/* Returns the whitened responses, with one column for each perturbed axis. `sqrt_hessian` is the
 * Cholesky factor of H. */
static cal_matrix whiten_responses(const cal_probes *probes, const cal_matrix *sqrt_hessian,
                                   double get_response(const cal_probes *, int, int)) {
    cal_matrix whitened;
    for (int axis = 0; axis < CAL_AXIS_COUNT; axis++) {
        double column[CAL_AXIS_COUNT];
        for (int row = 0; row < CAL_AXIS_COUNT; row++)
            column[row] = get_response(probes, row, axis);
        cal_solve_lower(sqrt_hessian, column);
        for (int row = 0; row < CAL_AXIS_COUNT; row++)
            whitened.at[row][axis] = column[row];
    }
    return whitened;
}

/* Fills the first rows of `loose` with the combinations of perturbations that are orthogonal to the
 * first `count` rows of `responses`. */
static void find_null_space(const cal_probes *probes, const cal_matrix *responses, int count,
                            cal_matrix *loose) {
    cal_matrix transposed = {{{0}}};
    for (int k = 0; k < count; k++)
        for (int axis = 0; axis < CAL_AXIS_COUNT; axis++)
            transposed.at[axis][k] =
                responses->at[k][axis] / sqrt(cal_dot6(responses->at[k], responses->at[k]));
    cal_matrix combinations = cal_orthogonalize_rows(&transposed);
    int loose_count = 0;
    for (int k = 0; k < CAL_AXIS_COUNT; k++) {
        /* The normalized responses are orthonormal, so this squared norm is 0 or 1. */
        if (cal_dot6(transposed.at[k], transposed.at[k]) > 0.5)
            continue;
        for (int axis = 0; axis < CAL_AXIS_COUNT; axis++)
            loose->at[loose_count][axis] =
                combinations.at[k][axis] * probes->perturbation_sizes[axis];
        loose_count++;
    }
}

int cal_find_loose_directions(const cal_probes *probes, cal_matrix *loose) {
    cal_matrix sqrt_hessian = cal_factor_cholesky(&probes->unperturbed, DAMPING);
    cal_matrix measured = whiten_responses(probes, &sqrt_hessian, get_measured_response);
    cal_matrix predicted = whiten_responses(probes, &sqrt_hessian, get_predicted_response);
    cal_matrix directions = cal_orthogonalize_rows(&measured);
    cal_matrix constrained;
    int count = 0;
    for (int k = 0; k < CAL_AXIS_COUNT; k++) {
        double projected[CAL_AXIS_COUNT] = {0};
        for (int row = 0; row < CAL_AXIS_COUNT; row++)
            for (int axis = 0; axis < CAL_AXIS_COUNT; axis++)
                projected[axis] += directions.at[k][row] * predicted.at[row][axis];
        if (is_constrained(probes, sqrt(cal_dot6(measured.at[k], measured.at[k])),
                           sqrt(cal_dot6(projected, projected))))
            memcpy(constrained.at[count++], measured.at[k], sizeof measured.at[k]);
    }
    find_null_space(probes, &constrained, count, loose);
    return CAL_AXIS_COUNT - count;
}

void cal_compute_holdout_step(const cal_probes *probes, double step[CAL_AXIS_COUNT]) {
    cal_solve_step(&probes->unperturbed, DAMPING, step);
    for (int i = 0; i < CAL_AXIS_COUNT; i++)
        step[i] *= CURVATURE_OVERESTIMATE;
}
