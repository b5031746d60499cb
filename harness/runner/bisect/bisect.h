/* Runs a bisection: an experiment for each test that the search requests, all in one archive. */
#ifndef PB_RUNNER_BISECT_BISECT_H
#define PB_RUNNER_BISECT_BISECT_H

#include "harness/runner/plan.h"

/* Returns a description of the outcome of `test`, for the log. */
typedef const char *pb_test_formatter(pb_pool *pool, const pb_bisection *bisection,
                                      const pb_bisection_test *test);

/* Searches between the revisions of the plan's two arms, the good one first, and publishes the
 * archive as pb_produce_archive does. Finding no single commit is an outcome, not a failure. */
[[nodiscard]] bool pb_run_bisection(const pb_plan *plan, pb_test_formatter *format_test,
                                    pb_plan_result *result, pb_error *error);

#endif
