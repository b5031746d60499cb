/* A bisection searches the git history for the commit that changed a metric or a result. Each of
 * its tests is an experiment on two commits. docs/bisect.md describes the method. */
#ifndef PB_MODEL_BISECTION_H
#define PB_MODEL_BISECTION_H

#include "harness/base/codec.h"

#define PB_BISECTION_METHOD "halving-1"
enum { PB_MAX_COMMITS = 100000, PB_MAX_TESTS = 250 };

/* A linear sequence of commits, oldest first. Each commit is a parent of the next. */
typedef struct {
    const char *merge_commit; /* the commit that merged this branch; nullptr for the chain from good
                                 to bad */
    pb_strings commits;
} pb_commit_chain;
typedef PB_LIST(pb_commit_chain) pb_commit_chains;

typedef enum {
    PB_PURPOSE_ENDPOINTS, /* compares the bad commit with the good one; always the first test */
    PB_PURPOSE_CONTROL, /* compares the good commit with itself, to check that its results repeat */
    PB_PURPOSE_MIDPOINT,    /* compares a midpoint with the first commit of its chain */
    PB_PURPOSE_BRANCH,      /* compares the two ends of a merged branch */
    PB_PURPOSE_CONFIRMATION /* compares the two commits that bracket the change */
} pb_test_purpose;

typedef enum {
    PB_TEST_MEASURED,       /* the results agree, and the ratio is valid */
    PB_TEST_RESULTS_DIFFER, /* the results differ */
    PB_TEST_SKIPPED,        /* the commit could not be built or run */
    PB_TEST_TIMED_OUT       /* a run of `after` exceeded the timeout */
} pb_test_status;

/* One experiment of a bisection. */
typedef struct {
    /* Set by the search, before the test. */
    pb_test_purpose purpose;
    const char *before, *after; /* commit hashes */
    bool is_results_only;       /* only the results are compared, and not the metric */
    /* `after` is the baseline. A gate detects only regressions, so a search for an improvement
     * swaps the arms. */
    bool is_swapped;
    double threshold; /* the ratio, below 1, to test against; NaN to test for any change */

    /* Set by the pb_test_runner. */
    pb_test_status status;
    const char *cause;   /* why the test was not measured, or nullptr */
    const char *subject; /* the subject line of `after` */
    /* The cost of `after` divided by that of `before`, and its interval: 0 to infinity if there
     * are too few pairs. */
    double ratio, low, high;
    bool is_equivalent; /* the interval is inside the equivalence margin */
    double medians[2];  /* the metric's medians for `before` and `after` */

    bool has_change; /* set by the search, after the test: `after` has the change */
} pb_bisection_test;

typedef enum {
    PB_BISECTION_UNDECIDED,        /* the measurements are inconclusive */
    PB_BISECTION_FOUND,            /* one commit accounts for the change */
    PB_BISECTION_UNCHANGED,        /* the good and bad commits are equivalent */
    PB_BISECTION_MULTIPLE_COMMITS, /* several commits each account for a part of the change */
    PB_BISECTION_SKIPPED_RANGE,   /* the change is in a range of commits that could not be tested */
    PB_BISECTION_NONDETERMINISTIC /* the good commit's results differ between runs */
} pb_bisection_outcome;

typedef struct {
    /* The protocol. See pb_protocol for the members of the same names. */
    const char *tool, *version, *method, *started;
    int64_t format;
    const char *command, *judged_metric;
    int64_t family_size;     /* the number of tests among which the error rate is divided */
    pb_commit_chains chains; /* the first leads from good to bad; branches are added on demand */

    /* The claims. */
    PB_LIST(pb_bisection_test) tests;
    pb_bisection_outcome outcome;
    bool is_results_only;  /* the search is for a change of results, and not of the metric */
    const char *commit;    /* nullptr unless the outcome is PB_BISECTION_FOUND */
    pb_strings candidates; /* otherwise, the remaining range of commits */

    /* The judged metric, from the first measured test. */
    const char *label, *unit;
    bool higher_is_better;
    bool is_simulated; /* as in the protocols of its tests; set by the auditor */
} pb_bisection;

/* The names in archives, indexed by enum value and terminated by nullptr. */
extern const char *const pb_test_purpose_names[];
extern const char *const pb_test_status_names[];
extern const char *const pb_bisection_outcome_names[];

/* Returns true if the bad commit timed out, so that the search is for the first one that does. */
static inline bool pb_is_timeout_search(const pb_bisection *bisection) {
    return bisection->tests.count && bisection->tests.items->status == PB_TEST_TIMED_OUT;
}

#endif
