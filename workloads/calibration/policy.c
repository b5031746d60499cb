#include "workloads/calibration/policy.h"

#include <stdarg.h>
#include <stdio.h>

constexpr int MIN_HOLDOUT_ROWS = 100;
/* A transform to check differs if an axis is off by more than this many standard deviations. */
constexpr int MAX_CHECK_DEVIATIONS = 3;
constexpr double MIN_CONTROL_DELTA_CHI2 = 9.0;
constexpr double MAX_MEAN_SCORE = 3.2; /* clean planes give 1.5 to 3 */

const char *const cal_axis_names[CAL_AXIS_COUNT] = {"roll", "pitch", "yaw", "x", "y", "z"};

double cal_get_axis_tolerance(int axis) {
    return axis < 3 ? 0.1 : 0.02;
}

/* A featureless scene and a fit in a wrong local minimum both have loose directions. Only the
 * wrong minimum also has many outliers, and then the other axes are unreliable too. */
static bool is_misfit(double sigma, double mean_score, int loose_count) {
    return loose_count > 0 && (sigma > CAL_HUBER || !(mean_score <= MAX_MEAN_SCORE));
}

void cal_evaluate_probes(cal_result *result, const cal_probes *probes) {
    const double *sums = probes->unperturbed.at;
    result->misfit = is_misfit(probes->sigma, sums[CAL_SUM_SCORE] / sums[CAL_SUM_ROWS],
                               result->loose_direction_count);
    for (int i = 0; i < CAL_AXIS_COUNT; i++) {
        cal_axis *axis = &result->report.axes[i];
        axis->control_detected = axis->control_delta_chi2 >= MIN_CONTROL_DELTA_CHI2 &&
                                 cal_is_axis_constrained(probes, i);
    }
}

void cal_add_reason(cal_result *result, cal_verdict verdict, const char *format, ...) {
    cal_report *report = &result->report;
    if (report->reason_count == CAL_MOST_REASONS)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(report->reasons[report->reason_count++], sizeof *report->reasons, format, arguments);
    va_end(arguments);
    report->verdict = verdict > report->verdict ? verdict : report->verdict;
}

static void report_missing_transform(cal_result *result) {
    if (result->fit.sample_count < CAL_MIN_SAMPLES)
        cal_add_reason(
            result, CAL_FAIL,
            "too few training samples: %lld, where %d are needed; every third block is held out",
            (long long)result->fit.sample_count, CAL_MIN_SAMPLES);
    else if (result->matched_points && result->fit.iterations == 1 && result->fit.row_count == 0)
        cal_add_reason(
            result, CAL_FAIL,
            "too few matched rows: the map points near the targets lie on no plane, as copies "
            "of one point or points on a line do not");
    else
        cal_add_reason(
            result, CAL_FAIL,
            "too few matched rows: the targets hardly come within %g m of the maps; check the "
            "overlap, the poses, the units and the initial transform",
            CAL_GATE);
}

static void check_holdout(cal_result *result) {
    if (result->holdout_rows < MIN_HOLDOUT_ROWS)
        cal_add_reason(result, CAL_INCONCLUSIVE,
                       "only %lld held-out rows have a residual; %d are needed",
                       (long long)result->holdout_rows, MIN_HOLDOUT_ROWS);
    else if (result->holdout_median > 2 * result->train_median)
        cal_add_reason(result, CAL_FAIL,
                       "the held-out median residual is over twice the training median");
}

static void check_misfit(cal_result *result) {
    if (result->misfit)
        cal_add_reason(
            result, CAL_INCONCLUSIVE,
            "the targets do not settle on the maps; start nearer to the truth, or check the "
            "poses and their timing");
}

void cal_check_controls(cal_result *result) {
    for (int i = 0; i < CAL_AXIS_COUNT; i++)
        if (result->report.axes[i].estimated && !result->report.axes[i].control_detected)
            cal_add_reason(result, CAL_WARN, "a known-bad change of %s was not detected",
                           cal_axis_names[i]);
    /* No fit becomes stationary along a loose direction, so a warning would add nothing there. */
    if (!result->fit.is_stationary && !result->loose_direction_count)
        cal_add_reason(result, CAL_WARN, "the fit did not converge; run again from this transform");
}

void cal_report_unobservable_axes(cal_result *result) {
    for (int i = 0; i < CAL_AXIS_COUNT; i++)
        if (!result->report.axes[i].estimated)
            cal_add_reason(result, CAL_INCONCLUSIVE, "%s is unobservable", cal_axis_names[i]);
}

static void check_observability(cal_result *result) {
    cal_report_unobservable_axes(result);
    if (result->loose_direction_count)
        cal_add_reason(
            result, CAL_INCONCLUSIVE,
            "the targets can slide over the maps in %d direction%s; add samples with surfaces "
            "that face other ways, or start nearer to the truth",
            result->loose_direction_count, result->loose_direction_count == 1 ? "" : "s");
}

static cal_agreement compute_agreement(const cal_report *report) {
    for (int i = 0; i < CAL_AXIS_COUNT; i++) {
        const cal_axis *axis = &report->axes[i];
        if (axis->estimated &&
            fabs(report->check.difference[i]) >
                fmax(cal_get_axis_tolerance(i), MAX_CHECK_DEVIATIONS * axis->std_reported))
            return report->verdict == CAL_FAIL ? CAL_UNDECIDED : CAL_DIFFERS;
    }
    return report->verdict == CAL_PASS ? CAL_AGREES : CAL_UNDECIDED;
}

void cal_decide_check_agreement(cal_report *report) {
    if (report->check.agreement == CAL_UNDECIDED)
        report->check.agreement = compute_agreement(report);
}

void cal_classify_axes(cal_result *result) {
    for (int i = 0; i < CAL_AXIS_COUNT; i++)
        result->report.axes[i].estimated =
            result->report.axes[i].std_reported <= cal_get_axis_tolerance(i);
}

void cal_apply_policy(cal_result *result) {
    cal_report *report = &result->report;
    if (!report->has_transform) {
        report_missing_transform(result);
        return;
    }
    cal_classify_axes(result);
    /* The first check that adds a reason decides the verdict. */
    void (*const checks[])(cal_result *) = {check_holdout, check_misfit, cal_check_controls,
                                            check_observability};
    for (size_t i = 0; i < PB_COUNT(checks) && report->verdict == CAL_PASS; i++)
        checks[i](result);
    cal_decide_check_agreement(report);
}
