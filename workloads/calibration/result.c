/* The parts of a result that cal_evaluate and cal_calibrate_rig both set. */
#include "workloads/calibration/calibration.h"
#include "workloads/calibration/rigid.h"
#include "workloads/calibration/solve.h"

#include <stdlib.h>

/* The standard deviation of a normal distribution, divided by its median absolute deviation. */
constexpr double MEDIAN_TO_SIGMA = 1.4826;
constexpr double MIN_SIGMA = 1e-6; /* m */
constexpr double COVARIANCE_DAMPING = 1e-12;

void cal_count_indexed_rows(cal_result *result, const cal_sample *sample) {
    result->indexed_map_rows += (int64_t)sample->map.rows;
    result->indexed_target_rows += (int64_t)sample->target.rows;
}

void cal_set_fit(cal_result *result, const cal_fit *fit) {
    cal_report *report = &result->report;
    result->fit = *fit;
    report->has_transform = fit->status != CAL_INSUFFICIENT;
    if (report->has_transform) {
        cal_rigid_to_matrix(&fit->estimate, report->transform);
        cal_rigid_to_quaternion(&fit->estimate, report->quaternion_xyzw);
    }
}

void cal_set_noise(cal_result *result, double median) {
    cal_report *report = &result->report;
    report->sigma = fmax(MEDIAN_TO_SIGMA * median, MIN_SIGMA);
    cal_invert_hessian(&result->fit.sums, COVARIANCE_DAMPING, report->covariance);
    for (int i = 0; i < CAL_AXIS_COUNT; i++)
        for (int j = 0; j <= i; j++)
            report->covariance[i][j] = report->covariance[j][i] *= report->sigma * report->sigma;
}

void cal_result_free(cal_result *result) {
    free(result->work);
    result->work = nullptr;
}
