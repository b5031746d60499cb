/* The confidence interval, the verdict and the stopping rule. A ratio is the baseline's time
 * divided by the current arm's, so a ratio above 1 means that the current arm is faster. */
#ifndef PB_ARCHIVE_FORMAT1_VERDICT_H
#define PB_ARCHIVE_FORMAT1_VERDICT_H

#include "harness/base/json.h"

typedef struct {
    int pair_count; /* a fixed pair count; 0 to run until there is a verdict or the budget is spent
                     */
    double budget_seconds;
    double margin_percent; /* a change within this is equivalent */
    double gate_percent;   /* the largest slowdown that the gate allows; NaN without a gate */
} f1_stopping_rule;

/* Decodes `description`, the "rule" object of a protocol. */
f1_stopping_rule f1_read_rule(const json_t *description);

typedef enum { F1_INCONCLUSIVE, F1_FASTER, F1_SLOWER, F1_EQUIVALENT } f1_verdict;
typedef enum { F1_UNDECIDED, F1_CLEAR, F1_REGRESSION } f1_gate;
typedef enum { F1_CONTINUE, F1_PAIRS_DONE, F1_DECIDED, F1_BUDGET_SPENT } f1_stop_reason;

/* The ratios of the pairs so far. Zero-initialize it. The caller frees `sorted`. */
typedef struct {
    double *sorted;
    int count;
} f1_ratios;

/* Inserts `ratio` into `ratios`, in ascending order. */
void f1_add_ratio(f1_ratios *ratios, double ratio);

typedef struct {
    double ratio, low, high; /* the median and its 95% interval; [0, infinity] with too few pairs */
    f1_verdict verdict;
    f1_gate gate;
} f1_evaluation;

/* Computes the interval, verdict and gate result of `ratios`, which must not be empty. */
f1_evaluation f1_evaluate_ratios(const f1_stopping_rule *rule, const f1_ratios *ratios);
/* Returns the reason to stop, or F1_CONTINUE. Call it after every pair, with the `elapsed_seconds`
 * since the experiment started. */
f1_stop_reason f1_should_stop(const f1_stopping_rule *rule, const f1_ratios *ratios,
                              double elapsed_seconds);

/* Returns the minimum pair count for which `rule` gives a finite interval. */
int f1_get_min_pairs(const f1_stopping_rule *rule);
/* Estimates the total pair count that would give an inconclusive experiment a verdict. */
int f1_estimate_required_pairs(const f1_stopping_rule *rule, const f1_ratios *ratios);

#endif
