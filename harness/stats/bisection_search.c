#include "harness/stats/bisection_search.h"

#include "harness/base/command_line.h"
#include "harness/model/metrics.h"

const char *const pb_test_purpose_names[] = {"ends",   "control",      "halving",
                                             "branch", "confirmation", nullptr};
const char *const pb_test_status_names[] = {"measured", "different", "skipped", "timed-out",
                                            nullptr};
const char *const pb_bisection_outcome_names[] = {"undecided", "found",    "unchanged", "spread",
                                                  "hidden",    "unstable", nullptr};

/* A commit with significantly less than this fraction of the change is not its only cause. */
constexpr double MIN_CULPRIT_FRACTION = 0.75;
/* The pair count of a test that only checks results or a timeout. */
constexpr int64_t UNTIMED_PAIR_COUNT = 2;

const char *pb_format_bisected_command(pb_pool *pool, const pb_manifest *manifest) {
    if (manifest->variants.count != 1 || !manifest->variants.items->command.argv.count)
        return nullptr;
    pb_strings argv = manifest->variants.items->command.argv;
    return manifest->is_python ? argv.items[argv.count - 1] : pb_join_command(pool, argv);
}

int64_t pb_estimate_test_count(size_t chain_commit_count, size_t total_commit_count) {
    double branch_test_count =
        total_commit_count > chain_commit_count ? 1 + ceil(log2((double)total_commit_count)) : 0;
    return (int64_t)(2 + ceil(log2((double)chain_commit_count)) + branch_test_count);
}

void pb_configure_test(pb_pool *pool, const pb_bisection *bisection, const pb_bisection_test *test,
                       pb_protocol *protocol) {
    protocol->family_size = bisection->family_size;
    protocol->is_totals_only = true;
    protocol->is_median_only = pb_get_method(protocol)->tests_total_cost;
    if (test->is_results_only || pb_is_timeout_search(bisection))
        protocol->pair_count = UNTIMED_PAIR_COUNT;
    protocol->gates = (typeof(protocol->gates)){0};
    if (isnan(test->threshold))
        return;
    protocol->margin_percent = 100 * (1 / test->threshold - 1);
    double gate_percent =
        bisection->higher_is_better ? 100 * (1 - test->threshold) : protocol->margin_percent;
    pb_push(pool, protocol->gates, {.metric = protocol->judged_metric, .percent = gate_percent});
}

static double compute_arm_median(const pb_experiment *experiment, const pb_metric *metric,
                                 size_t arm) {
    PB_AUTO_POOL *pool = pb_pool_new();
    pb_reals values = {0};
    for (size_t block = 0; block < pb_count_blocks(experiment, 0); block++)
        pb_push(pool, values,
                fmax(pb_get_metric_value(experiment, metric, pb_get_run(experiment, 0, block, arm)),
                     0));
    return pb_get_median(values);
}

/* An experiment's ratio is the baseline's cost over the candidate's. A test's is `after` over
 * `before`, so it is the inverse unless the arms are swapped. */
void pb_record_test_result(pb_pool *pool, pb_bisection *bisection, const pb_experiment *experiment,
                           pb_bisection_test *test) {
    const pb_comparison *comparison = experiment->claims.comparisons.items;
    pb_metric metric = pb_get_metric(experiment, experiment->protocol.judged_metric);
    double low = comparison->interval.count ? comparison->interval.items[0] : 0;
    double high = comparison->interval.count ? comparison->interval.items[1] : INFINITY;
    test->status = PB_TEST_MEASURED;
    test->ratio = test->is_swapped ? comparison->ratio : 1 / comparison->ratio;
    test->low = test->is_swapped ? low : 1 / high;
    test->high = test->is_swapped ? high : 1 / low;
    test->is_equivalent = comparison->verdict == PB_EQUIVALENT;
    for (size_t i = 0; i < PB_ARMS_PER_PAIR; i++)
        test->medians[i] = compute_arm_median(experiment, &metric, i ^ test->is_swapped);
    if (!bisection->label) {
        bisection->label = pb_pool_strdup(pool, metric.label);
        bisection->unit = pb_pool_strdup(pool, metric.unit);
        bisection->higher_is_better = metric.better == PB_HIGHER_IS_BETTER;
    }
}

/* On a branch from an older base, the same absolute cost is a different relative change. */
double pb_get_fraction_of_change(const pb_bisection *bisection, const pb_bisection_test *test) {
    const pb_bisection_test *endpoints = bisection->tests.items;
    double relative = log(test->ratio) / log(endpoints->ratio);
    double absolute =
        test->medians[0] * (test->ratio - 1) / (endpoints->medians[0] * (endpoints->ratio - 1));
    return bisection->chains.count > 1 && !bisection->higher_is_better ? fmax(relative, absolute)
                                                                       : relative;
}

