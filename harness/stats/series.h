/* The running statistics of one comparison, and the verdict and gate state that follow from
 * them. */
#ifndef PB_STATS_SERIES_H
#define PB_STATS_SERIES_H

#include "harness/model/metrics.h"
#include "harness/stats/total.h"

/* The family-wise error rate, which is divided among all of an experiment's comparisons. */
#define PB_ERROR_RATE 0.05

typedef struct {
    /* Set by the caller. */
    size_t cell, arm;
    pb_metric metric;
    pb_confidence confidence;
    double gate_percent;   /* NaN without a gate */
    bool is_per_kernel;    /* see pb_comparison */
    bool requires_verdict; /* the cell continues until this series has a verdict */

    /* Initially zero, and maintained by pb_update_series. */
    pb_ratios ratios;
    pb_ratios
        steady_state_ratios; /* only with a gate; excludes the blocks that fill a retained cache */
    pb_totals totals;        /* also excludes those blocks */
} pb_series;

/* Adds the pairs of the blocks that the cell has gained since the last call. Pass the same `pool`
 * each time. */
void pb_update_series(pb_pool *pool, pb_series *series, const pb_experiment *experiment);
/* Returns the comparison from the pairs so far, of which there must be at least one. Its interval
 * is allocated in `pool`. */
pb_comparison pb_judge_series(pb_pool *pool, const pb_series *series,
                              const pb_experiment *experiment);
/* Returns true if a required verdict is inconclusive, or the gate is undecided or suspected. */
bool pb_needs_more_pairs(const pb_series *series, const pb_experiment *experiment);

/* Returns the baseline's cost divided by that of `arm` in one block, clamped to [1e-12, 1e12]. */
double pb_get_pair_ratio(const pb_experiment *experiment, const pb_metric *metric, size_t cell,
                         size_t block, size_t arm);
/* Estimates the total number of pairs that would decide an inconclusive `comparison`. Returns
 * `min_pairs` if it has no interval. */
int64_t pb_estimate_required_pairs(const pb_comparison *comparison, double margin_percent,
                                   size_t min_pairs);

#endif
