/* The search algorithm of a bisection. It runs its tests through a pb_test_runner: real
 * experiments, a simulation, or the auditor, which reads them from an archive. */
#ifndef PB_STATS_BISECTION_SEARCH_H
#define PB_STATS_BISECTION_SEARCH_H

#include "harness/model/bisection.h"
#include "harness/model/experiment.h"

typedef struct {
    void *context;
    /* Runs `test`, and fills in its result. A commit that cannot be tested is a status, and only a
     * failure that ends the bisection returns false. */
    bool (*run_test)(void *context, pb_bisection_test *test, pb_error *error);
    /* Appends to the bisection a chain for each parent of `commit` other than `parent`. May be
     * nullptr. */
    bool (*add_branches)(void *context, const char *commit, const char *parent, pb_error *error);
} pb_test_runner;

/* Runs the search, and fills in the claims of `bisection`, which must have its first chain. Fails
 * only if a function of `runner` fails. */
[[nodiscard]] bool pb_search_history(pb_pool *pool, pb_bisection *bisection, pb_test_runner runner,
                                     pb_error *error);

/* Returns the command or the function that a bisection's manifest runs, or nullptr if it has none.
 */
const char *pb_format_bisected_command(pb_pool *pool, const pb_manifest *manifest);
/* Returns the expected number of tests, from the number of commits on the first chain and the
 * number including merged branches. */
int64_t pb_estimate_test_count(size_t chain_commit_count, size_t total_commit_count);
/* Adapts `protocol`, a copy of the endpoint test's, to `test`: its error rate, pairs and gate. */
void pb_configure_test(pb_pool *pool, const pb_bisection *bisection, const pb_bisection_test *test,
                       pb_protocol *protocol);
/* Marks `test` as measured, and fills in its result from `experiment`, which must have claims. The
 * first call also copies the metric's label, unit and direction to `bisection`. */
void pb_record_test_result(pb_pool *pool, pb_bisection *bisection, const pb_experiment *experiment,
                           pb_bisection_test *test);
/* Returns the fraction of the change between the good and bad commits that `test` measured. */
double pb_get_fraction_of_change(const pb_bisection *bisection, const pb_bisection_test *test);

#endif
