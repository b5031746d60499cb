/* The set of an experiment's comparisons: how they share the error rate, when a cell stops, and
 * the claims that result. */
#ifndef PB_STATS_COMPARISONS_H
#define PB_STATS_COMPARISONS_H

#include "harness/stats/series.h"

typedef PB_LIST(pb_series) pb_cell_series;

/* Returns the confidence of each comparison on a judged or gated metric, after the Bonferroni
 * correction. */
pb_confidence pb_get_confidence(const pb_protocol *protocol);

/* Returns true if each kernel and NVTX range is also compared individually. */
bool pb_compares_each_kernel(const pb_protocol *protocol);

/* Returns an empty series for each comparison in `cell`, which must have at least one block. */
pb_cell_series pb_list_series(pb_pool *pool, const pb_experiment *experiment, size_t cell);
/* Applies the stopping rule after a block. `series_list` must be up to date, and
 * `elapsed_seconds` is the time that `cell` has used in the last invocation. */
pb_stop_reason pb_get_stop_reason(const pb_experiment *experiment, size_t cell,
                                  pb_cell_series series_list, double elapsed_seconds);

/* Fills in experiment->claims. Every cell must have stopped. */
void pb_compute_claims(pb_experiment *experiment);
/* Returns the claimed comparison of `arm` in `cell` on `metric`, or nullptr if there is none. */
const pb_comparison *pb_find_claim(const pb_experiment *experiment, size_t cell, size_t arm,
                                   const char *metric);
/* Returns the claimed or archived comparison if there is one. Otherwise computes it in `pool`,
 * for information only, with no correction for multiple comparisons. */
pb_comparison pb_get_comparison(pb_pool *pool, const pb_experiment *experiment, size_t cell,
                                size_t arm, const char *metric);

#endif
