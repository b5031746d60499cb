/* The median of pair ratios, and its distribution-free confidence interval. docs/statistics.md
 * derives it. A couple is two consecutive pairs, which run their arms in opposite orders. */
#ifndef PB_STATS_INTERVAL_H
#define PB_STATS_INTERVAL_H

#include "harness/model/method.h"
#include "harness/model/steps.h"

/* Initialize with zeros. */
typedef struct {
    pb_reals pairs;    /* the ratio of each pair, sorted */
    pb_reals couples;  /* the geometric mean of each couple's ratios, sorted */
    double last_ratio; /* the most recently added ratio */
} pb_ratios;

/* Adds the ratio of the next pair. Pairs must be added in execution order. */
void pb_add_ratio(pb_pool *pool, pb_ratios *ratios, double ratio);

typedef struct {
    double error_rate;  /* the significance level */
    bool is_sequential; /* the interval stays valid if it is examined after every pair */
    const pb_method *method;
} pb_confidence;

typedef struct {
    double median;
    double low, high; /* 0 and infinity if there is no interval */
} pb_interval;

/* `ratios` must not be empty. There is no interval with too few pairs, or with an odd number of
 * them if `confidence` is sequential. */
pb_interval pb_compute_interval(const pb_ratios *ratios, pb_confidence confidence);
/* Returns the smallest even number of pairs that gives an interval. */
size_t pb_get_min_pairs(pb_confidence confidence);
/* Sequential one-sided binomial test of p = 0.5, at level `error_rate`. Returns true if
 * `success_count` is significantly less than half of `trial_count`. */
bool pb_test_sequential_binomial(size_t success_count, size_t trial_count, double error_rate);

#endif
