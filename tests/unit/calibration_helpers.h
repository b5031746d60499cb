/* Helpers for the tests of paircal.h. */
#ifndef TESTS_CALIBRATION_HELPERS_H
#define TESTS_CALIBRATION_HELPERS_H

#include "tests/unit/check.h"
#include "tests/unit/scenes.h"
#include "workloads/calibration/rigid.h"

/* Calibrates `problem` with the default options. Fails the test on an error. */
static inline cal_report calibrate(const cal_problem *problem) {
    cal_calibrator *calibrator = cal_open(nullptr, nullptr);
    cal_report report;
    cal_error error;
    if (!cal_calibrate(calibrator, problem, &report, &error))
        fail_msg("%s", error.message);
    cal_close(calibrator);
    return report;
}

/* Asserts that `problem` fails with CAL_BAD_INPUT and a message containing `expected_message`. */
static inline void assert_refused(const cal_problem *problem, const char *expected_message) {
    cal_calibrator *calibrator = cal_open(nullptr, nullptr);
    cal_report report;
    cal_error error;
    assert_false(cal_calibrate(calibrator, problem, &report, &error));
    assert_int_equal(error.cause, CAL_BAD_INPUT);
    assert_contains(error.message, expected_message);
    assert_int_equal(report.verdict, CAL_FAIL);
    cal_close(calibrator);
}

/* Asserts that `problem` passes, with each entry of its transform within 0.003 of `expected`. */
static inline void assert_recovers_transform(const cal_problem *problem,
                                             const double expected[4][4]) {
    cal_report report = calibrate(problem);
    if (report.verdict != CAL_PASS)
        fail_msg("%s; %s", report.reasons[0], report.reasons[report.reason_count - 1]);
    for (int i = 0; i < 16; i++)
        assert_near(report.transform[i / 4][i % 4], expected[i / 4][i % 4], 0.003);
}

static inline void transform_cloud(cal_vec *points, size_t count, cal_rigid transform) {
    for (size_t row = 0; row < count; row++)
        points[row] = cal_transform(&transform, points[row]);
}

static inline cal_rigid convert_matrix_to_rigid(const double matrix[4][4]) {
    cal_rigid rigid;
    memcpy(rigid.m, matrix, sizeof rigid.m);
    return rigid;
}

#endif