typedef struct {
    pb_pool *pool;
    pb_bisection *bisection;
    pb_test_runner runner;
    pb_error *error;
} search_state;

/* Returns the ratio that represents half of the endpoints' change, on a logarithmic scale. */
static double get_midpoint_ratio(const search_state *search) {
    return sqrt(search->bisection->tests.items->ratio);
}

/* Returns true if `ratio` is beyond `reference` in the direction of the change. */
static bool is_beyond(const search_state *search, double ratio, double reference) {
    return get_midpoint_ratio(search) > 1 ? ratio > reference : ratio < reference;
}

/* Returns the bound of the interval of `test` that shows the smaller change. */
static double get_min_change(const search_state *search, const pb_bisection_test *test) {
    return get_midpoint_ratio(search) > 1 ? test->low : test->high;
}

static double get_max_change(const search_state *search, const pb_bisection_test *test) {
    return get_midpoint_ratio(search) > 1 ? test->high : test->low;
}

/* Returns true if the completed `test` shows that its `after` commit has the change. */
static bool has_change(const search_state *search, const pb_bisection_test *test, bool is_gated) {
    if (test->status == PB_TEST_TIMED_OUT) {
        if (!is_gated)
            return !test->is_results_only;
        return pb_strings_equal(search->bisection->unit, PB_SECONDS) &&
               !search->bisection->higher_is_better;
    }
    if (test->status == PB_TEST_RESULTS_DIFFER)
        return test->purpose == PB_PURPOSE_ENDPOINTS || test->is_results_only;
    if (test->status != PB_TEST_MEASURED)
        return false;
    if (test->purpose == PB_PURPOSE_ENDPOINTS)
        return !test->is_equivalent && (test->low > 1 || test->high < 1);
    return is_gated && is_beyond(search, test->ratio, get_midpoint_ratio(search));
}

/* Runs and records a test. Returns nullptr on failure. The result is valid until the next call. */
static const pb_bisection_test *run_test(search_state *search, pb_test_purpose purpose,
                                         const char *before, const char *after) {
    pb_bisection_test test = {.purpose = purpose,
                              .before = before,
                              .after = after,
                              .is_results_only = search->bisection->is_results_only,
                              .threshold = NAN};
    bool is_gated = purpose != PB_PURPOSE_ENDPOINTS && !search->bisection->is_results_only &&
                    !pb_is_timeout_search(search->bisection);
    if (is_gated) {
        double midpoint = get_midpoint_ratio(search);
        test.is_swapped = midpoint < 1;
        test.threshold = fmin(midpoint, 1 / midpoint);
    }
    if (!search->runner.run_test(search->runner.context, &test, search->error))
        return nullptr;
    test.has_change = has_change(search, &test, is_gated);
    return pb_push(search->pool, search->bisection->tests, test);
}

/* Returns true if `test` can narrow the range. A time is meaningless if the results differ. */
static bool is_usable(const pb_bisection_test *test) {
    if (test->status == PB_TEST_TIMED_OUT)
        return test->has_change;
    return test->status == PB_TEST_MEASURED ||
           (test->is_results_only && test->status == PB_TEST_RESULTS_DIFFER);
}

/* `low` indexes the last commit known to lack the change, and `high` the first known to have it. */
typedef struct {
    pb_strings commits;
    size_t low, high;
} commit_range;

/* Returns the midpoint of the longest run of untested commits, or 0 if there is none. This gets
 * past a sequence of broken commits in few builds. */
static size_t choose_next_commit(commit_range range, const bool *skipped) {
    size_t best = 0, max_length = 1;
    for (size_t from = range.low, to = from + 1; to <= range.high; to++) {
        if (to < range.high && !skipped[to])
            continue;
        if (to - from > max_length) {
            max_length = to - from;
            best = (from + to) / 2;
        }
        from = to;
    }
    return best;
}

static bool narrow_range(search_state *search, pb_strings commits, commit_range *range) {
    *range = (commit_range){.commits = commits, .high = commits.count - 1};
    bool *skipped = pb_pool_allocate(search->pool, commits.count, sizeof *skipped);
    /* The last test is reserved for the confirmation. */
    while (search->bisection->tests.count < PB_MAX_TESTS - 1) {
        size_t next = choose_next_commit(*range, skipped);
        if (!next)
            break;
        const pb_bisection_test *test =
            run_test(search, PB_PURPOSE_MIDPOINT, *commits.items, commits.items[next]);
        if (!test)
            return false;
        if (!is_usable(test))
            skipped[next] = true;
        else if (test->has_change)
            range->high = next;
        else
            range->low = next;
    }
    return true;
}

