/* The backend-independent parts of calibration: the sample split, the verdict policy, and the
 * comparison with published values. */
#include "harness/base/json.h"
#include "tests/unit/check.h"
#include "workloads/calibration/policy.h"
#include "workloads/calibration/split.h"
#include "workloads/calibration/worker/published.h"

#define assert_indices_equal(list, ...)                                                            \
    do {                                                                                           \
        const int32_t expected[] = {__VA_ARGS__};                                                  \
        assert_int_equal((list).count, PB_COUNT(expected));                                        \
        assert_memory_equal((list).indices, expected, sizeof expected);                            \
    } while (0)

TEST(split_holds_out_every_third_block_and_puts_larger_groups_first) {
    const int64_t blocks[] = {70, -5, 10, 10, 20, 30, 40, 50, -5};
    cal_sample samples[PB_COUNT(blocks)] = {{0}};
    for (size_t i = 0; i < PB_COUNT(blocks); i++)
        samples[i].block = blocks[i];
    cal_split split = cal_split_blocks(&(cal_problem){samples, PB_COUNT(blocks), .groups = 3});
    assert_indices_equal(split.holdout, 2, 3, 6);
    assert_indices_equal(split.train, 0, 1, 4, 5, 7, 8);
    assert_int_equal(split.refit_count, 3);
    assert_indices_equal(split.refits[0], 0, 5, 7);
    assert_indices_equal(split.refits[1], 0, 1, 4, 8);
    assert_indices_equal(split.refits[2], 1, 4, 5, 7, 8);
    cal_split_free(&split);
    split = cal_split_blocks(&(cal_problem){samples, 3, .groups = 8});
    assert_int_equal(split.refit_count, 0);
    cal_split_free(&split);
}

static void assert_verdict(cal_result result, cal_verdict verdict, const char *reason) {
    cal_apply_policy(&result);
    assert_int_equal(result.report.verdict, verdict);
    assert_int_equal(result.report.reason_count, *reason != '\0');
    assert_contains(result.report.reasons[0], reason);
}

TEST(policy_applies_first_matching_rule) {
    cal_result result = {.report.has_transform = true,
                         .fit.is_stationary = true,
                         .holdout_rows = 100,
                         .train_median = 1,
                         .holdout_median = 2};
    cal_axis *axes = result.report.axes;
    for (int i = 0; i < CAL_AXIS_COUNT; i++)
        axes[i] = (cal_axis){.std_reported = i < 3 ? 0.1 : 0.02, .control_detected = true};
    assert_verdict(result, CAL_PASS, "");
    axes[3] = (cal_axis){.std_reported = 0.021};
    assert_verdict(result, CAL_INCONCLUSIVE, "x is unobservable");
    result.fit.is_stationary = false;
    assert_verdict(result, CAL_WARN, "did not converge");
    result.fit.is_stationary = true;
    axes[2].control_detected = false;
    assert_verdict(result, CAL_WARN, "yaw was not detected");
    result.misfit = true;
    assert_verdict(result, CAL_INCONCLUSIVE, "do not settle");
    result.holdout_median = 2.01;
    assert_verdict(result, CAL_FAIL, "twice the training median");
    result.holdout_rows = 99;
    assert_verdict(result, CAL_INCONCLUSIVE, "only 99 held-out rows");
    result.report.has_transform = false;
    assert_verdict(result, CAL_FAIL, "too few");
}

TEST(published_values_apply_only_to_published_scans) {
    pb_error error;
    json_auto_t *data_set = pb_json_load("manifests/datasets/kitti-0018.json", &error);
    json_auto_t *document =
        json_loads("{\"policy_status\": \"pass\", \"iterations\": 8, \"correspondences\": 298140,"
                   "\"holdout_correspondences\": 146385, \"sigma_m\": 0.0098037,"
                   "\"transform\": [[1, 0, 0, 6.5e-5], [0, 1, 0, -1.04e-4], [0, 0, 1, -4.9e-5]],"
                   "\"work\": {\"map_rows\": 2286890, \"target_rows\": 762118, \"passes\": 77,"
                   "\"query_rows\": 9782926, \"normal_rows\": 1247324, \"residual_rows\": 5678656,"
                   "\"jacobian_passes\": 59, \"jacobian_rows\": 4372180}}",
                   0, nullptr);
    json_object_set(document, "input", pb_json_get(data_set, "input"));
    json_auto_t *matching = cal_compare_with_published(document);
    assert_true(pb_json_get_boolean(matching, "agrees"));
    json_object_set_new(document, "correspondences", json_integer(298200));
    json_auto_t *differing = cal_compare_with_published(document);
    assert_false(pb_json_get_boolean(differing, "agrees"));
    assert_string_equal(pb_json_describe(pb_json_get(differing, "differing")).text,
                        "[\"correspondences\"]");
    json_object_set_new(pb_json_get(document, "input.scans"), "0000000115.bin", json_string("0"));
    json_auto_t *other_input = cal_compare_with_published(document);
    assert_true(json_is_null(other_input));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(split_holds_out_every_third_block_and_puts_larger_groups_first),
        cmocka_unit_test(policy_applies_first_matching_rule),
        cmocka_unit_test(published_values_apply_only_to_published_scans),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
