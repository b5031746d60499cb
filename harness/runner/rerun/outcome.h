/* Decides whether a rerun reproduces its original. Their samples are never pooled. */
#ifndef PB_RUNNER_RERUN_OUTCOME_H
#define PB_RUNNER_RERUN_OUTCOME_H

#include "harness/archive/audit/audit.h"

/* Ordered from the best to the worst. A suite has the worst value of its comparisons. */
typedef enum {
    PB_RERUN_NO_ORIGINAL_VERDICT, /* the original was inconclusive */
    PB_RERUN_CONFIRMED,           /* both have the same verdict */
    PB_RERUN_NOT_CONFIRMED,       /* the rerun is inconclusive */
    PB_RERUN_DIFFERS              /* they have different verdicts */
} pb_rerun_verdict;
/* The conjunction of a series of checks, which may be empty. */
typedef enum { PB_CHECK_SKIPPED, PB_CHECK_PASSED, PB_CHECK_FAILED } pb_check_state;

/* The members of "rerun" in the JSON output; see docs/rerun.md. */
typedef struct {
    const char *results; /* "hold", "differ" or "not compared" */
    pb_rerun_verdict verdict;
    pb_check_state has_overlapping_intervals, has_same_executables, has_same_kernels;
} pb_rerun_outcome;

/* Compares `rerun` with `original`, which must have the same cells and arms. Adds each difference
 * in their results to `diagnostics`, which must be empty. */
pb_rerun_outcome pb_compare_rerun(const pb_experiment *original, const pb_experiment *rerun,
                                  pb_diagnostics *diagnostics);

#endif
