/* The error rates and power of verdicts and gates, measured on simulated experiments. */
#include "harness/archive/format1/verdict.h"
#include "harness/stats/interval.h"
#include "tests/unit/check.h"
#include "tests/unit/simulation.h"

#include <stdlib.h>

/* Returns the number of simulated experiments. The manual's figures use EXPERIMENTS=4000. */
static int get_trial_count(void) {
    const char *value = getenv("EXPERIMENTS");
    return value ? (int)strtol(value, nullptr, 10) : 1000;
}

/* Asserts that `observed_rate` exceeds `rate` by at most three standard errors of the
 * simulation. */
static void assert_rate_bounded(double observed_rate, double rate, int trial_count) {
    assert_true(observed_rate <= rate + 3 * sqrt(rate / trial_count));
}

static double get_pass_rate(simulation_result result) {
    return result.gates[PB_GATE_CLEAR] + result.gates[PB_GATE_UNDECIDED];
}

/* Each row is a pair count and the rank from the binomial tables. The ratios are in ascending
 * order, so the couples do not move the bound. */
TEST(fixed_count_interval_matches_sign_test_ranks) {
    const int ranks[][2] = {{5, 0},  {6, 1},  {8, 1},    {9, 2},
                            {10, 2}, {20, 6}, {100, 40}, {10000, 4902}};
    for (size_t i = 0; i < PB_COUNT(ranks); i++) {
        PB_AUTO_POOL *pool = pb_pool_new();
        pb_ratios ratios = {0};
        for (int n = 1; n <= ranks[i][0]; n++)
            pb_add_ratio(pool, &ratios, n);
        assert_near(pb_compute_interval(&ratios,
                                        (pb_confidence){.error_rate = 0.05,
                                                        .method = pb_find_method("paired-signs-1")})
                        .low,
                    ranks[i][1], 0);
    }
}

TEST(min_pairs_grows_with_comparison_count) {
    const size_t min_pairs[][3] = {{1, 6, 8}, {8, 10, 12}, {50, 12, 14}};
    for (size_t i = 0; i < PB_COUNT(min_pairs); i++)
        for (int sequential = 0; sequential < 2; sequential++)
            assert_int_equal(
                pb_get_min_pairs((pb_confidence){.error_rate = 0.05 / (double)min_pairs[i][0],
                                                 .is_sequential = sequential,
                                                 .method = pb_get_current_method()}),
                min_pairs[i][1 + sequential]);
}

TEST(arm_order_is_balanced_and_mirrored) {
    for (size_t arm_count = 2; arm_count <= 7; arm_count++) {
        size_t seen[7][7] = {{0}};
        pb_protocol protocol = {.arms.count = arm_count, .seed = (int64_t)arm_count + 3};
        assert_int_equal(pb_get_arm_at_position(&protocol, 0, 0), 3 % arm_count);
        for (size_t block = 0; block < 2 * arm_count; block++)
            for (size_t position = 0; position < arm_count; position++) {
                size_t arm = pb_get_arm_at_position(&protocol, block, position);
                seen[arm][position]++;
                assert_int_equal(
                    arm, pb_get_arm_at_position(&protocol, block ^ 1, arm_count - 1 - position));
            }
        for (size_t i = 0; i < arm_count * arm_count; i++)
            assert_int_equal(seen[i / arm_count][i % arm_count], 2);
    }
}

/* The second stopping rule has no margin, so only a false verdict or the budget ends it. */
static void check_false_verdict_rate(size_t arm_count, size_t cell_count, int trial_count,
                                     double budget_seconds) {
    const simulation_config stopping_rules[] = {
        {.budget_seconds = budget_seconds, .margin_percent = 2},
        {.budget_seconds = budget_seconds},
        {.pair_count = cell_count > 1 ? 12 : 10, .margin_percent = 2},
        {.pair_count = 20, .margin_percent = 2}};
    for (noise_model noise = 0; noise < NOISE_MODEL_COUNT; noise++)
        for (size_t i = 0; i < PB_COUNT(stopping_rules); i++) {
            simulation_config config = stopping_rules[i];
            config.arm_count = arm_count;
            config.cell_count = cell_count;
            config.noise = noise;
            config.noise_std = 0.02;
            double false_verdict_rate = simulate_experiments(config, trial_count).changed;
            print_message("# %zu comparisons, noise %u, stopping %zu: %.1f%% false\n",
                          cell_count * (arm_count - 1), noise, i, 100 * false_verdict_rate);
            assert_rate_bounded(false_verdict_rate, 0.05, trial_count);
        }
}

TEST(false_verdict_rate_is_bounded) {
    check_false_verdict_rate(2, 1, get_trial_count(), getenv("EXPERIMENTS") ? 200 : 60);
}

