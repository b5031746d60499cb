/* The content of a bisection's report, independent of the output format. */
#ifndef PB_REPORT_BISECTION_H
#define PB_REPORT_BISECTION_H

#include "harness/report/grid.h"

/* Returns the outcome of the bisection in `audit` as a sentence, labelled if it was simulated. */
const char *pb_format_bisection_outcome(pb_pool *pool, const pb_audit *audit);
/* Returns the result of `test`: its change in percent, or why it has none. */
const char *pb_format_test_result(pb_pool *pool, const pb_bisection *bisection,
                                  const pb_bisection_test *test);
/* Returns text rows for the command, the good and bad commits, and the commits that were found. */
pb_row_list pb_list_bisection_rows(pb_pool *pool, const pb_audit *audit);
/* Returns a grid with one line for each test. */
pb_grid pb_build_bisection_grid(pb_pool *pool, const pb_bisection *bisection);
/* Returns a new reference to the --json document of the bisection archive `name`. */
json_t *pb_describe_bisection(const char *name, const pb_audit *audit);
/* history.c: writes an SVG chart of the metric along each chain of commits that was searched. */
void pb_draw_history(FILE *out, pb_pool *pool, const pb_bisection *bisection);

/* Returns true if `test` has medians and a ratio. */
static inline bool pb_has_test_ratio(const pb_bisection_test *test) {
    return test->status == PB_TEST_MEASURED && !test->is_results_only;
}

/* Converts `cost_ratio` to the later commit's value divided by the earlier commit's. */
static inline double pb_convert_to_value_ratio(const pb_bisection *bisection, double cost_ratio) {
    return bisection->higher_is_better ? 1 / cost_ratio : cost_ratio;
}

#endif
