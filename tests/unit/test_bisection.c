/* Bisections of simulated histories, through the real search, schedule and statistics. */
#include "harness/stats/bisection_search.h"
#include "harness/stats/comparisons.h"
#include "harness/stats/schedule.h"
#include "tests/unit/check.h"
#include "workloads/calibration/input/noise.h"

#include <stdio.h>
#include <stdlib.h>

enum { COMMIT_COUNT = 64, BUDGET_PAIRS = 200 };

/* A linear history. Each commit's name is its index, and commit 0 is the good one. */
typedef struct {
    double cost[COMMIT_COUNT + 1], noise_std;
    bool broken[COMMIT_COUNT + 1], built[COMMIT_COUNT + 1];
    cal_random random;
    pb_pool *pool;
    pb_bisection bisection;
    long arm_commits[PB_ARMS_PER_PAIR]; /* in the current test */
    long pair_count;                    /* of all tests */
} simulated_history;

static bool simulate_run(void *context, pb_run *run, size_t position, pb_error *) {
    simulated_history *history = context;
    run->whole_seconds =
        history->cost[history->arm_commits[pb_strings_equal(run->arm, "current")]] *
        exp(history->noise_std * cal_draw_normal(&history->random));
    run->start_ns = (int64_t)(position / 2) * 1000000000;
    run->end_ns = run->start_ns + 1000000000;
    return true;
}

static bool simulate_test(void *context, pb_bisection_test *test, pb_error *error) {
    simulated_history *history = context;
    long before = strtol(test->before, nullptr, 10), after = strtol(test->after, nullptr, 10);
    history->arm_commits[test->is_swapped] = before;
    history->arm_commits[!test->is_swapped] = after;
    history->built[before] = history->built[after] = true;
    test->status = PB_TEST_SKIPPED;
    if (history->broken[after])
        return true;
    pb_experiment experiment = pb_new_experiment();
    experiment.protocol = (pb_protocol){.margin_percent = 2, .judged_metric = "whole"};
    pb_configure_test(experiment.pool, &history->bisection, test, &experiment.protocol);
    pb_push(experiment.pool, experiment.protocol.arms, {.name = "baseline"});
    pb_push(experiment.pool, experiment.protocol.arms, {.name = "current"});
    pb_push(experiment.pool, experiment.protocol.cells, {.host = nullptr});
    pb_push(experiment.pool, experiment.invocations,
            {.budget_seconds = BUDGET_PAIRS, .reach_interval = true});
    pb_allocate_cells(&experiment);
    (void)pb_run_schedule(&experiment,
                          (pb_run_source){.context = history, .fill_run = simulate_run}, SIZE_MAX,
                          error);
    pb_compute_claims(&experiment);
    pb_record_test_result(history->pool, &history->bisection, &experiment, test);
    history->pair_count += experiment.claims.pair_count;
    pb_experiment_free(&experiment);
    return true;
}

static void scale_cost_from(simulated_history *history, long commit, double factor) {
    for (; commit <= COMMIT_COUNT; commit++)
        history->cost[commit] *= factor;
}

static simulated_history create_constant_history(pb_pool *pool, unsigned seed, double noise_std) {
    simulated_history history = {
        .noise_std = noise_std, .random = cal_create_generator(seed), .pool = pool};
    for (int commit = 0; commit <= COMMIT_COUNT; commit++)
        history.cost[commit] = 1;
    return history;
}

/* Returns the index of the commit that the search identifies, or 0 if there is none. */
static long run_bisection(simulated_history *history) {
    pb_commit_chain chain = {0};
    pb_error error;
    for (int commit = 0; commit <= COMMIT_COUNT; commit++)
        pb_push(history->pool, chain.commits, pb_pool_sprintf(history->pool, "%d", commit));
    pb_push(history->pool, history->bisection.chains, chain);
    history->bisection.family_size = pb_estimate_test_count(COMMIT_COUNT, COMMIT_COUNT);
    assert_true(pb_search_history(history->pool, &history->bisection,
                                  (pb_test_runner){.context = history, .run_test = simulate_test},
                                  &error));
    return history->bisection.commit ? strtol(history->bisection.commit, nullptr, 10) : 0;
}