TEST(familywise_error_rate_is_bounded_for_50_comparisons) {
    int trial_count = getenv("EXPERIMENTS") ? get_trial_count() / 4 : 40;
    check_false_verdict_rate(2, 50, trial_count, getenv("EXPERIMENTS") ? 100 : 30);
    check_false_verdict_rate(6, 10, trial_count, getenv("EXPERIMENTS") ? 100 : 30);
}

TEST(detects_5_percent_change_within_20_pairs) {
    simulation_config config = {
        .budget_seconds = 20, .margin_percent = 2, .noise_std = 0.02, .change = -0.05};
    double faster = simulate_experiments(config, get_trial_count()).faster;
    config.change = 0.05;
    double slower = simulate_experiments(config, get_trial_count()).slower;
    print_message("# found %.1f%% and %.1f%%\n", 100 * faster, 100 * slower);
    assert_true(faster >= 0.9 && slower >= 0.9);
}

TEST(detects_change_despite_order_effect) {
    for (int is_fixed_count = 0; is_fixed_count < 2; is_fixed_count++)
        for (int sign = -1; sign <= 1; sign += 2) {
            simulation_config config = {.pair_count = is_fixed_count ? 40 : 0,
                                        .budget_seconds = 40,
                                        .margin_percent = 2,
                                        .noise = NOISE_ORDER_EFFECT,
                                        .noise_std = 0.005,
                                        .change = 0.03 * sign};
            simulation_result result = simulate_experiments(config, get_trial_count());
            print_message("# order effect, fixed %d, sign %d: %.1f%%\n", is_fixed_count, sign,
                          100 * result.changed);
            assert_true((sign > 0 ? result.slower : result.faster) >= 0.9);
        }
}

/* Returns the power of format 1's method, which does not use couples. */
static double measure_power_without_couples(simulation_config config, int trial_count) {
    f1_stopping_rule rule = {(int)config.pair_count, config.budget_seconds, config.margin_percent,
                             NAN};
    cal_random random = cal_create_generator(9);
    double detection_count = 0;
    for (int i = 0; i < trial_count; i++) {
        f1_ratios ratios = {0};
        do
            f1_add_ratio(&ratios, exp(M_SQRT2 * config.noise_std * cal_draw_normal(&random)) /
                                      (1 + config.change));
        while (f1_should_stop(&rule, &ratios, ratios.count) == F1_CONTINUE);
        detection_count += f1_evaluate_ratios(&rule, &ratios).verdict == F1_SLOWER;
        free(ratios.sorted);
    }
    return detection_count / trial_count;
}

TEST(couples_preserve_power_without_order_effect) {
    const double noise_stds[] = {0.005, 0.02, 0.03, 0.05};
    for (int is_fixed_count = 0; is_fixed_count < 2; is_fixed_count++)
        for (size_t i = 0; i < PB_COUNT(noise_stds); i++) {
            simulation_config config = {.pair_count = is_fixed_count ? 40 : 0,
                                        .budget_seconds = 40,
                                        .margin_percent = 2,
                                        .noise_std = noise_stds[i],
                                        .change = 0.03};
            double power = simulate_experiments(config, get_trial_count()).slower;
            double reference_power = measure_power_without_couples(config, get_trial_count());
            print_message("# power, fixed %d, noise %g: %.1f%% against %.1f%%\n", is_fixed_count,
                          config.noise_std, 100 * power, 100 * reference_power);
            assert_true(power >= reference_power - 0.05);
        }
}

TEST(false_equivalence_and_regression_rates_are_bounded) {
    simulation_config config = {.budget_seconds = 200, .margin_percent = 2, .noise_std = 0.02};
    int trial_count = get_trial_count() / 2;
    assert_true(simulate_experiments(config, trial_count).equivalent >= 0.9);
    config.change = 0.021;
    assert_rate_bounded(simulate_experiments(config, trial_count).equivalent, 0.05, trial_count);
    config.gate_percent = 5, config.change = 0.05;
    assert_rate_bounded(simulate_experiments(config, trial_count).gates[PB_GATE_REGRESSION], 0.05,
                        trial_count);
    config.change = 0.07;
    assert_true(simulate_experiments(config, trial_count).gates[PB_GATE_REGRESSION] >= 0.9);
    config.change = -0.1;
    assert_near(get_pass_rate(simulate_experiments(config, trial_count)), 1, 1e-9);
}

TEST(gate_fails_closed_with_8_pairs) {
    for (int is_fixed_count = 0; is_fixed_count < 2; is_fixed_count++) {
        simulation_config config = {.pair_count = is_fixed_count ? 8 : 0,
                                    .budget_seconds = 1,
                                    .margin_percent = 2,
                                    .gate_percent = 5,
                                    .noise_std = 0.1,
                                    .change = 0.2};
        simulation_result regressed = simulate_experiments(config, get_trial_count());
        config.noise_std = 0.02, config.change = 0;
        double false_failure_rate =
            1 - get_pass_rate(simulate_experiments(config, get_trial_count()));
        print_message("# gate, fixed %d: %.2f%% pass, %.2f%% fail\n", is_fixed_count,
                      100 * get_pass_rate(regressed), 100 * false_failure_rate);
        assert_near(regressed.mean_pair_count, 8, 1e-6);
        assert_true(get_pass_rate(regressed) <= 0.05 && false_failure_rate <= 0.01);
    }
}

