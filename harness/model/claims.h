/* The conclusions of an experiment, which an archive stores and an audit recomputes. A ratio is
 * the baseline's cost divided by the arm's, so a ratio above 1 means that the arm is better. */
#ifndef PB_MODEL_CLAIMS_H
#define PB_MODEL_CLAIMS_H

#include "harness/base/pool.h"

#include <stdint.h>

typedef enum {
    PB_INCONCLUSIVE,
    PB_EQUIVALENT, /* the interval is inside the equivalence margin */
    PB_FASTER,     /* these two are for durations */
    PB_SLOWER,
    PB_BETTER, /* these two are for all other metrics */
    PB_WORSE,
    PB_MIXED /* only in a conclusion: the comparisons have different verdicts */
} pb_verdict;

/* In order of increasing severity. */
typedef enum {
    PB_NO_GATE,
    PB_GATE_CLEAR,     /* passes: a regression beyond the threshold is ruled out */
    PB_GATE_UNDECIDED, /* passes: the estimate is within the threshold, but the interval is not */
    PB_GATE_SUSPECTED, /* fails: there are signs of a regression, or too few pairs for an interval
                        */
    PB_GATE_REGRESSION /* fails: a regression beyond the threshold is significant */
} pb_gate_state;

/* Why a cell stopped. */
typedef enum {
    PB_STOP_NONE,         /* it has not stopped */
    PB_STOP_DECIDED,      /* every required verdict and gate is decided */
    PB_STOP_PAIR_COUNT,   /* it has the requested number of blocks, or PB_MAX_BLOCKS */
    PB_STOP_ARCHIVE_FULL, /* it has used its share of the archive's size limit */
    PB_STOP_BUDGET        /* it has used its share of the time budget */
} pb_stop_reason;

/* The names in archives, indexed by enum value and terminated by nullptr. PB_NO_GATE and
 * PB_STOP_NONE have no name. */
extern const char *const pb_verdict_names[], *const pb_gate_names[], *const pb_stop_reason_names[];

/* The result for one arm against the baseline, in one cell, on one metric. */
typedef struct {
    const char *arm, *metric; /* names */
    pb_entries parameters;    /* of the cell */
    int64_t cell, pair_count;
    double ratio;             /* the median of the pair ratios */
    PB_LIST(double) interval; /* {low, high}, or empty if there are too few pairs */
    pb_verdict verdict;
    pb_gate_state gate;
    int64_t stall_count; /* the arm's very slow runs, if they fail the gate; otherwise 0 */
    pb_stop_reason stop_reason;
    bool is_per_kernel; /* the metric is one kernel or NVTX range of the compared kernel time */
    double total_ratio; /* of the summed costs; NaN if the method does not test it */
    bool is_verdict_by_total; /* the total contradicts the median's verdict */
    bool is_gate_by_total;    /* the median alone would give a better gate state */
} pb_comparison;
typedef PB_LIST(pb_comparison) pb_comparisons;

typedef struct {
    int64_t pair_count;  /* the number of blocks in all cells */
    const char *results; /* "agree" or "not compared" */
    struct {
        pb_verdict verdict;         /* on the judged metric */
        pb_gate_state gate;         /* the most severe of all comparisons */
        pb_stop_reason stop_reason; /* the highest enum value of all cells */
    } conclusion;
    pb_comparisons comparisons; /* ordered by cell */
} pb_claims;

#endif
