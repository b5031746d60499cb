#include "workloads/calibration/rig/deviations.h"

#include "workloads/calibration/axes.h"
#include "workloads/calibration/policy.h"
#include "workloads/calibration/rig/motion.h"

/* Real residuals are correlated, since a whole laser or surface can be offset. The estimate's bias
 * is modelled as a shift of its rows by these fractions of sigma: one common to all locations, and
 * one for each location. Both are set from real scans; see docs/rig-method.md. */
constexpr double COMMON_BIAS = 0.1;
constexpr double LOCATION_BIAS = 0.3;
/* m: below this sigma the residuals are increasingly independent noise, so the bias is scaled down.
 */
constexpr double FULL_BIAS_SIGMA = 0.02;
/* The lower limit of that scale factor. Some bias remains because voxels round off edges. */
constexpr double MIN_BIAS_SCALE = 0.4;
/* Multiplies the deviation along a loose direction if there is no guess. */
constexpr double TRAVEL_FACTOR_WITHOUT_GUESS = 10;
/* m: the limit on the distance from the guess, with fewer than MIN_CONFIRMING_LOCATIONS. */
constexpr double MAX_UNCONFIRMED_DISTANCE = 1.0;

enum { MIN_CONFIRMING_LOCATIONS = 4 };

/* Sets six `twists` whose outer products sum to `variance` * H^-1. */
static void factor_covariance(const cal_sums *sums, double variance,
                              double twists[][CAL_AXIS_COUNT]) {
    cal_matrix root = cal_factor_cholesky(sums, 1e-6 * sums->at[CAL_SUM_ROWS]);
    for (int k = 0; k < CAL_AXIS_COUNT; k++) {
        double column[CAL_AXIS_COUNT] = {0};
        column[k] = sqrt(variance);
        cal_solve_lower(&root, column);
        for (int i = 0; i < CAL_AXIS_COUNT; i++)
            twists[i][k] = column[i];
    }
}

/* Sets `twist` to the change of the fitted transform per second of clock offset. */
static void compute_clock_sensitivity(const cal_trial *fitted, double twist[CAL_AXIS_COUNT]) {
    cal_sums sums = fitted->fit.sums;
    for (int i = 0; i < CAL_AXIS_COUNT; i++)
        sums.at[cal_get_system_sum_index(i, CAL_AXIS_COUNT)] = fitted->clock.coupling[i];
    cal_solve_step(&sums, 1e-6 * sums.at[CAL_SUM_ROWS], twist);
}

/* Completes the report's clock, and sets `twist` to the change of the transform that one standard
 * deviation of the offset causes. */
static void estimate_clock_deviation(cal_result *result, const cal_problem *problem,
                                     const cal_trial *fitted, double variance,
                                     double twist[CAL_AXIS_COUNT]) {
    cal_clock *clock = &result->report.clock;
    double uncertainty = cal_get_clock_uncertainty(problem);
    compute_clock_sensitivity(fitted, twist);
    clock->fitted = cal_fits_clock(problem);
    clock->offset = fitted->offset;
    /* The information about the offset once the transform is eliminated: a Schur complement. */
    double information = fmax(fitted->clock.diagonal + cal_dot6(fitted->clock.coupling, twist), 0);
    clock->deviation = clock->fitted ? fmax(clock->deviation,
                                            1 / sqrt(information / variance + pow(uncertainty, -2)))
                                     : uncertainty;
    for (int i = 0; i < CAL_AXIS_COUNT; i++)
        twist[i] *= clock->deviation;
}

/* Returns the multiplier of the deviation along a loose direction. The search may move along one by
 * more than the guess's error. */
static double compute_travel_factor(const cal_result *result, const cal_dataset *dataset) {
    if (!dataset->problem->initial.data)
        return TRAVEL_FACTOR_WITHOUT_GUESS;
    const cal_rigid *guess = &dataset->transforms->initial, *estimate = &result->fit.estimate;
    return 1 + fmax(cal_compute_angle_between(guess, estimate) / CAL_PRIOR_STD_ANGLE,
                    cal_compute_distance_between(guess, estimate) / CAL_PRIOR_STD_DISTANCE);
}