TEST(recurring_stalls_in_one_arm_fail_gate) {
    simulation_config config = {.pair_count = 24,
                                .margin_percent = 2,
                                .gate_percent = 5,
                                .noise_std = 0.02,
                                .stall_block = 3};
    assert_true(get_pass_rate(simulate_experiments(config, 200)) >= 0.99);
    config.stall_block = 0, config.stall_period = 4;
    assert_near(get_pass_rate(simulate_experiments(config, 200)), 0, 0);
    config.baseline_stalls = true;
    assert_true(get_pass_rate(simulate_experiments(config, 200)) >= 0.99);
    config.baseline_stalls = false, config.pair_count = 0, config.budget_seconds = 200;
    assert_near(simulate_experiments(config, 200).gates[PB_GATE_REGRESSION], 1, 1e-9);
}

TEST(mild_stalls_fail_gate_by_total_cost) {
    simulation_config config = {.pair_count = 60,
                                .margin_percent = 2,
                                .gate_percent = 5,
                                .noise_std = 0.02,
                                .stall_period = 3,
                                .stall_factor = 1.4};
    assert_true(simulate_experiments(config, 200).gates[PB_GATE_REGRESSION] >= 0.99);
    config.pair_count = 24;
    assert_true(get_pass_rate(simulate_experiments(config, 200)) <= 0.01);
    config.pair_count = 0, config.budget_seconds = 100;
    assert_true(simulate_experiments(config, 200).gates[PB_GATE_REGRESSION] >= 0.99);
    config.baseline_stalls = true;
    assert_true(get_pass_rate(simulate_experiments(config, 200)) >= 0.99);
}

TEST(higher_total_cost_prevents_faster_verdict) {
    simulation_config config = {.pair_count = 60,
                                .margin_percent = 2,
                                .noise_std = 0.01,
                                .change = -0.1,
                                .stall_period = 4,
                                .stall_factor = 3};
    assert_near(simulate_experiments(config, 200).faster, 0, 0);
}

TEST(total_cost_test_preserves_false_failure_rate) {
    for (noise_model noise = 0; noise < NOISE_MODEL_COUNT; noise++)
        for (int is_fixed_count = 0; is_fixed_count < 2; is_fixed_count++) {
            simulation_config config = {.pair_count = is_fixed_count ? 20 : 0,
                                        .budget_seconds = 60,
                                        .margin_percent = 2,
                                        .gate_percent = 5,
                                        .noise_std = 0.02,
                                        .noise = noise};
            double failures = 1 - get_pass_rate(simulate_experiments(config, get_trial_count()));
            config.method = "paired-signs-1";
            double median_failures =
                1 - get_pass_rate(simulate_experiments(config, get_trial_count()));
            print_message("# false gate failures, noise %u, fixed %d: %.1f%% against %.1f%%\n",
                          noise, is_fixed_count, 100 * failures, 100 * median_failures);
            assert_rate_bounded(failures, median_failures + 0.01, get_trial_count());
        }
}

TEST(detects_change_despite_outlier_and_order_effect) {
    for (int64_t pairs = 20; pairs <= 60; pairs++) {
        simulation_config config = {.pair_count = pairs,
                                    .margin_percent = 2,
                                    .noise_std = 0.003,
                                    .change = -0.06,
                                    .noise = NOISE_ORDER_EFFECT,
                                    .order_effect = 0.1,
                                    .stall_block = 3,
                                    .stall_factor = 1.3};
        assert_near(simulate_experiments(config, 10).faster, 1, 1e-9);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fixed_count_interval_matches_sign_test_ranks),
        cmocka_unit_test(min_pairs_grows_with_comparison_count),
        cmocka_unit_test(arm_order_is_balanced_and_mirrored),
        cmocka_unit_test(false_verdict_rate_is_bounded),
        cmocka_unit_test(familywise_error_rate_is_bounded_for_50_comparisons),
        cmocka_unit_test(detects_5_percent_change_within_20_pairs),
        cmocka_unit_test(detects_change_despite_order_effect),
        cmocka_unit_test(couples_preserve_power_without_order_effect),
        cmocka_unit_test(false_equivalence_and_regression_rates_are_bounded),
        cmocka_unit_test(gate_fails_closed_with_8_pairs),
        cmocka_unit_test(recurring_stalls_in_one_arm_fail_gate),
        cmocka_unit_test(mild_stalls_fail_gate_by_total_cost),
        cmocka_unit_test(higher_total_cost_prevents_faster_verdict),
        cmocka_unit_test(total_cost_test_preserves_false_failure_rate),
        cmocka_unit_test(detects_change_despite_outlier_and_order_effect),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
