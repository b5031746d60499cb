/* The versioned table of methods. A method defines the interval, the stopping rule, the checks and
 * the conclusion of an experiment. An archive is audited by the method that its protocol names, so
 * a released row never changes: a change of behaviour is a new row. */
#ifndef PB_MODEL_METHOD_H
#define PB_MODEL_METHOD_H

#include <stdint.h>

typedef struct {
    const char *name; /* the value of "method" in a protocol */
    int64_t format;   /* the archive format that is written with this method */

    /* Interval. A couple is two consecutive pairs, which ran in opposite orders. With a fixed pair
     * count, the sign test on couples gets enough of the error rate to discard this many couples at
     * each end, if that takes at most half of the rate. It also gets whatever the test on pairs
     * leaves unused. */
    int couple_outlier_count;
    /* If the median pair ratio is outside the interval, the estimate is the median of the couples.
     * Otherwise the interval is widened to contain the median pair ratio. */
    bool estimates_from_couples;

    /* Stopping rule and conclusion. Gates and verdicts also test the ratio of total costs. */
    bool tests_total_cost;
    /* The time of a step includes the first call of each batch and deferred garbage collection. */
    bool counts_every_call;

    /* Checks. A tolerance for the tensor name "a" also applies to "a.b". */
    bool matches_name_prefixes;
    /* The baseline's outputs for another seed must fail the comparison. */
    bool requires_negative_control;
} pb_method;

/* The method of new experiments. */
const pb_method *pb_get_current_method(void);
/* Returns nullptr if `name` is unknown. Format 1 names no method, and a nullptr `name` gives the
 * oldest row, which reports use for the figures that such an archive does not store. */
const pb_method *pb_find_method(const char *name);

#endif