void cal_add_rig_drift(cal_result *result, const cal_dataset *dataset, const cal_trial *fitted,
                       const cal_matrix *loose, cal_rig_diagnostics *diagnostics) {
    const cal_sums *sums = &fitted->fit.sums;
    double sigma = result->report.sigma;
    double sum_of_squares = pow(sigma * fmin(fmax(sigma / FULL_BIAS_SIGMA, MIN_BIAS_SCALE), 1), 2) *
                            sums->at[CAL_SUM_ROWS];
    double location_variance = sum_of_squares * pow(LOCATION_BIAS, 2) / dataset->location_count;
    double twists[CAL_AXIS_COUNT + 1][CAL_AXIS_COUNT],
        travel_factor = compute_travel_factor(result, dataset);
    factor_covariance(sums, location_variance + sum_of_squares * pow(COMMON_BIAS, 2), twists);
    estimate_clock_deviation(result, dataset->problem, fitted, location_variance,
                             twists[CAL_AXIS_COUNT]);
    cal_add_drift(result, loose, travel_factor, twists, CAL_AXIS_COUNT);
    for (int i = 0; i < CAL_AXIS_COUNT; i++)
        diagnostics->is_clock_limited[i] =
            result->report.axes[i].std_drift <= cal_get_axis_tolerance(i);
    cal_add_drift(result, loose, travel_factor, twists, CAL_AXIS_COUNT + 1);
    for (int i = 0; i < CAL_AXIS_COUNT; i++)
        diagnostics->is_clock_limited[i] &=
            result->report.axes[i].std_drift > cal_get_axis_tolerance(i);
}

void cal_add_ambiguity_drift(cal_result *result, const cal_rig_solutions *solutions,
                             cal_rig_diagnostics *diagnostics) {
    const cal_rigid *estimate = &result->fit.estimate;
    for (const cal_rigid *candidate = solutions->candidates;
         candidate < solutions->candidates + solutions->candidate_count; candidate++) {
        double degrees = cal_compute_angle_between(candidate, estimate) / CAL_DEGREE;
        double metres = cal_compute_distance_between(candidate, estimate);
        double difference[CAL_AXIS_COUNT];
        cal_compute_difference(candidate, estimate, difference);
        cal_vec euler_difference =
            cal_subtract(cal_rigid_to_euler(candidate), cal_rigid_to_euler(estimate));
        const double euler[CAL_AXIS_COUNT] = {euler_difference.x, euler_difference.y,
                                              euler_difference.z};
        /* Candidates are expected along a loose direction, and the axes on which they agree remain
         * valid. Otherwise the ambiguity applies to every axis. */
        double min_tolerances =
            result->loose_direction_count
                ? 0
                : fmax(degrees / cal_get_axis_tolerance(0), metres / cal_get_axis_tolerance(3));
        for (int i = 0; i < CAL_AXIS_COUNT; i++)
            cal_widen_drift(
                &result->report.axes[i],
                fmax(fmax(fabs(difference[i]), fabs(remainder(euler[i] / CAL_DEGREE, 360))),
                     min_tolerances * cal_get_axis_tolerance(i)));
        if (!diagnostics->candidate_count++) {
            diagnostics->candidate_degrees = degrees;
            diagnostics->candidate_metres = metres;
        }
    }
}

void cal_check_guess_distance(cal_result *result, const cal_dataset *dataset,
                              cal_rig_diagnostics *diagnostics) {
    double metres =
        cal_compute_distance_between(&dataset->transforms->initial, &result->fit.estimate);
    double max_distance = dataset->problem->initial.data ? CAL_MAX_GUESS_DISTANCE : INFINITY;
    if (dataset->location_count < MIN_CONFIRMING_LOCATIONS)
        max_distance = MAX_UNCONFIRMED_DISTANCE;
    if (metres <= max_distance)
        return;
    diagnostics->excessive_distance = metres;
    for (int i = 0; i < CAL_AXIS_COUNT; i++)
        cal_widen_drift(&result->report.axes[i], i < 3 ? CAL_PRIOR_STD_ANGLE / CAL_DEGREE : metres);
}
