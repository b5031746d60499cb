/* The tests that every back end must pass, on the CPU or the GPU. */
#ifndef TESTS_CONFORMANCE_H
#define TESTS_CONFORMANCE_H

#include "workloads/calibration/backend.h"

/* Runs the tests as the group `name`, then destroys `engine`. Returns the number of failures. */
int run_conformance_tests(const char *name, cal_engine *engine);

/* Asserts that all reported numbers agree within `relative_tolerance`. 0 requires equality. */
void assert_results_agree(const cal_result *actual, const cal_result *expected, size_t sample_count,
                          double relative_tolerance);
/* Fails the test on an error. The caller frees the result with cal_result_free. */
cal_result evaluate_problem(cal_engine *engine, const cal_problem *problem);

#endif