static int count_builds(const simulated_history *history) {
    int build_count = 0;
    for (int commit = 0; commit <= COMMIT_COUNT; commit++)
        build_count += history->built[commit];
    return build_count;
}

TEST(finds_5_percent_change_with_2_percent_noise) {
    enum { TRIAL_COUNT = 1000 };
    int correct_count = 0, incorrect_count = 0, max_builds = 0;
    long pair_count = 0;
    for (unsigned trial = 0; trial < TRIAL_COUNT; trial++) {
        PB_AUTO_POOL *pool = pb_pool_new();
        simulated_history history = create_constant_history(pool, trial, 0.02);
        long expected = 1 + trial % COMMIT_COUNT;
        scale_cost_from(&history, expected, trial / COMMIT_COUNT % 2 ? 1 / 1.05 : 1.05);
        long actual = run_bisection(&history);
        correct_count += actual == expected;
        incorrect_count += actual && actual != expected;
        max_builds = count_builds(&history) > max_builds ? count_builds(&history) : max_builds;
        pair_count += history.pair_count;
    }
    printf("%d correct and %d incorrect of %d, with at most %d builds, and %ld pairs on average\n",
           correct_count, incorrect_count, TRIAL_COUNT, max_builds, pair_count / TRIAL_COUNT);
    assert_true(correct_count >= 0.95 * TRIAL_COUNT && incorrect_count <= 0.02 * TRIAL_COUNT &&
                max_builds <= 10);
}

TEST(reports_no_commit_for_absent_or_gradual_change) {
    enum { TRIAL_COUNT = 200 };
    int multiple_commit_count = 0;
    for (unsigned trial = 0; trial < 2 * TRIAL_COUNT; trial++) {
        PB_AUTO_POOL *pool = pb_pool_new();
        simulated_history history = create_constant_history(pool, trial, 0.02);
        for (long commit = 5; trial % 2 && commit <= COMMIT_COUNT; commit += 7)
            scale_cost_from(&history, commit, 1.01);
        assert_int_equal(run_bisection(&history), 0);
        multiple_commit_count += history.bisection.outcome == PB_BISECTION_MULTIPLE_COMMITS;
    }
    assert_in_range(multiple_commit_count, TRIAL_COUNT * 95 / 100, TRIAL_COUNT + TRIAL_COUNT / 50);
}

TEST(reports_change_split_between_two_commits) {
    for (unsigned trial = 0; trial < 100; trial++) {
        PB_AUTO_POOL *pool = pb_pool_new();
        simulated_history history = create_constant_history(pool, trial, 0.005);
        scale_cost_from(&history, 20, 1.06);
        scale_cost_from(&history, 41, 1.04 + 0.0004 * trial);
        assert_int_equal(run_bisection(&history), 0);
        assert_int_equal(history.bisection.outcome, PB_BISECTION_MULTIPLE_COMMITS);
    }
}

TEST(skips_broken_commits_or_reports_them_as_candidates) {
    for (long expected = 1; expected <= COMMIT_COUNT; expected++) {
        PB_AUTO_POOL *pool = pb_pool_new();
        simulated_history history = create_constant_history(pool, (unsigned)expected, 0.005);
        scale_cost_from(&history, expected, 1.05);
        for (int commit = 24; commit <= 40; commit++)
            history.broken[commit] = true;
        bool is_in_skipped_range = expected >= 24 && expected <= 41;
        assert_int_equal(run_bisection(&history), is_in_skipped_range ? 0 : expected);
        assert_int_equal(history.bisection.candidates.count, is_in_skipped_range ? 18 : 0);
        assert_int_equal(history.bisection.outcome,
                         is_in_skipped_range ? PB_BISECTION_SKIPPED_RANGE : PB_BISECTION_FOUND);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_5_percent_change_with_2_percent_noise),
        cmocka_unit_test(reports_no_commit_for_absent_or_gradual_change),
        cmocka_unit_test(reports_change_split_between_two_commits),
        cmocka_unit_test(skips_broken_commits_or_reports_them_as_candidates),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
