/* Tests on the ratio of two arms' total costs. Unlike the median pair ratio, it includes costs that
 * only some runs have. docs/statistics.md describes the test. */
#ifndef PB_STATS_TOTAL_H
#define PB_STATS_TOTAL_H

#include "harness/stats/interval.h"

/* A cost is a metric's value, or its inverse if higher values are better. */
typedef struct {
    double baseline, current;
} pb_costs;

/* Sufficient statistics of a sequence of pairs. Initialize with zeros. */
typedef struct {
    size_t pair_count;
    pb_costs sum;
    pb_costs alternating_sum; /* every second pair is negated, which estimates the order effect */
    pb_costs square_sum;
    double product_sum;
    pb_costs worst_pair; /* the pair in which current exceeds baseline by the most */
} pb_totals;

void pb_add_pair_costs(pb_totals *totals, pb_costs costs);

typedef enum { PB_TOTAL_BELOW = -1, PB_TOTAL_UNDECIDED, PB_TOTAL_ABOVE } pb_total_outcome;

/* Two-sided test of the hypothesis that the ratio of expected costs, baseline over current, equals
 * `ratio`. Returns the side of `ratio` on which the true value lies, if the test rejects. */
pb_total_outcome pb_test_total_ratio(const pb_totals *totals, double ratio,
                                     pb_confidence confidence);

#endif