/* If `range` is one merge commit, sets `*branch` to a merged branch that has the change by
 * itself. Otherwise `*branch` is empty. */
static bool find_branch(search_state *search, commit_range range, pb_strings *branch) {
    const char *commit = range.commits.items[range.high];
    *branch = (pb_strings){0};
    if (range.high - range.low > 1)
        return true;
    if (search->runner.add_branches &&
        !search->runner.add_branches(search->runner.context, commit, range.commits.items[range.low],
                                     search->error))
        return false;
    PB_EACH (chain, search->bisection->chains) {
        if (!pb_strings_equal(chain->merge_commit, commit) ||
            search->bisection->tests.count >= PB_MAX_TESTS - 1)
            continue;
        const pb_bisection_test *test = run_test(search, PB_PURPOSE_BRANCH, *chain->commits.items,
                                                 chain->commits.items[chain->commits.count - 1]);
        if (!test)
            return false;
        if (test->has_change) {
            *branch = chain->commits;
            return true;
        }
    }
    return true;
}

/* Returns the outcome that the confirmation test supports. */
static pb_bisection_outcome decide_outcome(const search_state *search,
                                           const pb_bisection_test *confirmation) {
    if (!is_usable(confirmation))
        return PB_BISECTION_UNDECIDED;
    if (search->bisection->is_results_only || pb_is_timeout_search(search->bisection) ||
        confirmation->status == PB_TEST_TIMED_OUT)
        return confirmation->has_change ? PB_BISECTION_FOUND : PB_BISECTION_MULTIPLE_COMMITS;
    bool is_smaller_change =
        is_beyond(search, get_min_change(search, search->bisection->tests.items),
                  get_max_change(search, confirmation));
    if (is_beyond(search, get_midpoint_ratio(search), get_max_change(search, confirmation)) ||
        (is_smaller_change &&
         pb_get_fraction_of_change(search->bisection, confirmation) < MIN_CULPRIT_FRACTION))
        return PB_BISECTION_MULTIPLE_COMMITS;
    return is_beyond(search, get_min_change(search, confirmation), get_midpoint_ratio(search))
               ? PB_BISECTION_FOUND
               : PB_BISECTION_UNDECIDED;
}

/* The two commits were selected by earlier measurements, so only new pairs can confirm them. */
static bool confirm_range(search_state *search, commit_range range) {
    pb_bisection *bisection = search->bisection;
    const char *before = range.commits.items[range.low], *after = range.commits.items[range.high];
    bool are_endpoints = pb_strings_equal(before, bisection->tests.items->before) &&
                         pb_strings_equal(after, bisection->tests.items->after);
    if (are_endpoints) {
        bisection->outcome = PB_BISECTION_FOUND;
    } else {
        const pb_bisection_test *confirmation =
            run_test(search, PB_PURPOSE_CONFIRMATION, before, after);
        if (!confirmation)
            return false;
        bisection->outcome = decide_outcome(search, confirmation);
    }
    if (bisection->outcome == PB_BISECTION_FOUND && range.high - range.low > 1)
        bisection->outcome = PB_BISECTION_SKIPPED_RANGE;
    if (bisection->outcome == PB_BISECTION_FOUND)
        bisection->commit = after;
    else
        bisection->candidates = (pb_strings){.items = range.commits.items + range.low + 1,
                                             .count = range.high - range.low};
    return true;
}

bool pb_search_history(pb_pool *pool, pb_bisection *bisection, pb_test_runner runner,
                       pb_error *error) {
    search_state search = {.pool = pool, .bisection = bisection, .runner = runner, .error = error};
    pb_strings commits = bisection->chains.items->commits;
    const pb_bisection_test *test =
        run_test(&search, PB_PURPOSE_ENDPOINTS, *commits.items, commits.items[commits.count - 1]);
    if (!test || !test->has_change) {
        bisection->outcome =
            test && test->is_equivalent ? PB_BISECTION_UNCHANGED : PB_BISECTION_UNDECIDED;
        return test != nullptr;
    }
    bisection->is_results_only = test->status == PB_TEST_RESULTS_DIFFER;
    if (bisection->is_results_only) {
        const pb_bisection_test *control =
            run_test(&search, PB_PURPOSE_CONTROL, *commits.items, *commits.items);
        if (!control || control->status != PB_TEST_MEASURED) {
            bisection->outcome = PB_BISECTION_NONDETERMINISTIC;
            return control != nullptr;
        }
    }
    /* Each iteration descends into a merged branch. */
    commit_range range;
    do {
        if (!narrow_range(&search, commits, &range) || !find_branch(&search, range, &commits))
            return false;
    } while (commits.count);
    return confirm_range(&search, range);
}
